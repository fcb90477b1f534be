"""Where over periods the collapsed evidence is evaluated, and how those values are summed."""

from dataclasses import dataclass, replace

import numpy as np
import pytensor.tensor as pt

from ...models.arrays import Array, log_sum_exp
from ...models.part import log_total
from ...models.symbolic.interpreter import Tensor, value_of
from ..laplace.anchor import Anchor
from ..posterior import Posterior
from ..search.landscape import best_total
from ..solver import Laplace

_SHAPE_MARGIN = 10.0
"""In nats: a shape this far below the best is left out."""

_TOGETHER, _SPAN = 16, 0.3
"""How many nodes share one set of matrices, and over how much of log f0."""

_FURTHEST, _LEAST_BEND = 8.0, 0.1
"""A parabola is followed this many spacings from its middle node, and is never flatter than this."""


@dataclass(frozen=True, eq=False)
class Rule:
    """Nodes in log f0, whose integral stands for a known mass.

    With no `log_widths` they are three, across a Gaussian peak. A parabola through those is exact
    wherever that peak moves and however it narrows.

    Attributes
    ----------
    anchor, shapes
        What the nodes are scored with: some shapes, or none, for each of the source's kinds.
    offset
        What makes the sum equal the solver's own where it was frozen.
    """

    log_f0: Array
    log_widths: Array | None
    anchor: Anchor
    shapes: list[Array]
    offset: float = 0.0

    def total(self, heights: Tensor) -> Tensor:
        """The log of the integral, from the heights at the nodes."""
        if self.log_widths is not None:
            return log_total(heights + (self.log_widths + self.offset))
        slope = pt.dot(np.array([-0.5, 0, 0.5]), heights)
        bend = pt.maximum(pt.dot(np.array([-1.0, 2, -1]), heights), _LEAST_BEND)
        top = pt.minimum(pt.maximum(slope / bend, -_FURTHEST), _FURTHEST)
        constant = self.offset + np.log(np.sqrt(2 * np.pi) * (self.log_f0[1] - self.log_f0[0]))
        return heights[1] + top * (slope - 0.5 * bend * top) - 0.5 * pt.log(bend) + constant


def _rule(
    laplace: Laplace, log_f0: Array, log_widths: Array | None, every_decay: bool
) -> tuple[Rule, Array, Array]:
    """A rule, and the evidence at its nodes from its own components and from all."""
    scores = np.array([laplace.components(f0_hz) for f0_hz in np.exp(log_f0)])
    index = int(np.argmax(scores.max(axis=(0, 2, 3, 4))))
    source, best = laplace.mixture.source, scores[:, index].max(axis=(0, 1))
    kept, shapes = np.zeros(best.shape, bool), []
    for kind, place in zip(source.kinds, source.places, strict=True):
        by_shape = best[place].max(axis=0)
        matters = by_shape > best.max() - _SHAPE_MARGIN
        matters[kind.needed_shapes(by_shape) if every_decay and matters.any() else []] = True
        kept[place] = matters
        shapes.append(np.flatnonzero(matters))
    rule = Rule(log_f0, log_widths, laplace.anchors[index], shapes)
    own = log_sum_exp(scores[:, index][..., kept], axis=(1, 2))
    return rule, own, np.array(list(map(best_total, scores)))


def rule_at(laplace: Laplace, f0_hz: float, every_decay: bool) -> Rule:
    """For one period."""
    rule, own, whole = _rule(laplace, np.log([f0_hz]), np.zeros(1), every_decay)
    return replace(rule, offset=(whole - own).item())


def rules_over(
    laplace: Laplace, posterior: Posterior, margin: float, every_decay: bool
) -> list[Rule]:
    """For every part of a posterior that is within a margin of the whole."""
    parts = [(posterior.between[0].total, _in_runs(posterior.between[1]))]
    for hill in posterior.hills:
        across = hill.peak.log_f0 + hill.peak.sd * np.sqrt(3) * np.arange(-1, 2), None
        parts.append((hill.cells.total, [across] if hill.nodes is None else _in_runs(hill.nodes)))
    parts = [(mass, runs) for mass, runs in parts if runs and mass > posterior.cells.total - margin]
    left_out = posterior.cells.total - log_sum_exp(np.array([mass for mass, _ in parts]))
    rules, prior = [], laplace.spec.period_prior
    for mass, runs in parts:
        made = [_rule(laplace, *run, every_decay) for run in runs]
        heights = [own + prior.continued(np.exp(r.log_f0)) - r.log_f0 for r, own, _ in made]
        totals = value_of(
            [r.total(pt.as_tensor(h)) for (r, *_), h in zip(made, heights, strict=True)]
        )
        offset = float(mass + left_out - log_sum_exp(np.array(totals)))
        rules += [replace(rule, offset=offset) for rule, *_ in made]
    return rules


def _in_runs(nodes: Array) -> list[tuple[Array, Array | None]]:
    """Rows of log f0 and of log widths, in runs of neighbours."""
    runs: list[tuple[Array, Array | None]] = []
    while nodes.size:
        count = min(np.searchsorted(nodes[0], nodes[0, 0] + _SPAN), _TOGETHER)
        runs.append((nodes[0, :count], nodes[1, :count]))
        nodes = nodes[:, count:]
    return runs
