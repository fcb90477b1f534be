"""Psychometric curves as tables: of listeners and of models, pooled or for each listener."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ....models.arrays import Array
from ....models.beliefs import Belief
from ..summaries import share
from .decisions import between
from .hierarchy import Fitted
from .layout import MATCH, RIGHT
from .predictions import Noise, Predicted

LISTENERS = "(listeners)"
PLACE = ["measure", "curve", "x"]
_BINS_AN_OCTAVE = 96
_LEVELS = [0.5, 0.025, 0.975]


def _point(model: str, place: tuple[Any, ...], count: int, estimate: Any) -> dict[str, Any]:
    ends = dict(zip(("value", "low", "high"), estimate, strict=True))
    return {"model": model, **dict(zip(PLACE, place, strict=True)), "n": count, **ends}


def observed(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Shares with their intervals, or the median match with the central 95% of them."""
    for place, at in rows.dropna(subset="response").groupby(PLACE, sort=False):
        if place[0] == MATCH:
            estimate: Any = np.quantile(
                at["response"].astype(float), _LEVELS, method="inverted_cdf"
            )
        else:
            estimate = share(at["response"] == at["counted"])
        yield _point(LISTENERS, place, len(at), estimate)


def matches(predicted: Predicted, at: pd.DataFrame, sd_cents: float) -> tuple[Array, Array]:
    """Some rows' distribution of matches, but for lapses: narrow bins' centres, and their shares."""
    low_hz, high_hz = np.quantile([task.range_hz for task in at["task"]], [0, 1])
    ends = np.rint(_BINS_AN_OCTAVE * np.log2([low_hz, high_hz]))
    centres_hz = 2 ** (np.arange(ends[0], ends[1] + 1) / _BINS_AN_OCTAVE)
    belief = Belief.pooled([predicted.outcomes[row] for row in at.index])
    edges_hz = np.sqrt(centres_hz[1:] * centres_hz[:-1])
    return centres_hz, between(belief, edges_hz, np.array([sd_cents]))[0]


def modelled(model: str, predicted: Predicted, noise: Noise) -> Iterator[dict[str, Any]]:
    """As `observed`. A probability has no interval."""
    counted = predicted.with_lapses(predicted.counted, noise)
    for place, at in predicted.rows.groupby(PLACE, sort=False):
        if place[0] == MATCH:
            hz, shares = matches(predicted, at, noise.sd_cents)
            estimate: Any = np.quantile(hz, _LEVELS, weights=shares, method="inverted_cdf")
        else:
            estimate = counted[at.index].mean(), np.nan, np.nan
        yield _point(model, place, len(at), estimate)


def _crossings(x: Array, curves: Array, level: float) -> Array:
    """Where each of (draw, point) first reaches a level, rising or falling as it does overall."""
    if curves[:, -1].mean() < curves[:, 0].mean():
        x, curves = x[::-1], curves[:, ::-1]
    rising = np.maximum.accumulate(curves, axis=1) + 1e-9 * np.arange(x.size)
    return np.array([np.interp(level, one, x, np.nan, np.nan) for one in rising])


def _thresholds(measure: str, x: Array, curves: Array) -> Iterator[dict[str, Any]]:
    """One that most draws do not reach within the range of x is left blank."""
    if measure == RIGHT:
        found = {"threshold": _crossings(x, curves, 2 / 3)}
    else:
        low, middle, high = (_crossings(x, curves, level) for level in (0.25, 0.5, 0.75))
        found = {"threshold": np.abs(high - low) / 2, "midpoint": middle}
    for quantity, draws in found.items():
        ends = np.nanquantile(draws, _LEVELS) if np.isnan(draws).mean() < 0.025 else [np.nan] * 3
        yield {"quantity": quantity} | dict(zip(("value", "low", "high"), ends, strict=True))


def by_listener(model: str, fit: Fitted, seed: int) -> tuple[list[Any], list[Any]]:
    """Each listener's points with their posterior predictive intervals; and each curve's thresholds."""
    rows, points, thresholds = fit.predicted[0].rows.dropna(subset="response"), [], []
    rng, rows = np.random.default_rng(seed), rows[rows["measure"] != MATCH]
    for (listener, measure, curve), own in rows.groupby(
        ["listener", "measure", "curve"], sort=False
    ):
        chances, levels = (
            fit.counted(own.index, str(listener)),
            pd.get_dummies(own["x"], dtype=float),
        )
        means = levels.to_numpy() / levels.sum().to_numpy()
        curves, replicas = chances @ means, (rng.random(chances.shape) < chances) @ means
        seen = (own["response"] == own["counted"]).to_numpy() @ means
        for x, *columns in zip(levels, curves.T, replicas.T, seen, strict=True):
            estimate = columns[0].mean(), *np.quantile(columns[1], _LEVELS[1:])
            point = _point(model, (measure, curve, x), int(levels[x].sum()), estimate)
            points.append({"listener": listener} | point | {"observed": columns[2]})
        if own["x"].dtype == float and levels.shape[1] > 1:
            about = {"listener": listener, "model": model, "measure": measure, "curve": curve}
            thresholds += [
                about | one for one in _thresholds(str(measure), levels.columns.to_numpy(), curves)
            ]
    return points, thresholds
