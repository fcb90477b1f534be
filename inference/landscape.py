"""The posterior over log f0 as some anchors see it, and the climb to its peaks."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from ..models.arrays import Array, log_sum_exp
from ..models.mixture import Component
from ..models.period import period_prior
from ..models.spec import POWER
from .anchor import Anchor
from .screen import Grid, local_maxima, parabola
from .threads import spread

CONTENTION = 20.0
"""Peaks and components further than this below the best, in nats, hold no mass worth refining."""

OUTSIDE = np.log(0.01)
"""The prior's log density outside the spec's range, relative to its continuation there."""

_RUNNER_UP_CLASSES = 6


def best_total(components: Array) -> float:
    """From (anchor, snr, scale, shape): each component at its best anchor, summed."""
    return float(log_sum_exp(components.max(axis=0)))


def no_pitch_evidence(anchors: list[Anchor]) -> float:
    """log P(A | no pitch), at the best anchor for it."""
    return max(spread(lambda anchor: anchor.background_evidence(POWER), anchors))


@dataclass(frozen=True, eq=False)
class Peak:
    """A maximum of log P(A, log f0), or a first guess at one if it is not `climbed`."""

    log_f0: float
    height: float
    sd: float
    components: Array
    seed: int
    climbed: bool = False

    @property
    def log_mass(self) -> float:
        """The integral of a Gaussian of this height and width."""
        return self.height + float(np.log(np.sqrt(2 * np.pi) * self.sd))

    @property
    def wanted(self) -> Array:
        """The components that matter here, each at its best anchor."""
        best = self.components == self.components.max(axis=0)
        return best & (self.components > self.components.max() - 8)

    @property
    def leader(self) -> tuple[int, Component]:
        """The best anchor, and its best component."""
        anchor, *index = np.unravel_index(self.components.argmax(), self.components.shape)
        return int(anchor), Component(float(np.exp(self.log_f0)), *map(int, index))


class Landscape:
    """log P(A, log f0 | periodic) over a grid's range: screened everywhere, exact on request.

    Parameters
    ----------
    rough
        Score only the longest decay, which is enough to tell which peaks lead.
    """

    def __init__(self, anchors: list[Anchor], grid: Grid, rough: bool = False) -> None:
        self.anchors, self.grid, self.mixture = anchors, grid, anchors[0].mixture
        self._gains = spread(lambda anchor: anchor.screen(grid), anchors)
        self._bases = np.array([log_sum_exp(anchor.base, axis=2) for anchor in anchors])
        shapes = np.arange(self.mixture.shape[2])
        self._shapes = shapes == self.mixture.broadest if rough else shapes >= 0
        low, high = np.log(self.mixture.spec.range_hz)
        self.inside = (grid.edges[1:] > low) & (grid.edges[:-1] < high)

    def log_prior(self, log_f0: Array) -> Array:
        """The prior's density in log f0."""
        return period_prior(self.mixture.spec).continued(np.exp(log_f0)) - log_f0

    @cached_property
    def _by_anchor(self) -> Array:
        """(anchor, node): the screen's heights."""
        heights = []
        for gains, base in zip(self._gains, self._bases, strict=True):
            classes = (gains + (base - base.max()).astype(np.float32)).reshape(len(gains), -1)
            top = classes.max(axis=1)
            total = np.exp(np.maximum(classes - top[:, None], -50)).sum(axis=1)
            heights.append(base.max() + top.astype(float) + np.log(total))
        return np.array(heights) + self.log_prior(self.grid.nodes)

    @cached_property
    def screened(self) -> Array:
        """The approximate height at every node.

        The screen errs by a few percent of the gain, which is vast against a faint background, so
        large gains are marked down.
        """
        gains = self._by_anchor - self._bases.max(axis=(1, 2))[:, None]
        return np.max(self._by_anchor - 0.05 * np.maximum(gains - 3000, 0), axis=0)

    def gain(self, cell: int) -> float:
        """The most that the screen credits to a periodic part in a cell."""
        return max(float(gains[cell].max()) for gains in self._gains)

    def plausible(self, cell: int) -> Array:
        """The components that the screen does not rule out near a cell."""
        gains = np.array([gain[cell] for gain in self._gains])
        classes = gains + self._bases
        # The screen cannot see what a decaying impulse response gains.
        margin = 8.0 if self._shapes.sum() == 1 else 40.0
        doubt = 0.05 * np.maximum(gains.max(axis=(1, 2), keepdims=True), 0)
        tops = classes.max(axis=(1, 2), keepdims=True)
        ranked = np.sort(classes.reshape(len(classes), -1))[:, -_RUNNER_UP_CLASSES:]
        near = 5.0 if self._shapes.sum() == 1 else margin
        floor = np.minimum(tops - near, np.maximum(tops - doubt, ranked[:, :1, None]))
        running = tops + 2 * doubt >= np.max(tops - 2 * doubt) - margin
        # An anchor always counts near its own period's multiples and submultiples.
        for index, anchor in enumerate(self.anchors):
            if anchor.f0_hz:
                ratio = np.exp(abs(self.grid.nodes[cell] - np.log(anchor.f0_hz)))
                running[index] |= abs(ratio / np.rint(ratio) - 1) < 0.003 and ratio < 8
        likely = (classes >= floor) & running
        return likely[..., None] & self._shapes

    def components(self, log_f0: float, wanted: Array) -> Array:
        """The exact height of each wanted (anchor, snr, scale, shape)."""
        source = self.mixture.source(float(np.exp(log_f0)))
        scores = [a.score([source], mask)[0] for a, mask in zip(self.anchors, wanted, strict=True)]
        return np.array(scores) + self.log_prior(np.array(log_f0))

    def height(self, log_f0: float, wanted: Array) -> float:
        """The exact height, from the wanted components."""
        return best_total(self.components(log_f0, wanted))

    def flops(self, cell: int) -> float:
        """Roughly the arithmetic that the exact height in a cell takes, with its overheads."""
        source = self.mixture.source(float(np.exp(self.grid.nodes[cell])))
        sizes = np.array([source.size(scale) for scale in range(self.mixture.shape[1])], float)
        counts = self.plausible(cell).sum(axis=(0, 1, 3))
        samples, widest = self.mixture.samples, sizes[counts > 0].max()
        if self.mixture.spec.aperiodicity:
            ear = self.anchors[0].likelihood.ear
            return 1e7 + counts.sum() * widest**2 * (widest + 500 if ear else 15)
        overhead = 1e7 + 3e7 * np.count_nonzero(counts)
        solve = min(samples, 5000) if self.anchors[0].likelihood.ear else 0
        return (
            overhead
            + samples * widest * (solve + 2 * widest)
            + (counts + 3 * (counts > 0)) @ sizes**3
        )

    def is_cheap(self, cell: int) -> bool:
        """Whether an exact height there takes no more than a few milliseconds."""
        return self.flops(cell) < 4e8

    def matters(self, peak: Peak, floor: float) -> bool:
        """Whether a peak is worth refining: it holds mass beside `floor`, or it costs little."""
        return peak.log_mass > floor - 3 or self.is_cheap(peak.seed)

    def visit(self, cell: int, log_f0: float | None = None) -> Peak:
        """The exact height at a point, by default where the screen puts a cell's peak."""
        wanted = self.plausible(cell)
        # Of the anchors in the running, the one with the faintest background is the most precise.
        faintness = np.where(wanted.any(axis=(1, 2, 3)), self._bases.max(axis=(1, 2)), np.inf)
        heights = self._by_anchor[np.argmin(faintness)]
        first = max(cell - 2, 0)
        top = int(np.clip(first + np.argmax(heights[first : cell + 3]), 1, heights.size - 2))
        guess, _, sd = parabola(self.grid.nodes[top - 1 : top + 2], heights[top - 1 : top + 2])
        if log_f0 is None:
            log_f0 = float(np.clip(guess, *self.grid.edges[[top - 1, top + 2]]))
        components = self.components(log_f0, wanted)
        return Peak(log_f0, best_total(components), min(sd, self._widest(log_f0)), components, cell)

    def visit_at(self, f0_hz: float) -> Peak:
        """The exact height at one period."""
        return self.visit(self.grid.cell(np.log(f0_hz)), np.log(f0_hz))

    def _widest(self, log_f0: float) -> float:
        """Half the main lobe of the fundamental alone, which is the broadest a peak can be."""
        duration_s = self.mixture.samples / self.mixture.spec.sound.sample_rate_hz
        lobe = 0.5 / duration_s / float(np.exp(log_f0))
        return min(lobe, 0.1) + self.mixture.spec.aperiodicity

    def climb(self, peak: Peak) -> Peak:
        """Find the top and the width, by parabolas through the best point and its neighbours."""
        low, high = self.grid.edges[[0, -1]]
        known, wanted, widest = {peak.log_f0: peak.height}, peak.wanted, self._widest(peak.log_f0)
        top, sd = peak.log_f0, min(peak.sd, (high - low) / 8)
        for _ in range(12):
            points = sorted(known)
            best = max(points, key=known.__getitem__)
            at = points.index(best)
            near = points[max(at - 1, 0) : at + 2]
            if len(near) == 3:
                top, height, sd = parabola(np.array(near), np.array([known[u] for u in near]))
                sd = min(sd, widest)
                todo = [top + 1.5 * sd * np.sign(u - best) for u in near if abs(u - top) > 5 * sd]
                todo = [top] if abs(top - best) > 1.2 * sd else todo
            else:
                top, height = best, known[best]
                stride = min(3 * np.ptp(near), widest) if len(near) == 2 else 1.5 * sd
                todo = [best - stride] * (at == 0) + [best + stride] * (at == len(points) - 1)
            todo = [u for u in np.clip(todo, low, high) if u not in known]
            if not todo:
                break
            known.update(zip(todo, spread(lambda u: self.height(u, wanted), todo), strict=True))
        if abs(top - peak.log_f0) <= 2 * sd:
            return Peak(top, height, sd, peak.components, peak.seed, climbed=True)
        components = self.components(top, self.plausible(self.grid.cell(top)) | wanted)
        return Peak(top, best_total(components), sd, components, peak.seed, climbed=True)

    @cached_property
    def summits(self) -> Array:
        """The cells at which the screen has a maximum, highest first.

        One outside the spec's range counts only if it clearly beats a background alone.
        """
        heights = self.screened + np.where(self.inside, 0, OUTSIDE)
        alone = max(anchor.no_pitch_estimate() for anchor in self.anchors)
        if self.inside.any():
            heights[~self.inside & (heights + np.log(self.grid.step) < alone - 3)] = -np.inf
        return local_maxima(heights)

    def peaks(self, least: int, most: int, floor: float = -np.inf) -> list[Peak]:
        """The leading peaks by mass. Those in contention with the best and `floor` are climbed."""
        first, *queue = map(int, self.summits[:most])
        starts = {first: None} | {self.grid.cell(u): u for u in self._anchored}
        if any(cell != first and abs(cell - first) < 3 for cell in starts):
            del starts[first]
        peaks = spread(lambda start: self._start(*start, floor), starts.items())
        lead = max(p.log_mass - self.screened[p.seed] for p in peaks) + 0.1 * self.gain(first)
        while True:
            best = max(peaks, key=lambda peak: peak.height)
            if len(peaks) >= least:
                unseen = np.ptp([peak.height - self.screened[peak.seed] for peak in peaks])
                lowest = self.screened[best.seed] - 2 * CONTENTION - min(unseen, 200)
                queue = [cell for cell in queue if self.screened[cell] > lowest]
            queue = [c for c in queue if self.screened[c] + lead > floor - 3 or self.is_cheap(c)]
            # The screen is too blunt to choose among a strong period's multiples.
            strong = best.log_mass > floor + CONTENTION and self.gain(best.seed) > CONTENTION
            relatives = best.log_f0 + np.log([2, 3, 1 / 2, 1 / 3][: 1 + least] if strong else [])
            todo = [(self.grid.cell(u), u) for u in relatives if self._is_new(u, peaks)]
            queue = [cell for cell in queue if self._is_new(self.grid.nodes[cell], peaks)]
            if not todo:
                todo, queue = [(cell, None) for cell in queue[:2]], queue[2:]
            if not todo:
                break
            peaks += spread(partial(self._challenge, best, floor), todo)
        distinct: list[Peak] = []
        for peak in sorted(peaks, key=lambda peak: -peak.log_mass):
            if not any(self._is_part_of(peak, other) for other in distinct):
                distinct.append(peak)
        return distinct

    def _is_part_of(self, peak: Peak, higher: Peak) -> bool:
        """Whether it is the same peak, or a mere ripple far down its flank."""
        ripple = peak.height < higher.height - CONTENTION
        reach = self._widest(higher.log_f0) if ripple else 2 * higher.sd
        return abs(peak.log_f0 - higher.log_f0) < reach

    @property
    def _anchored(self) -> list[float]:
        """The periods for which an anchor has a background of its own, which the screen slights."""
        own = [np.log(a.f0_hz) for a in self.anchors if a.colour and a.f0_hz]
        return [u for u in own if self._is_new(u, [])]

    def _start(self, cell: int, log_f0: float | None, floor: float) -> Peak:
        peak = self.visit(cell, log_f0)
        return self.climb(peak) if self.matters(peak, floor - 0.1 * self.gain(cell)) else peak

    def _is_new(self, log_f0: float, peaks: list[Peak]) -> bool:
        """Whether a point is on the grid, and clear of the peaks visited."""
        return self.grid.edges[0] < log_f0 < self.grid.edges[-1] and all(
            min(abs(log_f0 - peak.log_f0), abs(log_f0 - self.grid.nodes[peak.seed]))
            > 1.5 * self.grid.step
            for peak in peaks
        )

    def _challenge(self, best: Peak, floor: float, rival: tuple[int, float | None]) -> Peak:
        """Visit a rival, and climb it if it may win. A harmonic relative is placed by `best`."""
        cell, log_f0 = rival
        ratio = np.exp(self.grid.nodes[cell] - best.log_f0)
        simple = Fraction(max(ratio, 1 / ratio)).limit_denominator(3)
        related = best.log_f0 + np.sign(ratio - 1) * np.log(float(simple))
        near = abs(related - self.grid.nodes[cell]) < self.grid.step + 3 * best.sd
        peak = self.visit(cell, related if near and self._is_new(related, []) else log_f0)
        gain = best.height - self._bases[best.leader[0]].max()
        margin = CONTENTION + max(gain, 0) * (0 if near else 0.01)
        matters = peak.height > best.height - margin and self.matters(peak, floor)
        return self.climb(peak) if matters else peak
