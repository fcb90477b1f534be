"""The loop of the commands that take each of some sounds in turn, on every core if that pays."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from typer import Exit, Option

from . import terminal
from .outputs import MANY, Output, Outputs, output_paths
from .sounds import Item

_WORTH_PROCESSES_S = 10.0
"""With this much work left, other processes repay the seconds that they take to start."""


class Told(NamedTuple):
    """What is said of one sound: as JSON, and as a line with its notes."""

    record: dict[str, Any]
    lines: list[str]


Job = Callable[[Any], Iterator[Told]]
"""It takes a `Progress`, and may run in another process. It can go on to write files once it has told."""


class _Outcome(NamedTuple):
    told: list[Told]
    warnings: list[str]
    error: str | None


def many(kind: str, purpose: str) -> Any:
    """An option that names one output for each sound."""
    return Option(metavar=kind, help=f"{purpose} {MANY}")


def claimed(
    outputs: Outputs, items: list[Item], targets: dict[str, Path | None], ending: str = ""
) -> list[dict[str, Output]]:
    """Each sound's outputs by their suffixes, with an `ending` on each name."""
    names = list(dict.fromkeys(item.file for item in items))
    found: list[dict[str, Output]] = [{} for _ in items]
    claims = {".png": outputs.figure, ".wav": outputs.sound}
    for suffix, target in targets.items():
        if target:
            paths = dict(zip(names, output_paths(target, names, suffix), strict=True))
            for item, own in zip(items, found, strict=True):
                path, claim = item.output(paths[item.file]), claims.get(suffix[-4:], outputs.claim)
                own[suffix] = claim(path.with_stem(path.stem + ending), Path(item.file))
    return found


def each_sound(
    items: list[Item], jobs: list[Job], json: bool, header: str = "", together: bool = True
) -> None:
    """Do each sound's job, and tell of them in order. A failure stops no other.

    Jobs run `together` only if several fit in memory at once.
    """
    failed = False
    for item, (told, warned, error) in zip(items, _outcomes(items, jobs, together), strict=True):
        for message in warned:
            terminal.say(f"warning: {message}")
        for record, lines in told:
            if json:
                terminal.emit(item.about | record)
            else:
                print(header + "\n  note: ".join(lines), flush=True)
                header = ""
        if error:
            failed = True
            if json and not told:
                terminal.emit(item.about | {"error": error})
            terminal.say(f"error: {item}: {error}")
    if failed:
        raise Exit(1)


def _outcomes(items: list[Item], jobs: list[Job], together: bool) -> Iterator[_Outcome]:
    """The first sound pays for imports, so the later ones show how long the rest will take."""
    from ..inference.threads import cores

    # A pipe can be read only by the process that was given it.
    together &= cores() > 1 and not any(item.is_pipe for item in items)
    outcomes, started = None, 0.0
    for done, (item, job) in enumerate(zip(items, jobs, strict=True)):
        left, now = len(items) - done, time.perf_counter()
        started = now if done <= 1 else started
        to_go_s = (now - started) / max(done - 1, 1) * left
        if together and not outcomes and left > 1 and to_go_s > _WORTH_PROCESSES_S:
            outcomes = _elsewhere(items[done:], jobs[done:], min(cores(), left))
        with terminal.progress_bar(f"{Path(item.file).name} ({done + 1}/{len(items)})") as progress:
            outcome = next(outcomes) if outcomes else _attempt(item.file, job, progress)
        yield outcome


def _elsewhere(items: list[Item], jobs: list[Job], workers: int) -> Iterator[_Outcome]:
    from ..inference.processes import in_processes
    from ..inference.threads import quietly

    each = zip(items, jobs, strict=True)
    return in_processes((partial(_attempt, i.file, job, quietly) for i, job in each), workers)


def _attempt(file: str, job: Job, progress: Any) -> _Outcome:
    told, error = [], None
    with warnings.catch_warnings(record=True) as warned:
        try:
            for one in job(progress):
                told.append(one)  # kept, though a later step fails
        except terminal.USER_ERRORS as raised:
            error = terminal.cause_for(file, raised)
    return _Outcome(told, [str(warning.message) for warning in warned], error)
