"""What every command shows: results on standard output, and all else on standard error."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

USER_ERRORS = (ValueError, OSError)


def say(message: str) -> None:
    """A line on standard error."""
    print(message, file=sys.stderr, flush=True)


def emit(record: dict[str, Any]) -> None:
    """One JSON object on one line."""
    print(json.dumps(record, allow_nan=False), flush=True)


def describe(error: Exception) -> str:
    """An error's cause, without Python's decoration."""
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def cause_for(file: str, error: Exception) -> str:
    """Why a sound failed. An error about another file is about one of its outputs."""
    other = getattr(error, "filename", None)
    return f"could not write {other}: " * bool(other and other != file) + describe(error)


@contextmanager
def refusals() -> Iterator[None]:
    """Turn a user's error into one message and a failing exit status. Also a decorator."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            yield
    except BrokenPipeError:
        raise
    except USER_ERRORS as error:
        name = getattr(error, "filename", None)
        say(f"error: {f'{name}: ' if name else ''}{describe(error)}")
        raise typer.Exit(1) from None
    except MemoryError:
        say("error: there is not enough memory; try a shorter window or a smaller model")
        raise typer.Exit(1) from None


def _say_compiling() -> None:
    say("Compiling the numerical kernels. This takes up to a minute, and later runs reuse them.")


@contextmanager
def progress_bar(label: str = "") -> Iterator[Callable[[str, int, int], None]]:
    """A `Progress` that draws a bar on a terminal, and says why a first run is slow."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from ..models.arrays import on_first_compilation

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    with bar, on_first_compilation(_say_compiling):
        task = bar.add_task(label, total=None)

        def report(step: str, done: int, total: int) -> None:
            bar.update(
                task, description=f"{label} {step}".strip(), completed=done, total=total + 0.01
            )

        yield report
