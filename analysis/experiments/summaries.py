"""Estimates from trials, each with a 95% interval."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ...models.arrays import Array

RESAMPLES = 1000


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN where one trial cannot give it."""

    value: float
    low: float
    high: float


def share(outcomes: ArrayLike, count: float | None = None) -> Estimate:
    """The mean of outcomes between 0 and 1, with Wilson's interval for `count` independent ones."""
    values = np.asarray(outcomes, float)
    p, spread = float(values.mean()), 1.96**2 / (count or values.size)
    half = np.sqrt(spread * p * (1 - p) + spread**2 / 4)
    low, high = (p + spread / 2 + np.array([-half, half])) / (1 + spread)
    return Estimate(p, float(np.clip(low, 0, p)), float(np.clip(high, p, 1)))


def mean(values: ArrayLike) -> Estimate:
    """The mean, with Student's interval."""
    x = np.asarray(values, float)
    if x.size < 2:
        return Estimate(float(x.mean()), np.nan, np.nan)
    half = special.stdtrit(x.size - 1, 0.975) * x.std(ddof=1) / np.sqrt(x.size)
    return Estimate(float(x.mean()), float(x.mean() - half), float(x.mean() + half))


def bootstrap(
    statistic: Callable[..., float], groups: Sequence[ArrayLike], resamples: int = RESAMPLES
) -> Estimate:
    """A statistic of several groups, with the percentile interval from resampling within each."""
    arrays, rng = [np.asarray(group) for group in groups], np.random.default_rng(0)
    if max(map(len, arrays)) < 2:
        return Estimate(float(statistic(*arrays)), np.nan, np.nan)
    draws = [
        statistic(*(a[rng.integers(len(a), size=len(a))] for a in arrays)) for _ in range(resamples)
    ]
    return with_interval(statistic(*arrays), draws)


def with_interval(value: float, draws: ArrayLike) -> Estimate:
    """A value, with the central 95% of some draws."""
    low, high = np.quantile(np.asarray(draws, float), [0.025, 0.975], method="closest_observation")
    return Estimate(float(value), float(low), float(high))


def crossing(levels: Array, shares: Array) -> float:
    """Where a falling psychometric curve passes one half, between its points on a log axis.

    A curve that never gets there is given the end of its range.
    """
    falling = np.minimum.accumulate(shares) / 2 + np.maximum.accumulate(shares[::-1])[::-1] / 2
    tilted = falling - 1e-9 * np.linspace(-1, 1, len(levels))
    return float(np.exp(np.interp(-0.5, -tilted, np.log(levels))))


def cents(f0_hz: ArrayLike, reference_hz: ArrayLike) -> Array:
    """The interval from a reference."""
    return 1200 * np.log2(np.asarray(f0_hz, float) / np.asarray(reference_hz, float))


def strengths(rows: pd.DataFrame, count: int) -> Array:
    """(trial, candidate): the strengths of each trial's first candidates."""
    return np.array([values[:count] for values in rows["strengths"]])
