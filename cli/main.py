"""The ``bayespitch`` command. Subcommands import the model only once they run."""

import atexit
import gc
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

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

_JOBS: dict[str, tuple[Any, ...]] = {
    "Analyse a sound": (pitch, track, key, spikes),
    "Explore and compare models": (model, simulate, compare, check),
    "Fit a model to recordings": (fit, fit_coupling, learn_kernels, train),
    "Run experiments": (experiment, stimulus),
}


class _ByJob(TyperGroup):
    """Typer groups commands only when it formats help with Rich, which is slow to import."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job in _JOBS:
            rows = [
                (name, command.get_short_help_str(limit=formatter.width))
                for name, command in self.commands.items()
                if getattr(command, "rich_help_panel", None) == job
            ]
            with formatter.section(job):
                formatter.write_dl([(f"{name:13}", summary) for name, summary in rows])


app = typer.Typer(
    cls=_ByJob,
    epilog="Start with 'bayespitch pitch --demo'. Every command has its own --help.",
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


for job, commands in _JOBS.items():
    for command in commands:
        if isinstance(command, typer.Typer):
            app.add_typer(command, rich_help_panel=job)
        else:
            app.command(rich_help_panel=job)(command)
