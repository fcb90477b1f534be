"""The ratio of two evidences, by annealing from one hypothesis's posterior to the other's and back.

They differ in few dimensions, so the path is far shorter than either's own from a Gaussian. From
equilibrium, the mean log weight of each direction is a bound (Jarzynski, 1997).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr
from scipy import optimize, special

from ...models.arrays import Array, log_sum_exp
from ...models.loading import SpecLike, load_spec
from ...models.response import checked, checked_f0
from ...models.seeds import Seed
from ..limits import check_budget
from ..solver import pooled
from ..threads import Progress, own_threads, quietly, spread
from .annealing import run_chains, surveyed
from .budget import Budget
from .colour import colour_run
from .frame import Frame
from .path import Path, masses_from
from .problem import Problem, check_samplable
from .run import Run
from .schedule import Walker

RatioMethod = Literal["hais", "smc"]
Hypothesis = tuple[SpecLike, float | None]

MEETING = 2.0
"""In nats: bounds that are further apart have not met."""

_SHAPES = {"hais": (6, 1), "smc": (4, 3)}
"""The fewest (populations, particles) in each direction."""
_MOST_POPULATIONS = 40
_BASINS = 3
"""Starts from new phases, besides the modes that Laplace's evidence uses."""
_BURN_IN, _DRAWS = 24, 8
"""Moves before the first weight, and at the path's end."""
_WAVEFORMS, _COLOUR_ERROR = (48, 192), 0.3
"""What a free colour adds varies with the waveform: draws of that, and more if its error is over this."""
_VARIANCE, _CLOSE = 0.2, 1.0
"""What a log weight should have, and the gap between bounds below which more annealing cannot help."""


@dataclass(frozen=True, eq=False, repr=False)
class Ratio:
    """log P(A|a) − log P(A|b).

    Attributes
    ----------
    log_ratio, se
        From both directions together, by Bennett's acceptance ratio.
    bounds
        Each holds with 97.5% confidence, if the chains began in the basins that have the mass.
    laplace
        The same ratio by the default evidence.
    runs
        From b to a and from a to b, each with its `idata`. With no ear they are each background's own
        integral, and for a closed form there are none.
    """

    log_ratio: float
    se: float
    bounds: tuple[float, float]
    laplace: float
    runs: tuple[Run, ...] = ()
    gradients: int = 0

    @property
    def converged(self) -> bool:
        """Whether the bounds meet."""
        return self.bounds[1] - self.bounds[0] <= MEETING

    @property
    def gap(self) -> float:
        """The estimate less Laplace's."""
        return self.log_ratio - self.laplace

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values for JSON."""
        names = ["log_ratio", "se", "bounds", "laplace", "converged", "gradients"]
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        verdict = "converged" if self.converged else "not converged, since the bounds do not meet"
        return (
            f"log ratio {self.log_ratio:.2f} ± {self.se:.2f}, between {self.bounds[0]:.2f} and "
            f"{self.bounds[1]:.2f} (Laplace {self.laplace:.2f}): {verdict}"
        )


class End:
    """A hypothesis, with what all its ratios share: its basins, and its background's integral."""

    def __init__(self, problem: Problem, method: RatioMethod, rng: np.random.Generator) -> None:
        self.problem, self.method, self.rng = problem, method, rng
        self._colour: Run | None = None

    @cached_property
    def basins(self) -> tuple[Array, int]:
        """Modes from new phases, and their cost."""
        return self.problem.basins(_BASINS, self.rng)

    def colour(
        self, draw: Callable[[int], Array] | None = None
    ) -> tuple[float, float, tuple[Run, ...]]:
        """What a free colour adds to the log-evidence, its error, and the run.

        `draw` gives so many waveforms from the posterior, if the waveform is hidden.
        """
        if not self.problem.has_colour:
            return 0.0, 0.0, ()
        if self._colour is None:
            for count in _WAVEFORMS:
                waveforms = draw(count) if draw else np.tile(self.problem.mode, (count, 1))
                self._colour = colour_run(self.problem, self.method, self.rng, waveforms)
                if self._colour.se < _COLOUR_ERROR:
                    break
        assert self._colour is not None
        return self._colour.log_evidence, self._colour.se, (self._colour,)


@own_threads()
def ratio_of(a: End, b: End, budget: Budget, progress: Progress = quietly) -> Ratio:
    """`evidence_ratio`, for hypotheses whose Laplace fits are already made."""
    laplace = a.problem.laplace - b.problem.laplace
    if a.problem.likelihood.hides:
        return _annealed(a, b, budget, progress)
    (one, se, runs), (other, other_se, others) = (end.colour() for end in (a, b))
    value = (one if runs else a.problem.laplace) - (other if others else b.problem.laplace)
    half = np.linalg.norm([np.ptp(run.interval) / 2 for run in runs + others])
    bounds = float(value - half), float(value + half)
    return Ratio(value, float(np.hypot(se, other_se)), bounds, laplace, runs + others)


def _between(a: Problem, b: Problem, starts: Array) -> Path:
    """From b's posterior to a's, in a frame that suits several of the basins."""
    curvatures = spread(a.likelihood.curvature, starts[:: -(-len(starts) // 3)])
    frame = Frame.of(a.mode, reduce(add, curvatures) * (1 / len(curvatures)), a.gaussian)
    masses = np.ones((2, a.mode.size))
    if a.likelihood.nerve is b.likelihood.nerve:
        return Path("posterior", frame, masses, a.density, b.density, replace(a.joint, prior=None))
    return Path("posterior", frame, masses, a.joint, b.joint)


def _annealed(a: End, b: End, budget: Budget, progress: Progress) -> Ratio:
    progress("finding basins", 0, 2)
    rng, method, (fewest, particles) = a.rng, a.method, _SHAPES[a.method]
    laplace, shift = a.problem.laplace - b.problem.laplace, a.problem.offset - b.problem.offset
    others, cost = a.basins
    starts = np.array([a.problem.mode, b.problem.mode, *others])
    path, ends = _between(a.problem, b.problem, starts), (0, 1)
    budget.spend(cost)

    def walker(beta: int, own: np.random.Generator) -> Walker:
        modes = starts[(np.arange(fewest) + 1 - beta) % len(starts)]
        shaken = modes + path.frame.lift(0.7 * own.standard_normal(modes.shape))
        (found := Walker(path, path.at(shaken), own)).settle(beta, _BURN_IN // 2)
        return found

    def drawn(count: int, beta: int) -> Array:
        return walkers[beta].draws(beta, count)

    progress("reaching equilibrium", 1, 2)
    walkers = spread(lambda job: walker(*job), zip(ends, rng.spawn(2), strict=True))
    path.masses[:] = [masses_from(walkers[beta].state.slopes[:, beta]) for beta in ends]
    spread(lambda beta: walkers[beta].settle(beta, _BURN_IN // 2), ends)
    pulls = np.mean([[-1, 1] @ one.state.slopes for one in walkers], axis=(0, 1))
    path = replace(path, escort=pulls / path.masses.mean(axis=0))
    pilot = Walker(path, walkers[0].state.rows(np.arange(4)), rng)
    pilot.step_size = walkers[0].step_size
    survey, _ = pilot.pilot(min(0.1 * budget.most, 500))
    (other, other_se, _), (one, se, _) = spread(
        lambda beta: (b, a)[beta].colour(partial(drawn, beta=beta)), ends
    )
    budget.spend(pilot.gradients + sum(one.gradients for one in walkers))
    shift, colour_se = shift + one - other, float(np.hypot(se, other_se))
    budget.most += budget.spent * budget.is_given  # bounds hold only from equilibrium
    wanted = 0.0  # the least round often does, and tells more than the pilot
    while True:
        gradients, is_last = budget.round(wanted)
        each = survey.work / _VARIANCE + 40 * survey.move_cost
        count = int(np.clip(gradients / (2 * particles * each), fewest, _MOST_POPULATIONS))
        before = sum(one.gradients for one in walkers)
        origins = spread(partial(drawn, count * particles), ends)
        budget.spend(drawing := sum(one.gradients for one in walkers) - before)
        for_moves = (gradients - drawing) * survey.move_cost / (survey.move_cost + 1)
        plan = survey.within(for_moves / (2 * count * particles), -(-_DRAWS // particles))
        runs = []
        for sign, way, end, origin in [
            (1, plan, a, origins[0]),
            (-1, plan.reversed(), b, origins[1]),
        ]:
            annealing, draws = run_chains(path, way, (count, particles), rng, origin, progress)
            budget.spend(count * particles * (way.cost + way.betas.size - 1))
            annealing["log_weight"] += sign * shift
            figures = end.problem.f0_hz, sign * laplace, budget.spent
            runs.append(Run(method, path.name, *figures, annealing, end.problem.labelled(draws)))
        ratio, (low, high) = _joined(runs, colour_se), _joined(runs, 0).bounds
        if is_last or high - low < _CLOSE or ratio.converged:
            return ratio
        survey = surveyed(plan, runs[0].annealing) if particles == 1 else survey
        variance = np.mean([run.log_weights.var(ddof=1) for run in runs])
        wanted = gradients * max(fewest / count * variance / _VARIANCE, 2)


def _joined(runs: list[Run], colour_se: float) -> Ratio:
    """Both directions' estimates of the same log ratio: the first tend low, and the second high."""
    forward, backward = runs
    low, high = sides = np.array([forward.log_weights, -backward.log_weights])
    errors = sides.std(axis=1, ddof=1) / np.sqrt(low.size)
    reach = np.hypot(special.stdtrit(low.size - 1, 0.975) * errors, 2 * colour_se)
    lower, upper = np.min(sides.mean(axis=1) - reach), np.max(sides.mean(axis=1) + reach)
    if upper - lower > MEETING:  # basins may differ, and then any one of them may have the mass
        lower, upper = min(lower, sides.min()), max(upper, sides.max())

    def imbalance(value: float) -> Any:
        there, back = special.log_expit([low - value, value - high])
        return log_sum_exp(there) - log_sum_exp(back)

    value = optimize.brentq(imbalance, sides.min() - 1, sides.max() + 1)
    se = float(np.hypot(np.linalg.norm(errors) / 2, colour_se))
    bounds = float(lower), float(upper)
    return Ratio(value, se, bounds, forward.laplace, tuple(runs), backward.gradients)


def evidence_ratio(
    response: xr.DataArray,
    a: Hypothesis,
    b: Hypothesis,
    method: RatioMethod = "hais",
    *,
    gradients: int | None = None,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> Ratio:
    """A log Bayes factor by sampling, with bounds: log P(A|a) − log P(A|b), in nats.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    a, b
        Two hypotheses. Each is a spec and a pitch in Hz, or None in the pitch's place for "no pitch".
    method
        ``"hais"`` or ``"smc"``.
    gradients
        The budget for the annealing, in evaluations of the likelihood's gradient, besides a few
        thousand to reach equilibrium. By default it takes what the bounds need to meet, up to two
        minutes' worth.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Ratio
        With `log_ratio`, `se`, `bounds`, `converged`, and `laplace` to set beside them.

    Examples
    --------
    >>> from bayespitch import inference, models, stimuli
    >>> response = models.hear(stimuli.harmonic_complex(400, [1, 2, 3], 0.008), 32000, "small")
    >>> ratio = inference.evidence_ratio(response, ("small", 400), ("small", None))
    >>> ratio.converged and ratio.bounds[0] > 0  # the pitch beats no pitch
    True
    """
    if method not in get_args(RatioMethod):
        raise ValueError(f"method must be one of {get_args(RatioMethod)}, not {method!r}")
    check_budget(gradients)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in (a, b)):
        raise ValueError("a hypothesis is a pair, such as ('coupled', 250.0) or ('coupled', None)")
    specs, periods = [load_spec(a[0]), load_spec(b[0])], []
    for spec, (_, f0_hz) in zip(specs, (a, b), strict=True):
        (check_samplable if spec.is_sampled else checked)(response, spec)
        periods.append(None if f0_hz is None else checked_f0([f0_hz], spec).item())
    fits = pooled(response, specs[: 1 if specs[0] == specs[1] else 2], progress)
    rngs = np.random.default_rng(seed).spawn(2)
    with own_threads():
        ends = spread(lambda i: End(Problem(fits[-i], periods[i]), method, rngs[i]), (0, 1))
    return ratio_of(ends[0], ends[1], Budget.of_ratio(gradients, fits[0].likelihood), progress)
