"""The path from one density to another (3.44), and Hamiltonian moves along it, for rows of chains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...models.arrays import Array
from .frame import Frame

Density = Callable[[Array], tuple[Array, Array]]
"""From rows of points to their log densities and gradients."""

LEAPFROG, TWO_STAGE = (0.5, 0.5), (0.1932, 0.6136, 0.1932)
"""The kicks of one leap, with equal drifts between. The second is McLachlan's (1995), which goes half
as far again for each gradient."""

_DIVERGENT = 1000.0
_BANDS = 40
"""Masses are smoothed over one of this many bands of frequency."""


class State(NamedTuple):
    """Where chains are. The last two hold the path's two ends, with gradients in the frame's y."""

    position: Array
    point: Array
    heights: Array
    slopes: Array

    def rows(self, chosen: Array) -> State:
        """Some of the chains."""
        return State(*(part[chosen] for part in self))


class Move(NamedTuple):
    """What one Hamiltonian move did to each chain."""

    acceptance_rate: Array
    diverging: Array
    energy: Array


def masses_from(slopes: Array) -> Array:
    """The mean curvature along each axis, which in equilibrium is the gradients' mean square."""
    squares = np.mean(slopes**2, axis=0)
    return ndimage.uniform_filter1d(squares, max(squares.size // _BANDS, 5)) + 1e-6


@dataclass(frozen=True, eq=False)
class Path:
    """πᵦ ∝ `shared`·`first`¹⁻ᵝ·`last`ᵝ, where `first` is by default the frame's own Gaussian.

    `masses` has a row for each end, and `draw` gives points from a `first` that is not the default.
    `escort` is about how far the bulk moves in y, from end to end. Chains are carried along it as β
    changes, so that the weights need not pay for that (Vaikuntanathan and Jarzynski, 2008).
    """

    name: str
    frame: Frame
    masses: Array
    last: Density
    first: Density | None = None
    shared: Density | None = None
    draw: Callable[[np.random.Generator], Array] | None = None
    escort: Array | None = None

    def gap(self, state: State, beta: float) -> Array:
        """The log weight's rate of change with β."""
        carried = 0 if self.escort is None else [1 - beta, beta] @ state.slopes @ self.escort
        return state.heights @ [-1, 1] + carried

    def advance(self, state: State, beta: float, following: float) -> tuple[State, Array]:
        """The chains on the next rung, and their gains in log weight. An escort takes a gradient."""
        if self.escort is None:
            return state, (following - beta) * self.gap(state, beta)
        shift = (following - beta) * self.escort
        moved = self._state(state.position + shift, state.point + self.frame.lift(shift[None]))
        return moved, moved.heights @ [1 - following, following] - state.heights @ [1 - beta, beta]

    def start(self, count: int, rng: np.random.Generator) -> State:
        """Chains drawn from the first end."""
        if self.draw:
            return self.at(np.array([self.draw(rng) for _ in range(count)]))
        positions = rng.standard_normal((count, self.frame.mean.size))
        return self._state(positions, self.frame.mean + self.frame.lift(positions))

    def at(self, points: Array) -> State:
        """Chains at these points. Only the frame's own Gaussian needs to know their y."""
        return self._state(0 * points if self.first else self.frame.position(points), points)

    def _state(self, positions: Array, points: Array) -> State:
        heights, slopes = self.last(points)
        if self.first is None:
            own = self.frame.log_constant - 0.5 * np.vecdot(positions, positions)
            slopes = np.stack([-positions, self.frame.pull(slopes)], axis=1)
            return State(positions, points, np.column_stack([own, heights]), slopes)
        heights, slopes = (
            np.stack(pair, axis=1)
            for pair in zip(self.first(points), (heights, slopes), strict=True)
        )
        if self.shared:
            height, slope = self.shared(points)
            heights, slopes = heights + height[:, None], slopes + slope[:, None]
        pulled = self.frame.pull(slopes.reshape(-1, points.shape[1]))
        return State(positions, points, heights, pulled.reshape(slopes.shape))

    @np.errstate(all="ignore")  # a trajectory that overflows is refused
    def move(
        self,
        state: State,
        beta: float,
        step_size: float,
        leaps: int,
        rng: np.random.Generator,
        kicks: tuple[float, ...] = TWO_STAGE,
    ) -> tuple[State, Move]:
        """One Hamiltonian move that leaves πᵦ as it is (3.47-3.50)."""
        ends, count = np.array([1 - beta, beta]), len(state.point)
        mass = ends @ self.masses
        momentum = np.sqrt(mass) * rng.standard_normal(state.point.shape)
        step = step_size * rng.uniform(
            0.8, 1.2, (count, 1)
        )  # lest a trajectory keep coming full circle

        def energy(state: State) -> Array:
            return 0.5 * np.vecdot(momentum, momentum / mass) - state.heights @ ends

        before, proposal, lost = energy(state), state, np.zeros(count, bool)
        for _ in range(leaps):
            momentum += kicks[0] * step * (ends @ proposal.slopes)
            for kick in kicks[1:]:
                drift = step / (len(kicks) - 1) * momentum / mass
                drift[lost] = 0
                point = proposal.point + self.frame.lift(drift)
                proposal = self._state(proposal.position + drift, point)
                momentum += kick * step * (ends @ proposal.slopes)
                lost |= ~(energy(proposal) - before < 1e3 * _DIVERGENT)
        error = np.where(lost, np.inf, energy(proposal) - before)
        chance = np.exp(np.minimum(-error, 0))
        taken = rng.random(count) < chance
        for old, new in zip(state, proposal, strict=True):
            new[~taken] = old[~taken]
        return proposal, Move(chance, error > _DIVERGENT, before + np.where(taken, error, 0))
