"""What `estimate_pitches` returns."""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ...models.spec import Spec
from ..display import Drawn
from ..saving import file_attributes, write_netcdf
from .sets import UNISON, Sets, is_inside

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WORTH_NAMING = 0.05
"""The least probability of a rival that is listed."""


@dataclass(frozen=True, eq=False, repr=False)
class Pitches(Drawn):
    """The pitches of one sound, as `estimate_pitches` returns them. In a notebook it shows its figure.

    Attributes
    ----------
    f0_hz
        The pitches that are more likely there than not, in Hz. The lowest is first.
    intervals_hz
        (pitch, low or high): each one's 95% interval in Hz, given that it is there.
    probabilities
        For each, that the sound has a source within 50 cents of it.
    p_count
        The posterior probability of no pitch, one pitch, and so on, within the spec's range.
    rivals
        The (f0, probability) of other pitches that may be there.
    notes
        What the model cannot speak to, in plain words.
    evidence, seed, spec
        How they were inferred.
    rate_hz
        The sample rate of `sounds`, in Hz.
    source
        Where the sound came from, such as a file and a window.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> chord = sum(stimuli.harmonic_complex(f0_hz, range(1, 9), 0.2) for f0_hz in (220, 311))
    >>> found = inference.estimate_pitches(chord, 32000)
    >>> int(found.p_count.argmax()), found.sounds.shape
    (2, (2, 6400))
    """

    f0_hz: Array
    intervals_hz: Array
    probabilities: Array
    p_count: Array
    rivals: tuple[tuple[float, float], ...]
    notes: tuple[str, ...]
    evidence: str
    seed: int
    spec: Spec
    rate_hz: float
    _sounds: Callable[[], Array]
    source: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sets: Sets,
        separation: Callable[[Array], Array],
        spec: Spec,
        most: int,
        evidence: str,
        seed: int,
        notes: list[str],
        rate_hz: float,
    ) -> Pitches:
        """From a search's sets. A source outside the spec's range is only named in a note."""
        (low_hz, high_hz), inside = spec.range_hz, is_inside(sets.log_f0, spec.range_hz)
        chosen, chances = sets.best(), sets.probabilities
        own, named, rivals = chosen[inside[chosen]], list(chosen), []
        for one in np.argsort(-sets.posterior @ sets.members):
            is_new = np.all(np.abs(sets.log_f0[named] - sets.log_f0[one]) > UNISON)
            if is_new and inside[one] and chances[one] > _WORTH_NAMING:
                named.append(one)
                rivals.append((float(np.exp(sets.log_f0[one])), float(chances[one])))
        for hz in np.exp(sets.log_f0[chosen[~inside[chosen]]]):
            notes = [
                *notes,
                f"a pitch of {hz:.1f} Hz is outside the range, {low_hz:g}-{high_hz:g} Hz",
            ]
        intervals_hz = np.exp(sets.log_f0[own, None] + 1.96 * np.outer(sets.sd[own], [-1, 1]))
        found = (
            np.exp(sets.log_f0[own]),
            intervals_hz,
            chances[own],
            sets.counts(inside, most),
        )

        def sounds() -> Array:
            return separation(chosen)[inside[chosen]]

        return cls(*found, tuple(rivals), tuple(notes), evidence, seed, spec, rate_hz, sounds)

    @cached_property
    def sounds(self) -> Array:
        """(pitch, time): each source without the others and the background, to be played or saved."""
        return self._sounds()

    def summary(self) -> dict[str, Any]:
        """Everything but the sounds and the spec, as plain values for JSON."""
        return self.source | {
            "pitches_hz": self.f0_hz.tolist(),
            "intervals_hz": self.intervals_hz.tolist(),
            "probabilities": self.probabilities.tolist(),
            "p_count": self.p_count.tolist(),
            "rivals": [{"f0_hz": hz, "probability": chance} for hz, chance in self.rivals],
            "model": self.spec.name,
            "range_hz": self.spec.range_hz,
            "evidence": self.evidence,
            "seed": self.seed,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        count = self.f0_hz.size
        lines = [
            f"Pitches: {count}, with probability {self.p_count[count]:.2f}, model {self.spec.name}"
        ]
        rows = zip(self.f0_hz, self.intervals_hz, self.probabilities, strict=True)
        lines += [
            f"  {hz:.2f} Hz (95%: {a:.2f}-{b:.2f}), probability {p:.2f}" for hz, (a, b), p in rows
        ]
        lines += [f"  rival {hz:.2f} Hz, probability {chance:.2f}" for hz, chance in self.rivals]
        return "\n".join([*lines, *(f"  note: {note}" for note in self.notes)])

    def plot(self, axes: list[Axes] | None = None) -> list[Axes]:
        """Draw each source's spectrum, and the posterior over their number."""
        from ..plots.several import plot_pitches

        return plot_pitches(self, axes)

    def to_dataset(self) -> xr.Dataset:
        """The sounds and the probabilities, with the `summary` and the spec as attributes."""
        arrays = {
            "sound": (("f0_hz", "time"), self.sounds),
            "probability": ("f0_hz", self.probabilities),
            "interval_hz": (("f0_hz", "end"), self.intervals_hz),
            "p_count": ("count", self.p_count),
        }
        coords = {"f0_hz": self.f0_hz, "time": np.arange(self.sounds.shape[1]) / self.rate_hz}
        return xr.Dataset(
            arrays, coords, file_attributes(self.spec) | {"pitches": json.dumps(self.summary())}
        )

    def to_netcdf(self, path: str | Path, **attributes: str) -> None:
        """Save `to_dataset`, for xarray. An existing file is replaced only by a complete one."""
        write_netcdf(self.to_dataset().assign_attrs(attributes), path)
