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
    """A statistic of several groups, with an interval from resampling within each.

    Resampling cannot show what a few trials did not happen to give. So a group of yes-or-no outcomes has
    its share drawn from Jeffreys's posterior instead. Otherwise the interval is widened, as Student's is.
    """
    arrays, rng = [np.asarray(group) for group in groups], np.random.default_rng(0)
    value, counts = float(statistic(*arrays)), [len(a) for a in arrays if a.dtype != bool]
    if max(counts, default=2) < 2:
        return Estimate(value, np.nan, np.nan)

    def again(a: Array) -> Array:
        if a.dtype == bool:
            return np.full(a.shape, rng.beta(a.sum() + 0.5, (~a).sum() + 0.5))
        return a[rng.integers(len(a), size=len(a))]

    _, *ends = with_interval(value, [statistic(*map(again, arrays)) for _ in range(resamples)])
    most = max(counts, default=10**9)
    wider = special.stdtrit(most - 1, 0.975) / special.ndtri(0.975) * np.sqrt(most / (most - 1))
    low, high = value + wider * (np.array(ends) - value)
    return Estimate(value, float(min(low, value)), float(max(high, value)))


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
