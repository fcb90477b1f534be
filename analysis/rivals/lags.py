"""Reading candidate pitches off a function of lag."""

import numpy as np
from scipy.interpolate import make_interp_spline

from ...models.arrays import Array


def at_periods(function: Array, rate_hz: float, f0_hz: Array, min_lag_s: float = 0.0) -> Array:
    """An autocorrelation at each lag 1/f0, as a fraction of its value at lag 0.

    `function` is sampled at `rate_hz` from lag 0, and is interpolated by a quintic spline. The peak
    at lag 0 is no pitch, so the function is held level up to where it first rises after `min_lag_s`.
    Lags past its end have the last value.
    """
    lag_s = np.arange(function.size) / rate_hz
    rising = np.append((np.diff(function) > 0) & (lag_s[:-1] >= min_lag_s), True)
    period_s = np.maximum(1 / np.maximum(f0_hz, 1 / lag_s[-1]), lag_s[np.argmax(rising)])
    return make_interp_spline(lag_s, function, k=5)(period_s) / function[0]
