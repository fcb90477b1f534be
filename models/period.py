"""Priors over the period Ω. Only the posterior sees them; the evidence never does."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from .arrays import Array
from .beliefs import Memory
from .fields import OneOrMore, Positive, Positives, number
from .part import Part, Window, check_weights, log_shares, log_total, vector
from .symbolic.interpreter import Tensor
from .symbolic.pieces import evaluate

_IMPOSSIBLE = -1e6
"""Stands for a log density of −inf where peaks are compared by their differences."""

_CELLS = 8192
"""Of the grid on which a prior is normalised: about one a cent over the default range."""


class Period(Part):
    """The prior over the period Ω, and the prior probability that there is a period at all.

    Its settings are the keys of a spec's ``[period]`` table. For a prior of your own, subclass this,
    write `log_shape`, and give an instance to `Spec.with_parts`.

    Parameters
    ----------
    min_hz, max_hz
        The range of pitches, in Hz.
    prior
        Which built-in prior a spec file names. A subclass leaves it alone.
    median_hz, sd_octaves, weights
        For a log-normal prior or a mixture of them: the medians in Hz, the widths in octaves, and the
        relative weights.
    table_hz, table_density
        For a tabulated prior: pitches in Hz, and the relative density per octave at each.
    p_periodic
        The prior probability that a sound has a pitch.

    Examples
    --------
    >>> from bayespitch import models
    >>> class Short(models.Period):
    ...     def log_shape(self, period_s):
    ...         return -period_s / 0.004
    >>> spec = models.load_spec("small").with_parts(period=Short(min_hz=100, max_hz=800))
    >>> spec.range_hz
    (100.0, 800.0)
    """

    fixed_keys: ClassVar[tuple[str, ...]] = ("min_hz", "max_hz")
    piece_names = ("period",)
    needs: ClassVar[tuple[str, ...]] = ()
    may_have: ClassVar[tuple[str, ...]] = ()
    """The settings that this kind of prior needs, and those that it can do without."""

    min_hz: Positive = 30.0
    max_hz: Positive = 5000.0
    prior: Literal[
        "uniform", "log-uniform", "log-normal", "mixture", "table", "context", "key", "musact"
    ] = "uniform"
    median_hz: Positives | None = None
    sd_octaves: Annotated[tuple[Annotated[float, number(0.005, 100)], ...], *OneOrMore] | None = (
        None
    )
    weights: Positives | None = None
    table_hz: Positives | None = None
    table_density: tuple[Annotated[float, number(0, 1e300)], ...] | None = None
    p_periodic: Annotated[Positive, Field(le=1)] = 0.5

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_hz >= self.max_hz:
            raise ValueError(f"min_hz ({self.min_hz:g}) must be below max_hz ({self.max_hz:g})")
        for key in (*LogNormal.needs, *Tabled.needs):
            if getattr(self, key) is None and key in self.needs and key != "weights":
                raise ValueError(f"prior = '{self.prior}' needs {key}")
            if getattr(self, key) is not None and key not in self.needs + self.may_have:
                raise ValueError(f"{key} has no meaning with prior = '{self.prior}'")
        return self

    def log_shape(self, period_s: Tensor) -> Tensor:
        """The log density in seconds, up to a constant. This one is uniform (3.5)."""
        return 0 * period_s

    def memory(self) -> Memory:
        """What it expects of the next sound, which may change as sounds are heard."""
        return Memory()

    def check(self, window: Window) -> None:
        if (piece := self.piece("period")) is None:
            return
        period_s = 1 / np.geomspace(self.min_hz, min(self.max_hz, window.rate_hz / 2), 4096)
        try:
            values = evaluate(piece, period_s)
        except ValueError as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"the period's distribution is impossible: {cause}") from None
        if not np.trapezoid(np.exp(values), -period_s) > 1e-6:
            raise ValueError(
                f"the period's distribution has next to no mass between {period_s[-1]:g} and "
                f"{period_s[0]:g}, the spec's range: it must be for the period in seconds, not for f0"
            )


class LogUniform(Period):
    """Every octave is as likely as any other."""

    def log_shape(self, period_s: Tensor) -> Tensor:
        return -pt.log(period_s)


class LogNormal(Period):
    """A Gaussian in octaves, or a mixture of them."""

    needs: ClassVar[tuple[str, ...]] = ("median_hz", "sd_octaves", "weights")

    @model_validator(mode="after")
    def _lists_fit(self) -> Self:
        check_weights("weights", self.weights, count := len(self.median_hz or ()), "medians")
        if len(self.sd_octaves or ()) > 1:
            check_weights("sd_octaves", self.sd_octaves, count, "medians")
        return self

    def log_shape(self, period_s: Tensor) -> Tensor:
        sd = vector(self.sd_octaves)
        distances = pt.log2(period_s[..., None] * vector(self.median_hz)) / sd
        terms = log_shares(self.weights, len(self.median_hz or ())) - pt.log(sd) - distances**2 / 2
        return log_total(terms) - pt.log(period_s)


class OverFixed(LogNormal):
    """One that multiplies a fixed prior: log-uniform, unless `median_hz` and `sd_octaves` are given."""

    needs = ()
    may_have = LogNormal.needs

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.median_hz is None) != (self.sd_octaves is None):
            raise ValueError(
                f"a fixed prior under a {self.prior} needs both median_hz and sd_octaves"
            )
        return self

    def log_fixed(self, period_s: Tensor) -> Tensor:
        """The fixed prior's log density, up to a constant."""
        return super().log_shape(period_s) if self.median_hz else -pt.log(period_s)


class Tabled(Period):
    """A density per octave that is interpolated in log f0, and is zero beyond its table."""

    needs = ("table_hz", "table_density")

    @model_validator(mode="after")
    def _rises(self) -> Self:
        knots = self.table_hz or ()
        check_weights("table_density", self.table_density, len(knots), "in table_hz")
        if len(knots) < 2 or any(a >= b for a, b in pairwise(knots)):
            raise ValueError("table_hz must be two or more frequencies, in rising order")
        return self

    def log_shape(self, period_s: Tensor) -> Tensor:
        octaves, knots = -pt.log2(period_s), pt.log2(vector(self.table_hz))
        heights = vector(self.table_density)
        ramps = pt.minimum(pt.maximum((octaves[..., None] - knots[:-1]) / pt.diff(knots), 0), 1)
        height = heights[0] + (ramps * pt.diff(heights)).sum(axis=-1)
        listed = (octaves >= knots[0] - 1e-12) & (octaves <= knots[-1] + 1e-12) & (height > 0)
        return pt.switch(listed, pt.log(pt.maximum(height, 1e-300) / period_s), -np.inf)


@dataclass(frozen=True, eq=False)
class PeriodPrior:
    """p(Ω), a density in seconds, cut to a range of f0."""

    part: Period
    range_hz: tuple[float, float]

    @cached_property
    def _edges(self) -> Array:
        return np.geomspace(1 / self.range_hz[1], 1 / self.range_hz[0], _CELLS + 1)

    def log_density(self, period_s: Tensor) -> Tensor:
        """log p(Ω) within the range, as a PyTensor expression."""
        shape, edges = self.part.piece("period") or self.part.log_shape, self._edges
        middles = pt.as_tensor(np.sqrt(edges[1:] * edges[:-1]))
        return shape(period_s) - log_total(shape(middles) + np.log(np.diff(edges)))

    def declare(self) -> Tensor:
        """Ω, as the PyMC variable `period`."""
        import pymc as pm

        shortest, longest = self._edges[[0, -1]]
        variables = self.part.numeric.variables

        def log_density(value: Tensor, *given: Tensor) -> Tensor:
            own = self.part.numeric.symbolic(dict(zip(variables, given, strict=True)))
            inside = (value >= shortest) & (value <= longest)
            return pt.switch(inside, PeriodPrior(own, self.range_hz).log_density(value), -np.inf)

        def draw(*given: Any, rng: np.random.Generator, size: Any) -> Array:
            own = self.part.numeric.with_values(dict(zip(variables, given, strict=True)))
            return cut_prior(own, self.range_hz).quantile(rng.random(size))

        middle = cut_prior(self.part.numeric, self.range_hz).quantile(0.5)
        cores = (",".join(f"d{i}x{j}" for j in range(v.ndim)) for i, v in enumerate(variables))
        return pm.CustomDist(
            "period",
            *variables,
            logp=log_density,
            random=draw,
            support_point=lambda rv, *_: pt.zeros_like(rv) + middle,
            signature=",".join(f"({core})" for core in cores) + "->()",
            default_transform=pm.distributions.transforms.Interval(shortest, longest),
        )

    def _within(self, period_s: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = evaluate(self.log_density, period_s)
        if np.isnan(values).any():
            low, high = self.range_hz
            raise ValueError(f"the period's prior has no mass between {low:g} and {high:g} Hz")
        return values

    @cached_property
    def _below(self) -> Array:
        """The distribution function at `_edges`."""
        edges = self._edges
        masses = np.exp(self._within(np.sqrt(edges[1:] * edges[:-1]))) * np.diff(edges)
        return np.pad(np.cumsum(masses), (1, 0))

    def quantile(self, chance: ArrayLike) -> Array:
        """The periods below which these shares of the mass lie."""
        return np.interp(np.asarray(chance), self._below, self._edges)

    def continued(self, f0_hz: Array) -> Array:
        """log p(Ω), and outside the range no less than a log-uniform prior's continuation."""
        low, high = self.range_hz
        outside = (f0_hz < low * (1 - 1e-9)) | (f0_hz > high * (1 + 1e-9))
        beyond = np.where(outside, np.log(f0_hz / np.log(high / low)), _IMPOSSIBLE)
        return np.maximum(self._within(1 / np.clip(f0_hz, low, high)), beyond)


cut_prior = lru_cache(maxsize=32)(PeriodPrior)
