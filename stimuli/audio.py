"""Audio files, and the window of one that is to be analysed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from .synthesis import Array

WHOLE_UP_TO_S = 0.2
WINDOW_S = 0.08
_HOPS = 16
_SUFFIXES = {".aif", ".aifc", ".oga", ".opus", ".snd", ".wave"}


@dataclass(frozen=True, eq=False)
class Window:
    """Samples as (samples, channels), where they lie in their file, and why."""

    sound: Array
    rate_hz: int
    start_s: float
    notes: tuple[str, ...] = ()

    @property
    def duration_s(self) -> float:
        """The window's length."""
        return len(self.sound) / self.rate_hz


def audio_files(folder: Path) -> list[Path]:
    """The sound files in and below a folder, in order, but for hidden ones."""
    suffixes = _SUFFIXES | {f".{name.lower()}" for name in soundfile.available_formats()}
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes - {".mat", ".raw"}
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def read_window(
    path: str | Path,
    start_s: float | None = None,
    duration_s: float | None = None,
    channel: int | None = None,
    longest_s: float = np.inf,
) -> Window:
    """Read one window of a file.

    With neither `start_s` nor `duration_s`, a file of up to 200 ms is read whole. Otherwise the
    duration is 80 ms unless given, and the start is where the window is loudest unless given.
    `channel`, counted from 0, is where loudness is judged; all channels are returned.
    """
    if start_s is not None and not 0 <= start_s < np.inf:
        raise ValueError(f"the start must be a number of seconds from 0, not {start_s}")
    if duration_s is not None and not 0 < duration_s < np.inf:
        raise ValueError(f"the duration must be a positive number of seconds, not {duration_s}")
    if (duration_s or 0) > longest_s:
        raise ValueError(f"a window of {duration_s:g} s is past the limit of {longest_s:.3f} s")
    with _opened(path) as file:
        return _read(file, start_s, duration_s, channel)


def read_whole(path: str | Path) -> tuple[Array, int]:
    """A file's (samples, channels) and its rate."""
    with _opened(path) as file:
        return file.read(dtype="float32", always_2d=True), file.samplerate


def read_blocks(path: str | Path) -> tuple[Callable[[], Iterator[Array]], int]:
    """A function that reads a file from its start in blocks of (samples, channels), and its rate."""

    def blocks() -> Iterator[Array]:
        with _opened(path) as file:
            while len(block := file.read(2**18 // file.channels, always_2d=True)):
                yield block

    with _opened(path) as file:
        return blocks, file.samplerate


def write_sound(path: str | Path, sound: Array, rate_hz: int) -> None:
    """Write a 24-bit file that peaks just under full scale."""
    soundfile.write(path, 0.9 * sound / (np.abs(sound).max() or 1.0), rate_hz, "PCM_24")


@contextmanager
def _opened(path: str | Path) -> Iterator[soundfile.SoundFile]:
    if Path(path).is_dir():
        raise ValueError("the folder has no sound files")
    try:
        with open(path, "rb") as stream, soundfile.SoundFile(stream) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = "the file is empty" if Path(path).stat().st_size == 0 else error.error_string
        raise ValueError(f"not readable as audio: {cause}") from None


def _read(
    file: soundfile.SoundFile, start_s: float | None, duration_s: float | None, channel: int | None
) -> Window:
    rate_hz, total = file.samplerate, file.frames
    if total == 0:
        raise ValueError("the file is empty: it has no samples")
    if channel is not None and not 0 <= channel < file.channels:
        raise ValueError(
            f"there is no channel {channel}: the file has {file.channels}, counted from 0"
        )
    first = round((start_s or 0) * rate_hz)
    length = round((duration_s or WINDOW_S) * rate_hz)
    if duration_s is None:
        short = start_s is None and total <= round(WHOLE_UP_TO_S * rate_hz)
        length = total if short else min(length, total - first)
    if first >= total or first + length > total + 1:
        raise ValueError(
            f"the window from {first / rate_hz:g} s"
            f"{'' if duration_s is None else f' to {(first + length) / rate_hz:g} s'} is outside the "
            f"file, which lasts {total / rate_hz:g} s"
        )
    notes = []
    if start_s is None and 0 < length < total:
        first = _loudest(file, length, channel)
        notes.append(
            f"used the loudest {1000 * length / rate_hz:.0f} ms, from {first / rate_hz:.3f} s"
        )
    # Compressed formats decode differently after a seek, unless they are given a run-up.
    run_up = min(first, rate_hz // 4)
    file.seek(first - run_up)
    sound = file.read(run_up + length, always_2d=True)[run_up:]
    return Window(sound, rate_hz, first / rate_hz, tuple(notes))


def _loudest(file: soundfile.SoundFile, length: int, channel: int | None) -> int:
    """The first sample of the window with the greatest variance, read a block at a time."""
    hop = max(length // _HOPS, 1)
    span, sums, squares = length // hop, [], []
    while len(block := file.read(hop * max(2**18 // hop, 1), always_2d=True)) >= hop:
        if not np.isfinite(block).all():
            raise ValueError("the sound holds NaN or infinite samples")
        hops = block[: len(block) // hop * hop].reshape(-1, hop, file.channels)
        sums.append(hops.sum(axis=1))
        squares.append(np.einsum("hsc,hsc->hc", hops, hops))
    if sum(map(len, sums)) < span:
        raise ValueError("not readable as audio: the file ends before its header says")
    running = np.pad(
        np.cumsum([np.vstack(sums), np.vstack(squares)], axis=1), ((0, 0), (1, 0), (0, 0))
    )
    total, square = running[:, span:] - running[:, :-span]
    energy = square - total**2 / (span * hop)
    loudness = energy.max(axis=1) if channel is None else energy[:, channel]
    return min(int(np.argmax(loudness)) * hop, file.frames - length)
