"""The posterior over sets of pitches, from the sets that a search has scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...models.arrays import Array, log_sum_exp

UNISON = 60 * np.log(2) / 1200
"""In log f0: two sources nearer than this have one pitch, so no set holds both."""
_EDGE = 25 * np.log(2) / 1200
"""A pitch this near the range counts as on its edge."""
_ON_A_HARMONIC, _TIE = 0.02, 0.1


def log_priors(log_counts: Array) -> Array:
    """For a set of each size, but for its periods' densities. Its sources could come in any order."""
    return log_counts + special.gammaln(1 + np.arange(log_counts.size))


def is_inside(log_f0: Array, range_hz: tuple[float, float]) -> Array:
    """Whether pitches lie in a range."""
    return (log_f0 > np.log(range_hz[0]) - _EDGE) & (log_f0 < np.log(range_hz[1]) + _EDGE)


@dataclass(frozen=True, eq=False)
class Sets:
    """Candidates with their errors in log f0; and sets, as bits over those, with log P(A, set)."""

    log_f0: Array
    sd: Array
    bits: Array
    log_joint: Array

    @classmethod
    def of_silence(cls) -> Sets:
        """With nothing but the empty set."""
        return cls(np.zeros(0), np.zeros(0), np.zeros(1, int), np.zeros(1))

    @cached_property
    def members(self) -> Array:
        """(set, candidate)."""
        return (self.bits[:, None] >> np.arange(self.log_f0.size) & 1).astype(bool)

    @cached_property
    def posterior(self) -> Array:
        """Each set's probability."""
        return np.exp(self.log_joint - log_sum_exp(self.log_joint))

    @cached_property
    def holding(self) -> Array:
        """(set, candidate): whether the set has a source within 50 cents of the candidate."""
        near = np.abs(self.log_f0[:, None] - self.log_f0) < np.log(2) / 24
        return self.members @ near

    @cached_property
    def probabilities(self) -> Array:
        """For each candidate, that there is such a source."""
        return np.minimum(self.posterior @ self.holding, 1)

    def counts(self, counted: Array, most: int) -> Array:
        """The posterior over how many there are of some candidates."""
        return np.bincount(self.members[:, counted].sum(axis=1), self.posterior, most + 1)

    @cached_property
    def doublings(self) -> Array:
        """For each set: how many of its sources lie on the second, third or fourth harmonic of another."""
        ratios = np.exp(self.log_f0 - self.log_f0[:, None])
        doubles = np.abs(ratios / np.rint(ratios).clip(2, 4) - 1) < _ON_A_HARMONIC
        return np.sum(self.members & (self.members @ doubles), axis=1)

    def best(self) -> Array:
        """The candidates, lowest first, of the set with the fewest expected errors.

        Of sets that differ only by some cents, it is the most probable.
        """
        worth = self.members @ (self.probabilities - 0.5)
        chosen = np.flatnonzero(self.members[np.argmax(worth + _TIE * self.posterior)])
        return chosen[np.argsort(self.log_f0[chosen])]
