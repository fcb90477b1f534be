"""The ``bayespitch`` command. Subcommands import the model only once they run."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from .check import check
from .compare import compare
from .experiment import experiment
from .fit import fit
from .key import key
from .modelling import fit_coupling, model, simulate
from .pitch import pitch
from .spikes import learn_kernels, spikes
from .stimulus import stimulus
from .track import track
from .train import train

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("bayespitch"))
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Pitch as Bayesian inference of a sound's period from a noisy auditory nerve."""
    for stream in (sys.stdout, sys.stderr):  # any file's name can then be shown
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Importing the numerical libraries makes 300,000 objects that last until exit. Searching them
    # for garbage, again and again and once more at the end, would take most of a second.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)


_HEARING, _MODELLING = (pitch, track, key, spikes), (check, compare, model, simulate, experiment)
for command in (*_HEARING, *_MODELLING, fit, fit_coupling, learn_kernels, train):
    app.command()(command)
app.add_typer(stimulus)
