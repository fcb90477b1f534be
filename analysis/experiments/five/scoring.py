"""A model's curves in the five experiments, and their correlations with the listeners'.

Arrays lead with an axis of resamples, whose first entry is the trials as they are.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....models.arrays import Array
from ..discrimination import Pairs, resampling
from . import listeners as points

_Measure = Callable[[pd.DataFrame], Array]

RESAMPLES = 300
CLASS_PERCENT = 100 * np.log(2) / 192
"""The networks answer with the lower edge of a class this wide, and so, when scored, does a model."""


def _heard_hz(rows: pd.DataFrame) -> Array:
    """(trial, answer): where the pitch is a draw, its quantiles stand for many hearings."""
    if "quantiles_hz" in rows and len(rows["quantiles_hz"].iloc[0]):
        return np.array(rows["quantiles_hz"].tolist())
    return rows[["f0_hz"]].to_numpy()


def model_curves(rows: pd.DataFrame, resamples: int = RESAMPLES) -> dict[str, Array]:
    """Each experiment's values, as (resample, curve, point)."""
    rng, of = np.random.default_rng(0), dict(list(rows.groupby("part")))

    def limens(own: pd.DataFrame) -> Array:
        pairs = Pairs(own["true_hz"], _heard_hz(own), own["nominal_hz"])
        counts = resampling(own["nominal_hz"], resamples, rng)
        return np.log(pairs.fitted_limens(counts, CLASS_PERCENT))

    def ratios(own: pd.DataFrame) -> Array:
        return _heard_hz(own) / own[["true_hz"]].to_numpy()

    def matches(own: pd.DataFrame) -> Array:
        # A pitch falls anywhere within its class, so its lower edge is spread evenly below it.
        above = 100 * np.log(points.RATIO_EDGES / ratios(own)[..., None])
        chances = np.diff(np.clip(1 + above / CLASS_PERCENT, 0, 1)).mean(axis=1)
        counts = resampling(np.zeros(len(own)), resamples, rng) @ chances
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)

    def shift(own: pd.DataFrame) -> Array:
        shifts = 100 * (ratios(own) - 1) - CLASS_PERCENT / 2
        return np.median([shifts, *rng.choice(shifts, (resamples, len(shifts)))], axis=(1, 2))

    def along(own: pd.DataFrame, x: str, at: ArrayLike, measure: _Measure) -> Array:
        found = {key: measure(group) for key, group in own.groupby(x)}
        blend = [np.interp(np.asarray(at), [*found], unit) for unit in np.eye(len(found))]
        return np.transpose([*found.values()]) @ np.array(blend)

    def where(part: str, **values: object) -> pd.DataFrame:
        return of[part][(of[part][list(values)] == list(values.values())).all(axis=1)]

    def mistuned(hz: float, rank: int) -> pd.DataFrame:
        own = where("mistuned", nominal_hz=hz)
        return own[(own["rank"] == rank) | (own["percent"] == 0)]

    curves = {
        "lowest harmonic": np.exp(
            [
                along(where("lowest harmonic", phase=p), "rank", points.RANKS, limens)
                for p in points.PHASES
            ]
        ),
        "alternating phase": [
            matches(where("alternating phase", region=region, nominal_hz=hz))
            for region, hz in product(points.REGIONS, points.ALTERNATING_HZ)
        ],
        "shifted": [
            along(where("shifted", rank=c), "percent", points.SHIFTS, shift) for c in points.CENTRES
        ],
        "mistuned": [
            along(mistuned(hz, rank), "percent", points.MISTUNINGS, shift)
            for hz, rank in product(points.MISTUNED_HZ, points.MISTUNED_RANKS)
        ],
        "transposed": np.exp(
            [
                along(where("transposed", carrier_hz=hz), "nominal_hz", points.TONES_HZ, limens)
                for hz in points.CARRIERS_HZ
            ]
        ),
    }
    return {name: np.swapaxes(np.array(values), 0, 1) for name, values in curves.items()}


def correlation(model: Array, human: Array) -> Array:
    """Pearson's, along the last axis. A model that does not vary scores zero."""
    x, y = (values - values.mean(axis=-1, keepdims=True) for values in (model, human))
    scale = np.linalg.norm(x, axis=-1) * np.linalg.norm(y, axis=-1)
    return np.sum(x * y, axis=-1) / np.where(np.ptp(model, axis=-1) > 1e-12, scale, np.inf)


def score(part: str, model: Array, human: Array) -> Array:
    """One experiment's likeness to listeners, for each resample."""
    if part == "alternating phase":
        return correlation(model, human).mean(axis=-1)
    if part in ("lowest harmonic", "transposed"):
        model, human = np.log(np.minimum(model, 100)), np.log(human)
    return correlation(model.reshape(len(model), -1), human.ravel())


UNITS = {
    "lowest harmonic": "times the limen",
    "alternating phase": "% of matches",
    "shifted": "% of f0",
    "mistuned": "% of f0",
    "transposed": "times the limen",
}
"""Those of each experiment's `error`."""


def error(part: str, model: Array, human: Array) -> Array:
    """How far off the model is, in the listeners' own units, for each resample.

    For limens it is the RMS factor, and for shifts the RMS difference. For matches it is the share
    that would have to move to another bin.
    """
    if part == "alternating phase":
        return 100 * (1 - np.minimum(model, human).sum(axis=-1).mean(axis=-1))
    if part in ("shifted", "mistuned"):
        return np.sqrt(np.mean((model - human) ** 2, axis=(1, 2)))
    return np.exp(np.sqrt(np.mean(np.log(np.minimum(model, 100) / human) ** 2, axis=(1, 2))))
