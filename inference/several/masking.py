"""The likelihood of a spectrum's peaks, given a set of sources.

Each partial either makes a peak or lies hidden below the spectrum, and a peak that no partial makes is
chance. A source's level drifts along its partials, as a Gaussian process that a Kalman filter integrates
out. The sources are filtered together, up the spectrum, so that those which share a peak compete for it.
"""

from typing import Any, NamedTuple

import numpy as np

from ...models.arrays import Array, kernel
from .candidates import LOG_RANKS, RANKS, Candidates
from .scales import PIVOT_F0, Scales
from .sets import UNISON

_LOGISTIC = np.pi / np.sqrt(3)
"""A partial's level has a logistic distribution, whose scale is its SD over this."""
_LOW_RANKS, _LEAST_SHARE = 6, 0.002
_NO_MORE = 1e9

_FILTER = ("level", "slope", "odd", "ll", "ls", "lo", "ss", "so", "oo")
_AT_A_PLACE = ("log_hz", "claim", "pull", "push", "precision", "firmness")
_SOURCE = np.dtype(
    [("candidate", np.int64), ("rank", np.int64)]
    + [(name, float) for name in (*_FILTER, *_AT_A_PLACE, "share", "owned", "low")]
)
"""The filter's three means and their covariances; what it makes of its next partial; and totals."""


@kernel
def _weighed(source: Any, partial: Any, scatter: float, absent: float) -> float:
    """The chance that a partial is hidden. Notes its claim on the peak, and what either would teach."""
    side = 0.5 - source.rank % 2
    source.precision = 1 / (source.ll + 2 * side * source.lo + source.oo / 4 + scatter)
    steepness = _LOGISTIC * np.sqrt(source.precision)
    mean = partial.expected + source.level + side * source.odd
    below = 1 / (1 + np.exp(min((mean - partial.mask) * steepness, 30.0)))
    hidden = below + absent * (1 - below)
    source.push = below * (1 - below) * (1 - absent) / hidden * steepness
    source.firmness, source.claim, source.pull = source.push * below * steepness, 0.0, 0.0
    if partial.fit > 0:
        lower = 1 / (1 + np.exp(min((mean - partial.level) * steepness, 30.0)))
        source.claim = partial.fit * lower * (1 - lower) * steepness / hidden
        source.pull = (2 * lower - 1) * steepness
    return hidden


@kernel
def _learnt(source: Any, own: float, pull: float, walks: tuple[float, float, float]) -> None:
    """Update on a partial that makes its peak with this probability, and step to the next."""
    side, rank = 0.5 - source.rank % 2, source.rank
    move = pull * (own * source.pull - (1 - own) * source.push)
    gained = min(own * source.precision + (1 - own) * source.firmness, source.precision)
    level, slope = source.ll + side * source.lo, source.ls + side * source.so
    odd, step = source.lo + side * source.oo, LOG_RANKS[rank + 1] - LOG_RANKS[rank]
    source.slope += slope * move
    source.level += level * move + step * source.slope
    source.odd += odd * move
    source.oo -= odd * odd * gained
    source.so -= slope * odd * gained
    source.ss -= slope * slope * gained
    source.ls -= level * slope * gained
    source.lo += step * source.so - level * odd * gained
    source.ll += step * (2 * source.ls + step * source.ss + walks[0]) + walks[1] - level**2 * gained
    source.ls += step * source.ss
    source.ss += step * walks[2]
    source.rank += 1


class Workspace(NamedTuple):
    """`powers` is (candidate, rank), and is left with the expected powers of the last set's partials."""

    sources: Array
    scatters: Array
    powers: Array

    @classmethod
    def of(cls, found: Candidates, s: Scales) -> Workspace:
        """For some candidates."""
        count, scatters = found.counts.size, np.exp(s.scatter + s.scatter_by_rank * LOG_RANKS)
        return cls(np.empty(count, _SOURCE), scatters, np.zeros((count, RANKS)))


@kernel
def _begun(found: Candidates, bits: int, s: Scales, sources: Array) -> int:
    """Start a filter for each source of a set, and give their number."""
    size = 0
    for c in range(found.counts.size):
        if bits >> c & 1:
            source, size = sources[size], size + 1
            source.candidate, source.rank, source.level = c, 0, s.level_mean
            source.slope = s.slope_mean + s.slope_by_f0 * (found.log_f0[c] - PIVOT_F0)
            source.ll, source.ss = np.exp(s.level_variance), np.exp(s.slope_variance)
            source.oo = np.exp(s.odd_variance)
            source.odd = source.ls = source.lo = source.so = 0.0
            source.share = source.owned = source.low = 0.0
            source.log_hz = found.partials[c, 0].log_hz if found.counts[c] else _NO_MORE
    return size


@kernel
def log_likelihood(found: Candidates, bits: int, s: Scales, space: Workspace) -> float:
    """For a set, as bits over the candidates: its log-evidence less that of no source."""
    (sources, scatters, powers), partials, counts = space, found.partials, found.counts
    walks = np.exp(s.level_walk), np.exp(s.level_step), np.exp(s.slope_walk)
    absent, pull = 1 / (1 + np.exp(-s.absent_odds)), np.exp(s.pull)
    size, total = _begun(found, bits, s, sources), 0.0
    while True:
        place, claims, hidden, trust, sharing = _NO_MORE, 1.0, 1.0, 0.0, 0
        for k in range(size):
            place = min(place, sources[k].log_hz)
        if place == _NO_MORE:
            break
        for k in range(size):
            source = sources[k]
            if source.log_hz == place:
                partial = partials[source.candidate, source.rank]
                hidden *= _weighed(source, partial, scatters[source.rank], absent)
                claims, trust, sharing = claims + source.claim, trust + partial.trust, sharing + 1
        total += trust / sharing * np.log(claims * hidden)
        for k in range(size):
            source = sources[k]
            if source.log_hz == place:
                c, rank, own = source.candidate, source.rank, source.claim / claims
                powers[c, rank] = own * partials[c, rank].power
                source.share += powers[c, rank]
                source.owned += own
                source.low += own * (rank < _LOW_RANKS)
                _learnt(source, own, pull, walks)
                source.log_hz = partials[c, rank + 1].log_hz if rank + 1 < counts[c] else _NO_MORE
    for k in range(size):
        source = sources[k]
        share = np.log(source.share + _LEAST_SHARE)
        total += found.nats[source.candidate]
        total += share * (s.nats_by_share + s.nats_by_share_squared * share)
        total += s.nats_by_low_partial * source.low + s.nats_by_partials * np.log(1 + source.owned)
        for j in range(k):
            apart = abs(found.log_f0[source.candidate] - found.log_f0[sources[j].candidate])
            total += s.unison_nats * (apart < UNISON)
    return total


@kernel
def _each(found: Candidates, sets: Array, s: Scales, space: Workspace, out: Array) -> None:
    for number in range(sets.size):
        out[number] = log_likelihood(found, sets[number], s, space)


def log_likelihoods(found: Candidates, sets: Array, s: Scales) -> Array:
    """`log_likelihood` of each."""
    _each(found, sets, s, Workspace.of(found, s), out := np.empty(sets.size))
    return out
