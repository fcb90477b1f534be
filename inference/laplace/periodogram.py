"""What a fit leaves unexplained at each frequency, from which the spectral evidence is made."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ...models.arrays import Array, kernel
from ...models.sources.spectra import Lines
from .gaussian import Marginal, spectrum_axis


def unexplained(marginal: Marginal) -> float:
    """The whitened response's sum of squares: exact, though the noise is not diagonal in frequency."""
    seen = marginal.observation
    hidden = fft.irfft(seen.error * fft.rfft(marginal.gradient, 2 * (seen.error.size - 1)))
    return marginal.gradient @ seen.waveform + hidden[: seen.waveform.size] @ seen.gradient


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

    def snrs(self, lines: Lines, powers: Array) -> Array:
        """(power, timbre, partial): the ratio of a partial's prior variance to its error's."""
        index = np.rint(2 * np.minimum(lines.frequencies, 0.5) * (self.precision.size - 1))
        return powers[:, None, None] * lines.shares * self.precision[index.astype(int)]

    def along_comb(self, cycles: Array, ratios: Array, snrs: Array) -> Array:
        """(period, ...): the gain in log-evidence from partials at these ratios, with `snrs` last."""
        teeth = comb(self.whitened, 2 * cycles * (self.whitened.size - 1), ratios)
        # A window of few periods sees some phases more often than others, and the comb overcounts.
        periods = cycles * self.samples
        overcount = 1 + (periods % 1) * (1 - periods % 1) / periods**2
        flat = snrs.reshape(-1, ratios.size).astype(np.float32)
        flat[flat < 1e-12] = 0  # else products underflow, which is slow
        scores = teeth @ (flat / (1 + flat)).T
        scores /= overcount.astype(np.float32)[:, None]
        scores -= np.minimum(periods, 1, dtype=np.float32)[:, None] * np.log1p(flat).sum(axis=1)
        return scores.reshape(cycles.size, *snrs.shape[:-1])


@kernel
def interpolate(values: Array, position: float) -> float:
    """Cubic interpolation between samples, since peaks are located by their curvature."""
    i = min(max(int(position), 1), values.size - 3)
    return _cubic(values[i - 1], values[i], values[i + 1], values[i + 2], position - i)


@kernel
def _cubic(a: float, b: float, c: float, d: float, t: float) -> float:
    return b + t * (
        c - a / 3 - b / 2 - d / 6 + t * ((a + c) / 2 - b + t * ((d - a) / 6 + (b - c) / 2))
    )


@kernel
def rows_at(values: Array, positions: Array) -> Array:
    """`interpolate` down every column at once."""
    out = np.empty((positions.size, values.shape[1]), values.dtype)
    for row, position in enumerate(positions):
        i = min(max(int(position), 1), len(values) - 3)
        a, b, c, d = values[i - 1], values[i], values[i + 1], values[i + 2]
        for k in range(a.size):
            out[row, k] = _cubic(a[k], b[k], c[k], d[k], position - i)
    return out


@kernel
def comb(values: Array, spacings: Array, ratios: Array) -> Array:
    """(spacing, tooth): the values at each multiple of each spacing, and 0 beyond their end."""
    out = np.zeros((spacings.size, ratios.size), np.float32)
    for i in range(spacings.size):
        for k in range(np.searchsorted(ratios, (values.size - 1) / spacings[i])):
            out[i, k] = interpolate(values, ratios[k] * spacings[i])
    return out
