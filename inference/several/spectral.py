"""Sets of periods scored by the peaks of the spectrum."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...models.arrays import Array, kernel
from ...models.loading import SEVERAL_PRESET
from ...models.part import Window
from ...models.spec import Spec
from ...models.symbolic.interpreter import value_of
from ..choices import HEARD_HZ, widened
from ..search.tuning import LOWEST_HZ, OUTSIDE
from .candidates import RANKS, SAME, Candidates, followed, voted
from .masking import Workspace, log_likelihood, log_likelihoods
from .peaks import Peaks, highest_hz, peaks_of
from .scales import Scales
from .search import search
from .sets import Sets, is_inside, log_priors

_FEWEST_PERIODS = 2.5
"""In a window. With fewer, the harmonics make no peaks of their own."""
_STEP = 0.02
"""In log f0, of the tables of timbres and of the prior."""
_FAINTEST = 1e-4
"""The least that is expected of a partial, beside the strongest, since real ones never vanish."""
_MOST_CANDIDATES, _HOPELESS = 32, -4.0
"""Those with the best evidence alone are kept, unless it is this far below that of no source."""


class Weighed(NamedTuple):
    """The sets of one window, and their candidates, with the first guesses and timbres behind those."""

    sets: Sets
    found: Candidates
    starts: Array
    timbres: Array
    scales: Scales

    def powers(self, chosen: Array) -> Array:
        """(source, rank): the share of the peaks' power that each partial of a set is expected to have."""
        space = Workspace.of(self.found, self.scales)
        log_likelihood(self.found, int(np.sum(1 << chosen)), self.scales, space)
        return space.powers[chosen]


class PeakEvidence:
    """What a spec and the fitted `scales` make of any window's peaks."""

    def __init__(self, spec: Spec, most: int, scales: Scales | None = None) -> None:
        self.scales = scales or Scales()
        self.log_priors = log_priors(spec.sources.log_counts(most, spec.period.p_periodic))
        low_hz, high_hz = spec.range_hz
        self.range_hz = (
            min(low_hz, HEARD_HZ[0]),
            min(max(high_hz, HEARD_HZ[1]), spec.highest_f0_hz),
        )
        self._nodes = np.arange(np.log(self.range_hz[0]), np.log(self.range_hz[1]), _STEP)
        f0_hz = np.exp(self._nodes)
        self._densities = spec.period_prior.continued(f0_hz) - self._nodes
        self._densities += OUTSIDE * ~is_inside(self._nodes, spec.range_hz)
        self._timbres = _timbres(spec.source, spec.sound.sample_rate_hz, tuple(f0_hz))

    def weighed(self, heard: Peaks, before: Array | None = None) -> Weighed:
        """A window's candidates and sets. The search starts from the log f0s of an earlier window."""
        low_hz = max(self.range_hz[0], _FEWEST_PERIODS / heard.duration_s)
        starts = voted(heard.peaks, low_hz, max(self.range_hz[1], low_hz))
        cells = np.searchsorted(self._nodes[:-1], starts - _STEP / 2)
        found = followed(heard, starts, self._timbres[cells], self.scales)
        found.nats[:] += self._densities[cells]
        alone = log_likelihoods(found, 1 << np.arange(starts.size), self.scales)
        kept = _distinct(found.log_f0, np.argsort(-alone)[: np.count_nonzero(alone > _HOPELESS)])
        kept = kept[:_MOST_CANDIDATES]
        found, start = found.only(kept), []
        if before is not None and kept.size:
            start = (1 << np.abs(before[:, None] - found.log_f0).argmin(axis=1)).tolist()
        sets = search(found, alone[kept], self.scales, self.log_priors, start)
        return Weighed(sets, found, starts[kept], self._timbres[cells[kept]], self.scales)


peak_evidence = lru_cache(maxsize=8)(PeakEvidence)


def sets_in(waveform: Array, spec: Spec, most: int) -> Sets:
    """For a waveform that any spec's solver has inferred, by the preset's prior over that spec's range."""
    low_hz, high_hz = spec.range_hz
    low_hz = max(low_hz, min(LOWEST_HZ, high_hz / 2))  # which the preset's rate can always carry
    evidence = peak_evidence(widened(SEVERAL_PRESET, low_hz, high_hz), most)
    rate_hz = spec.sound.sample_rate_hz
    return evidence.weighed(peaks_of(waveform, rate_hz, highest_hz(spec))).sets


@lru_cache(maxsize=8)
def _timbres(source: Any, rate_hz: int, f0_hz: tuple[float, ...]) -> Array:
    weights, out = np.exp(value_of(source.log_weights())).sum(axis=1), np.zeros((len(f0_hz), RANKS))
    for row, one in zip(out, f0_hz, strict=True):
        shares = (weights @ source.lines(Window(1, rate_hz), one).shares)[:RANKS]
        row[: shares.size] = shares / shares.max()
    return np.log(out + _FAINTEST)


@kernel
def _distinct(log_f0: Array, order: Array) -> Array:
    """The first of those in an order that are not an earlier one again."""
    count = 0
    for one in order:
        is_new = True
        for other in range(count):
            is_new &= abs(log_f0[one] - log_f0[order[other]]) > SAME
        if is_new:
            order[count], count = one, count + 1
    return order[:count]
