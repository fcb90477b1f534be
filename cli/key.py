"""``bayespitch key``."""

from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from . import sounds, terminal
from .batch import Told, claimed, each_sound, many
from .outputs import Force, Output, Outputs
from .sounds import inputs

Method = StrEnum("Method", {"hmm": "hmm", "constant_q": "constant-q", "musact": "musact"})


@terminal.refusals()
def key(
    files: Annotated[list[Path], inputs("Sound files or folders.")],
    method: Annotated[Method, Option(help="hmm is the most accurate.")] = Method.hmm,
    channel: sounds.Channel = None,
    json: sounds.Json = False,
    out: Annotated[Path | None, many("KEY", "Save the key, for mir_eval.")] = None,
    keys: Annotated[Path | None, many("LAB", "Save the key through time.")] = None,
    chords: Annotated[Path | None, many("LAB", "Save the chords through time.")] = None,
    plot: Annotated[Path | None, many("PNG", "Draw the key through time.")] = None,
    plot_path: Annotated[
        Path | None, many("PNG", "Draw the piece's path over a map of keys.")
    ] = None,
    force: Force = False,
) -> None:
    """Find the key, the tuning and the chords of a piece of music.

    Give each piece from its start, which says most about its home key.
    Silence, noise and speech have no key.
    """
    if chords and method is not Method.hmm:
        raise ValueError("--chords needs --method hmm")
    names = sounds.expand(files)
    items = sounds.items(names, channel)
    targets = {
        ".key": out,
        ".keys.lab": keys,
        ".chords.lab": chords,
        ".png": plot,
        ".path.png": plot_path,
    }
    wanted = zip(items, claimed(Outputs("key", force, names), items, targets), strict=True)
    each_sound(items, [partial(_found, method.value, *own) for own in wanted], json)


def _found(
    method: Any, item: sounds.Item, outputs: dict[str, Output], progress: Any
) -> Iterator[Told]:
    recording = item.opened()
    from ..analysis.tonality.key import estimate_key  # so that a refusal need not wait for it

    result = estimate_key(
        recording, recording.rate_hz, method, channel=item.channel, progress=progress
    )
    _write(result, outputs)
    line, *notes = _in_words(result)
    yield Told(result.summary(), [f"{item}: {line}", *notes])


def _in_words(result: Any) -> list[str]:
    if result.key is None:
        return [result.notes[-1], *result.notes[:-1]]
    best, *others = (f"{key} (p = {p:.2f})" for key, p in list(result.probabilities.items())[:3])
    return [
        f"{best}, with A4 at {result.tuning_hz:.1f} Hz; next {' and '.join(others)}",
        *result.notes,
    ]


def _write(result: Any, outputs: dict[str, Output]) -> None:
    for suffix, output in outputs.items():
        if suffix == ".key":
            output.write_text(f"{result.key or 'X'}\n")
        elif suffix.endswith(".lab"):
            spans = result.keys if suffix == ".keys.lab" else result.chords
            output.write_text("".join("{:.3f}\t{:.3f}\t{}\n".format(*span) for span in spans))
        else:
            output.write_figure(result.plot if suffix == ".png" else result.plot_path)
