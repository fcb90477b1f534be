"""The prior over the period Ω."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from .arrays import Array
from .fields import Piece
from .pieces import Tensor, evaluate
from .spec import MAX_PERIOD_SAMPLES, Period, Spec

_IMPOSSIBLE = -1e6
"""Stands for a log density of −inf where the search needs differences."""


@dataclass(frozen=True, eq=False)
class PeriodPrior:
    """p(Ω), a density in seconds, cut to a range of f0."""

    section: Period
    own: Piece | None
    range_hz: tuple[float, float]

    def _log_shape(self, period_s: Tensor) -> Tensor:
        """The log density, up to a constant."""
        if self.own is not None:
            return self.own(period_s)
        prior, octaves = self.section, -pt.log2(period_s)
        if prior.prior == "uniform":
            return 0 * period_s
        per_octave = 0 * period_s
        if prior.median_hz and prior.sd_octaves:
            distances = (octaves[..., None] - np.log2(prior.median_hz)) / np.array(prior.sd_octaves)
            terms = np.log(np.divide(prior.weights or 1.0, prior.sd_octaves)) - 0.5 * distances**2
            top = terms.max(axis=-1)
            per_octave = top + pt.log(pt.exp(terms - top[..., None]).sum(axis=-1))
        if prior.table_hz and prior.table_density:
            knots, heights = np.log2(prior.table_hz), np.array(prior.table_density)
            ramps = pt.minimum(pt.maximum((octaves[..., None] - knots[:-1]) / np.diff(knots), 0), 1)
            height = heights[0] + (ramps * np.diff(heights)).sum(axis=-1)
            listed = (octaves >= knots[0] - 1e-12) & (octaves <= knots[-1] + 1e-12)
            per_octave = pt.log(pt.maximum(height, 0) * listed)
        return per_octave - pt.log(period_s)

    @cached_property
    def _table(self) -> tuple[Array, Array, float]:
        """Periods, the distribution function at them, and the log of `_log_shape`'s integral."""
        edges = np.geomspace(1 / self.range_hz[1], 1 / self.range_hz[0], 8193)
        with np.errstate(divide="ignore"):
            heights = evaluate(self._log_shape, np.sqrt(edges[1:] * edges[:-1]))
        if not np.isfinite(heights.max()):
            low, high = self.range_hz
            raise ValueError(f"the period's prior has no mass between {low:g} and {high:g} Hz")
        below = np.pad(np.cumsum(np.exp(heights - heights.max()) * np.diff(edges)), (1, 0))
        return edges, below / below[-1], float(heights.max() + np.log(below[-1]))

    def log_density(self, period_s: Tensor) -> Tensor:
        """log p(Ω) within the range, as a PyTensor expression."""
        return self._log_shape(period_s) - self._table[2]

    def quantile(self, chance: ArrayLike) -> Array:
        """The periods below which these shares of the mass lie."""
        return np.interp(np.asarray(chance), self._table[1], self._table[0])

    def continued(self, f0_hz: Array) -> Array:
        """log p(Ω), and outside the range no less than a log-uniform prior's continuation."""
        low, high = self.range_hz
        with np.errstate(divide="ignore"):
            within = evaluate(self.log_density, 1 / np.clip(f0_hz, low, high))
        outside = (f0_hz < low * (1 - 1e-9)) | (f0_hz > high * (1 + 1e-9))
        return np.maximum(
            within, np.where(outside, np.log(f0_hz / np.log(high / low)), _IMPOSSIBLE)
        )


_cached = lru_cache(maxsize=32)(PeriodPrior)


def period_prior(spec: Spec) -> PeriodPrior:
    """A spec's prior over the period."""
    return _cached(spec.period, spec.piece("period"), spec.range_hz)


def with_range(spec: Spec, fmin_hz: float | None, fmax_hz: float | None) -> Spec:
    """The spec with either end of its range replaced."""
    ends = {"min_hz": fmin_hz, "max_hz": fmax_hz}
    return spec.edit(period={key: float(hz) for key, hz in ends.items() if hz is not None})


def checked_f0(f0_hz: ArrayLike, spec: Spec) -> Array:
    """A vector of fundamentals, once each is known to be one that the sample rate can carry."""
    f0 = np.atleast_1d(np.asarray(f0_hz, dtype=float))
    rate_hz = spec.sound.sample_rate_hz
    low, high = rate_hz / MAX_PERIOD_SAMPLES, rate_hz / 2
    if f0.ndim != 1 or f0.size == 0:
        raise ValueError("f0_hz must be a number or a list of numbers")
    if (bad := ~((f0 >= low) & (f0 < high * (1 - 1e-6)))).any():
        raise ValueError(
            f"f0 = {f0[bad][0]:g} Hz is impossible at a sample rate of {rate_hz} Hz: "
            f"it must be at least {low:g} and below {high:g} Hz"
        )
    return f0
