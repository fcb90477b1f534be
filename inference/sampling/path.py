"""The path from a start to the posterior (3.44), and Hamiltonian moves along it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pytensor
from pytensor.graph.rewriting.utils import rewrite_graph

from ...models.arrays import Array
from ...models.covariances.gaussians import GaussianMixture
from ...models.symbolic.interpreter import compile_graph

if TYPE_CHECKING:  # worker processes need not wait for PyMC
    import pymc as pm

_DIVERGENT = 1000.0


class Target:
    """log P(x|Ω), log P(A|x) and their gradients, compiled from the fixed-period PyMC model."""

    def __init__(self, model: "pm.Model") -> None:
        (waveform,) = model.value_vars
        terms = [model.varlogp, model.datalogp]
        outputs = terms + [pytensor.grad(term, waveform) for term in terms]
        # The work is all inside two Ops, so a compiler would add seconds and save nothing.
        self._function = compile_graph(
            [waveform], rewrite_graph(outputs, include=("canonicalize",))
        )

    def __call__(self, waveform: Array) -> list[Array]:
        return self._function(waveform)


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates y, with x = `mean` + `axes`·y, in which one Gaussian of a start is N(0, I).

    Attributes
    ----------
    curvature
        The posterior's expected curvature along each axis; in between, the mass is interpolated.
    log_constant
        Of that Gaussian's weighted density in x.
    """

    mean: Array
    axes: Array
    inverse: Array
    curvature: Array
    log_constant: float

    def to_waveform(self, position: Array) -> Array:
        """x."""
        return self.mean + _times(self.axes, position)

    def to_position(self, waveform: Array) -> Array:
        """y."""
        return _times(self.inverse, waveform - self.mean)


def _times(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector.astype(matrix.dtype, copy=False)).astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class Start:
    """Where annealing begins: a mixture of the frames' Gaussians, or the `prior` if one is given."""

    name: str
    frames: list[Frame]
    weights: Array
    prior: GaussianMixture | None = None

    def draw(self, rng: np.random.Generator) -> tuple[int, Array]:
        """A frame, and a waveform from the start."""
        if self.prior is not None:
            return 0, self.prior.draw(rng)
        index = int(rng.choice(len(self.frames), p=self.weights))
        frame = self.frames[index]
        return index, frame.to_waveform(rng.standard_normal(frame.mean.size))

    def log_densities(self, waveform: Array) -> Array:
        """Of each weighted Gaussian."""
        squares = [np.sum(frame.to_position(waveform) ** 2) for frame in self.frames]
        return np.array([frame.log_constant for frame in self.frames]) - 0.5 * np.array(squares)

    def assign(self, waveform: Array, rng: np.random.Generator) -> int:
        """Draw a waveform's frame, in proportion to its Gaussian's density there."""
        if len(self.frames) == 1:
            return 0
        return int(np.argmax(self.log_densities(waveform) + rng.gumbel(size=len(self.frames))))


class State(NamedTuple):
    """A point on the path, whose log density at β is `base` + β·`gap`. Gradients are in y."""

    frame: int
    position: Array
    waveform: Array
    base: float
    base_gradient: Array
    gap: float
    gap_gradient: Array
    log_joint: float


class Move(NamedTuple):
    """What one Hamiltonian move did."""

    acceptance_rate: float
    diverging: bool
    energy: float


@dataclass(frozen=True, eq=False)
class Path:
    """πᵦ(x) ∝ q(x)·(P(A, x|Ω)/q(x))ᵝ.

    With a mixture as q, a chain also carries the index of one Gaussian, distributed as its share of
    q(x). That leaves πᵦ(x) as it is, and lets each chain move in the frame of its own mode.
    """

    target: Target
    start: Start

    def state(self, index: int, waveform: Array) -> State:
        """The state at a waveform, in one frame."""
        return self._at(index, self.start.frames[index].to_position(waveform))

    def _at(self, index: int, position: Array) -> State:
        frame = self.start.frames[index]
        waveform = frame.to_waveform(position)
        prior, likelihood, prior_slope, likelihood_slope = self.target(waveform)
        joint = float(prior + likelihood)
        if self.start.prior is not None:
            slopes = [_times(frame.axes.T, slope) for slope in (prior_slope, likelihood_slope)]
            return State(
                0, position, waveform, float(prior), slopes[0], float(likelihood), slopes[1], joint
            )
        base = frame.log_constant - 0.5 * float(position @ position)
        slope = prior_slope + likelihood_slope
        if len(self.start.frames) == 1:
            gap, gap_gradient = joint - base, _times(frame.axes.T, slope) + position
        else:
            positions = [other.to_position(waveform) for other in self.start.frames]
            parts = [
                f.log_constant - 0.5 * y @ y
                for f, y in zip(self.start.frames, positions, strict=True)
            ]
            total = np.logaddexp.reduce(parts)
            for other, y, share in zip(
                self.start.frames, positions, np.exp(parts - total), strict=True
            ):
                if share > 1e-6:
                    slope = slope + share * _times(other.inverse.T, y)
            gap, gap_gradient = joint - total, _times(frame.axes.T, slope)
        return State(index, position, waveform, base, -position, gap, gap_gradient, joint)

    def move(
        self, state: State, beta: float, step_size: float, leaps: int, rng: np.random.Generator
    ) -> tuple[State, Move]:
        """One Hamiltonian move that leaves πᵦ as it is (3.47-3.50). It takes `leaps` gradients."""
        mass = 1 + beta * (self.start.frames[state.frame].curvature - 1)
        momentum = np.sqrt(mass) * rng.standard_normal(mass.size)
        step = step_size * rng.uniform(0.8, 1.2)  # lest a trajectory keep coming full circle

        def energy(state: State) -> float:
            return float(0.5 * momentum @ (momentum / mass) - state.base - beta * state.gap)

        before, proposal = energy(state), state
        for _ in range(leaps):
            momentum += 0.5 * step * (proposal.base_gradient + beta * proposal.gap_gradient)
            proposal = self._at(state.frame, proposal.position + step * momentum / mass)
            momentum += 0.5 * step * (proposal.base_gradient + beta * proposal.gap_gradient)
            if not energy(proposal) - before < 1e3 * _DIVERGENT:
                return state, Move(0.0, True, before)
        error = energy(proposal) - before
        chance = float(np.exp(min(-error, 0)))
        if rng.random() < chance:
            return proposal, Move(chance, False, before + error)
        return state, Move(chance, error > _DIVERGENT, before)
