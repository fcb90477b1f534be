"""A prior over the period that earlier sounds set (section 6.2)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import pytensor.tensor as pt
from pydantic import model_validator
from scipy import special

from .arrays import Array
from .beliefs import CENT, Belief, Memory
from .fields import AS_TUPLE, Positive, number
from .part import check_weights, vector
from .period import OverFixed
from .symbolic.interpreter import Tensor
from .symbolic.pieces import evaluate

_CELL = 10 * CENT
"""Of the grid on which earlier pitches are kept."""
_BLURS = special.ndtri((np.arange(48) + 0.5) / 48)
"""Equally likely errors of a remembered pitch, in SDs."""
_FORGOTTEN = 1e-6


class Context(OverFixed):
    """The next pitch is near an earlier one, or is new.

    Each earlier pitch has a weight that fades from 1, beside p_new/(1 − p_new) for a new one.
    """

    fixed_keys = (*OverFixed.fixed_keys, "heard_hz")

    width_cents: Annotated[float, number(20, 10_000)] = 200.0
    memory_s: Positive = 10.0
    p_new: Annotated[float, number(1e-6, 1 - 1e-6)] = 0.2
    step_s: Annotated[float, number(0, 1e6)] = 0.25
    blur_cents: Annotated[float, number(0, 1200)] = 0.0
    heard_hz: Annotated[tuple[Positive, ...], AS_TUPLE] = ()
    heard_weights: Annotated[tuple[Positive, ...], AS_TUPLE] = ()

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        check_weights(
            "heard_weights", self.heard_weights or None, len(self.heard_hz), "in heard_hz"
        )
        return self

    def nearness(self, step: Tensor) -> Tensor:
        """The density of a step in log f0. It is Laplace's, whose pull does not grow with distance."""
        return pt.exp(-pt.abs(step) / (CENT * self.width_cents)) / (2 * CENT * self.width_cents)

    @property
    def novelty(self) -> float:
        """The weight of a new pitch, spread over the range."""
        return self.p_new / (1 - self.p_new) / np.log(self.max_hz / self.min_hz)

    def log_shape(self, period_s: Tensor) -> Tensor:
        fixed = self.log_fixed(period_s)
        if not self.heard_hz:
            return fixed
        steps = pt.log(period_s[..., None] * vector(self.heard_hz))
        weights = vector(self.heard_weights or [1.0] * len(self.heard_hz))
        return fixed + pt.log(self.novelty + (weights * self.nearness(steps)).sum(axis=-1))

    def memory(self) -> Memory:
        grid = _Grid(self, np.arange(np.log(self.min_hz), np.log(self.max_hz) + _CELL, _CELL))
        weights = np.array(self.heard_weights or [1.0] * len(self.heard_hz))
        return _Traces(grid, grid.spread(np.log(self.heard_hz), weights))


@dataclass(frozen=True, eq=False)
class _Grid:
    part: Context
    nodes: Array

    @cached_property
    def _kernel(self) -> Array:
        return evaluate(self.part.nearness, _CELL * np.arange(1 - self.nodes.size, self.nodes.size))

    def spread(self, log_f0: Array, weights: Array) -> Array:
        """Weights shared out between the nodes to each side."""
        places = np.interp(log_f0, self.nodes, np.arange(self.nodes.size))
        cells, beyond = places.astype(int), places % 1
        shares = np.concatenate([weights * (1 - beyond), weights * beyond])
        return np.bincount([*cells, *cells + 1], shares, self.nodes.size + 1)[:-1]

    def near(self, weights: Array) -> Array:
        """At each node, the weights of the others by their nearness."""
        return np.convolve(self._kernel, weights, "valid")


@dataclass(frozen=True, eq=False)
class _Traces(Memory):
    """The weight that earlier sounds have left at each node."""

    grid: _Grid
    weights: Array
    keeps_anything = True

    @cached_property
    def _expected(self) -> Array:
        return self.grid.part.novelty + self.grid.near(self.weights)

    def factors(self, log_f0: Array) -> Array:
        return np.interp(log_f0, self.grid.nodes, self._expected)

    def weighed(self, alone: Belief) -> Belief:
        return alone.times(self.factors(alone.log_f0))

    def after(self, alone: Belief, weight: float = 1.0) -> Memory:
        left = self.grid.spread(alone.log_f0, weight * self.weighed(alone).chances)
        return replace(self, weights=self.weights + left).later(self.grid.part.step_s)

    def later(self, pause_s: float) -> _Traces:
        return replace(self, weights=self.weights * np.exp(-pause_s / self.grid.part.memory_s))

    def steps(self, first: Belief, second: Belief, pause_s: float = 0.0) -> tuple[Array, Array]:
        """The first is the second's context. It is remembered blurred, so its prior pulls it further.

        The second's prior is not scaled anew for each value of the first. That gives the first the prior of
        a sound in a long run, under which neither place in the pair is expected to be the higher.
        """
        part = self.grid.part
        if blur := CENT * part.blur_cents:
            first = first.merged(np.floor(first.log_f0 / blur))
            errors = np.outer(np.sqrt(first.variances + blur**2), _BLURS)
            atoms = (first.log_f0[:, None] + errors).ravel(), first.chances.repeat(_BLURS.size)
            first = Belief(*atoms, 0 * atoms[0])
        first, then = self.weighed(first), self.later(gap_s := part.step_s + pause_s)
        steps, fading = second.log_f0 - first.log_f0[:, None], np.exp(-gap_s / part.memory_s)
        priors = then.factors(second.log_f0) + fading * evaluate(part.nearness, steps)
        joint = np.outer(first.chances, second.chances) * priors
        return steps, joint / joint.sum()

    def as_settings(self) -> dict[str, object]:
        kept = self.weights > _FORGOTTEN
        heard_hz = np.exp(self.grid.nodes[kept]).tolist()
        return {"heard_hz": heard_hz, "heard_weights": self.weights[kept].tolist()}
