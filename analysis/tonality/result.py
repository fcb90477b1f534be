"""What `estimate_key` returns."""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from ...inference.display import Drawn
from ...models.arrays import Array
from ...models.keys import KEYS
from .methods import QUALITIES, Music, Reading
from .tones import FRAME_S

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHORDS = [f"{key.split()[0]}:{quality}" for quality in QUALITIES for key in KEYS[:12]]


class Span(NamedTuple):
    """A stretch of time, and its key or chord as mir_eval spells it."""

    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True, eq=False, repr=False)
class KeyResult(Drawn):
    """A recording's key, as `estimate_key` returns it. In a notebook it shows its figure.

    Attributes
    ----------
    method
        The method that found it.
    notes
        Remarks on the sound, such as why it has no key.
    duration_s
        The recording's length, in seconds.
    music, reading
        What was heard and what the method made of it, from which the properties come.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> analysis.estimate_key(stimuli.noise(duration_s=2), 32000).key is None
    True
    """

    method: str
    notes: tuple[str, ...]
    duration_s: float
    music: Music
    reading: Reading

    @property
    def key(self) -> str | None:
        """The likeliest home key, such as ``"F# minor"``, or None if the sound has none."""
        return next(iter(self.probabilities), None)

    @cached_property
    def probabilities(self) -> dict[str, float]:
        """Of all 24 home keys, the likeliest first. It is empty if there is no key."""
        home = self.reading.home
        return {KEYS[i]: float(home[i]) for i in np.argsort(-home)} if home.any() else {}

    @property
    def tuning_cents(self) -> float | None:
        """From A4 at 440 Hz, between -50 and 50. Keys are named by the nearest semitone."""
        return self.music.tuning_cents if self.key else None

    @property
    def tuning_hz(self) -> float | None:
        """The frequency of A4."""
        return 440 * 2 ** (self.music.tuning_cents / 1200) if self.key else None

    @property
    def frames(self) -> xr.DataArray:
        """The probability of each key of the moment, over (time_s, key)."""
        time_s = FRAME_S * (np.arange(len(self.reading.keys)) + 0.5)
        return xr.DataArray(self.reading.keys, {"time_s": time_s, "key": list(KEYS)})

    def _spans(self, chances: Array, names: Sequence[str], nothing: str) -> list[Span]:
        labels = np.where(chances.any(axis=1), np.array(names)[chances.argmax(axis=1)], nothing)
        firsts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
        edges = np.append(FRAME_S * firsts, self.duration_s).round(3).tolist()
        return list(map(Span, edges[:-1], edges[1:], labels[firsts].tolist(), strict=True))

    @property
    def keys(self) -> list[Span]:
        """The key through time. It is ``"X"`` if there is none."""
        return self._spans(self.reading.keys, KEYS, "X")

    @property
    def chords(self) -> list[Span]:
        """The triads through time, such as ``"A:min"``, with ``"N"`` in rests. Only "hmm" finds them."""
        if self.key and self.reading.chords is None:
            raise ValueError(f"the method '{self.method}' finds no chords; 'hmm' does")
        sounding = self.music.tones.classes.any(axis=1, keepdims=True)
        chances = 0 if self.reading.chords is None else self.reading.chords
        return self._spans(chances * sounding, _CHORDS, "N")

    def summary(self) -> dict[str, Any]:
        """What ``bayespitch key --json`` prints."""
        names = (
            "key",
            "probabilities",
            "tuning_hz",
            "tuning_cents",
            "method",
            "duration_s",
            "notes",
        )
        keys = [span._asdict() for span in self.keys]
        return {name: getattr(self, name) for name in names} | {"keys": keys}

    def __repr__(self) -> str:
        if self.key is None:
            return f"KeyResult: {self.notes[-1]}"
        chance = self.probabilities[self.key]
        return (
            f"KeyResult: {self.key} (probability {chance:.2f}), with A4 at {self.tuning_hz:.1f} Hz"
        )

    def plot(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Draw the key through time, and the home key's probabilities: an axes for each."""
        from .plots import plot_key

        return plot_key(self, axes)

    def plot_path(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Draw the piece as a path over a map of keys. This reads the sound again."""
        from .plots import plot_path

        return plot_path(self, axes)
