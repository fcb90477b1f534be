"""Everything that differs between ArviZ 0.23 and ArviZ 1."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from ...models.arrays import Array

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces its successor
    import arviz as az

_IS_ONE = int(az.__version__.split(".")[0]) >= 1


def inference_data(groups: dict[str, xr.Dataset]) -> Any:
    """What this version's functions take: an `InferenceData`, or a `DataTree`."""
    return xr.DataTree.from_dict(groups) if _IS_ONE else az.InferenceData(**groups)


def pareto_k(log_weights: Array) -> float:
    """The shape of the weights' tail. It takes 25 weights, and equal ones have no tail."""
    values = np.array(log_weights, dtype=float).ravel()
    if values.size < 25 or np.ptp(values) < 1e-6:
        return float("nan")
    # The tail is the top fifth, and ArviZ 1 fits no fewer than six: pad the body, which is not fitted.
    values = np.pad(values, (max(30 - values.size, 0), 0), constant_values=values.min())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not _IS_ONE:
            return float(az.psislw(values)[1])
        from arviz_stats.base import array_stats

        return float(array_stats.psislw(-values)[1])  # it takes log-likelihoods, and negates them


def r_hat(draws: Array) -> float:
    """Rank-normalised split R-hat of (chain, draw) values."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return float(az.rhat(xr.Dataset({"value": (("chain", "draw"), draws)}))["value"])
