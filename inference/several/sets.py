"""The posterior over sets of pitches, from the sets that a search has scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...models.arrays import Array
from ...models.beliefs import CENT
from ..choices import EDGE

UNISON = 60 * CENT
"""In log f0: two sources nearer than this count as one pitch, as a choir's voices do."""
_ON_A_HARMONIC = 0.02
_TIE = 0.1
"""The weight of a set's own probability, which decides among sets that differ by a few cents."""


def log_priors(log_counts: Array) -> Array:
    """For a set of each size, but for its periods' densities. Its sources could come in any order."""
    return log_counts + special.gammaln(1 + np.arange(log_counts.size))


def is_inside(log_f0: Array, range_hz: tuple[float, float]) -> Array:
    """Whether pitches lie in a range."""
    return (log_f0 > np.log(range_hz[0]) - EDGE) & (log_f0 < np.log(range_hz[1]) + EDGE)


@dataclass(frozen=True, eq=False)
class Sets:
    """Candidates with their errors in log f0; and sets, as bits over those, with log P(A, set).

    Every array may have frames as a further, first axis.
    """

    log_f0: Array
    sd: Array
    bits: Array
    log_joint: Array
    unison: float = UNISON

    @classmethod
    def of_silence(cls) -> Sets:
        """With nothing but the empty set."""
        return cls(np.zeros(0), np.zeros(0), np.zeros(1, int), np.zeros(1))

    @classmethod
    def stacked(cls, frames: Sequence[Sets], kept: int) -> Sets:
        """So many of each frame's best. What a frame lacks is filled with impossible ones."""
        log_f0, sd = np.zeros((2, len(frames), max(one.log_f0.size for one in frames)))
        bits, log_joint = np.zeros((len(frames), kept), int), np.full((len(frames), kept), -np.inf)
        for i, one in enumerate(frames):
            best, count = np.argsort(-one.log_joint)[:kept], one.log_f0.size
            log_f0[i, :count], sd[i, :count] = one.log_f0, one.sd
            bits[i, : best.size], log_joint[i, : best.size] = one.bits[best], one.log_joint[best]
        return cls(log_f0, sd, bits, log_joint, frames[0].unison)

    @cached_property
    def units(self) -> Array:
        """Each candidate's bit."""
        return 1 << np.arange(self.log_f0.shape[-1])

    @cached_property
    def _gaps(self) -> Array:
        return (self.log_f0[..., None] - self.log_f0[..., None, :]).astype(np.float32)

    def _having(self, related: Array) -> Array:
        """(set, candidate): whether the set has any of the sources in the candidate's row."""
        return self.bits[..., None] & (related @ self.units)[..., None, :] != 0

    @cached_property
    def members(self) -> Array:
        """(set, candidate)."""
        return self.bits[..., None] & self.units != 0

    @cached_property
    def pitches(self) -> Array:
        """The same without a source that is in unison with an earlier one."""
        return self._apart(self.unison)

    def _apart(self, least: float) -> Array:
        return self.members & ~self._having(np.tril(np.abs(self._gaps) < least, -1))

    @cached_property
    def holding(self) -> Array:
        """(set, candidate): whether the set has a source within 50 cents of the candidate."""
        return self._having(np.abs(self._gaps) < 50 * CENT)

    @cached_property
    def doublings(self) -> Array:
        """For each set: how many of its pitches lie on the second, third or fourth harmonic of another."""
        ratios = np.exp(self._gaps)
        doubles = np.abs(ratios - np.rint(ratios).clip(2, 4)) < _ON_A_HARMONIC * ratios
        return np.sum(self.pitches & self._having(doubles), axis=-1)

    @cached_property
    def posterior(self) -> Array:
        """Each set's probability."""
        return special.softmax(self.log_joint, axis=-1)

    @cached_property
    def probabilities(self) -> Array:
        """For each candidate, that there is such a source."""
        return np.minimum(np.vecmat(self.posterior, self.holding), 1)

    @cached_property
    def chosen(self) -> Array:
        """Which candidates are the pitches of the set with the fewest expected errors."""
        # Two sources that share a probability count once, so their set's own probability decides.
        apart = self.pitches if self.unison == UNISON else self._apart(UNISON)
        worth = np.matvec(apart, self.probabilities - 0.5) + _TIE * self.posterior
        return np.take_along_axis(self.pitches, worth.argmax(axis=-1)[..., None, None], -2)[
            ..., 0, :
        ]

    def best(self) -> Array:
        """Those of one window, by number, the lowest pitch first."""
        chosen = np.flatnonzero(self.chosen)
        return chosen[np.argsort(self.log_f0[chosen])]

    def counts(self, counted: Array, most: int) -> Array:
        """For one window: the posterior over how many there are of some candidates."""
        return np.bincount(self.pitches[:, counted].sum(axis=1), self.posterior, most + 1)
