"""The coupling between f0 and brightness, fitted to recordings (Appendix B, section 5.2.2)."""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..inference.display import Drawn
from ..models.arrays import Array
from ..models.loading import SpecLike, load_spec
from ..models.spec import Spec
from .notes import SHORTEST_NOTE_S, measure_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HIGHEST_HZ = 2500.0


@dataclass(frozen=True, eq=False, repr=False)
class CouplingFit(Drawn):
    """Two laws for the centroid, fitted by least squares to notes below 2500 Hz.

    Attributes
    ----------
    notes
        `f0_hz` and `centroid_hz` along `note`.
    """

    notes: xr.Dataset

    @classmethod
    def of(cls, measured: Iterable[tuple[float, float, float]]) -> CouplingFit:
        """From what `measure_notes` gave."""
        rows = np.array([row for row in measured if row[1] <= HIGHEST_HZ])
        if rows.size == 0:
            raise ValueError(
                f"no pitched note of {SHORTEST_NOTE_S} s or more, below {HIGHEST_HZ:g} Hz"
            )
        names = ["start_s", "f0_hz", "centroid_hz"]
        return cls(
            xr.Dataset({name: ("note", column) for name, column in zip(names, rows.T, strict=True)})
        )

    @property
    def _points(self) -> tuple[Array, Array]:
        return self.notes["f0_hz"].values, self.notes["centroid_hz"].values

    @property
    def binned(self) -> tuple[Array, Array]:
        """The mean f0 and centroid in each whole tone."""
        f0_hz, centroid_hz = self._points
        _, bins, counts = np.unique(
            np.floor(6 * np.log2(f0_hz)), return_inverse=True, return_counts=True
        )
        return np.bincount(bins, f0_hz) / counts, np.bincount(bins, centroid_hz) / counts

    @property
    def centroid_scale(self) -> float:
        """a, in centroid = a·√f0 (5.4)."""
        return _scale(*self._points)

    @property
    def linear(self) -> tuple[float, float]:
        """m and c, in centroid = m·f0 + c."""
        f0_hz, centroid_hz = self._points
        slope, intercept = np.linalg.lstsq(np.vander(f0_hz, 2), centroid_hz)[0]
        return float(slope), float(intercept)

    def spec(self, base: SpecLike = "coupled") -> Spec:
        """A spec with the fitted coupling."""
        fitted = {"centroid_scale": round(self.centroid_scale, 2), "centroid_exponent": 0.5}
        return load_spec(base).edit(name="fitted", impulse_response=fitted)

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values for JSON. The scale's error takes notes to be independent."""
        f0_hz, centroid_hz = self._points
        residuals = centroid_hz - self.centroid_scale * np.sqrt(f0_hz)

        def known(error: float, parameters: int) -> float | None:
            """A law with as many parameters as notes fits them exactly, which says nothing."""
            return float(error) if f0_hz.size > parameters else None

        return {
            "centroid_scale": self.centroid_scale,
            "centroid_scale_se": known(np.sqrt(f0_hz @ residuals**2) / f0_hz.sum(), 1),
            "centroid_scale_binned": _scale(*self.binned),
            "n_notes": f0_hz.size,
            "rms_square_root_hz": known(np.sqrt(np.mean(residuals**2)), 1),
            "rms_linear_hz": known(np.std(centroid_hz - np.polyval(self.linear, f0_hz)), 2),
            "linear_slope": self.linear[0],
            "linear_intercept_hz": self.linear[1],
        }

    def __repr__(self) -> str:
        fit = self.summary()
        if fit["rms_linear_hz"] is None:
            notes = ["one note", "two notes"][fit["n_notes"] - 1]
            return (
                f"centroid_scale = {fit['centroid_scale']:.1f} from {notes}: too few for an error"
            )
        error = f" ± {fit['centroid_scale_se']:.1f}"
        return (
            f"centroid_scale = {fit['centroid_scale']:.1f}{error} from {fit['n_notes']} notes "
            f"({fit['centroid_scale_binned']:.1f} from whole-tone means)\n"
            f"RMS error: {fit['rms_square_root_hz']:.0f} Hz for the square-root law, "
            f"{fit['rms_linear_hz']:.0f} Hz for {self.linear[0]:.2f}·f0 {self.linear[1]:+.0f}"
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the notes and both laws, as the thesis's Figure 5.3 does."""
        from .model_plots import plot_coupling

        return plot_coupling(self, ax)


def _scale(f0_hz: Array, centroid_hz: Array) -> float:
    return float(np.sqrt(f0_hz) @ centroid_hz / f0_hz.sum())


def fit_coupling(recordings: Iterable[tuple[ArrayLike, float]]) -> CouplingFit:
    """Fit the coupling between pitch and brightness to recordings of notes (the thesis's Appendix B).

    Parameters
    ----------
    recordings
        Pairs of a sound's samples and its sample rate in Hz. Each is split into notes.

    Returns
    -------
    CouplingFit
        Its `centroid_scale` is a, in the law that a note's spectral centroid is a·√f0, with both in Hz.
        Its `spec` is the coupled model with that value.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, stimuli
    >>> notes = [stimuli.voice(np.full(6000, f0_hz), 16000) for f0_hz in (110.0, 165.0, 220.0)]
    >>> analysis.fit_coupling((note, 16000) for note in notes).notes["f0_hz"].values.round()
    array([110., 165., 220.])
    """
    return CouplingFit.of(note for sound, rate in recordings for note in measure_notes(sound, rate))
