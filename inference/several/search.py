"""The search among sets of candidates: add, drop or swap one source, from the best set not yet tried."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.arrays import Array, kernel
from .candidates import Candidates
from .masking import Workspace, log_likelihood
from .scales import Scales
from .sets import UNISON, Sets

_CLOSE = 4.0
"""In nats: a set that cannot come this near the best is not scored, and is no place to step from."""
_RUNNERS_UP = 2
"""The search ends after so many steps that find nothing better."""
_MOST_SETS = 2000


class _Seen(NamedTuple):
    """The sets scored so far. The first is the empty one, so the next 0 marks the end."""

    bits: Array
    heights: Array
    stepped: Array


@kernel
def _visit(
    bits: int, seen: _Seen, found: Candidates, s: Scales, space: Workspace, log_priors: Array
) -> float:
    """log P(A, set), but for a constant."""
    at, size, log_f0 = 0, 0, found.log_f0
    while seen.bits[at] != bits and (at == 0 or seen.bits[at]):
        at += 1
    if seen.bits[at] == bits:
        return seen.heights[at]
    for c in range(log_f0.size):
        is_new = bits >> c & 1
        for earlier in range(c * is_new):
            is_new &= not (bits >> earlier & 1 and abs(log_f0[c] - log_f0[earlier]) < UNISON)
        size += is_new
    if size >= log_priors.size or at == seen.bits.size - 1:
        return -1e300
    seen.bits[at], seen.heights[at] = bits, log_likelihood(found, bits, s, space) + log_priors[size]
    return seen.heights[at]


@kernel
def _akin(found: Candidates, first: int, second: int) -> bool:
    """Whether one candidate is near a low harmonic of another, so that they share many peaks."""
    ratio = np.exp(abs(found.log_f0[first] - found.log_f0[second]))
    return abs(ratio / min(np.rint(ratio), 3.0) - 1) < UNISON


@kernel
def _climb(
    start: int,
    alone: Array,
    seen: _Seen,
    found: Candidates,
    s: Scales,
    space: Workspace,
    log_priors: Array,
) -> int:
    """Gives the number of sets seen.

    A source is taken to add no more to a set than it does `alone`, and to replace only the set's weakest
    source or one akin to it.
    """
    _visit(start, seen, found, s, space, log_priors)
    idle = 0
    while True:
        top, at, count = -1e300, -1, 0
        while count == 0 or seen.bits[count]:
            top = max(top, seen.heights[count])
            if not seen.stepped[count] and (at < 0 or seen.heights[count] > seen.heights[at]):
                at = count
            count += 1
        idle = 0 if at >= 0 and seen.heights[at] == top else idle + 1
        if at < 0 or idle > _RUNNERS_UP or seen.heights[at] < top - _CLOSE:
            return count
        bits, seen.stepped[at] = seen.bits[at], True
        weakest = -1e300
        for dropped in range(alone.size):
            if bits >> dropped & 1:
                weakest = max(
                    weakest, _visit(bits ^ 1 << dropped, seen, found, s, space, log_priors)
                )
        for dropped in range(-1, 0 if idle else alone.size):
            if dropped >= 0 and not bits >> dropped & 1:
                continue
            fewer = bits ^ 1 << dropped if dropped >= 0 else bits
            height = _visit(fewer, seen, found, s, space, log_priors)
            for added in range(alone.size):
                may_replace = dropped < 0 or height >= weakest or _akin(found, dropped, added)
                if may_replace and height + alone[added] > top - _CLOSE:
                    top = max(top, _visit(fewer | 1 << added, seen, found, s, space, log_priors))


def search(
    found: Candidates, alone: Array, s: Scales, log_priors: Array, start: Sequence[int] = ()
) -> Sets:
    """The sets that it visits, from the set of some candidates' bits."""
    seen = _Seen(np.zeros(_MOST_SETS, int), np.empty(_MOST_SETS), np.zeros(_MOST_SETS, bool))
    seen.heights[0] = log_priors[0]
    count = _climb(sum(set(start)), alone, seen, found, s, Workspace.of(found, s), log_priors)
    return Sets(found.log_f0, found.sd, seen.bits[:count], seen.heights[:count])
