"""The prior over the period Ω."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .spec import MAX_PERIOD_SAMPLES, Spec


def log_period_density(spec: Spec, f0_hz: Array) -> Array:
    """log p(Ω), a density in seconds, continued smoothly outside the spec's range."""
    low, high = spec.range_hz
    if spec.period.prior == "log-uniform":
        return np.log(f0_hz / np.log(high / low))
    return np.full(np.shape(f0_hz), -np.log(1 / low - 1 / high))


def checked_f0(f0_hz: ArrayLike, spec: Spec) -> Array:
    """A vector of fundamentals, once each is known to be one that the sample rate can carry."""
    f0 = np.atleast_1d(np.asarray(f0_hz, dtype=float))
    rate_hz = spec.sound.sample_rate_hz
    low, high = rate_hz / MAX_PERIOD_SAMPLES, rate_hz / 2
    if f0.ndim != 1 or f0.size == 0:
        raise ValueError("f0_hz must be a number or a list of numbers")
    if (bad := ~((f0 >= low) & (f0 < high * (1 - 1e-6)))).any():
        raise ValueError(
            f"f0 = {f0[bad][0]:g} Hz is impossible at a sample rate of {rate_hz} Hz: "
            f"it must be at least {low:g} and below {high:g} Hz"
        )
    return f0
