"""Bounds on the evidence of a simulated response, whose true waveform is a posterior draw."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ...models.loading import SpecLike, load_spec
from ...models.response import checked_f0
from ...models.seeds import Seed
from ..limits import check_budget
from ..solver import Laplace
from ..threads import Progress, quietly
from .annealing import run_chains
from .problem import Problem, check_samplable
from .run import log_mean
from .sampler import Sampler

_MOST_TUNING = 200_000
"""The budget whose shares are spent on tuning, however long the chains are."""


@dataclass(frozen=True)
class Bracket:
    """Stochastic bounds: each errs by more than b nats with probability under exp(−b)."""

    lower: float
    upper: float
    gradients: int

    @property
    def truth(self) -> float | None:
        """The middle, if the bounds are within two nats of each other; otherwise it is unknown."""
        return (self.lower + self.upper) / 2 if abs(self.upper - self.lower) < 2 else None


def bracket_evidence(
    response: xr.DataArray,
    spec: SpecLike,
    f0_hz: float,
    waveform: xr.DataArray | Array,
    *,
    gradients: int = 200_000,
    chains: int = 4,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> Bracket:
    """Bound log P(A|Ω) from both sides by bidirectional Monte Carlo (Grosse et al., 2015).

    It tests samplers on simulated responses. The waveform that caused a response is an exact draw from
    its posterior, so chains can anneal backwards from it. No other function ever sees it.

    Parameters
    ----------
    response
        A response that `simulate` drew from this spec at this pitch.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    f0_hz
        That pitch, in Hz.
    waveform
        The waveform of the same draw.
    gradients
        The budget, in evaluations of the likelihood's gradient.
    chains
        How many chains anneal in each direction.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Bracket
        `lower` and `upper`, in nats, and `truth`, which is None unless they are within 2 nats.

    Examples
    --------
    >>> from bayespitch import inference, models
    >>> spec = models.load_spec("small").edit(ear={"noise_sd": 2.0})
    >>> draw = models.simulate(spec, 0.008, f0_hz=400).isel(draw=0)
    >>> both = inference.bracket_evidence(draw["response"], spec, 400, draw["waveform"], gradients=10_000)
    >>> abs(both.upper - both.lower) < 2
    True
    """
    check_budget(gradients)
    check_samplable(response, spec := load_spec(spec))
    origin = np.asarray(waveform, dtype=float)
    if origin.shape != (response.sizes["time"],):
        raise ValueError(
            f"the waveform has shape {origin.shape}, and the response {response.shape}"
        )
    if spec.background.is_fitted:
        raise ValueError(
            "a bracket needs a white or a known background: the true colour is not given"
        )
    problem = Problem(Laplace(response, spec, progress), checked_f0(f0_hz, spec).item())
    sampler = Sampler(problem, min(gradients, _MOST_TUNING), "broad", seed, progress)
    plan, shape = sampler.survey.within(gradients / (2 * chains), settling=1), (chains, 1)
    forward, backward = (
        run_chains(sampler.path, way, shape, sampler.rng, start, progress)[0]["log_weight"].values
        for way, start in [(plan, None), (plan.reversed(), np.tile(origin, (chains, 1)))]
    )
    spent = sampler.budget.spent + 2 * chains * plan.cost
    return Bracket(log_mean(forward[:, -1]), -log_mean(backward[:, -1]), spent)
