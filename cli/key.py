"""``bayespitch key``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from . import sounds, terminal
from .outputs import MANY, Force, Output, Outputs, output_paths

Method = StrEnum("Method", {"hmm": "hmm", "constant_q": "constant-q", "musact": "musact"})


def _file(kind: str, purpose: str) -> Any:
    return Option(metavar=kind, help=f"{purpose} {MANY}")


@terminal.refusals()
def key(
    files: Annotated[list[Path], Argument(help="Sound files or folders.", readable=False)],
    method: Annotated[Method, Option(help="hmm is the most accurate.")] = Method.hmm,
    channel: sounds.Channel = None,
    json: sounds.Json = False,
    out: Annotated[Path | None, _file("KEY", "Save the key, for mir_eval.")] = None,
    keys: Annotated[Path | None, _file("LAB", "Save the key through time.")] = None,
    chords: Annotated[Path | None, _file("LAB", "Save the chords through time.")] = None,
    plot: Annotated[Path | None, _file("PNG", "Draw the key through time.")] = None,
    path: Annotated[Path | None, _file("PNG", "Draw the piece's path over a map of keys.")] = None,
    force: Force = False,
) -> None:
    """Find each recording's key and tuning, and its keys and chords through time.

    Give each piece from its start, which says most about its home key.
    Silence, noise and speech have no key.
    """
    if chords and method is not Method.hmm:
        raise ValueError("--chords needs --method hmm")
    names = sounds.expand(files)
    outputs, failed = Outputs("key", force, names), False
    wanted = {
        ".key": out,
        ".keys.lab": keys,
        ".chords.lab": chords,
        ".png": plot,
        ".path.png": path,
    }
    claimed: dict[str, dict[str, Output]] = {name: {} for name in names}
    for suffix, target in wanted.items():
        claim = outputs.figure if suffix.endswith("png") else outputs.claim
        for name, own in zip(
            names, output_paths(target, names, suffix) if target else [], strict=False
        ):
            claimed[name][suffix] = claim(own, Path(name))
    for number, item in enumerate(sounds.items(names, channel, unmix=False), 1):
        try:
            recording = item.opened()
            from ..analysis.tonality.key import (
                estimate_key,
            )  # so that a refusal need not wait for it

            with terminal.progress_bar(
                f"{Path(item.file).name} ({number}/{len(names)})"
            ) as progress:
                result = estimate_key(
                    recording, recording.rate_hz, method.value, channel=channel, progress=progress
                )
            _write(result, claimed[item.file])
        except terminal.USER_ERRORS as error:
            failed, cause = True, terminal.cause_for(item.file, error)
            if json:
                terminal.emit(item.about | {"error": cause})
            terminal.say(f"error: {item}: {cause}")
            continue
        if json:
            terminal.emit(item.about | result.summary())
        else:
            print(f"{item}: {_in_words(result)}", flush=True)
    if failed:
        raise Exit(1)


def _in_words(result: Any) -> str:
    if result.key is None:
        return "\n  note: ".join([result.notes[-1], *result.notes[:-1]])
    best, *others = (f"{key} (p = {p:.2f})" for key, p in list(result.probabilities.items())[:3])
    line = f"{best}, with A4 at {result.tuning_hz:.1f} Hz; next {' and '.join(others)}"
    return "\n  note: ".join([line, *result.notes])


def _write(result: Any, outputs: dict[str, Output]) -> None:
    for suffix, output in outputs.items():
        if suffix == ".key":
            output.write_text(f"{result.key or 'X'}\n")
        elif suffix.endswith(".lab"):
            spans = result.keys if suffix == ".keys.lab" else result.chords
            output.write_text("".join("{:.3f}\t{:.3f}\t{}\n".format(*span) for span in spans))
        else:
            output.write_figure(result.plot if suffix == ".png" else result.plot_path)
