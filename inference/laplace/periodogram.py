"""What a fit leaves unexplained at each frequency, from which the spectral evidence is made."""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy import fft

from ...models.arrays import Array, filler, inline
from ...models.lanes import fours, load, store, zeros
from ...models.sources.spectra import Lines
from .gaussian import Marginal, spectrum_axis

BLOCK, _RUN = 480, 32
"""The periods whose combs fit the cache, and those whose sums fit the registers."""
_INAUDIBLE = 1e-8
"""A partial with this SNR gains under 0.01 nats, even if the whole of a clear sound lies on it."""


def unexplained(marginal: Marginal) -> float:
    """The whitened response's sum of squares: exact, though the noise is not diagonal in frequency."""
    if unexplained not in marginal.kept:
        seen = marginal.observation
        total = marginal.gradient @ seen.waveform
        if seen.gradient.any():
            hidden = fft.irfft(seen.error * fft.rfft(marginal.gradient, 2 * (seen.error.size - 1)))
            total += hidden[: seen.waveform.size] @ seen.gradient
        marginal.kept[unexplained] = total
    return marginal.kept[unexplained]


@dataclass(frozen=True, eq=False)
class Periodogram:
    """What a sinusoid at each frequency would explain, beyond a background.

    Attributes
    ----------
    whitened
        The log-likelihood it would gain with free amplitude and phase: about one by chance.
    precision
        Of its cosine's or its sine's amplitude.
    """

    samples: int
    whitened: Array
    precision: Array

    @classmethod
    def of(cls, marginal: Marginal) -> Periodogram:
        """From a fit, on `spectrum_axis`."""
        samples, error = marginal.mode.size, marginal.observation.error
        precision = samples / 2 / (marginal.noise.spectrum(spectrum_axis(samples)) + error)
        whitened = 0.5 * np.abs(fft.rfft(marginal.gradient, 2 * (error.size - 1))) ** 2 / precision
        whitened *= unexplained(marginal) / (samples * whitened.mean() + 1e-300)
        return cls(samples, whitened, precision)

    def along_combs(self, cycles: Array, knots: list[tuple[int, Lines]], powers: Array) -> Array:
        """(power, timbre, period): the gain in log-evidence from a source's partials.

        Each knot has the number of a period and the source's lines there, and the rest are blends.
        """
        count, values = cycles.size, np.pad(self.whitened.astype(np.float32), (0, 4))
        cycles = np.pad(cycles, (0, _RUN), "edge")
        # A window of few periods sees some phases more often than others, and the comb overcounts.
        periods = cycles * self.samples
        overcount = 1 + (periods % 1) * (1 - periods % 1) / periods**2
        blend = (
            np.interp(np.arange(cycles.size) + 0.5, [k for k, _ in knots], range(len(knots))) % 1
        )
        factors = np.array([blend, 1 / overcount, np.minimum(periods, 1)], np.float32)
        out = np.empty((len(knots[0][1].shares), powers.size, cycles.size), np.float32)
        weighted = [(first, own.ratios, self._weights(own, powers)) for first, own in knots]
        for (first, ratios, lower), (last, _, upper) in pairwise(weighted):
            for start, series in product(range(first, last, BLOCK), range(len(ratios))):
                spacings = cycles[
                    start : start + min(last - start + _RUN - 1, BLOCK) // _RUN * _RUN
                ]
                teeth = comb(values, 2 * (self.whitened.size - 1) * spacings, ratios[series])
                timbres = len(out) // len(ratios)
                _weigh_teeth(teeth, lower, upper, factors, series * timbres, timbres, start, out)
        return out[..., :count].swapaxes(0, 1)

    def _weights(self, lines: Lines, powers: Array) -> tuple[Array, Array, Array]:
        """Each partial's weight as (timbre, power, partial), their cost, and how many of them count."""
        index = np.rint(2 * np.minimum(lines.frequencies, 0.5) * (self.precision.size - 1))
        unit = lines.shares * self.precision[index.astype(int)]
        unit *= unit > _INAUDIBLE / powers.max()
        # The ratios of the partials' prior variances to their errors'.
        snrs = np.multiply(unit[:, None], powers[:, None], dtype=np.float32)
        counts = unit.shape[1] - np.argmax(unit[:, ::-1] > 0, axis=1)
        totals = 1 + snrs
        return snrs / totals, np.log(totals).sum(axis=2), counts


@filler
def _weigh_teeth(
    teeth: Array,
    lower: tuple[Array, ...],
    upper: tuple[Array, ...],
    factors: Array,
    first_timbre: int,
    timbres: int,
    start: int,
    out: Array,
) -> None:
    for i in range(0, teeth.shape[1], _RUN):
        blend, scale = load(factors, (0, start + i), _RUN), load(factors, (1, start + i), _RUN)
        for timbre in range(first_timbre, first_timbre + timbres):
            for level in range(out.shape[1]):
                below = above = zeros(out, 4)
                for k in range(max(lower[2][timbre], upper[2][timbre])):
                    tooth = load(teeth, (k, i), _RUN)
                    below = below + lower[0][timbre, level, k] * tooth
                    if k < upper[2][timbre]:
                        above = above + upper[0][timbre, level, k] * tooth
                cost = lower[1][timbre, level]
                costs = cost + blend * (upper[1][timbre, level] - cost)
                costs = costs * load(factors, (2, start + i), _RUN)
                gain = scale * (below + blend * (above - below)) - costs
                store(out, (timbre, level, start + i), gain)


def cubic_at(a: Any, b: Any, c: Any, d: Any, t: Any) -> Any:
    """The cubic through four samples, `t` of the way from `b` to `c`. Peaks are placed by curvature."""
    bend, twist = 0.5 * (a + c) - b, (d - a) * (1 / 6) + 0.5 * (b - c)
    return b + t * (c - b - bend - twist + t * (bend + t * twist))


cubic = inline(cubic_at)


def comb(values: Array, spacings: Array, ratios: Any = (1.0,)) -> Array:
    """(tooth, spacing): the values at each multiple of each spacing, by cubic interpolation."""
    padded = np.concatenate([spacings, np.zeros(-spacings.size % 8)])
    out = np.empty((len(ratios), padded.size), np.float32)
    scratch = np.empty(padded.size, np.int32), np.empty(padded.size, np.float32)
    _comb(np.ascontiguousarray(values, np.float32), padded, np.array(ratios, float), *scratch, out)
    return out[:, : spacings.size]


@filler
def _comb(
    values: Array, spacings: Array, ratios: Array, starts: Array, offsets: Array, out: Array
) -> None:
    for k in range(ratios.size):
        for i in range(spacings.size):
            place = min(ratios[k] * spacings[i], values.size - 0.5)
            start = np.int32(min(max(place, 1.0), values.size - 3.0))
            starts[i], offsets[i] = start - 1, place - start
        for i in range(0, spacings.size, 8):
            a, b, c, d = fours(values, starts, i)
            store(out, (k, i), cubic(a, b, c, d, load(offsets, i, 8)))
