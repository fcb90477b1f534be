"""Quantiles of a PyMC distribution that a spec names."""

import inspect
from functools import lru_cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import ParameterValueError

from .messages import hint
from .symbolic.interpreter import compile_graph

_NOT_DENSITIES = {"Flat", "HalfFlat", "Interpolated"}


@lru_cache(maxsize=64)
def quantiles(
    name: str, parameters: tuple[tuple[str, float], ...], count: int
) -> tuple[float, ...]:
    """The medians of `count` parts of equal mass."""
    names = sorted(set(pm.distributions.continuous.__all__) - _NOT_DENSITIES)
    if name not in names:
        raise ValueError(f"unknown distribution '{name}'{hint(name, names)}")
    family = getattr(pm, name)
    signature = inspect.signature(family.dist).parameters.values()
    known = [
        p.name for p in signature if p.kind == p.POSITIONAL_OR_KEYWORD or p.kind == p.KEYWORD_ONLY
    ]
    for key, _ in parameters:
        if key not in known:
            raise ValueError(f"{name} has no parameter '{key}'{hint(key, known)}")
    value, wanted = pt.dvector(), np.log((np.arange(count) + 0.5) / count)
    low, high = np.full(count, -40.0), np.full(count, 40.0)
    try:
        log_cdf = compile_graph([value], pm.logcdf(family.dist(**dict(parameters)), value))
        with np.errstate(all="ignore"):
            for _ in range(64):  # bisection, on a scale that reaches 1e17
                above = log_cdf(np.sinh(middle := (low + high) / 2)) > wanted
                low, high = np.where(above, low, middle), np.where(above, middle, high)
    except NotImplementedError:
        raise ValueError(f"PyMC has no CDF for {name}; choose another, or list values") from None
    except (ParameterValueError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"{name}'s parameters ({', '.join(known)}) are impossible: {cause}"
        ) from None
    return tuple(np.sinh(high).round(12).tolist())
