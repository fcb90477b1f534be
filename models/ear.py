"""The ear: filter, rectify, smooth and add noise (3.19-3.23)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .arrays import Array, kernel
from .fields import Piece
from .filters import Gammatone, LowPass, erb_hz, erb_spaced_hz, threshold_db
from .pieces import rectifier_of
from .rectifier import Rectifier, compile_rectifier
from .spec import Ear, Spec

_NOMINAL_DB_SPL = 70.0
"""With calibrated levels, a sound of this level drives the ear as the thesis's sounds do."""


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
    calibrated = spec.sound.full_scale_db_spl is not None
    gain_db = spec.sound.expected_db_spl - _NOMINAL_DB_SPL if calibrated else 0.0
    return _build(spec.ear, rectifier_of(spec), spec.sound.sample_rate_hz, gain_db)


@lru_cache(maxsize=16)
def _build(ear: Ear, rectify: Piece, rate_hz: int, gain_db: float) -> Periphery:
    ends = np.array([ear.min_hz, min(ear.max_hz, rate_hz / 2)])
    centre_hz = np.linspace(ends[0], ends[1], ear.channels)
    if ear.spacing == "erb":
        centre_hz = erb_spaced_hz(ends[0], ends[1], ear.channels)
    widths_hz = np.full(ear.channels, ear.bandwidth_hz) if ear.bandwidth_hz else erb_hz(centre_hz)
    bandwidth_hz = 1.019 * ear.bandwidth_factor * widths_hz
    gains_db = np.full(ear.channels, gain_db)
    if ear.gains == "threshold":
        gains_db -= np.minimum(threshold_db(centre_hz) - threshold_db(np.array(1000.0)), 120)
    return Periphery(
        Gammatone(tuple(centre_hz), tuple(bandwidth_hz), tuple(10 ** (gains_db / 20)), rate_hz),
        compile_rectifier(rectify),
        LowPass(ear.phase_locking_hz, rate_hz),
        ear.noise_sd * float(np.sqrt(rate_hz / 32000)),
    )
