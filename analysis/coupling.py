"""The coupling between f0 and brightness, fitted to recordings (Appendix B, section 5.2.2)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import fft, ndimage, optimize, signal

from ..models.arrays import Array
from ..models.hearing import strongest_channel
from ..models.loading import load_spec
from ..models.spec import Spec

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HIGHEST_HZ = 2500.0
_LOWEST_HZ = 27.0
_SHORTEST_NOTE_S = 0.08
_HOP_S = 0.01


def split_notes(sound: Array, rate_hz: float) -> Iterator[slice]:
    """The stretches between the envelope's deep minima, without the silence at their ends."""
    hop = max(round(_HOP_S * rate_hz), 1)
    if sound.size < _SHORTEST_NOTE_S * rate_hz or not sound.any():
        return
    frames = sound[: sound.size // hop * hop].reshape(-1, hop)
    power = ndimage.uniform_filter1d(np.einsum("ij,ij->i", frames, frames), 4)
    level_db = 10 * np.log10(np.maximum(power / power.max(), 1e-6))
    dips, _ = signal.find_peaks(-level_db, prominence=10)
    for first, last in zip([0, *dips], [*dips, level_db.size], strict=True):
        top = level_db[first:last].max()
        loud = first + np.flatnonzero(level_db[first:last] > top - 30)
        if top > -40 and (loud[-1] + 1 - loud[0]) * _HOP_S >= _SHORTEST_NOTE_S:
            yield slice(loud[0] * hop, (loud[-1] + 1) * hop)


def _period_hz(segment: Array, rate_hz: float) -> float | None:
    """From the shortest lag whose autocorrelation is within 5% of the best, after demodulation."""
    size = fft.next_fast_len(2 * segment.size, real=True)
    window = np.hanning(segment.size)
    rectified = np.maximum(segment, 0)
    signals = [window * (rectified - np.average(rectified, weights=window)), window]
    power = np.abs(fft.rfft(signals, size)) ** 2 * (fft.rfftfreq(size, 1 / rate_hz) < 4000)
    finer = int(np.ceil(128000 / rate_hz))  # so that a short period falls on a lag
    longest = int(finer * min(rate_hz / _LOWEST_HZ, segment.size / 3))
    own, windows = fft.irfft(power, finer * size)[:, :longest]
    correlation = own / windows / (own[0] / windows[0] + 1e-300)
    lags, _ = signal.find_peaks(correlation, height=0.5, prominence=0.2)
    lags = lags[lags > 0.0002 * finer * rate_hz]
    if lags.size == 0:
        return None
    return float(
        finer * rate_hz / lags[np.argmax(correlation[lags] > 0.95 * correlation[lags].max())]
    )


def _measure(segment: Array, rate_hz: float) -> tuple[float, float] | None:
    """f0 and the centroid of the half-normal envelope (B.1, B.2) of one segment."""
    if (f0_hz := _period_hz(segment, rate_hz)) is None:
        return None
    size = fft.next_fast_len(4 * segment.size, real=True)
    spectrum = np.abs(fft.rfft(segment * np.hanning(segment.size), size))
    apart = max(min(40.0, 0.8 * f0_hz) * size / rate_hz, 1)
    bins, _ = signal.find_peaks(spectrum, height=0.01 * spectrum.max(), distance=apart)
    peaks_hz, heights = bins * rate_hz / size, spectrum[bins] / spectrum.max()
    while f0_hz > 2 * _LOWEST_HZ and np.any(
        (np.abs(2 * peaks_hz / f0_hz - 1) < 0.03) & (heights > 0.05)
    ):
        f0_hz /= 2
    # The lag's error grows with the rank, so f0 is taken again from the harmonics found so far.
    for highest in (4, 16, 64, np.inf):
        ranks = np.rint(peaks_hz / f0_hz)
        kept = (ranks >= 1) & (ranks <= highest) & (np.abs(peaks_hz / f0_hz - ranks) < 0.1)
        if kept.any():
            f0_hz = float(
                np.average(peaks_hz[kept] / ranks[kept], weights=(heights * ranks)[kept] ** 2)
            )
    if not kept.any():
        return None
    # The first missing harmonic is fitted as zero, or one or two peaks would set no width.
    frequency_hz = np.append(peaks_hz[kept], (ranks[kept].max() + 1) * f0_hz)
    amplitudes = np.append(heights[kept], 0.0)

    def misfit(log_width: float) -> float:
        shape = np.exp(-0.5 * (frequency_hz / np.exp(log_width)) ** 2) + 1e-150
        return float(-((shape @ amplitudes) ** 2) / (shape @ shape))

    # Any narrower, and the second harmonic is under 1% of the first, so the peaks cannot tell.
    grid = np.log(np.geomspace(f0_hz * np.sqrt(1.5 / np.log(100)), rate_hz, 80))
    best = int(np.argmin([misfit(point) for point in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, grid.size - 1)]
    width_hz = np.exp(optimize.minimize_scalar(misfit, bounds=bounds, method="bounded").x)
    return f0_hz, float(np.sqrt(2 / np.pi) * width_hz)


def measure_notes(sound: ArrayLike, rate_hz: float) -> list[tuple[float, float, float]]:
    """(start in s, f0, centroid) of each pitched note: medians over 1 s windows, 75% overlapped."""
    mono, notes, length = strongest_channel(sound, rate_hz), [], round(rate_hz)
    for span in split_notes(mono, rate_hz):
        note = mono[span]
        starts = range(0, max(note.size - length, 0) + 1, max(length // 4, 1))
        found = [m for start in starts if (m := _measure(note[start : start + length], rate_hz))]
        if found:
            f0_hz, centroid_hz = np.quantile(found, 0.5, axis=0, method="lower").tolist()
            notes.append((float(span.start / rate_hz), f0_hz, centroid_hz))
    return notes


@dataclass(frozen=True, eq=False, repr=False)
class CouplingFit:
    """Two laws for the centroid, fitted by least squares to notes below 2500 Hz.

    Attributes
    ----------
    notes
        `f0_hz` and `centroid_hz` along `note`.
    """

    notes: xr.Dataset

    @classmethod
    def of(cls, measured: Iterable[tuple[float, float, float]]) -> "CouplingFit":
        """From what `measure_notes` gave."""
        rows = np.array([row for row in measured if row[1] <= HIGHEST_HZ])
        if rows.size == 0:
            raise ValueError(
                f"no pitched note of {_SHORTEST_NOTE_S} s or more, below {HIGHEST_HZ:g} Hz"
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

    def spec(self, base: Spec | str = "coupled") -> Spec:
        """A spec with the fitted coupling."""
        fitted = {"centroid_scale": round(self.centroid_scale, 2), "centroid_exponent": 0.5}
        return load_spec(base).edit(name="fitted", impulse_response=fitted)

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values for JSON. The scale's error takes notes to be independent."""
        f0_hz, centroid_hz = self._points
        residuals = centroid_hz - self.centroid_scale * np.sqrt(f0_hz)
        return {
            "centroid_scale": self.centroid_scale,
            "centroid_scale_se": float(np.sqrt(f0_hz @ residuals**2) / f0_hz.sum())
            if f0_hz.size > 1
            else None,
            "centroid_scale_binned": _scale(*self.binned),
            "n_notes": f0_hz.size,
            "rms_square_root_hz": float(np.sqrt(np.mean(residuals**2))),
            "rms_linear_hz": float(np.std(centroid_hz - np.polyval(self.linear, f0_hz))),
            "linear_slope": self.linear[0],
            "linear_intercept_hz": self.linear[1],
        }

    def __repr__(self) -> str:
        fit = self.summary()
        error = "" if fit["centroid_scale_se"] is None else f" ± {fit['centroid_scale_se']:.1f}"
        return (
            f"centroid_scale = {fit['centroid_scale']:.1f}{error} from {fit['n_notes']} notes "
            f"({fit['centroid_scale_binned']:.1f} from whole-tone means)\n"
            f"RMS error: {fit['rms_square_root_hz']:.0f} Hz for the square-root law, "
            f"{fit['rms_linear_hz']:.0f} Hz for {self.linear[0]:.2f}·f0 {self.linear[1]:+.0f}"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the notes and both laws, as the thesis's Figure 5.3 does."""
        from .model_plots import plot_coupling

        return plot_coupling(self, ax)


def _scale(f0_hz: Array, centroid_hz: Array) -> float:
    return float(np.sqrt(f0_hz) @ centroid_hz / f0_hz.sum())


def fit_coupling(recordings: Iterable[tuple[ArrayLike, float]]) -> CouplingFit:
    """Split (sound, rate) pairs into notes, measure each, and fit the coupling."""
    return CouplingFit.of(note for sound, rate in recordings for note in measure_notes(sound, rate))
