"""Sphinx's settings. Build the site with ``sphinx-build -W docs build/site``."""

from importlib import metadata

import typer
from pygments.lexers import TextLexer
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.cli.stimulus import KINDS

project, release = "bayespitch", metadata.version("bayespitch")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"bayespitch {release}", False
myst_heading_anchors = 3
smartquotes = False  # or --out would get a dash
default_role = "literal"
toc_object_entries_show_parents = "hide"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_default_options = {"exclude-members": "model_config, model_post_init"}
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False


def add_help(_, page, source):
    """The page of commands ends with each one's own help, so the two cannot differ."""
    if page != "commands":
        return
    names = [*typer.main.get_command(app).commands, *(f"stimulus {kind}" for kind in KINDS)]
    for name in names:
        words = [*name.split(), "--help"]
        text = CliRunner().invoke(app, words, prog_name="bayespitch", terminal_width=84).output
        source[0] += f"\n{'#' * len(words)} {name}\n\n```text\n{text}```\n"


def setup(sphinx):
    sphinx.add_lexer("csv", TextLexer)
    sphinx.connect("source-read", add_help)
