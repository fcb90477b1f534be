"""The Gaussian nerve's fast form: filter, rectify, smooth and add noise (3.19-3.23)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, kernel
from .filters import Gammatone, LowPass
from .rectifier import Rectifier


@dataclass(frozen=True, eq=False)
class Periphery:
    """A `Nerve`. Its arrays are (time, channel), and `noise_sd` is each channel's."""

    gammatone: Gammatone
    rectifier: Rectifier
    low_pass: LowPass
    noise_sd: Array

    def part(self, channels: slice) -> Periphery:
        """Some of the channels."""
        return replace(
            self, gammatone=self.gammatone.part(channels), noise_sd=self.noise_sd[channels]
        )

    def mean_response(self, waveform: Array) -> Array:
        """The response without its noise."""
        return self.low_pass.forward(self.rectifier(self.gammatone.forward(waveform))[0])

    def draw(self, waveform: Array, rng: np.random.Generator) -> Array:
        """A response."""
        mean = self.mean_response(waveform)
        return mean + self.noise_sd * rng.standard_normal(mean.T.shape).T

    def residuals(self, waveform: Array, response: Array) -> Array:
        """The response less its mean, in SDs of its noise."""
        return (response - self.mean_response(waveform)) / self.noise_sd

    def log_likelihood(self, waveform: Array, response: Array) -> tuple[float, Array]:
        """log P(A|x) and its gradient in x, in the precision of `response`."""

        def of_rates(rates: Array) -> tuple[float, Array]:
            residuals, precision = self.low_pass.forward(rates), self.noise_sd**-2
            data = np.ascontiguousarray(response)
            squares = weigh_residuals(data, residuals, precision.astype(rates.dtype))
            value = self.log_normaliser(len(response)) - 0.5 * squares @ precision
            return value, self.low_pass.adjoint(residuals)

        return self.pulled_back(waveform.astype(response.dtype), of_rates)

    def log_normaliser(self, samples: int) -> float:
        """The log density of a response that has no residuals."""
        return -samples * float(np.log(np.sqrt(2 * np.pi) * self.noise_sd).sum())

    def pulled_back(
        self, waveform: Array, function: Callable[[Array], tuple[float, Array]]
    ) -> tuple[float, Array]:
        """A function of the rates before they are smoothed, with its gradient in the waveform."""
        rates, slopes = self.rectifier(self.gammatone.forward(waveform))
        value, gradient = function(rates)
        slopes *= gradient
        return float(value), self.gammatone.adjoint(slopes).astype(float)


@kernel
def weigh_residuals(response: Array, mean: Array, precision: Array) -> Array:
    """Turn `mean` into residual × precision, and sum each channel's squares in double precision."""
    squares = np.zeros(precision.size)
    for t in range(len(response)):
        for c in range(precision.size):
            residual = response[t, c] - mean[t, c]
            squares[c] += float(residual) ** 2
            mean[t, c] = residual * precision[c]
    return squares
