"""Labelled recordings, and excerpts of them in noise."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import numpy as np
import soxr
from scipy import signal

from ...models.arrays import Array
from ...stimuli.files import Recording, audio_files, check_finite
from ..experiments.spreadsheet import read_sheet

LABELS = "labels.csv"

_RANGE_DB = 20.0
"""A recording with one pitch has it only where it is this near its loudest."""
_HOP_S = 0.01
_GAP_S = 0.025
"""A contour with rows further apart than this has a doubtful stretch between them."""
_HIGH_PASS_ORDER = 4
_CLIP_S = 4.0
"""About a sentence, which is long enough to show its background."""


@dataclass(frozen=True, eq=False)
class Excerpt:
    """One window of sound, and its pitch."""

    sound: Array
    rate_hz: int
    f0_hz: float


@dataclass(frozen=True, eq=False)
class Clip:
    """A stretch of sound, and its pitch at some times, with 0 for none."""

    sound: Array
    rate_hz: int
    time_s: Array
    f0_hz: Array


@dataclass(frozen=True, eq=False)
class Labelled:
    """A recording, with its pitch at some times. With no times it has one pitch throughout."""

    path: Path
    f0_hz: Array
    time_s: Array | None = None

    def windows(self, sound: Array, rate_hz: int, samples: int) -> list[tuple[int, float]]:
        """The first sample and the mean pitch of each window that is pitched from end to end."""
        firsts = np.arange(0, sound.size - samples + 1, round(_HOP_S * rate_hz))
        energy = np.pad(np.cumsum(sound**2), (1, 0))
        powers = energy[firsts + samples] - energy[firsts]
        if self.time_s is None:
            loud = firsts[powers > powers.max(initial=0) * 10 ** (-_RANGE_DB / 10)]
            return [(first, self.f0_hz.item()) for first in loud if self.f0_hz.item()]
        found = []
        for first in firsts[powers > 0]:
            ends_s = np.array([first, first + samples]) / rate_hz
            rows = slice(*np.searchsorted(self.time_s, ends_s))
            gaps_s, f0_hz = np.diff([ends_s[0], *self.time_s[rows], ends_s[1]]), self.f0_hz[rows]
            if f0_hz.size and f0_hz.all() and gaps_s.max() < _GAP_S:
                found.append((first, float(np.exp(np.log(f0_hz).mean()))))
        return found


def _columns(path: Path, key: str) -> list[tuple[str | float, float]]:
    """Each row's `key`, which is a file's name or a time, and its pitch."""
    try:
        sheet, rows = read_sheet(path, "f0_hz"), []
        if key not in sheet.headings:
            raise ValueError(f"there is no column '{key}'")
        for line, row in sheet.rows.items():
            try:
                if (f0_hz := sheet.number(row["f0_hz"] or "0", "hz")) < 0:
                    raise ValueError("a pitch cannot be negative; write 0 for none")
                rows.append((row[key] if key == "file" else sheet.number(row[key], "s"), f0_hz))
            except ValueError as error:
                raise ValueError(f"{sheet.place(line)}: {error}") from None
        pitches = dict(rows)
        if twice := [place for place, f0_hz in rows if pitches[place] != f0_hz]:
            raise ValueError(f"{key} {twice[0]} has two different pitches")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return rows


def sound_files(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, with those of each folder in its place."""
    files = []
    for path in map(Path, paths):
        if not (found := audio_files(path)[0] if path.is_dir() else [path] * path.is_file()):
            raise ValueError(f"{path} is neither a file nor a folder of sound files")
        files += found
    return list(dict.fromkeys(files))


def read_labels(files: Iterable[Path]) -> list[Labelled]:
    """Each recording's contour from the CSV file of its name, or else its row of the folder's table."""
    table_in = cache(lambda path: dict(_columns(path, "file")) if path.is_file() else {})

    def labelled(path: Path) -> Labelled:
        if (contour := path.with_suffix(".csv")).is_file():
            time_s, f0_hz = np.reshape(sorted(_columns(contour, "time_s")), (-1, 2)).T
            return Labelled(path, f0_hz, time_s)
        if path.name not in (table := table_in(path.with_name(LABELS))):
            raise ValueError(
                f"{path} has no pitch: there is no {contour.name}, nor a row in {LABELS}"
            )
        return Labelled(path, np.array(table[path.name]))

    return list(map(labelled, files))


def is_held_out(path: Path, patterns: Iterable[str]) -> bool:
    """Whether a file's name matches any of some shell patterns."""
    return any(fnmatch(path.name, pattern) for pattern in patterns)


@dataclass(frozen=True)
class Conditions:
    """How excerpts of recordings are cut and heard, for `fit_prior` and `train_network`.

    Attributes
    ----------
    duration_s
        An excerpt's length, in seconds.
    snr_db
        The range in dB, over which it is uniform, of an excerpt's power over that of the noise added to
        it.
    high_pass_hz
        If set, the mixture is filtered by a fourth-order Butterworth high-pass at this many Hz.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> analysis.Conditions(duration_s=0.08, snr_db=(0, 20))
    Conditions(duration_s=0.08, snr_db=(0, 20), high_pass_hz=None)
    """

    duration_s: float = 0.05
    snr_db: tuple[float, float] = (-10.0, 10.0)
    high_pass_hz: float | None = None

    def __post_init__(self) -> None:
        if not -200 <= self.snr_db[0] <= self.snr_db[1] <= 200:
            raise ValueError(f"the SNRs must rise, within ±200 dB, and not be {self.snr_db}")

    def excerpts(
        self,
        recordings: Sequence[Labelled],
        noises: Sequence[Path],
        count: int,
        rate_hz: int,
        range_hz: tuple[float, float],
        rng: np.random.Generator,
    ) -> list[Excerpt]:
        """Up to `count`, with pitches in a range. Each folder has an equal share, spread over its files."""
        samples, made = round(self.duration_s * rate_hz), []
        mixed = self._mixer(noises, rate_hz, rng)
        for recording, number, both in self._shared(recordings, count, rate_hz, rng):
            windows = recording.windows(both[0], rate_hz, samples)
            windows = [w for w in windows if range_hz[0] <= w[1] <= range_hz[1]]
            for index in rng.integers(len(windows), size=number) if windows else ():
                first, f0_hz = windows[index]
                made.append(Excerpt(mixed(both[:, first : first + samples]), rate_hz, f0_hz))
        return made

    def clips(
        self,
        recordings: Sequence[Labelled],
        noises: Sequence[Path],
        count: int,
        rate_hz: int,
        range_hz: tuple[float, float],
        rng: np.random.Generator,
    ) -> list[Clip]:
        """The same for clips of up to four seconds, pauses and all."""
        samples, made, mixed = round(_CLIP_S * rate_hz), [], self._mixer(noises, rate_hz, rng)
        for recording, number, both in self._shared(recordings, count, rate_hz, rng):
            time_s, f0_hz = recording.time_s, recording.f0_hz
            if time_s is None:  # its pitch is that of the middle of each loud window
                size = round(self.duration_s * rate_hz)
                firsts, f0_hz = np.reshape(recording.windows(both[0], rate_hz, size), (-1, 2)).T
                time_s = (firsts + size / 2) / rate_hz
            usable = (f0_hz == 0) | ((range_hz[0] <= f0_hz) & (f0_hz <= range_hz[1]))
            for first in rng.integers(max(both.shape[1] - samples, 0) + 1, size=number):
                part, since_s = both[:, first : first + samples], time_s - first / rate_hz
                if (rows := usable & (since_s >= 0) & (since_s < part.shape[1] / rate_hz)).any():
                    made.append(Clip(mixed(part), rate_hz, since_s[rows], f0_hz[rows]))
        return made

    def _shared(
        self, recordings: Sequence[Labelled], count: int, rate_hz: int, rng: np.random.Generator
    ) -> Iterator[tuple[Labelled, int, Array]]:
        """Each recording that has a share of `count`, with that share and its sound."""
        sizes = Counter(r.path.parent for r in recordings)
        shares = np.cumsum([1 / sizes[r.path.parent] / len(sizes) for r in recordings])
        wanted = np.diff(np.floor(count * shares + rng.random()), prepend=0).astype(int)
        if self.high_pass_hz is not None and not 0 < self.high_pass_hz < rate_hz / 2:
            raise ValueError(f"the high-pass must lie between 0 and {rate_hz / 2:g} Hz")
        for recording, number in zip(recordings, wanted, strict=True):
            if number:
                yield recording, number, self._read(recording.path, rate_hz)

    def _mixer(
        self, noises: Sequence[Path], rate_hz: int, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        """From a sound, as `_read` gives it, to what is heard of it in one of some noises."""
        noise_in = cache(lambda path: self._read(path, rate_hz))

        def mixed(both: Array) -> Array:
            if not noises:
                return both[1]
            noise = noise_in(noises[int(rng.integers(len(noises)))])
            noise = noise.take(
                rng.integers(noise.shape[1]) + np.arange(both.shape[1]), 1, mode="wrap"
            )
            gain = both[0].std() / (noise[0].std() or np.inf)
            return both[1] + gain / 10 ** (rng.uniform(*self.snr_db) / 20) * noise[1]

        return mixed

    def _read(self, path: Path, rate_hz: int) -> Array:
        """A file's strongest channel at this rate: as it is, and as it is heard."""
        try:
            recording = Recording(path)
            sound = np.concatenate([*recording()])
            check_finite(sound, 0, recording.rate_hz)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        plain = soxr.resample(sound[:, sound.var(axis=0).argmax()], recording.rate_hz, rate_hz)
        if self.high_pass_hz is None:
            return np.array([plain, plain])
        sections = signal.butter(
            _HIGH_PASS_ORDER, self.high_pass_hz, "high", fs=rate_hz, output="sos"
        )
        return np.array([plain, signal.sosfilt(sections, plain)])
