"""A posterior over one sound's pitch in brief, and what a listener keeps of such posteriors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Array

CENT = np.log(2) / 1200
"""In log frequency."""
_QUANTILES, _WIDEST = 32, 100 * CENT
"""A belief has an atom for each of so many equal shares, and no atom is wider than this."""
_NEGLIGIBLE = 1e-9


class Belief(NamedTuple):
    """Atoms of log f0, each with its probability and its own variance."""

    log_f0: Array
    chances: Array
    variances: Array

    @classmethod
    def sure(cls, f0_hz: float) -> Belief:
        """Of one pitch."""
        return cls(np.log([f0_hz]), np.ones(1), np.zeros(1))

    @classmethod
    def pooled(cls, beliefs: Sequence[Belief]) -> Belief:
        """An equal mixture."""
        return cls(*np.concatenate(beliefs, axis=1)).brief()

    def merged(self, groups: Array) -> Belief:
        """With an atom for each group, which keeps its mass, its mean and its variance."""
        _, own = np.unique(groups, return_inverse=True)
        masses = np.bincount(own, self.chances) + 1e-300
        means = np.bincount(own, self.chances * self.log_f0) / masses
        spreads = self.variances + (self.log_f0 - means[own]) ** 2
        atoms = np.array(
            [means, masses / masses.sum(), np.bincount(own, self.chances * spreads) / masses]
        )
        return Belief(*atoms[:, atoms[1] > _NEGLIGIBLE])

    def brief(self) -> Belief:
        """Fine where the mass is, but with every faint peak that a prior might raise."""
        ordered = Belief(*np.array(self)[:, np.argsort(self.log_f0)])
        below = (np.cumsum(ordered.chances) - ordered.chances / 2) / ordered.chances.sum()
        return ordered.merged(np.floor(_QUANTILES * below) + np.floor(ordered.log_f0 / _WIDEST))

    def times(self, factors: Array) -> Belief:
        """With its atoms reweighted."""
        return self._replace(chances=self.chances * factors / (self.chances @ factors))


class Memory:
    """What earlier sounds lead a listener to expect. This one keeps nothing.

    The beliefs that it is given are those of sounds heard alone.
    """

    keeps_anything = False

    def weighed(self, alone: Belief) -> Belief:
        """The posterior over a sound that comes now."""
        return alone

    def after(self, alone: Belief, weight: float = 1.0) -> Memory:
        """Once that sound has passed. Its weight is the probability that it had a pitch."""
        return self

    def later(self, pause_s: float) -> Memory:
        """After a further silence."""
        return self

    def steps(self, first: Belief, second: Belief, pause_s: float = 0.0) -> tuple[Array, Array]:
        """The joint posterior over two sounds in turn, as steps in log f0 and their probabilities."""
        return second.log_f0 - first.log_f0[:, None], np.outer(first.chances, second.chances)

    def as_settings(self) -> dict[str, object]:
        """The keys of ``[period]`` that make the prior expect the same."""
        return {}
