"""Sets of periods scored by the peaks of the spectrum, and the search among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ...models.arrays import Array, kernel
from ...models.loading import SEVERAL_PRESET
from ...models.part import Window
from ...models.spec import Spec
from ...models.symbolic.interpreter import value_of
from ..choices import widened
from ..search.tuning import OUTSIDE
from .candidates import RANKS, SAME, Candidates, followed, voted
from .masking import log_likelihoods
from .peaks import Peaks, peaks_of
from .scales import Scales
from .sets import UNISON, Sets, is_inside, log_priors

_HEARD_HZ = (30.0, 5000.0)
"""These pitches are tried whatever the spec's range, lest their partials pass for other sources."""
_FEWEST_PERIODS = 2.5
"""In a window. With fewer, the harmonics make no peaks of their own."""
_STEP = 0.02
"""In log f0, of the tables of timbres and of the prior."""
_FAINTEST = 1e-4
"""The least that is expected of a partial, beside the strongest, since real ones never vanish."""
_MOST_CANDIDATES, _HOPELESS = 26, -7.0
"""Those with the best evidence alone are kept, unless it is this far below that of no source."""
_LOST = 9.0
"""In nats: a candidate that costs a set this much is not tried again in a larger one."""
_RUNNERS_UP, _CLOSE = 3, 5.0
"""The search also steps from so many other sets, if they are within this many nats of the best."""


class PeakEvidence:
    """What a spec and the fitted `scales` make of any window's peaks."""

    def __init__(self, spec: Spec, most: int, scales: Scales | None = None) -> None:
        self.scales, self.most = scales or Scales(), most
        self.log_priors = log_priors(spec.sources.log_counts(most, spec.period.p_periodic))
        low_hz, high_hz = spec.range_hz
        self.range_hz = (
            min(low_hz, _HEARD_HZ[0]),
            min(max(high_hz, _HEARD_HZ[1]), spec.highest_f0_hz),
        )
        self._nodes = np.arange(np.log(self.range_hz[0]), np.log(self.range_hz[1]), _STEP)
        f0_hz = np.exp(self._nodes)
        self._densities = spec.period_prior.continued(f0_hz) - self._nodes
        self._densities += OUTSIDE * ~is_inside(self._nodes, spec.range_hz)
        self._timbres = _timbres(spec.source, spec.sound.sample_rate_hz, tuple(f0_hz))

    def _cells(self, log_f0: Array) -> Array:
        return np.rint((log_f0 - self._nodes[0]) / _STEP).astype(int).clip(0, self._nodes.size - 1)

    def timbres(self, log_f0: Array) -> Array:
        """(pitch, rank): the levels that the spec's source has on average."""
        return self._timbres[self._cells(log_f0)]

    def candidates(self, heard: Peaks) -> tuple[Array, Candidates]:
        """The first guesses that are worth keeping, and where they lead, with the prior in `nats`."""
        low_hz = max(self.range_hz[0], _FEWEST_PERIODS / heard.duration_s)
        starts = voted(heard.peaks, low_hz, max(self.range_hz[1], low_hz))
        found = followed(heard, starts, self.timbres(starts), self.scales)
        found.nats[:] += self._densities[self._cells(found.log_f0)]
        alone = self.scorer(found)(1 << np.arange(starts.size))
        kept = _distinct(found.log_f0, alone)
        return starts[kept], found.only(kept)

    def scorer(self, found: Candidates) -> Callable[[Array], Array]:
        """From sets to their log-evidence beside no source, with their periods' prior densities."""
        scratch = np.empty((found.counts.size, RANKS))
        return lambda bits: log_likelihoods(found, bits, self.scales, scratch)

    def sets(self, found: Candidates, start: Sequence[int] = ()) -> Sets:
        """Those that a search visits. It starts from as many of some candidates' bits as go together."""
        score = self.scorer(found)
        clashes = (np.abs(found.log_f0[:, None] - found.log_f0) < UNISON) @ (
            1 << np.arange(found.log_f0.size)
        )
        search = _Search(
            lambda bits: score(bits) + self.log_priors[np.bitwise_count(bits)],
            clashes.tolist(),
            self.most,
            {},
        )
        seen = search.run(start)
        return Sets(found.log_f0, found.sd, np.array(list(seen)), np.array(list(seen.values())))

    def powers(self, found: Candidates, chosen: Array) -> Array:
        """(source, rank): the share of the peaks' power that each partial of a set is expected to have."""
        powers = np.zeros((found.counts.size, RANKS))
        log_likelihoods(found, np.sum(1 << chosen, keepdims=True), self.scales, powers)
        return powers[chosen]


peak_evidence = lru_cache(maxsize=8)(PeakEvidence)


def sets_in(waveform: Array, spec: Spec, most: int) -> Sets:
    """For a waveform that any spec's solver has inferred, by the preset's prior over that spec's range."""
    evidence = peak_evidence(widened(SEVERAL_PRESET, *spec.range_hz), most)
    rate_hz = spec.sound.sample_rate_hz
    return evidence.sets(evidence.candidates(peaks_of(waveform, rate_hz, spec.highest_f0_hz))[1])


@lru_cache(maxsize=8)
def _timbres(source: Any, rate_hz: int, f0_hz: tuple[float, ...]) -> Array:
    weights, out = np.exp(value_of(source.log_weights())).sum(axis=1), np.zeros((len(f0_hz), RANKS))
    for row, one in zip(out, f0_hz, strict=True):
        shares = (weights @ source.lines(Window(1, rate_hz), one).shares)[:RANKS]
        row[: shares.size] = shares / shares.max()
    return np.log(out + _FAINTEST)


@kernel
def _distinct(log_f0: Array, alone: Array) -> Array:
    kept, count = np.empty(_MOST_CANDIDATES, np.int64), 0
    for one in np.argsort(-alone):
        is_new = alone[one] > _HOPELESS and count < kept.size
        for other in kept[:count]:
            is_new &= abs(log_f0[one] - log_f0[other]) > SAME
        if is_new:
            kept[count], count = one, count + 1
    return kept[:count]


@dataclass
class _Search:
    """Climbs by adding, dropping and swapping one source. `clashes` has each candidate's unisons."""

    score: Callable[[Array], Array]
    clashes: list[int]
    most: int
    seen: dict[int, float]

    def _visit(self, sets: list[int]) -> int:
        if new := [bits for bits in dict.fromkeys(sets) if bits not in self.seen]:
            self.seen.update(zip(new, self.score(np.array(new)).tolist(), strict=True))
        return max(self.seen, key=self.seen.__getitem__)

    def _fewer(self, bits: int) -> list[int]:
        return [bits ^ 1 << c for c in range(bits.bit_length()) if bits >> c & 1]

    def _more(self, bits: int) -> list[int]:
        if bits.bit_count() >= self.most:
            return []
        seen, free = self.seen, [1 << c for c, near in enumerate(self.clashes) if not bits & near]
        for fewer in self._fewer(bits):
            least = seen.get(fewer, -np.inf) - _LOST
            free = [one for one in free if seen.get(fewer | one, np.inf) > least]
        return [bits | one for one in free]

    def run(self, start: Sequence[int]) -> dict[int, float]:
        first = 0
        for one in filter(None, start):
            first |= 0 if first & self.clashes[one.bit_length() - 1] else one
        best, last = self._visit([0, first]), -1
        while best != last:
            last, best = best, self._visit(self._more(best) + self._fewer(best))
            if best == last:
                best = self._visit([one for some in self._fewer(best) for one in self._more(some)])
            if best == last:
                close = [b for b, height in self.seen.items() if height > self.seen[best] - _CLOSE]
                others = sorted(close, key=self.seen.__getitem__)[-1 - _RUNNERS_UP : -1]
                best = self._visit([one for b in others for one in self._more(b) + self._fewer(b)])
        return self.seen
