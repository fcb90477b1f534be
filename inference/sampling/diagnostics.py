"""ArviZ's diagnostics, for plain arrays."""

import warnings

import numpy as np
from arviz_stats.base import array_stats

from ...models.arrays import Array


def pareto_k(log_weights: Array) -> float:
    """The shape of the weights' tail. It takes 25 weights, and equal ones have no tail."""
    values = np.array(log_weights, dtype=float).ravel()
    if values.size < 25 or np.ptp(values) < 1e-6:
        return float("nan")
    # The tail is the top fifth, and ArviZ fits no fewer than six: pad the body, which is not fitted.
    values = np.pad(values, (max(30 - values.size, 0), 0), constant_values=values.min())
    with warnings.catch_warnings(action="ignore"):
        return float(array_stats.psislw(-values)[1])  # it takes log-likelihoods, and negates them


def r_hat(draws: Array) -> float:
    """Rank-normalised split R-hat of (chain, draw) values."""
    with warnings.catch_warnings(action="ignore"):
        return float(array_stats.rhat(draws))
