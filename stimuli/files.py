"""Audio files. FFmpeg decodes them, and the length that a header gives is never trusted."""

import io
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Literal

import av
import numpy as np

from .sampling import Array

SUFFIXES = re.compile(
    r"\.(3gp|aac|aif[cf]?|amr|ape|au|avr|bwf|caf|flac|ircam|m4[abv]|mk[av]|mov|mp[234]|nist|og[agv]"
    r"|opus|paf|pvf|rf64|snd|sph|svx|voc|w64|wav|wave|wavex|web[am]|wma|wv)",
    re.IGNORECASE,
)
"""What a folder's sound files are called."""

_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"FORM": "big"}

_BLOCK = 2**18
"""Values in a block: enough to make NumPy's overhead small, and few enough to stay in the cache."""

_COUNTS_ITS_SAMPLES = ("flac", "ogg")
"""In these formats a jump in the count means lost data. Others' clocks may pause with the recorder."""
_SEEKS = ("aiff", "flac", "w64", "wav")
"""Formats whose clocks tick once a sample."""
_JITTER = 1024
"""In samples: more than Vorbis's count wavers, and less than a frame of FLAC."""


class Recording:
    """A sound file. Each call gives it from its start, in blocks of (samples, channels)."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        if self._path.is_dir():
            raise ValueError("the folder has no sound files")
        if not self._path.is_file():  # a pipe can be read only once
            self._copy()
        if (place := _short_length(self._path)) is not None:
            with self._copy().open("r+b") as file:
                file.seek(place)
                file.write(b"\xff" * 4)
        with closing(self._frames()) as frames:
            if (first := next(frames, None)) is None:
                raise ValueError("the file is empty: it has no samples")
        self.rate_hz, self.channels = first.sample_rate, first.layout.nb_channels

    def _copy(self) -> Path:
        """Go on with a private copy."""
        with self._path.open("rb") as source:
            folder = tempfile.mkdtemp()
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._path = Path(folder, self._path.name)
            with self._path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        return self._path

    def _frames(self, seek: int = 0) -> Generator[av.AudioFrame]:
        try:
            # With files alone allowed, a playlist cannot send the decoder to a network.
            container = av.open(self._path, container_options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            cause = error.strerror if self._path.stat().st_size else "the file is empty"
            raise ValueError(f"not readable as audio: {cause}") from None
        with container:
            if not container.streams.audio:
                raise ValueError("not readable as audio: the file has no sound in it")
            stream = container.streams.audio[0]
            # Only where each sample stands alone does a seek give what a whole read would.
            is_exact = container.format.name in _SEEKS and stream.cctx.codec.lossless
            self._seekable = (
                (stream.duration or 0) if is_exact and not stream.cctx.codec.lossy else 0
            )
            try:
                if seek:
                    container.seek(seek, stream=stream)
            except av.FFmpegError:  # as it does for the last frames of many a FLAC file
                yield from self._frames()
            else:
                yield from _decoded(container, seek)

    def _samples(self, frame: av.AudioFrame, first: int) -> Array:
        """(samples, channels), with full scale as one."""
        if (frame.sample_rate, frame.layout.nb_channels) != (self.rate_hz, self.channels):
            raise ValueError(
                f"the rate or the channels change at {first / self.rate_hz:.3f} s: split the file there"
            )
        values = frame.to_ndarray()
        values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
        if values.dtype.kind == "f":
            return values
        return values * 2.0 ** (1 - 8 * values.itemsize) - (values.dtype.kind == "u")

    def excerpt(self, first: int, length: int) -> tuple[Array, int]:
        """Those of the samples that the file has, and how far it was read."""
        parts, reached = [np.zeros((0, self.channels))], None
        with closing(self._frames(first if first < self._seekable else 0)) as frames:
            for frame in frames:
                if reached is None:
                    reached = (frame.pts or 0) if 0 < first < self._seekable else 0
                if reached + frame.samples > first:
                    samples = self._samples(frame, reached)
                    parts.append(samples[max(first - reached, 0) : first + length - reached])
                if (reached := reached + frame.samples) > first + length:
                    break
        return np.vstack(parts), reached or 0

    def __call__(self) -> Iterator[Array]:
        held: list[Array] = []
        size, done, count = _BLOCK // self.channels, 0, 0
        for frame in chain(self._frames(), [None]):
            if frame is not None:
                held.append(self._samples(frame, done + count))
                count += frame.samples
            if count >= size or (frame is None and count):
                yield np.concatenate(held, dtype=float)
                held, count, done = [], 0, done + count


def _decoded(container: av.container.InputContainer, first: int) -> Iterator[av.AudioFrame]:
    """Every frame. A last packet may be cut off, as when a recorder dies, but no other may be lost."""
    stream, due, lost = container.streams.audio[0], np.inf, False
    time_s = first / (stream.cctx.rate or 1)
    stream.cctx.options = {"err_detect": "crccheck+explode"}
    counted = container.format.name in _COUNTS_ITS_SAMPLES
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                lost |= not bytes(packet).startswith(b"ID3")  # a tag, where MP3 files were joined
                continue
            for frame in frames:
                if counted and frame.pts is not None:
                    lost, due = lost or frame.pts > due + _JITTER, frame.pts + frame.samples
                if lost:
                    raise ValueError(f"the file is damaged at {time_s:.3f} s")
                time_s += frame.samples / frame.sample_rate
                yield frame
    except av.FFmpegError as error:
        raise ValueError(f"reading failed at {time_s:.3f} s: {error.strerror}") from None


def _short_length(path: Path) -> int | None:
    """Where a WAV or AIFF header gives a length that stops short of its samples, if it does."""
    size = path.stat().st_size
    with path.open("rb") as file:
        order = _BYTE_ORDERS.get(file.read(12)[:4])
        while order and len(head := file.read(8)) == 8:
            place, length = file.tell() - 4, int.from_bytes(head[4:], order)
            end = file.seek(length, os.SEEK_CUR)
            if head[:4] in (b"data", b"SSND"):
                # All that may follow is padding, a tag, or a chunk that fits in the file.
                after = re.fullmatch(
                    rb"(?s)\0?(?:ID3.*|TAG.*|(?!RIFF)[ -~]{4}(.{4}).?)", file.read(9)
                )
                fits = after and end + int.from_bytes(after[1] or b"", order) < size
                return None if fits or end + 8 > size else place
            file.seek(length % 2, os.SEEK_CUR)
    return None


def check_finite(samples: Array, first: int, rate_hz: float) -> None:
    """Refuse NaN and infinities in (samples, channels) that begin at a file's sample `first`."""
    if not (finite := np.isfinite(samples)).all():
        sample, channel = np.unravel_index(finite.argmin(), finite.shape)
        raise ValueError(
            f"the sound holds NaN or infinite samples, first at {(first + sample) / rate_hz:.3f} s "
            f"in channel {channel}"
        )


def read_blocks(path: str | Path) -> tuple[Recording, int]:
    """Open a sound file so that it can be read a block at a time, however long it is.

    Parameters
    ----------
    path
        A file in any format that FFmpeg decodes.

    Returns
    -------
    tuple
        A function that reads the file from its start in blocks of (samples, channels), and the sample
        rate in Hz. `track_pitch`, `estimate_key` and `spike_code` take the two in place of a sound and
        its rate.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.write_sound("tone.wav", stimuli.pure_tone(440, duration_s=2), 32000)
    >>> blocks, rate_hz = stimuli.read_blocks("tone.wav")
    >>> sum(len(block) for block in blocks()) / rate_hz
    2.0
    """
    recording = Recording(path)
    return recording, recording.rate_hz


def audio_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The sound files in and below a folder, in order, and what was passed over. Neither is hidden."""
    sounds: list[Path] = []
    others: list[Path] = []

    def unreadable(error: OSError) -> None:
        others.append(Path(error.filename))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = [name for name in folders if not name.startswith(".")]
        others += [path for name in folders if (path := Path(parent, name)).is_symlink()]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            (sounds if SUFFIXES.fullmatch(path.suffix) and path.is_file() else others).append(path)
    return sorted(sounds), sorted(others)


def write_sound(
    path: str | Path, sound: Array, rate_hz: int, comment: str = "", *, as_it_is: bool = False
) -> None:
    """Write a 24-bit sound file that peaks just under full scale.

    Parameters
    ----------
    path
        The file, whose suffix gives its format, such as ``.wav`` or ``.flac``. It is replaced if it
        exists.
    sound
        The samples, as (samples,) or (samples, channels).
    rate_hz
        The sample rate, in Hz.
    comment
        Text for the file's metadata.
    as_it_is
        Keep the sound's own level, unless it would then be clipped.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> stimuli.write_sound("tone.flac", stimuli.pure_tone(440), 32000)
    >>> abs(stimuli.read_window("tone.flac").sound).max().round(2)
    np.float64(0.9)
    """
    import soundfile

    encoded, channels = io.BytesIO(), 1 if sound.ndim == 1 else sound.shape[1]
    kind = Path(path).suffix[1:]
    with soundfile.SoundFile(encoded, "w", rate_hz, channels, "PCM_24", format=kind) as file:
        if comment:
            file.comment = comment
        peak = np.abs(sound).max() or 1.0
        file.write(sound if as_it_is and peak <= 1 else 0.9 * sound / peak)
    Path(path).write_bytes(encoded.getbuffer())  # so that a full disk is an ordinary error
