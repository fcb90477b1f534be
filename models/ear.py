"""The ear: filter, rectify, smooth and add noise (3.19-3.23)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .arrays import Array, kernel
from .filters import Gammatone, LowPass, erb_hz
from .rectifier import Rectifier, compile_rectifier
from .spec import Ear, Spec


@dataclass(frozen=True, eq=False)
class Periphery:
    """A spec's ear, ready to run. Nerve arrays are (time, channel)."""

    gammatone: Gammatone
    rectifier: Rectifier
    low_pass: LowPass
    noise_sd: float

    def mean_response(self, waveform: Array) -> Array:
        """The response without its noise."""
        return self.low_pass.forward(self.rectifier(self.gammatone.forward(waveform))[0])

    def log_likelihood(self, waveform: Array, response: Array) -> tuple[float, Array]:
        """log P(A|x) and its gradient in x, in the precision of `response`."""
        rate, slope = self.rectifier(self.gammatone.forward(waveform.astype(response.dtype)))
        residual = self.low_pass.forward(rate)
        squares = _subtract_from(response, residual)
        slope *= self.low_pass.adjoint(residual)
        variance = self.noise_sd**2
        value = -0.5 * (squares / variance + response.size * np.log(2 * np.pi * variance))
        return float(value), self.gammatone.adjoint(slope).astype(float) / variance


@kernel
def _subtract_from(response: Array, mean: Array) -> float:
    """Turn `mean` into the residual, and sum its squares in double precision."""
    total = 0.0
    observed, residual = response.ravel(), mean.ravel()
    for i in range(observed.size):
        residual[i] = observed[i] - residual[i]
        total += float(residual[i]) ** 2
    return total


def periphery(spec: Spec) -> Periphery:
    """The ear that a spec describes, which must not be of kind "none"."""
    return _build(spec.ear, spec.sound.sample_rate_hz)


@lru_cache(maxsize=16)
def _build(ear: Ear, rate_hz: int) -> Periphery:
    ends = np.array([40.0, min(16000.0, rate_hz / 2)])
    centre_hz = np.expm1(np.linspace(*np.log1p(0.00437 * ends), ear.channels)) / 0.00437
    bandwidth_hz = 1.019 * erb_hz(centre_hz)
    return Periphery(
        Gammatone(tuple(centre_hz), tuple(bandwidth_hz), (1.0,) * ear.channels, rate_hz),
        compile_rectifier(ear),
        LowPass(3000.0, rate_hz),
        ear.noise_sd * float(np.sqrt(rate_hz / 32000)),
    )
