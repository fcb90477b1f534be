"""log P(A | Ω₁ … Ω_K): the evidence for a set of periods, summed over each source's level and timbre."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ...models.arrays import Array, log_sum_exp
from ...models.backgrounds.background import Fit
from ...models.covariances.gaussians import condition
from ...models.covariances.partials import Columns
from ...models.loading import SpecLike, load_spec
from ...models.mixture import Component
from ...models.response import checked_f0
from ...models.seeds import Seed
from ...models.sources.ensemble import MAX_SOURCES
from ...models.together import Option, Together, joined, options_at
from ..evidence import Method, check_method, log_evidence, sampled
from ..laplace.anchor import Anchor
from ..laplace.gaussian import Projection
from ..search.modes import Search
from ..solver import Laplace
from ..threads import Progress, own_threads, quietly

_MARGIN = 20.0
"""In nats: an option this far below a source's best, given the others', is left out."""
_IN_FULL = 128
"""The most choices, for all the sources but the last, that are summed. That is all of them for two."""
_SAMPLED = 48
"""The leading choices that a sampler's prior holds."""
_SWEEPS = 4


class Term(NamedTuple):
    """log P(A, snr, choice | periods), where the choice has an option for each source."""

    height: float
    snr: int
    choice: tuple[Option, ...]


def given(
    projection: Projection, others: Sequence[Option], power: float
) -> tuple[float, Projection]:
    """The gain from some sources, and what more could be gained once they are part of the background."""
    if not others:
        return 0.0, projection
    used = np.r_[*(option.columns for option in others)]
    covariance = power * joined(others, projection.gradient.size)[np.ix_(used, used)]
    cross, own = projection.precision[:, used], projection.gradient[used]
    spread, log_det = condition(covariance, cross[used])
    pull = cross @ spread
    rest = Projection(projection.gradient - pull @ own, projection.precision - pull @ cross.T)
    return 0.5 * (own @ spread @ own - log_det), rest


def _heights(
    projection: Projection, others: Sequence[Option], options: Sequence[Option], power: float
) -> Array:
    """The gain and the log weight of each of one source's options, together with some others'."""
    gain, rest = given(projection, others, power)
    measurements, heights = {}, []
    for option in options:
        if (own := option.columns) not in measurements:
            measurements[own] = Projection(
                rest.gradient[own], rest.precision[own, own]
            ).as_measurement()
        alone = measurements[own].gains(option.covariance[None], power * option.share)[0]
        heights.append(alone + option.log_weight)
    return gain + sum(option.log_weight for option in others) + np.array(heights)


def _leading(projection: Projection, sources: list[list[Option]], power: float) -> list[Array]:
    """Each source's log posterior over its options, given the best of the others'."""
    choice = [own[_heights(projection, [], own, power).argmax()] for own in sources]
    posteriors, settled = [np.zeros(0)] * len(sources), 0
    for k in list(range(len(sources))) * _SWEEPS:
        heights = _heights(projection, choice[:k] + choice[k + 1 :], sources[k], power)
        settled = settled + 1 if sources[k][heights.argmax()] is choice[k] else 1
        choice[k], posteriors[k] = sources[k][heights.argmax()], heights - log_sum_exp(heights)
        if settled == len(sources):
            break
    return posteriors


def _summed(
    projection: Projection, sources: list[list[Option]], power: float, most: int
) -> list[tuple[float, tuple[Option, ...]]]:
    """The leading choices. Options past the `most` count as if the sources were independent."""
    posteriors = _leading(projection, sources, power)
    kept = [np.argsort(-p)[: np.sum(p > p.max() - _MARGIN)].tolist() for p in posteriors]
    while math.prod(map(len, kept[:-1])) > most:
        spare = (k for k, own in enumerate(kept[:-1]) if own[1:])
        kept[min(spare, key=lambda k: posteriors[k][kept[k][-1]])].pop()
    rest = -sum(log_sum_exp(p[own]) for p, own in zip(posteriors, kept, strict=True))
    *firsts, last = ([own[i] for i in some] for own, some in zip(sources, kept, strict=True))
    return [
        (height + rest, (*others, option))
        for others in product(*firsts)
        for height, option in zip(_heights(projection, others, last, power), last, strict=True)
    ]


class _Fixed(Search):
    """The search for a mode, under periods that may not move."""

    def _reconsider(self, component: Component, waveform: Array, fit: Fit) -> Component:
        return component


@dataclass(frozen=True, eq=False)
class Joint:
    """The evidence for one set of periods at one anchor."""

    anchor: Anchor
    basis: Columns
    terms: list[Term]

    @classmethod
    def at(cls, laplace: Laplace, anchor: Anchor, f0_hz: Sequence[float], most: int = 1) -> Joint:
        """With at most so many choices for all the sources but the last."""
        mixture, terms = laplace.mixture, []
        basis, sources = options_at(mixture, f0_hz, laplace.spec.sources.shares(len(f0_hz)))
        bases = log_sum_exp(anchor.base, axis=(1, 2))
        for marginal, snrs in anchor.backgrounds:
            (projection,) = marginal.project([basis])
            for snr in snrs.tolist():
                found = _summed(projection, sources, mixture.powers[snr], most)
                terms += [Term(bases[snr] + height, snr, choice) for height, choice in found]
        return cls(anchor, basis, sorted(terms, key=lambda term: -term.height))

    @cached_property
    def log_evidence(self) -> float:
        """log P(A | periods)."""
        return float(log_sum_exp(np.array([term.height for term in self.terms])))

    @property
    def f0_hz(self) -> list[float]:
        """The periods' frequencies."""
        return [option.f0_hz for option in self.terms[0].choice]

    def as_one_source(self, laplace: Laplace, count: int) -> Laplace:
        """The solver for a single source whose shapes are so many of the leading choices."""
        choices = {tuple(map(id, term.choice)): term.choice for term in self.terms[:count]}
        held = [term.height for term in self.terms if tuple(map(id, term.choice)) in choices]
        rest = self.log_evidence - float(log_sum_exp(np.array(held)))
        own = copy.copy(laplace)
        own.mixture = Together(laplace.mixture, self.basis, list(choices.values()), rest)
        grid, search = replace(laplace.search.grid, mixture=own.mixture), laplace.search
        own.search = _Fixed(laplace.likelihood, grid, laplace.progress, search.curvature)
        own.anchors = [self.anchor.under(own.mixture)]
        return own

    def own_anchor(self, laplace: Laplace) -> Anchor:
        """At the mode of waveform and background under the leading choice."""
        if laplace.likelihood.is_gaussian and not laplace.mixture.background.is_fitted:
            return self.anchor
        own, leader = (
            self.as_one_source(laplace, 1),
            Component(self.f0_hz[0], self.terms[0].snr, 0, 0),
        )
        return own.search.refit(own.anchors[0], leader, convincing=False).under(laplace.mixture)

    def sounds(self) -> Array:
        """(source, time): the most probable, under the leading choice."""
        (_, snr, choice), mixture = self.terms[0], self.anchor.mixture
        (projection,) = self.anchor.marginal(mixture.noise_powers[snr]).project([self.basis])
        _, mean = projection.posterior(
            mixture.powers[snr] * joined(choice, projection.gradient.size)
        )
        return np.array([self.basis.matrix[:, one.columns] @ mean[one.columns] for one in choice])


def best_joint(laplace: Laplace, anchors: Sequence[Anchor], f0_hz: Sequence[float]) -> Joint:
    """At whichever anchor suits the periods best."""
    return max((Joint.at(laplace, a, f0_hz) for a in anchors), key=lambda one: one.log_evidence)


@own_threads()
def joint_evidence(
    response: xr.DataArray,
    spec: SpecLike,
    f0_hz: ArrayLike,
    method: Method = "laplace",
    *,
    gradients: int | None = None,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> xr.DataArray:
    """The log-evidence for several sources at once: log P(A | their periods), in nats.

    It keeps every constant, so it is on the scale of `log_evidence`.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    f0_hz
        Each source's pitch, in Hz: up to 8.
    method, gradients, seed
        As for `log_evidence`.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    xarray.DataArray
        One number. A sampler adds the coordinates `se` and `converged`.

    Examples
    --------
    >>> from bayespitch import inference, models
    >>> response = models.simulate("small", 0.03, f0_hz=[200, 310])["response"][0]
    >>> both = inference.joint_evidence(response, "small", [200, 310])
    >>> bool(both > inference.joint_evidence(response, "small", [200]))
    True
    """
    spec = load_spec(spec).without_alternatives
    if (periods := checked_f0(f0_hz, spec)).size > MAX_SOURCES:
        raise ValueError(f"{periods.size} periods are past the limit of {MAX_SOURCES}")
    options: dict[str, Any] = {"gradients": gradients, "seed": seed, "progress": progress}
    if periods.size == 1:
        return log_evidence(response, spec, periods, method, **options)[0].drop_vars("f0_hz")
    is_sampled = check_method(response, spec, method, gradients)
    laplace, hz = Laplace(response, spec, progress), sorted(periods.tolist())
    first = best_joint(laplace, laplace.anchors, hz)
    anchor = best_joint(laplace, list({first.anchor, first.own_anchor(laplace)}), hz).anchor
    joint = Joint.at(laplace, anchor, hz, _IN_FULL)
    if is_sampled:
        own = joint.as_one_source(laplace, _SAMPLED)
        return sampled(own, np.array(hz[:1]), method, gradients, seed)[0].drop_vars("f0_hz")
    found = xr.DataArray(joint.log_evidence, name="log_evidence", attrs={"method": method})
    return found if method == "laplace" else found.assign_coords(se=0.0, converged=True)
