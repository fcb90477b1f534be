"""What the curvature at the mode misses in quiet channels, and its mean over the posterior has.

Above phase locking, a quiet channel's rate grows with the square of its motion. To first order it then
says nothing, and Gauss-Newton leaves the prior's whole width there. In truth any motion would raise the
rate, so silence rules most of that width out.
"""

from functools import lru_cache

import numpy as np

from ...models.arrays import Array
from ...models.ears.periphery import Periphery
from ...models.part import POWER
from .curvature import curvature_spectrum

_STRENGTH = 0.7
"""The posterior is not Gaussian, so this factor was fitted to sampled evidences. See docs/checking.md."""
_TURNS, _POINTS, _SAMPLES = 12, 2000, 256
"""Of the fixed point for the widths: iterations, frequencies, and the length of the silence."""


def hidden_curvature(ear: Periphery, motion: Array) -> Array:
    """(time, channel): the curvature in each filter's output, from the rate that its uncertainty adds."""
    variances = _variances(ear)
    added = _added_rate(ear, motion, variances)
    smooth = ear.low_pass.adjoint(ear.low_pass.forward(added))
    return np.maximum(added * smooth, 0) * _weights(ear, variances)


def _added_rate(ear: Periphery, motion: Array, variances: Array) -> Array:
    """By how much the mean rate rises, if the motion is uncertain by one SD either way."""
    sds = np.sqrt(variances).astype(motion.dtype)
    lower, middle, upper = (ear.rectifier(motion + side * sds)[0] for side in (-1, 0, 1))
    return (lower + upper) / 2 - middle


def _weights(ear: Periphery, variances: Array) -> Array:
    return _STRENGTH * 2 / (variances * ear.noise_sd**2)


@lru_cache(maxsize=16)
def _variances(ear: Periphery) -> Array:
    """Each channel's posterior variance in silence, which sets the curvature that in turn sets it."""
    cycles = (np.geomspace(1, 200, _POINTS) - 1) / 398
    powers = np.abs(ear.gammatone.transfer(cycles * ear.gammatone.rate_hz)) ** 2
    known = 1 / POWER + curvature_spectrum(ear, np.zeros(_SAMPLES), cycles)
    variances = np.ones(powers.shape[1])
    for _ in range(_TURNS):
        added = _added_rate(ear, np.zeros((1, variances.size)), variances)[0]
        precision = known + powers @ (added**2 * _weights(ear, variances))
        variances = np.sqrt(variances * 2 * np.trapezoid(powers.T / precision, cycles))
    return variances
