"""The source when it is not quite periodic: each partial is a narrow band of noise.

The band is Gaussian around the partial, with an SD in proportion to its frequency. Partials wander
independently, so the source is stationary, and the impulse response's decay and onset play no part.
"""

from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pydantic import model_validator

from ..arrays import Array, kernel
from ..covariances.forms import Stationary
from ..covariances.noise import toeplitz
from ..part import Window
from ..symbolic.interpreter import Tensor
from .impulse_response import ImpulseResponse, ranks_below_nyquist, stretched
from .spectra import Bands

_REACH = 8.5
"""In SDs: where a Gaussian is lost in rounding."""


class Aperiodic(ImpulseResponse):
    """A stationary Gaussian for each timbre."""

    max_samples = 6400  # with an ear, its matrices are dense

    @model_validator(mode="after")
    def _is_wide_enough(self) -> Self:
        if self.aperiodicity_percent < 0.25:
            raise ValueError("aperiodicity_percent must be 0, or from 0.25 to 20")
        return self

    @property
    def linewidth(self) -> float:
        return self.aperiodicity_percent / 100

    @property
    def unlike_a_comb(self) -> str:
        return "aperiodicity"

    def matrix(
        self, window: Window, f0_hz: Tensor, timbre: Any, shape: Any, lowest_hz: float
    ) -> Tensor:
        settings = list(self.labels(f0_hz, timbre, shape).values())
        ranks = pt.as_tensor(ranks_below_nyquist(window.rate_hz, lowest_hz))
        powers = self.gain(window.rate_hz, ranks, f0_hz, *settings) ** 2
        phase = 2 * np.pi * window.time_s[:, None] * (f0_hz * stretched(ranks, settings[0]))
        bands = pt.cos(phase) * pt.exp(-0.5 * pt.sqr(self.linewidth * phase))
        return toeplitz(pt.dot(bands, powers) / powers.sum(), window.samples)

    def at(self, window: Window, f0_hz: float, negligible: float = 1e-16) -> Stationary:
        lines = self.lines(window, f0_hz)
        series = zip(np.split(lines.shares, len(lines.ratios)), lines.ratios, strict=True)
        step, samples = 2 * np.pi * lines.f0, window.samples
        lags = [
            _sum_of_bands(own, step * ratios, self.linewidth, samples) for own, ratios in series
        ]
        return Stationary(np.vstack(lags))

    def spectrum(self, window: Window, f0_hz: float) -> Bands:
        return Bands.of(self.at(window, f0_hz).autocovariances, f0_hz / window.rate_hz)


@kernel
def _sum_of_bands(shares: Array, angles: Array, width: float, samples: int) -> Array:
    """Σₖ shares[k]·cos(θ)·exp(−(width·θ)²/2), where θ is partial k's phase at each lag."""
    out, band = np.zeros((len(shares), samples)), np.empty(samples)
    for k, angle in enumerate(angles):
        lags = int(min(samples, _REACH / (width * angle) + 1))
        narrowing = np.exp(-((width * angle) ** 2))
        value, factor = 1 + 0j, np.exp(1j * angle) * np.sqrt(narrowing)
        for lag in range(lags):
            band[lag] = value.real
            value *= factor
            factor *= narrowing
        for timbre in range(len(shares)):
            share, row = shares[timbre, k], out[timbre]
            for lag in range(lags if share > 1e-16 else 0):
                row[lag] += share * band[lag]
    return out
