"""Choose a start, tune on it, and spend a budget of gradients on HAIS or SMC."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ...models.loading import SpecLike, load_spec
from ...models.response import checked_f0
from ...models.seeds import Seed, seed_number
from ..limits import check_budget
from ..solver import Laplace
from ..threads import Progress, own_threads, quietly
from .annealing import SETTLING_MOVES, Pilot, Plan, run_chains, run_pilot
from .path import Path, Start
from .problem import Problem, check_samplable
from .run import MARKOV_MARGIN, Run, log_mean
from .smc import run_populations

SamplerName = Literal["hais", "smc", "hais-thesis"]
StartName = Literal["auto", "laplace", "broad", "prior"]

GRADIENTS = 50_000
_FEWEST_CHAINS = 26
"""Pareto k needs at least 25 weights."""
_POPULATIONS = 10
_SHARE_FOR_MODES, _SHARE_FOR_A_PILOT = 0.1, 0.04


class Sampler:
    """A tuned path to one posterior, which HAIS, SMC and the bidirectional bracket can all follow.

    Besides the start asked for, the broad one always gets a pilot, whose lower bound exposes a start
    that sits in a poor mode.
    """

    @own_threads()
    def __init__(
        self,
        problem: Problem,
        gradients: int = GRADIENTS,
        start: StartName | Start = "auto",
        seed: Seed = 0,
        progress: Progress = quietly,
    ) -> None:
        if not isinstance(start, Start) and start not in get_args(StartName):
            raise ValueError(f"start must be one of {get_args(StartName)}, not {start!r}")
        check_budget(gradients)
        self.problem, self.budget, self.progress = problem, gradients, progress
        self.rng, self.spent, crowded = np.random.default_rng(seed), 0, False
        progress("looking for modes", 0, 3)
        starts = [start] if isinstance(start, Start) else []
        if start in ("auto", "laplace"):
            modes = problem.find_modes(int(_SHARE_FOR_MODES * gradients), self.rng)
            starts.append(problem.laplace_start(modes.waveforms))
            self.spent, crowded = modes.gradients, len(modes.waveforms) > len(starts[0].frames)
        starts += [problem.prior_start()] if start == "prior" else []
        pilots: list[tuple[Path, Pilot]] = []
        for option in [*starts, problem.broad_start()]:
            progress("tuning", 1 + len(pilots), 3)
            path = Path(problem.target, option)
            pilots.append((path, run_pilot(path, int(_SHARE_FOR_A_PILOT * gradients), self.rng)))
        self.spent += sum(pilot.gradients for _, pilot in pilots)
        # The broad start sees every mode, so Laplace's has to beat it clearly, or be nearly exact.
        if start == "auto" and not _is_better(pilots[0][1], pilots[1][1], crowded):
            pilots.reverse()
        (self.path, self.pilot), *others = pilots
        self.bounds = {
            f"the {path.start.name} start": log_mean(pilot.log_weights)
            + problem.offset
            - MARKOV_MARGIN
            for path, pilot in others
        }
        many = "the posterior has more modes than the Laplace start covers: raise `gradients`"
        self.doubts = (many,) if crowded and self.path.start.name == "laplace" else ()

    def _moves(self, gradients: int | None) -> float:
        """How many moves a run can afford, by default with what tuning has left."""
        return (self.budget - self.spent if gradients is None else gradients) / self.pilot.leaps

    def _plan(self, chains: int, settling: int, gradients: int | None) -> Plan:
        """The longest plan that this many chains can afford."""
        allowed = (self.budget - self.spent if gradients is None else gradients) / chains
        steps = max(int(allowed / self.pilot.leaps), 1)
        while (plan := self.pilot.plan(steps)).cost(settling) > allowed and steps > 1:
            steps -= 1 + steps // 200
        return plan

    def hais(self, gradients: int | None = None) -> Run:
        """Many chains on a short path, and the fewest on a long one, whose weights spread."""
        steps_wanted = 4 * self.pilot.lengths[-1] ** 2 + 2 * SETTLING_MOVES
        chains = int(np.clip(self._moves(gradients) / steps_wanted, _FEWEST_CHAINS, 200))
        plan = self._plan(chains, SETTLING_MOVES, gradients)
        annealing, draws = run_chains(self.path, plan, chains, self.rng, progress=self.progress)
        spent = self.spent + chains * plan.cost(SETTLING_MOVES)
        return _run(
            self.problem, "hais", self.path, spent, annealing, draws, self.bounds, self.doubts
        )

    def smc(self, gradients: int | None = None) -> Run:
        """Independent populations, whose spread gives the error."""
        steps_wanted = 8 * self.pilot.lengths[-1] + 8
        particles = int(np.clip(self._moves(gradients) / _POPULATIONS / steps_wanted, 8, 64))
        plan = self._plan(_POPULATIONS * particles, 0, gradients)
        self.progress("sequential Monte Carlo", 0, 1)
        tables = run_populations(
            self.problem.build, self.path, plan, _POPULATIONS, particles, self.rng
        )
        spent = self.spent + _POPULATIONS * particles * plan.cost(0)
        return _run(self.problem, "smc", self.path, spent, *tables, self.bounds, self.doubts)


def _is_better(laplace: Pilot, broad: Pilot, crowded: bool) -> bool:
    # A pilot on a long path lags, by half the variance of its log weights.
    lag = broad.lengths[-1] ** 2 / broad.betas.size
    lead = log_mean(laplace.log_weights) - log_mean(broad.log_weights)
    return lead > lag + MARKOV_MARGIN or (not crowded and laplace.lengths[-1] < 2 and lead > -1)


def _run(
    problem: Problem,
    method: str,
    path: Path,
    gradients: int,
    annealing: xr.Dataset,
    draws: xr.Dataset,
    bounds: dict[str, float],
    doubts: tuple[str, ...] = (),
) -> Run:
    annealing["log_weight"] += problem.offset
    draws = draws.assign_coords(time=np.array(problem.model.coords["time"]))
    name = path.start.name
    return Run(
        method, name, problem.f0_hz, problem.laplace, gradients, annealing, draws, bounds, doubts
    )


@own_threads()
def thesis_hais(
    problem: Problem, gradients: int, seed: Seed = 0, progress: Progress = quietly
) -> Run:
    """Algorithm 3.2: from the prior, with unit mass, 500 rungs and five leaps a move.

    The thesis gives no step size, so this takes what the stiffest direction allows.
    """
    path = Path(problem.target, problem.prior_start(whitened=False))
    plan = Plan.of_thesis(500, 1.2 * problem.likelihood.samples**-0.25 / np.sqrt(problem.stiffest))
    chains = max(gradients // plan.gradients, 2)
    tables = run_chains(path, plan, chains, np.random.default_rng(seed), progress=progress)
    return _run(problem, "hais-thesis", path, chains * plan.cost(SETTLING_MOVES), *tables, {})


def seed_at(seed: Seed, f0_hz: float) -> Seed:
    """Each period has its own stream, whichever others are asked for."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng([seed_number(seed), int(np.float64(f0_hz).view(np.int64))])


def sample_at(
    laplace: Laplace,
    f0_hz: float,
    method: SamplerName = "hais",
    gradients: int | None = None,
    start: StartName | Start = "auto",
    seed: Seed = 0,
) -> Run:
    """`sample_evidence`, for a response whose Laplace fit is already made."""
    if method not in get_args(SamplerName):
        raise ValueError(f"method must be one of {get_args(SamplerName)}, not {method!r}")
    problem, seed = Problem(laplace, f0_hz), seed_at(seed, f0_hz)
    if method == "hais-thesis":
        return thesis_hais(problem, gradients or 20 * GRADIENTS, seed, laplace.progress)
    budget = GRADIENTS if gradients is None else gradients
    sampler = Sampler(problem, budget, start, seed, laplace.progress)
    return sampler.hais() if method == "hais" else sampler.smc()


def sample_evidence(
    response: xr.DataArray,
    spec: SpecLike,
    f0_hz: float,
    method: SamplerName = "hais",
    *,
    gradients: int | None = None,
    start: StartName | Start = "auto",
    seed: Seed = 0,
    progress: Progress = quietly,
) -> Run:
    """Estimate log P(A|Ω) at one period by Monte Carlo.

    Parameters
    ----------
    method
        ``"hais"`` is whitened and tuned, ``"smc"`` follows the same path with resampling, and
        ``"hais-thesis"`` is Algorithm 3.2 as written.
    gradients
        The budget, tuning included: by default 50,000, or the thesis's million for its method.
    start
        ``"laplace"`` is a mixture over the best modes, ``"broad"`` is Laplace's Gaussian for the
        phase-locked channels only, and ``"auto"`` chooses between the two by pilot runs.
    """
    check_budget(gradients)
    check_samplable(response, spec := load_spec(spec))
    f0_hz = checked_f0(f0_hz, spec).item()
    return sample_at(Laplace(response, spec, progress), f0_hz, method, gradients, start, seed)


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

    The response must have been simulated from this spec at this period, and `waveform` must be the
    one that caused it: that is an exact posterior draw, from which `chains` anneal backwards while
    as many anneal forwards. Nothing else ever sees it.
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
            "a bracket needs a white or a known background: a colour is fitted, not sampled"
        )
    problem = Problem(Laplace(response, spec, progress), checked_f0(f0_hz, spec).item())
    sampler = Sampler(problem, min(gradients, 4 * GRADIENTS), "broad", seed, progress)
    plan = sampler.pilot.plan(max(int(gradients / (2 * chains * sampler.pilot.leaps)), 1))
    forward, backward = (
        run_chains(sampler.path, plan, chains, sampler.rng, start, progress)[0]["log_weight"].values
        for start in (None, origin)
    )
    spent = sampler.spent + 2 * chains * plan.gradients
    return Bracket(log_mean(forward[:, -1]), -log_mean(backward[:, -1]), spent)
