"""`log_evidence`: log P(A|Ω) at the periods that a caller asks for."""

from typing import Literal, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..models.period import checked_f0
from ..models.spec import Spec
from .curvature import Curvature
from .laplace import Laplace
from .threads import Progress, quietly

Method = Literal["laplace"]


def log_evidence(
    response: xr.DataArray,
    spec: Spec,
    f0_hz: ArrayLike,
    method: Method = "laplace",
    *,
    curvature: Curvature = "gauss-newton",
    refit: bool = False,
    progress: Progress = quietly,
) -> xr.DataArray:
    """log P(A|Ω), with every constant kept (3.26).

    Parameters
    ----------
    response
        As `hear` returns it.
    f0_hz
        Any real values of 1/Ω, in the spec's range or not.
    curvature
        ``"exact"`` is the thesis's Hessian (3.33). It implies `refit`.
    refit
        Fit every period's leading components at their own modes, at about a second each, where by
        default all periods share the best modes found.

    Returns
    -------
    xarray.DataArray
        Over `f0_hz`, in the order given.
    """
    for name, value, kind in [("method", method, Method), ("curvature", curvature, Curvature)]:
        if value not in get_args(kind):
            raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}")
    f0 = checked_f0(f0_hz, spec)
    laplace = Laplace(response, spec, progress)
    refit = refit or curvature == "exact"
    values = laplace.refitted(f0, curvature) if refit else laplace.log_evidence(f0)
    attrs = {
        "method": method,
        "curvature": curvature,
        "modes": "none needed" if laplace.likelihood.is_gaussian else "own" if refit else "shared",
    }
    return xr.DataArray(np.asarray(values), {"f0_hz": f0}, name="log_evidence", attrs=attrs)
