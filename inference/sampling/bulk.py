"""A Gaussian fitted to the bulk of the posterior, by natural gradients (Opper and Archambeau, 2009).

Silent channels above phase locking make the likelihood quartic, so the curvature at the mode says
little of the posterior's width. Its mean over draws does.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...models.arrays import Array
from ..laplace.likelihood import Likelihood
from ..threads import spread
from .frame import Frame, Gaussian
from .path import Density

_MOST_ROUNDS, _HESSIANS, _PAIRS = 14, 4, 6
"""Rounds, and in each the Hessians and the mirrored pairs of gradients. More shorten the path little."""
_DAMPING = 0.3
"""The share of each early round. Later ones are averaged equally, which takes out their noise."""
_WIDER = 1.5
"""The mean follows gradients from draws this much wider. That centres it among shallow wells, where
it would otherwise pick one, and makes annealing three or four times cheaper."""


def fit_bulk(
    likelihood: Likelihood,
    joint: Density,
    prior: Gaussian,
    mode: Array,
    gradients: float,
    rng: np.random.Generator,
) -> tuple[Frame, int]:
    """Start at a mode, and spend at most so many gradients, or Hessians in their place."""
    curvature = likelihood.curvature(mode)
    frame, cost = Frame.of(mode, curvature, prior), _HESSIANS * likelihood.curvature_cost
    cost += 2 * _PAIRS
    rounds = 0 if likelihood.is_gaussian else min(int(gradients / cost), _MOST_ROUNDS)
    for done in range(rounds):
        shakes = frame.lift(rng.standard_normal((_PAIRS, mode.size)))
        shakes = np.stack([shakes, -shakes], axis=1).reshape(-1, mode.size)
        slope = joint(frame.mean + _WIDER * shakes)[1].mean(axis=0, keepdims=True)
        first, *others = spread(
            lambda x: likelihood.curvature(x, "exact"), frame.mean + shakes[:_HESSIANS]
        )
        mean = sum(others, first) * (1 / _HESSIANS)
        share = 1 / (1 / _DAMPING + max(done - rounds // 2, 0))
        curvature, frame = _moved(frame, curvature, mean, share, prior)
        step = min(2 * share, 0.5) / _WIDER * frame.lift(frame.pull(slope))[0]
        frame = replace(frame, mean=frame.mean + step)
    return frame, rounds * cost


def _moved(frame: Frame, old: Any, new: Any, share: float, prior: Gaussian) -> tuple[Any, Frame]:
    """Go as much of the way to a new curvature as leaves the precision positive."""
    for part in share / 2 ** np.arange(5):
        try:
            return (blend := old * (1 - part) + new * part), Frame.of(frame.mean, blend, prior)
        except np.linalg.LinAlgError:
            continue
    return old, frame
