"""The Gaussian nerve's fast form: filter, rectify, smooth and add noise (3.19-3.23)."""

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
        rate, slope = self.rectifier(self.gammatone.forward(waveform.astype(response.dtype)))
        residual, precision = self.low_pass.forward(rate), self.noise_sd**-2
        squares = _weigh_residuals(
            np.ascontiguousarray(response), residual, precision.astype(rate.dtype)
        )
        slope *= self.low_pass.adjoint(residual)
        value = -0.5 * (squares @ precision + len(response) * np.log(2 * np.pi / precision).sum())
        return float(value), self.gammatone.adjoint(slope).astype(float)


@kernel
def _weigh_residuals(response: Array, mean: Array, precision: Array) -> Array:
    """Turn `mean` into residual × precision, and sum each channel's squares in double precision."""
    squares = np.zeros(precision.size)
    for t in range(len(response)):
        for c in range(precision.size):
            residual = response[t, c] - mean[t, c]
            squares[c] += float(residual) ** 2
            mean[t, c] = residual * precision[c]
    return squares
