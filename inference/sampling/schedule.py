"""The rungs of a path and the moves on them, and how a run that went before chooses both."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from ...models.arrays import Array
from .path import LEAPFROG, TWO_STAGE, Path, State

_ACCEPTANCE = 0.78
_TRAJECTORY = 1.4
"""In whitened units: nearly a quarter of an orbit, after which a Gaussian has forgotten its start."""
_MOST_LEAPS = 8
_LAST_STRETCH = 0.03
"""A pilot's rungs crowd towards β = 1 down to this scale, as the start lets go of the widest axes."""
_THINNING = 3
"""Moves between draws. One already leaves most axes independent."""
_SLOWEST = 30.0
"""In moves. Chains that seem slower than this to forget are frozen, and more rungs there are wasted."""


@dataclass(frozen=True, eq=False)
class Plan:
    """The rungs β, in the order taken, and the move on each. It is fixed before any weight is made.

    `settling` is how many more moves are made on the last rung, each of which gives a draw.
    """

    betas: Array
    step_sizes: Array
    leaps: Array
    settling: int
    kicks: tuple[float, ...] = TWO_STAGE

    @classmethod
    def of_thesis(cls, steps: int, step_size: float, settling: int) -> Plan:
        """A linear ramp to 0.01 over the first tenth, then log-linear; five leaps a move."""
        ramp = max(steps // 10, 1)
        betas = np.append(
            np.linspace(0, 0.01, ramp + 1), np.geomspace(0.01, 1, steps - ramp + 1)[1:]
        )
        return cls(
            betas, np.full(betas.size, step_size), np.full(betas.size, 5), settling, LEAPFROG
        )

    def reversed(self) -> Plan:
        """From the last end to the first."""
        turned = {name: getattr(self, name)[::-1] for name in ("betas", "step_sizes", "leaps")}
        return replace(self, **turned)

    @property
    def cost(self) -> int:
        """The gradients that one chain takes."""
        leaps = self.leaps[1:].sum() + self.settling * self.leaps[-1]
        return int(1 + (len(self.kicks) - 1) * leaps)


@dataclass(frozen=True, eq=False)
class Survey:
    """What a run learnt about a path.

    Attributes
    ----------
    lengths
        Up to each of `betas`. With N rungs evenly spaced in it, log weights vary by length²/N.
    """

    betas: Array
    lengths: Array
    step_sizes: Array

    @classmethod
    def of(cls, betas: Array, gaps: Array, step_sizes: Array, acceptance: Array) -> Survey:
        """From each rung's step size and acceptance, and the (rung, chain) gaps after its move."""

        def smooth(values: Array) -> Array:
            return ndimage.uniform_filter1d(values, max(betas.size // 16, 7), mode="nearest")

        def typical(squares: Array) -> Array:
            return smooth((squares + 1e-12) ** (1 / 3)) ** 3 + 1e-12  # χ² is nearly normal so

        spread = gaps - gaps.mean(axis=1, keepdims=True)
        changes = np.diff(spread, axis=0).var(axis=1, ddof=1) / 2
        variance, fresh = (
            typical(gaps.var(axis=1, ddof=1)),
            typical(np.pad(changes, (1, 0), "edge")),
        )
        rate = np.sqrt(variance * np.clip(2 * variance / fresh - 1, 1, _SLOWEST))
        lengths = np.pad(np.cumsum(np.diff(betas) * (rate[1:] + rate[:-1]) / 2), (1, 0))
        # The energy's error goes as the square of the step.
        errors = special.ndtri(np.clip(smooth(acceptance), 0.05, 0.97) / 2)
        better = np.clip(np.sqrt(special.ndtri(_ACCEPTANCE / 2) / errors), 0.4, 1.3)
        return cls(betas, lengths + 1e-6 * betas, np.exp(smooth(np.log(step_sizes))) * better)

    def plan(self, steps: int, settling: int) -> Plan:
        """Rungs at equal distances."""
        places = np.linspace(0, self.lengths[-1], steps + 1)
        step_sizes = np.interp(places, self.lengths, self.step_sizes)
        leaps = _leaps_for(step_sizes)
        betas = np.interp(places, self.lengths, self.betas)
        # Near half an orbit, a move only mirrors the state.
        return Plan(betas, np.minimum(step_sizes, 1.15 * _TRAJECTORY / leaps), leaps, settling)

    def within(self, gradients: float, settling: int) -> Plan:
        """The longest plan that a chain can afford."""
        steps = max(int(gradients / self.move_cost), 1)
        while (plan := self.plan(steps, settling)).cost > gradients and steps > 1:
            steps -= 1 + steps // 200
        return plan

    @property
    def move_cost(self) -> float:
        """The mean number of gradients in a move."""
        return self.plan(50, 0).cost / 50

    @property
    def work(self) -> float:
        """The gradients that give one chain's log weight a variance of one."""
        return float(self.lengths[-1] ** 2 * self.move_cost)


def _leaps_for(step_size: Array) -> Array:
    return np.clip(np.ceil(0.9 * _TRAJECTORY / step_size), 1, _MOST_LEAPS).astype(int)


class Walker:
    """Chains that adapt their step size as they go, which spoils any guarantee of their weights."""

    def __init__(self, path: Path, state: State, rng: np.random.Generator) -> None:
        self.path, self.state, self.rng = path, state, rng
        self.step_size, self.gradients = min(3 * state.point.shape[1] ** -0.25, 1), len(state.point)

    def move(self, beta: float) -> float:
        """One move each, and its mean acceptance rate."""
        leaps = int(_leaps_for(np.array(self.step_size)))
        self.state, move = self.path.move(self.state, beta, self.step_size, leaps, self.rng)
        self.gradients += 2 * leaps * len(self.state.point)
        acceptance = float(move.acceptance_rate.mean())
        self.step_size = min(self.step_size * np.exp(0.6 * (acceptance - _ACCEPTANCE)), _TRAJECTORY)
        return acceptance

    def settle(self, beta: float, moves: int) -> State:
        """Stay on one rung."""
        for _ in range(moves):
            self.move(beta)
        return self.state

    def draws(self, beta: float, count: int) -> Array:
        """So many points, from the chains in turn, each some moves after the last."""
        rounds = -(-count // len(self.state.point))
        return np.vstack([self.settle(beta, _THINNING).point for _ in range(rounds)])[:count]

    def pilot(self, gradients: float) -> tuple[Survey, Array]:
        """Anneal from β = 0 to 1 on about so many gradients: a survey, and rough log weights."""
        # The spread of the gaps falls as about 1/(β + β₀).
        origin = min(3 / (self.path.gap(self.state, 0).std(ddof=1) + 1e-9), 1.0)
        place, end = np.log(origin / (1 + _LAST_STRETCH)), np.log((1 + origin) / _LAST_STRETCH)
        beta, limit, records = 0.0, self.gradients + gradients, []
        log_weights = np.zeros(len(self.state.point))
        while True:
            before, step_size = self.gradients, self.step_size
            acceptance = self.move(beta)
            records.append((beta, self.path.gap(self.state, beta), step_size, acceptance))
            if beta == 1:
                return Survey.of(*map(np.array, zip(*records, strict=True))), log_weights
            rungs = (limit - self.gradients) / (self.gradients - before)
            place += (end - place) / max(rungs, 1)
            following = (1 + origin + _LAST_STRETCH) * special.expit(place) - origin
            following = 1.0 if rungs < 1.5 else following
            self.state, gains = self.path.advance(self.state, beta, following)
            log_weights, beta = log_weights + gains, following
