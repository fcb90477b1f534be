"""The source when it is not quite periodic: each partial is a narrow band of noise.

The band is Gaussian around k·f0, with an SD in proportion to that frequency. Partials wander
independently, so the source is stationary, and the impulse response's decay and onset play no part.
"""

from functools import cached_property

import numpy as np
from scipy import fft

from .arrays import Array, kernel
from .source import harmonic_gains
from .spec import Spec

_REACH = 8.5
"""In SDs: where a Gaussian is lost in rounding."""


class AperiodicSource:
    """The stationary Gaussians at one period, one for each timbre, with a mean square of one."""

    def __init__(self, spec: Spec, samples: int, f0_hz: float) -> None:
        self.spec, self.samples, self.f0_hz = spec, samples, f0_hz

    def size(self, scale: int) -> int:
        """Its degrees of freedom."""
        return self.samples

    @cached_property
    def autocovariances(self) -> Array:
        """(scale, lag), as far as the window reaches."""
        powers = harmonic_gains(self.spec, self.f0_hz) ** 2
        step = 2 * np.pi * self.f0_hz / self.spec.sound.sample_rate_hz
        shares = powers / powers.sum(axis=1, keepdims=True)
        return _sum_of_bands(shares, step, self.spec.aperiodicity, self.samples)

    def periodograms(self) -> Array:
        """(scale, frequency): the expected periodogram, at steps of half a bin from 0 Hz."""
        seen = self.autocovariances * (1 - np.arange(self.samples) / self.samples)
        return np.maximum(2 * fft.rfft(seen, 2 * self.samples).real - 1, 0)


@kernel
def _sum_of_bands(shares: Array, step: float, width: float, samples: int) -> Array:
    """Σₖ shares[k]·cos(θ)·exp(−(width·θ)²/2), where θ is harmonic k's phase at each lag."""
    out, band = np.zeros((len(shares), samples)), np.empty(samples)
    for k in range(shares.shape[1]):
        angle = step * (k + 1)
        lags = int(min(samples, _REACH / (width * angle) + 1))
        narrowing = np.exp(-((width * angle) ** 2))
        value, factor = 1 + 0j, np.exp(1j * angle) * np.sqrt(narrowing)
        for lag in range(lags):
            band[lag] = value.real
            value *= factor
            factor *= narrowing
        for scale in range(len(shares)):
            share, row = shares[scale, k], out[scale]
            for lag in range(lags if share > 1e-16 else 0):
                row[lag] += share * band[lag]
    return out
