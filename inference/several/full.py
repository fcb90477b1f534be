"""The search for a set of periods by the full evidence: add the best source, then pick each again."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from ...models.arrays import Array
from ...models.beliefs import CENT
from ...models.covariances.gaussians import condition
from ...models.covariances.noise import Noise
from ...models.covariances.partials import Basis, Columns
from ...models.part import POWER
from ...models.together import Option, joined
from ..laplace.anchor import Anchor
from ..laplace.gaussian import Marginal, Projection
from ..search.landscape import Landscape
from ..search.peaks import find_peaks
from ..search.screen import Grid
from ..solver import Laplace
from .joint import Joint, best_joint
from .sets import Sets, is_inside, log_priors
from .spectral import sets_in

_STARTS = 3
"""Single periods from which a pair is sought, since the best may be the pair's common period."""
_ROUNDS, _HOPELESS = 3, 25.0
"""Of picking each source again; and in nats, how far below the best a set is no longer worked on."""
_STILL, _SAME = 0.5, 5.0
"""In SDs: a period that moves less than the one has settled, and within the other is on the same peak."""
_ONE_PITCH = 10 * CENT
"""Sources nearer than this are one whose timbre the prior lacks, and count as one pitch."""
_UNCLIMBED = 1e-5
"""The SD of a guessed period, which is too small, so that a guess never beats its own climbed peak."""

Found = tuple[tuple[float, float], ...]
"""Each source's log f0 and its SD."""


class _Beside(Marginal):
    """A background with some sources added to it."""

    def __init__(self, alone: Marginal, basis: Columns, covariance: Array) -> None:
        vars(self).update(vars(alone), kept={})
        self._alone, self._weighted = alone, alone.weigh(basis)
        own = basis.transposed(alone.gradient)
        self._spread, log_det = condition(covariance, basis.matrix.T @ self._weighted)
        self.log_evidence += 0.5 * (own @ self._spread @ own - log_det)
        self.gradient = alone.gradient - self._weighted @ (self._spread @ own)

    def project(self, bases: list[Basis], roughly: bool = False) -> list[Projection]:
        plain, out = Noise.white(1, self.gradient.size), []
        for basis, alone in zip(bases, self._alone.project(bases), strict=True):
            cross = basis.weighted(plain).T @ self._weighted
            precision = alone.precision - cross @ self._spread @ cross.T
            out.append(Projection(basis.transposed(self.gradient), precision))
        return out


class _Among(Anchor):
    """An anchor for one more source, whose axis of SNRs stands for that source's levels."""

    def __init__(self, joint: Joint, others: Sequence[Option], shares: Array) -> None:
        anchor, snr, mixture = joint.anchor, joint.terms[0].snr, copy(joint.anchor.mixture)
        used, power = np.r_[*(one.columns for one in others)], mixture.powers[snr]
        covariance = power * joined(others, joint.basis.matrix.shape[1])[np.ix_(used, used)]
        alone = anchor.marginal(mixture.noise_powers[snr])
        self._beside = _Beside(alone, Columns(joint.basis.matrix[:, used]), covariance)
        rows = np.full(shares.size, snr)
        mixture.noise_powers, mixture.powers = mixture.noise_powers[rows], power * shares
        mixture.log_weights = mixture.log_weights[rows]
        mixture.shape, mixture.kinds = mixture.log_weights.shape, [mixture]
        super().__init__(mixture, anchor.likelihood, anchor.waveform, anchor.fit)

    @cached_property
    def backgrounds(self) -> list[tuple[Marginal, Array]]:
        return [(self._beside, np.arange(self.mixture.powers.size))]


class _Search:
    """The sets scored so far, and the anchors that they share."""

    def __init__(self, laplace: Laplace, most: int) -> None:
        self.laplace, self.spec, self.anchors = laplace, laplace.spec, list(laplace.anchors)
        self.log_priors = log_priors(
            self.spec.sources.log_counts(most, self.spec.period.p_periodic)
        )
        self.joints: dict[Found, Joint] = {}

    def joint(self, found: Found) -> Joint:
        if found not in self.joints:
            f0_hz = [float(np.exp(log_f0)) for log_f0, _ in found]
            self.joints[found] = best_joint(self.laplace, self.anchors, f0_hz)
        return self.joints[found]

    def mass(self, found: Found) -> float:
        """log P(A, set), with each period integrated over its peak."""
        log_f0, sd = np.transpose(found)
        periods = self.spec.period_prior.continued(np.exp(log_f0)) - log_f0
        periods += np.log(np.sqrt(2 * np.pi) * sd)
        return self.joint(found).log_evidence + periods.sum() + self.log_priors[len(found)]

    def peaks(self, anchors: list[Anchor], count: int) -> Iterator[tuple[float, float]]:
        grid = Grid(anchors[0].mixture, *self.spec.range_hz)
        landscape = Landscape(anchors, grid, self.spec.period_prior)
        for peak in find_peaks(landscape, count + 1, count + 5, rivals=count - 1)[:count]:
            top = peak if peak.climbed else landscape.climb(peak)
            yield top.log_f0, top.sd

    def completed(self, found: Found, without: int | None = None) -> Found:
        """With the best further source, which may take the place of one."""
        joint, rest = self.joint(found), tuple(f for k, f in enumerate(found) if k != without)
        others = [one for k, one in enumerate(joint.terms[0].choice) if k != without]
        return (
            *rest,
            *self.peaks([_Among(joint, others, self.spec.sources.shares(len(rest) + 1))], 1),
        )

    def repicked(self, found: Found) -> Found:
        """Each source in turn, from the first, until none moves."""
        still = 1
        for _ in range(_ROUNDS * len(found)):
            (old, _), found = found[0], self.completed(found, 0)
            still = still + 1 if abs(found[-1][0] - old) < _STILL * found[-1][1] else 1
            if still == len(found):
                break
        return found

    def guesses(self, most: int) -> dict[int, Found]:
        """For each count, the set that the peaks of the most probable waveform suggest."""
        sets = sets_in(self.laplace.waveform, self.spec, most)
        inside, guesses = is_inside(sets.log_f0, self.spec.range_hz), {}
        for members in sets.members[np.argsort(sets.log_joint)]:
            if inside[members].all():
                guesses[members.sum()] = tuple(
                    (log_f0, _UNCLIMBED) for log_f0 in sets.log_f0[members]
                )
        return guesses

    def run(self, most: int) -> None:
        singles, guesses = list(self.peaks(self.anchors, _STARTS)), self.guesses(most)
        leaders: list[Found] = [(one,) for one in singles]
        best = max(map(self.mass, leaders))
        for count in range(2, most + 1):
            self.laplace.progress("adding sources", count - 1, most)
            grown = [self.completed(found) for found in leaders]
            if count in guesses:
                grown.append(self.completed(guesses[count], 0))
                del self.joints[guesses[count]]
            leader = max(grown, key=self.mass)
            if (own := self.joint(leader).own_anchor(self.laplace)) not in self.anchors:
                self.anchors.append(own)
                self._rescore(own)
            leaders = [self.repicked(leader)]
            if (mass := self.mass(leaders[0])) < best and count + 1 not in guesses:
                break
            if mass < (best := max(best, mass)) - _HOPELESS:
                break

    def _rescore(self, anchor: Anchor) -> None:
        """So that no set wins by its luck in the search for modes."""
        for found, old in self.joints.items():
            new = Joint.at(self.laplace, anchor, old.f0_hz)
            self.joints[found] = max(old, new, key=lambda one: one.log_evidence)

    def distinct(self) -> list[Found]:
        """By mass, without those that are on the peak of a better one."""
        kept: list[Found] = []
        for found in sorted(self.joints, key=self.mass, reverse=True):
            log_f0, sd = np.transpose(sorted(found))
            alike = (np.transpose(sorted(other))[0] for other in kept if len(other) == len(found))
            if not any(np.all(np.abs(other - log_f0) < _SAME * sd) for other in alike):
                kept.append(found)
        return kept


def search_sets(laplace: Laplace, most: int) -> tuple[Sets, Callable[[Array], Array]]:
    """The leading sets of up to so many periods, and a function from a set to its sources' sounds."""
    search = _Search(laplace, most)
    search.run(most)
    ranked = search.distinct()
    ranked = ranked[: np.searchsorted(np.cumsum(list(map(len, ranked))), 62)]  # which bits can hold
    sources = [one for found in ranked for one in found]
    owners = np.repeat(np.arange(len(ranked)), list(map(len, ranked)))
    bits = [np.sum(1 << np.flatnonzero(owners == number)) for number in range(len(ranked))]
    alone = max(anchor.background_evidence(POWER) for anchor in search.anchors)
    masses = [alone + search.log_priors[0], *map(search.mass, ranked)]

    def sounds(chosen: Array) -> Array:
        if not chosen.size:
            return np.zeros((0, laplace.mixture.samples))
        return search.joint(ranked[owners[chosen[0]]]).sounds()[chosen - chosen.min()]

    log_f0, sd = np.transpose(sources)
    return Sets(log_f0, sd, np.array([0, *bits]), np.array(masses), _ONE_PITCH), sounds
