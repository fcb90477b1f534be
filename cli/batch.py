"""The loop of commands that read each of some sounds whole, and may write a few files about it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from typer import Exit, Option

from . import terminal
from .outputs import MANY, Output, Outputs, output_paths


def many(kind: str, purpose: str) -> Any:
    """An option that names one output for each sound."""
    return Option(metavar=kind, help=f"{purpose} {MANY}")


def each_sound(
    names: list[str],
    outputs: Outputs,
    targets: dict[str, Path | None],
    work: Callable[[Any, dict[str, Output], Any], Any],
    in_words: Callable[[Any], list[str]],
    json: bool,
) -> None:
    """Claim every output by its suffix, and then do the `work` on each recording, with its progress.

    A result has a `summary`, and `in_words` gives its line and its notes. A failure stops no other.
    """
    from ..stimuli.files import Recording

    claimed: dict[str, dict[str, Output]] = {name: {} for name in names}
    claims = {".png": outputs.figure, ".wav": outputs.sound}
    for suffix, target in targets.items():
        for name, path in zip(
            names, output_paths(target, names, suffix) if target else [], strict=False
        ):
            claimed[name][suffix] = claims.get(suffix[-4:], outputs.claim)(path, Path(name))
    failed = False
    for number, name in enumerate(names, 1):
        try:
            with terminal.progress_bar(f"{Path(name).name} ({number}/{len(names)})") as progress:
                result = work(Recording(name), claimed[name], progress)
        except terminal.USER_ERRORS as error:
            failed, cause = True, terminal.cause_for(name, error)
            if json:
                terminal.emit({"file": name, "error": cause})
            terminal.say(f"error: {name}: {cause}")
            continue
        if json:
            terminal.emit({"file": name} | result.summary())
        else:
            print(f"{name}: " + "\n  note: ".join(in_words(result)), flush=True)
    if failed:
        raise Exit(1)
