"""What `track_pitches` returns."""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ..saving import replacing
from ..tracking.result import SEVERAL_HEADER, Tracked

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PitchTracks(Tracked):
    """Several pitches through time, as `track_pitches` returns them. In a notebook it shows its figure.

    Attributes
    ----------
    spec, evidence, channel, seed, notes, hop_s
        As for a `PitchTrack`.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> chord = sum(stimuli.harmonic_complex(f0_hz, range(1, 9), 1.0) for f0_hz in (220, 311))
    >>> sorted(inference.track_pitches(chord, 32000).melody["name"].values.tolist())
    ['A3', 'D#4']
    """

    _voices: Array

    @cached_property
    def time_s(self) -> Array:
        """The frames' centres."""
        return np.arange(len(self._voices)) * self.hop_s

    @cached_property
    def f0_hz(self) -> list[Array]:
        """Each frame's pitches, the lowest first, as `mir_eval.multipitch` takes them."""
        return [row[row > 0] for row in np.sort(self.frames["f0_hz"].values)]

    @cached_property
    def frames(self) -> xr.Dataset:
        """Over (time_s, voice): `f0_hz`, `low_hz`, `high_hz`, `probability` and `level_db`.

        A note stays in one voice, which is NaN where it is silent. A voice is not an instrument.
        """
        log_f0, sd, probability, level_db = np.moveaxis(self._voices, 2, 0)
        columns = {
            "f0_hz": np.exp(log_f0).clip(*self.spec.range_hz),
            "low_hz": np.exp(log_f0 - 1.96 * sd),
            "high_hz": np.exp(log_f0 + 1.96 * sd),
            "probability": probability,
            "level_db": level_db,
        }
        arrays = {name: (("time_s", "voice"), values) for name, values in columns.items()}
        return xr.Dataset(arrays, {"time_s": self.time_s})

    @cached_property
    def melody(self) -> xr.Dataset:
        """The notes by onset, with what `PitchTrack.melody` has, and their `voice`."""
        from ..tracking.melody import melody

        frames, each = self.frames.fillna({"f0_hz": 0.0, "level_db": -200.0}), []
        for voice in range(frames.sizes["voice"]):
            notes = melody(frames.isel(voice=voice), self.hop_s)
            each.append(notes.assign(voice=xr.full_like(notes["midi"], voice)))
        return xr.concat(each, "note").sortby(["onset_s", "f0_hz"])

    @property
    def voiced_frames(self) -> int:
        """How many frames have a pitch."""
        return sum(row.size > 0 for row in self.f0_hz)

    def __repr__(self) -> str:
        counts = list(map(len, self.f0_hz))
        return (
            f"PitchTracks: {self.voiced_frames} of {len(counts)} frames voiced, with up to "
            f"{max(counts)} pitches, model {self.spec.name}, {self.evidence} evidence"
        )

    def to_text(self, path: str | Path) -> None:
        """Write each frame's time and pitches with tabs between, as mir_eval reads ragged series."""
        with replacing(path) as temporary, temporary.open("w") as file:
            print(SEVERAL_HEADER, file=file)
            for time_s, f0_hz in zip(self.time_s, self.f0_hz, strict=True):
                print(f"{time_s:.6f}", *(f"{hz:.3f}" for hz in f0_hz), sep="\t", file=file)

    def plot(self, axes: list[Axes] | None = None) -> list[Axes]:
        """Draw the pitches over time, shaded by their probability, with their notes."""
        from ..plots.several import plot_tracks

        return plot_tracks(self, axes)
