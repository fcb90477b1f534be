"""Choose a start, tune on it, and spend gradients on HAIS or SMC until the evidence is known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ...models.loading import SpecLike, load_spec
from ...models.response import checked_f0
from ...models.seeds import Seed, seed_number
from ..limits import check_budget
from ..solver import Laplace
from ..threads import Progress, own_threads, quietly, spread
from .annealing import DRAWS, run_chains, surveyed
from .budget import Budget
from .bulk import fit_bulk
from .colour import colour_run, with_colour
from .frame import Frame
from .path import Path, masses_from
from .problem import Problem, check_samplable
from .run import MARKOV_MARGIN, Run, log_mean
from .schedule import Plan, Survey, Walker

SamplerName = Literal["hais", "smc", "hais-thesis"]
StartName = Literal["auto", "fitted", "laplace", "broad", "prior"]

THESIS_GRADIENTS = 1_000_000
_CHAINS = 8, 200
"""Of HAIS. On a long path, a few slow chains are worth far more than many quick ones."""
_POPULATIONS, _PARTICLES = (6, 10), (3, 64)
"""Of SMC."""
_VARIANCE = 0.85
"""What a chain's or a population's log weight should have, for an error of under half a nat."""
_CROWDING = 2.0
"""The gradients that a population needs, over those of one chain that is as precise."""
_PILOT_CHAINS, _PILOT_GRADIENTS = 4, 1600
_SHARE_FOR_THE_FIT, _SHARE_FOR_A_PILOT = 0.15, 0.05
_BASINS, _BURN_IN = 4, 25
"""Chains that start from other phases, and their moves before they are held against the others."""
_LEAST_FOR_BASINS = 8000
"""A smaller budget cannot spare the gradients for them."""
_APART = 4.0
"""In SDs of a run's own draws: a chain further out than this is in another basin."""


@dataclass(frozen=True, eq=False)
class _Option:
    path: Path
    survey: Survey
    estimate: float
    ends: Array


class Sampler:
    """A tuned path to one posterior, which HAIS, SMC and the bidirectional bracket can all follow.

    Besides the start asked for, the broad one always gets a pilot, whose lower bound exposes a start
    that sits in a poor mode. Chains from other basins expose one that covers too few of the good modes.
    """

    @own_threads()
    def __init__(
        self,
        problem: Problem,
        gradients: int | None = None,
        start: StartName | Frame = "auto",
        seed: Seed = 0,
        progress: Progress = quietly,
    ) -> None:
        if not isinstance(start, Frame) and start not in get_args(StartName):
            raise ValueError(f"start must be one of {get_args(StartName)}, not {start!r}")
        check_budget(gradients)
        self.problem, self.progress, self.rng = problem, progress, np.random.default_rng(seed)
        self.budget = Budget.of(gradients, problem.likelihood)
        if not problem.likelihood.hides:
            return
        progress("fitting a Gaussian to the posterior", 0, 2)
        names: list[Any] = list(dict.fromkeys(["fitted" if start == "auto" else start, "broad"]))
        paths = list(map(self._path, names))
        progress("tuning", 1, 2)
        options = spread(
            lambda job: self._piloted(*job), zip(paths, self.rng.spawn(2), strict=False)
        )
        first, broad = options[0], options[-1]
        self._elsewhere = self._from_other_basins(first.path) if first is not broad else None
        if start == "auto" and self._prefers(broad, first):
            options.reverse()
        self.path, self.survey = options[0].path, options[0].survey
        self.bounds = {
            f"the {other.path.name} start": other.estimate - MARKOV_MARGIN
            for other in options[1:]
            if not problem.has_colour  # a pilot holds the colour fixed
        }

    @cached_property
    def _fitted(self) -> Frame:
        problem, allowed = self.problem, _SHARE_FOR_THE_FIT * self.budget.most
        frame, cost = fit_bulk(
            problem.likelihood, problem.joint, problem.gaussian, problem.mode, allowed, self.rng
        )
        self.budget.spent += cost
        return frame

    @cached_property
    def _typical_slopes(self) -> Array:
        """The posterior's gradients over its bulk, which give its curvature in any frame."""
        shakes = self._fitted.lift(self.rng.standard_normal((16, self._fitted.mean.size)))
        self.budget.spent += len(shakes)
        return self.problem.joint(self._fitted.mean + shakes)[1]

    def _path(self, start: str | Frame) -> Path:
        problem, name = self.problem, start if isinstance(start, str) else "given"
        frame = {
            "given": lambda: start,
            "fitted": lambda: self._fitted,
            "laplace": lambda: problem.laplace_frame(problem.mode),
            "broad": problem.broad_frame,
            "prior": problem.prior_frame,
        }[name]()
        assert isinstance(frame, Frame)
        masses = np.ones((2, frame.mean.size))
        if not (frame is self._fitted and problem.likelihood.is_gaussian):
            masses[1] = masses_from(frame.pull(self._typical_slopes))
        if name == "prior":
            return Path(
                name, frame, masses, problem.joint, problem.density, draw=problem.prior.draw
            )
        return Path(name, frame, masses, problem.joint)

    def _piloted(self, path: Path, rng: np.random.Generator) -> _Option:
        walker = Walker(path, path.start(_PILOT_CHAINS, rng), rng)
        least = 0 if self.budget.is_given else _PILOT_GRADIENTS
        allowed = max(_SHARE_FOR_A_PILOT * self.budget.most * self.budget.is_given, least)
        survey, log_weights = walker.pilot(allowed)
        self.budget.spend(walker.gradients)
        return _Option(
            path, survey, log_mean(log_weights) + self.problem.offset, walker.state.point
        )

    def _from_other_basins(self, path: Path) -> Array | None:
        """The start's log density at chains that began at other phases, and have had time to come in."""
        if path.first or self.budget.most < _LEAST_FOR_BASINS:
            return None
        modes, cost = self.problem.basins(_BASINS, self.rng)
        if not modes.size:
            return None
        walker = Walker(path, path.at(modes), self.rng)
        heights = walker.settle(1, _BURN_IN).heights[:, 0]
        self.budget.spend(cost + walker.gradients)
        return heights

    def _is_crowded(self, path: Path, waveforms: Array) -> bool:
        """Whether a chain from other phases has stayed far outside these draws."""
        if self._elsewhere is None:
            return False
        heights = path.at(waveforms).heights[:, 0]
        sd = max(heights.std(), np.sqrt(waveforms.shape[1] / 2))  # at least a Gaussian's own
        return bool(self._elsewhere.min() < heights.mean() - _APART * sd)

    def _prefers(self, broad: _Option, fitted: _Option) -> bool:
        """The broad start sees every mode, but its path is long."""
        if broad.estimate > fitted.estimate + MARKOV_MARGIN:
            return True
        affordable = _CHAINS[0] * broad.survey.work / _VARIANCE < 2 * self.budget.left
        return affordable and self._is_crowded(fitted.path, fitted.ends)

    def hais(self) -> Run:
        """Many chains on a short path, and the fewest on a long one."""
        return self._run("hais")

    def smc(self) -> Run:
        """Independent populations, whose spread gives the error."""
        return self._run("smc")

    def _shape(self, method: str, gradients: float) -> tuple[int, int]:
        """(populations, particles), with more of either while the path stays gently climbed."""
        work, move_cost = self.survey.work, self.survey.move_cost
        if method == "hais":
            return int(np.clip(gradients / (4 * work + 2 * DRAWS * move_cost), *_CHAINS)), 1
        count = gradients / (4 * work + 8 * move_cost)
        populations = int(np.clip(count / _PARTICLES[0], *_POPULATIONS))
        return populations, int(np.clip(count / populations, *_PARTICLES))

    @own_threads()
    def _run(self, method: str) -> Run:
        problem = self.problem
        if not problem.likelihood.hides:
            return colour_run(problem, method, self.rng, problem.mode[None])
        budget, fewest = self.budget.copy(), _CHAINS[0] if method == "hais" else _POPULATIONS[0]
        wanted = fewest * self.survey.work / _VARIANCE * (1 if method == "hais" else _CROWDING)
        effort = 1
        while True:
            gradients, is_last = budget.round(wanted)
            shape = self._shape(method, gradients)
            plan = self.survey.within(gradients / np.prod(shape), -(-DRAWS // shape[1]))
            annealing, draws = run_chains(self.path, plan, shape, self.rng, progress=self.progress)
            budget.spend(shape[0] * shape[1] * plan.cost)
            if method == "hais" and plan.betas.size > self.survey.betas.size and not is_last:
                self.survey = surveyed(plan, annealing)
            run = finished(problem, method, self.path, budget.spent, annealing, draws)
            if is_last or run.is_precise:
                run = with_colour(problem, run, self.rng, effort)
                if is_last or run.converged:
                    break
                effort *= 2  # the colour has added a spread of its own
            wanted = gradients * max(run.spread**2 * fewest / shape[0] / _VARIANCE, 2)
        doubts: tuple[str, ...] = ()
        ends = np.concatenate(draws["point"].values[: _CHAINS[0], -3:])
        if self.path.name != "broad" and self._is_crowded(self.path, ends):
            doubts = ("the posterior has basins that no chain reached: try a shorter window",)
        return replace(run, bounds=self.bounds, doubts=doubts)


def finished(
    problem: Problem,
    method: str,
    path: Path,
    gradients: int,
    annealing: xr.Dataset,
    draws: xr.Dataset,
) -> Run:
    """The run that these tables make, at the problem's fitted colour."""
    annealing = annealing.assign(log_weight=annealing["log_weight"] + problem.offset)
    return Run(
        method,
        path.name,
        problem.f0_hz,
        problem.laplace,
        gradients,
        annealing,
        problem.labelled(draws),
    )


@own_threads()
def thesis_hais(
    problem: Problem, gradients: int, seed: Seed = 0, progress: Progress = quietly
) -> Run:
    """Algorithm 3.2: from the prior, with unit mass, 500 rungs and five leaps a move.

    The thesis gives no step size, so this takes what the stiffest direction allows.
    """
    size, rng = problem.likelihood.samples, np.random.default_rng(seed)
    ends = problem.joint, problem.density
    path = Path("prior", problem.plain_frame(), np.ones((2, size)), *ends, draw=problem.prior.draw)
    plan = Plan.of_thesis(500, 1.2 * size**-0.25 / np.sqrt(problem.stiffest), DRAWS)
    chains = max(gradients // plan.cost, 2)
    tables = run_chains(path, plan, (chains, 1), rng, progress=progress)
    run = finished(problem, "hais-thesis", path, chains * plan.cost, *tables)
    return with_colour(problem, run, rng)


def seed_at(seed: Seed, f0_hz: float | None) -> Seed:
    """Each period has its own stream, whichever others are asked for."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng([seed_number(seed), int(np.float64(f0_hz or 0).view(np.uint64))])


def sample_problem(
    problem: Problem,
    method: SamplerName = "hais",
    gradients: int | None = None,
    start: StartName | Frame = "auto",
    seed: Seed = 0,
    progress: Progress = quietly,
) -> Run:
    """`sample_evidence`, for a hypothesis whose Laplace fit is already made."""
    if method == "hais-thesis" and problem.likelihood.hides:
        return thesis_hais(problem, gradients or THESIS_GRADIENTS, seed, progress)
    sampler = Sampler(problem, gradients, start, seed, progress)
    return sampler.smc() if method == "smc" else sampler.hais()


def sample_evidence(
    response: xr.DataArray,
    spec: SpecLike,
    f0_hz: float | None,
    method: SamplerName = "hais",
    *,
    gradients: int | None = None,
    start: StartName | Frame = "auto",
    seed: Seed = 0,
    progress: Progress = quietly,
) -> Run:
    """Estimate log P(A|Ω) at one pitch by Monte Carlo, in nats.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    f0_hz
        The pitch in Hz, or None for log P(A | no pitch).
    method
        ``"hais"`` is Hamiltonian annealed importance sampling, whitened and tuned. ``"smc"`` follows
        the same path with resampling, and ``"hais-thesis"`` is the thesis's Algorithm 3.2 as written.
    gradients
        The budget, in evaluations of the likelihood's gradient, tuning included. By default a tuned
        sampler takes what it needs, up to some minutes' worth, and the thesis's takes a million.
    start
        ``"fitted"`` is a Gaussian fitted to the posterior's bulk, ``"laplace"`` is the one at its mode,
        and ``"broad"`` is that for the phase-locked channels only. ``"auto"`` chooses between the first
        and the last by pilot runs.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Run
        With `log_evidence`, `se`, `converged`, and the draws for ArviZ in `idata`.

    Examples
    --------
    >>> from bayespitch import inference, models, stimuli
    >>> response = models.hear(stimuli.harmonic_complex(400, [1, 2, 3], 0.008), 32000, "small")
    >>> run = inference.sample_evidence(response, "small", 400)
    >>> run.converged and run.se < 0.8
    True
    """
    if method not in get_args(SamplerName):
        raise ValueError(f"method must be one of {get_args(SamplerName)}, not {method!r}")
    check_budget(gradients)
    check_samplable(response, spec := load_spec(spec))
    f0_hz = None if f0_hz is None else checked_f0(f0_hz, spec).item()
    problem = Problem(Laplace(response, spec, progress), f0_hz)
    return sample_problem(problem, method, gradients, start, seed_at(seed, f0_hz), progress)
