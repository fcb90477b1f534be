"""`log_evidence`: log P(A|Ω) at the periods that a caller asks for."""

import warnings
from typing import Any, Literal, get_args

import xarray as xr
from numpy.typing import ArrayLike

from ..models.arrays import Array
from ..models.loading import SpecLike, load_spec
from ..models.response import checked_f0
from ..models.seeds import Seed
from ..models.spec import Spec
from .laplace.likelihood import Curvature
from .limits import check_budget
from .solver import Laplace
from .threads import Progress, quietly

Method = Literal["laplace", "hais", "smc", "hais-thesis"]


def log_evidence(
    response: xr.DataArray,
    spec: SpecLike,
    f0_hz: ArrayLike,
    method: Method = "laplace",
    *,
    curvature: Curvature = "bulk",
    refit: bool = False,
    gradients: int | None = None,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> xr.DataArray:
    """The log-evidence for some pitches: log P(A|Ω) in nats, with every constant kept.

    This is the thesis's equation 3.26. It leaves out the prior over the period.

    Parameters
    ----------
    response
        As `hear` returns it.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    f0_hz
        The pitches 1/Ω, in Hz. They may lie outside the spec's range.
    method
        ``"laplace"``, or one of the samplers of `sample_evidence`.
    curvature
        ``"bulk"`` is ``"gauss-newton"`` with what quiet channels add over the posterior's bulk, where
        the ear has a fast form for that. ``"exact"`` is the thesis's Hessian (3.33). It implies
        `refit`.
    refit
        Fit every period's leading components at their own modes, at about a second each, where by
        default all periods share the best modes found.
    gradients, seed
        A sampler's budget and seed, as for `sample_evidence`.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    xarray.DataArray
        Over `f0_hz`, in the order given. A sampler adds the coordinates `se` and `converged`.

    Examples
    --------
    >>> from bayespitch import inference, models, stimuli
    >>> response = models.hear(stimuli.harmonic_complex(250, range(2, 6), 0.03), 32000, "small")
    >>> inference.log_evidence(response, "small", [125, 250, 500]).idxmax().item()
    250.0
    """
    if curvature not in get_args(Curvature):
        raise ValueError(f"curvature must be one of {get_args(Curvature)}, not {curvature!r}")
    f0 = checked_f0(f0_hz, spec := load_spec(spec))
    if check_method(response, spec, method, gradients):
        return sampled(Laplace(response, spec, progress), f0, method, gradients, seed)
    # A sampler that has nothing to sample gives the exact value, even for a spectral source.
    refit = refit or curvature == "exact" or method != "laplace"
    laplace = Laplace(
        response, spec, progress, curvature="bulk" if curvature == "exact" else curvature
    )
    values = laplace.refitted(f0, curvature) if refit else laplace.log_evidence(f0)
    modes = "none needed" if laplace.likelihood.is_gaussian else "own" if refit else "shared"
    attrs = {"method": method, "curvature": curvature, "modes": modes}
    attrs |= {"evidence": "spectral"} if laplace.is_spectral and not refit else {}
    profile = xr.DataArray(values, {"f0_hz": f0}, name="log_evidence", attrs=attrs)
    if method == "laplace":
        return profile
    return profile.assign_coords(se=("f0_hz", 0 * f0), converged=("f0_hz", f0 > 0))  # a closed form


def check_method(response: xr.DataArray, spec: Spec, method: str, gradients: int | None) -> bool:
    """Refuse what a method cannot take, and say whether there is sampling to do."""
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {get_args(Method)}, not {method!r}")
    check_budget(gradients)
    if is_sampled := method != "laplace" and spec.is_sampled:
        from .sampling.problem import check_samplable

        check_samplable(response, spec)
    return is_sampled


def sampled(
    laplace: Laplace, f0_hz: Array, method: Any, gradients: int | None, seed: Seed
) -> xr.DataArray:
    """`log_evidence` by a sampler."""
    from .sampling.problem import Problem
    from .sampling.sampler import sample_problem, seed_at

    progress = laplace.progress
    runs = [
        sample_problem(Problem(laplace, f0), method, gradients, "auto", seed_at(seed, f0), progress)
        for f0 in f0_hz
    ]
    for run in runs:
        if not run.converged:
            warnings.warn(repr(run), stacklevel=3)
    coords = {
        name: ("f0_hz", [getattr(run, name) for run in runs])
        for name in ("f0_hz", "se", "converged")
    }
    values = [run.log_evidence for run in runs]
    return xr.DataArray(values, coords, ["f0_hz"], "log_evidence", {"method": method})
