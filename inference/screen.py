"""A cheap approximation of the evidence, on a grid dense enough to hold every peak.

It treats harmonics as independent and ignores the impulse response's decay, so a period's score is
a weighted sum of the periodogram along a comb, or over an aperiodic source's bands. It only says
where the exact evidence is needed.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import fft

from ..models.aperiodic import AperiodicSource
from ..models.arrays import Array, kernel
from ..models.source import harmonic_gains
from ..models.spec import Spec
from .gaussian import Expansion, Marginal
from .threads import spread

_PADDING = 12
_BLOCKS_PER_OCTAVE = 6


def spectrum_axis(samples: int) -> Array:
    """The frequencies, in cycles per sample, on which a `Periodogram` is held."""
    return fft.rfftfreq(2 * fft.next_fast_len(_PADDING * samples // 2, real=True))


def local_maxima(values: Array) -> Array:
    """The indices of the maxima, the ends included, highest first."""
    padded = np.pad(values, 1, constant_values=-np.inf)
    maxima = np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))
    return maxima[np.argsort(-values[maxima])]


def parabola(points: Array, heights: Array) -> tuple[float, float, float]:
    """The top, its height and the SD; or the middle point, with no SD, if there is no top."""
    slopes = np.diff(heights) / np.diff(points)
    bend = 2 * (slopes[0] - slopes[1]) / (points[2] - points[0])
    if not bend > 0:
        return points[1], heights[1], np.inf
    top = (points[0] + points[1]) / 2 + slopes[0] / bend
    return top, heights[1] + 0.5 * bend * (top - points[1]) ** 2, bend**-0.5


@dataclass(frozen=True, eq=False)
class Periodogram:
    """What a sinusoid at each frequency would explain, beyond a background.

    Attributes
    ----------
    surprise
        The log-likelihood it would gain with free amplitude and phase: about one by chance.
    precision
        Of its cosine's or its sine's amplitude.
    """

    samples: int
    surprise: Array
    precision: Array

    @classmethod
    def of(cls, expansion: Expansion, marginal: Marginal, error: Array) -> "Periodogram":
        """From a fit, and the ear's equivalent noise on `spectrum_axis`."""
        samples, size = marginal.pull.size, 2 * (error.size - 1)
        precision = samples / 2 / (marginal.noise.spectrum(spectrum_axis(samples)) + error)
        pull = fft.rfft(marginal.pull, size)
        surprise = 0.5 * np.abs(pull) ** 2 / precision
        # The noise is not quite diagonal in frequency, but the total to be explained is known.
        shrinkage = fft.irfft(error * pull)[:samples] @ expansion.gradient
        total = marginal.pull @ expansion.waveform + shrinkage
        return cls(samples, surprise * total / (samples * surprise.mean() + 1e-300), precision)

    def leverage(self, spec: Spec, f0_hz: float, powers: Array, gains: Array) -> Array:
        """(power, scale, harmonic): the ratio of a harmonic's prior variance to its error's."""
        index = np.arange(1, gains.shape[1] + 1) * f0_hz / spec.sound.sample_rate_hz
        precision = self.precision[np.rint(2 * index * (self.precision.size - 1)).astype(int)]
        share = gains**2 / np.sum(gains**2, axis=1, keepdims=True)
        return powers[:, None, None] * share * precision

    def scores(self, spec: Spec, f0_hz: Array, powers: Array, leverage: Array) -> Array:
        """(period, power, scale): the gain in log-evidence at periods near that of `leverage`."""
        cycles = f0_hz / spec.sound.sample_rate_hz
        comb = _comb(self.surprise, 2 * cycles * (self.surprise.size - 1), leverage.shape[-1])
        # A window of few periods sees some phases more often than others, and the comb overcounts.
        periods = cycles * self.samples
        overcount = 1 + (periods % 1) * (1 - periods % 1) / periods**2
        flat = leverage.reshape(-1, leverage.shape[-1]).astype(np.float32)
        flat[flat < 1e-12] = 0  # else products underflow, which is slow
        scores = comb @ (flat / (1 + flat)).T
        scores /= overcount.astype(np.float32)[:, None]
        scores -= np.minimum(periods, 1, dtype=np.float32)[:, None] * np.log1p(flat).sum(axis=1)
        return scores.reshape(f0_hz.size, powers.size, -1)

    def band_scores(self, spec: Spec, f0_hz: Array, powers: Array) -> Array:
        """(period, power, scale): Whittle's gain for an aperiodic source."""
        at = np.linspace(0, self.surprise.size - 1, self.samples + 1)
        surprise, precision = (
            np.interp(at, np.arange(values.size), values).astype(np.float32)
            for values in (self.surprise, self.precision * 2 / self.samples)
        )

        def gain(f0: float) -> Array:
            bands = AperiodicSource(spec, self.samples, f0).periodograms().astype(np.float32)
            total = 1 + powers.astype(np.float32)[:, None, None] * (bands * precision)
            return (1 - 1 / total) @ surprise - np.log(total).sum(axis=-1)

        return np.array(spread(gain, f0_hz.tolist())) / 2  # there are two points to a bin


@kernel
def interpolate(values: Array, position: float) -> float:
    """Cubic interpolation between samples, since peaks are located by their curvature."""
    i = min(max(int(position), 1), values.size - 3)
    a, b, c, d, t = values[i - 1], values[i], values[i + 1], values[i + 2], position - i
    return b + t * (
        c - a / 3 - b / 2 - d / 6 + t * ((a + c) / 2 - b + t * ((d - a) / 6 + (b - c) / 2))
    )


@kernel
def _comb(values: Array, spacings: Array, teeth: int) -> Array:
    out = np.zeros((spacings.size, teeth), np.float32)
    for i in range(spacings.size):
        for k in range(min(teeth, int((values.size - 1) / spacings[i]))):
            out[i, k] = interpolate(values, (k + 1) * spacings[i])
    return out


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells of equal width in log f0, a third of the narrowest main lobe that a peak can have."""

    spec: Spec
    samples: int
    low_hz: float
    high_hz: float
    fineness: int = 1

    @cached_property
    def edges(self) -> Array:
        """The cells' edges, in log f0."""
        lobes = min(self.samples, 2 / (self.spec.aperiodicity + 1e-300))
        count = 1.5 * self.fineness * lobes * np.log(self.high_hz / self.low_hz)
        return np.linspace(np.log(self.low_hz), np.log(self.high_hz), max(int(count), 16) + 1)

    @property
    def step(self) -> float:
        """A cell's width."""
        return float(self.edges[1] - self.edges[0])

    @cached_property
    def nodes(self) -> Array:
        """The cells' centres, in log f0."""
        return self.edges[:-1] + self.step / 2

    def cell(self, log_f0: float) -> int:
        """The cell that holds a point, or the nearest."""
        return int(np.clip((log_f0 - self.edges[0]) / self.step, 0, self.nodes.size - 1))

    @cached_property
    def _knots(self) -> list[tuple[int, Array]]:
        blocks = int(np.ceil(_BLOCKS_PER_OCTAVE * np.log2(self.high_hz / self.low_hz)))
        cells = np.unique(np.linspace(0, self.nodes.size, blocks + 1).astype(int))
        f0_hz = np.exp(self.edges[cells]).tolist()
        return [(c, harmonic_gains(self.spec, f)) for c, f in zip(cells, f0_hz, strict=True)]

    def scores(self, periodogram: Periodogram, powers: Array) -> Array:
        """(node, power, scale): the gain in log-evidence, with weights blended between knots."""
        if self.spec.aperiodicity:
            return periodogram.band_scores(self.spec, np.exp(self.nodes), powers)
        knots = [
            (cell, periodogram.leverage(self.spec, np.exp(self.edges[cell]), powers, gains))
            for cell, gains in self._knots
        ]
        blocks = []
        for (first, lower), (last, upper) in pairwise(knots):
            both = np.zeros((len(lower), 2, *lower.shape[1:]))
            both[:, 0], both[:, 1, :, : upper.shape[-1]] = lower, upper
            scores = periodogram.scores(self.spec, np.exp(self.nodes[first:last]), powers, both)
            from_lower, from_upper = np.split(scores, 2, axis=-1)
            blend = (np.arange(last - first, dtype=np.float32) + 0.5) / int(last - first)
            blocks.append(from_lower + blend[:, None, None] * (from_upper - from_lower))
        return np.concatenate(blocks)


def envelope_rate(channels: Array, rate_hz: float, low_hz: float) -> float | None:
    """The rate at which (time, channel) responses repeat, if they do so more than noise would."""
    samples = len(channels)
    size = fft.next_fast_len(2 * samples, real=True)
    powers = np.abs(fft.rfft(channels - channels.mean(axis=0), size, axis=0)) ** 2
    power = powers.sum(axis=1)
    correlation = fft.irfft(power)[: int(rate_hz / low_hz) + 1]
    inner = correlation[1:-1]
    lags = 1 + np.flatnonzero((inner > correlation[:-2]) & (inner > correlation[2:]))
    # What chance would give, for this smooth spectrum and this many independent channels.
    starts = np.arange(0, power.size, max(int(600 * size / rate_hz), 1))
    bands = np.add.reduceat(powers, starts)
    overlapping = np.minimum(3 * np.sum(bands**2, axis=1), bands.sum(axis=1) ** 2)
    chance = 2 * np.sqrt(np.sum(overlapping / np.diff([*starts, power.size]))) / size
    # A peak counts by how far it rises from the trough before it, so that ripples on a slope do not.
    rise = correlation[lags] - np.minimum.accumulate(correlation)[lags]
    # A few periods cannot beat chance by much, so repeating nearly exactly is enough too.
    nearly_exact = 0.7 * abs(correlation[1]) * np.maximum(1 - lags / samples, 0.6)
    clear = np.minimum(correlation[lags], rise) > np.minimum(4.5 * chance, nearly_exact)
    lags, rise = lags[clear], rise[clear]
    if lags.size == 0:
        return None
    lag = lags[np.argmax(rise >= 0.8 * rise.max())]
    # Tapering keeps the onset, and the harmonics' leakage, from biasing the rate.
    taper = np.hanning(samples)[:, None]
    tapered = taper * (channels - np.average(channels, axis=0, weights=taper[:, 0]))
    lagged = fft.irfft(np.sum(np.abs(fft.rfft(tapered, size, axis=0)) ** 2, axis=1))
    fine = np.abs(fft.rfft(fft.fftshift(lagged), 8 * size))
    cycles = np.geomspace(0.97 / (lag + 0.5), 1.03 / (lag - 0.5), 600)
    return float(rate_hz * cycles[_comb(fine, cycles * 8 * size, 8).sum(axis=1).argmax()])
