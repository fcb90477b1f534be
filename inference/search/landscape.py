"""log P(A, log f0) as some anchors see it: screened everywhere, and exact on request."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...models.arrays import Array, log_sum_exp
from ...models.mixture import Component
from ...models.period import PeriodPrior
from ..laplace import scoring
from ..laplace.anchor import Anchor
from ..threads import spread
from . import tuning
from .screen import Grid, local_maxima, parabola, screen


def best_total(components: Array) -> float:
    """From (anchor, snr, timbre, shape): each component at its best anchor, summed."""
    return float(log_sum_exp(components.max(axis=0)))


def leader(components: Array, f0_hz: float) -> tuple[int, Component]:
    """From the same: the best anchor, and its best component."""
    anchor, *place = map(int, np.unravel_index(components.argmax(), components.shape))
    return anchor, Component(f0_hz, *place)


@dataclass(frozen=True, eq=False)
class Peak:
    """A maximum of log P(A, log f0), or a first guess at one if it is not `climbed`.

    `cell` is where on the grid it was first seen.
    """

    log_f0: float
    height: float
    sd: float
    components: Array
    cell: int
    climbed: bool = False

    @property
    def log_mass(self) -> float:
        """The integral of a Gaussian of this height and width."""
        return self.height + float(np.log(np.sqrt(2 * np.pi) * self.sd))

    @property
    def wanted(self) -> Array:
        """The components that matter here, each at its best anchor."""
        best = self.components == self.components.max(axis=0)
        return best & (self.components > self.components.max() - tuning.COMPONENT_MARGIN)

    @property
    def leader(self) -> tuple[int, Component]:
        """The best anchor, and its best component."""
        return leader(self.components, float(np.exp(self.log_f0)))


class Landscape:
    """log P(A, log f0 | periodic) over a grid's range.

    Parameters
    ----------
    prior
        The period's. The search for modes gives none, and then every octave is as likely as any other.
    rough
        Score only the broadest shape, which is enough to tell which peaks lead.
    """

    def __init__(
        self,
        anchors: list[Anchor],
        grid: Grid,
        prior: PeriodPrior | None = None,
        rough: bool = False,
    ) -> None:
        self.anchors, self.grid, self.prior, self.mixture = anchors, grid, prior, grid.mixture
        self._screens = spread(lambda anchor: screen(anchor, grid), anchors)
        self.bases = np.array([log_sum_exp(anchor.base, axis=2) for anchor in anchors])
        self._shapes = np.zeros(self.mixture.shape[1:], bool)
        self._shapes[..., self.mixture.source.broadest] = True
        self._margin = self._class_margin = tuning.UNSEEN_BY_SCREEN
        if rough or self._shapes.all():
            self._margin, self._class_margin = tuning.ROUGH_MARGIN, tuning.ROUGH_CLASS_MARGIN
        self._shapes = (self._shapes | (not rough)) & np.isfinite(self.mixture.log_weights[0])

    def log_prior(self, log_f0: Array) -> Array:
        """The prior's density in log f0."""
        if self.prior is None:
            return np.full_like(log_f0, tuning.EVERY_OCTAVE)
        return self.prior.continued(np.exp(log_f0)) - log_f0

    @cached_property
    def _by_anchor(self) -> Array:
        """(anchor, node): the screen's heights."""
        return np.array([own.heights for own in self._screens]) + self.log_prior(self.grid.nodes)

    @cached_property
    def screened(self) -> Array:
        """The approximate height at every node."""
        excess = self._by_anchor - self.bases.max(axis=(1, 2))[:, None] - tuning.VAST_GAIN
        return np.max(self._by_anchor - tuning.SCREEN_ERROR * np.maximum(excess, 0), axis=0)

    @cached_property
    def inside(self) -> Array:
        """Whether each cell is in the prior's range."""
        low, high = np.log(self.prior.range_hz) if self.prior else self.grid.edges[[0, -1]]
        return (self.grid.edges[1:] > low) & (self.grid.edges[:-1] < high)

    @cached_property
    def maxima(self) -> Array:
        """The cells at which the screen has a maximum, highest first.

        One outside the prior's range counts only if it clearly beats a background alone.
        """
        inside = self.inside
        heights = self.screened + np.where(inside, 0, tuning.OUTSIDE)
        if inside.any() and not inside.all():
            alone = max(anchor.no_pitch_estimate() for anchor in self.anchors)
            weak = heights + np.log(self.grid.step) < alone - tuning.BESIDE_THE_FLOOR
            heights[~inside & weak] = -np.inf
        return local_maxima(heights)

    def gain(self, cell: int) -> float:
        """The most that the screen credits to a source in a cell."""
        return max(float(own.at(cell).max()) for own in self._screens)

    def plausible(self, cell: int) -> Array:
        """The components that the screen does not rule out near a cell."""
        gains = np.array([own.at(cell) for own in self._screens])
        classes, margin, near = gains + self.bases, self._margin, self._class_margin
        tops, doubt, floor = np.empty((3, *classes.shape))
        for rows, _ in self.mixture.source.places:  # the screen errs in its own way for each kind
            ranked = np.sort(classes[..., rows].reshape(len(classes), -1))[:, None]
            tops[..., rows] = ranked[..., -1:]
            floor[..., rows] = ranked[..., -tuning.MOST_DOUBTFUL_CLASSES :][..., :1]
            doubt[..., rows] = gains[..., rows].max(axis=(1, 2), keepdims=True, initial=0)
        doubt *= tuning.SCREEN_ERROR
        misranking = np.minimum(doubt, np.maximum(tuning.MISRANKED_SHARE * doubt, tuning.MISRANKED))
        floor = np.minimum(tops - near, np.maximum(tops - misranking, floor))
        running = tops + 2 * doubt >= np.max(tops - 2 * doubt) - margin
        for index, anchor in enumerate(self.anchors):
            if anchor.f0_hz:
                ratio = np.exp(abs(self.grid.nodes[cell] - np.log(anchor.f0_hz)))
                is_multiple = abs(ratio / np.rint(ratio) - 1) < tuning.OWN_TOLERANCE
                running[index] |= is_multiple and ratio < tuning.OWN_MULTIPLES
        return ((classes >= floor) & running)[..., None] & self._shapes

    def components(self, log_f0: float, wanted: Array) -> Array:
        """The exact height of each wanted (anchor, snr, timbre, shape)."""
        form = self.mixture.covariances(float(np.exp(log_f0)))
        scores = [a.score([form], mask)[0] for a, mask in zip(self.anchors, wanted, strict=True)]
        return np.array(scores) + self.log_prior(np.array(log_f0))

    def height(self, log_f0: float, wanted: Array) -> float:
        """The exact height, from the wanted components."""
        return best_total(self.components(log_f0, wanted))

    def flops(self, cell: int) -> float:
        """Roughly the arithmetic that the exact height in a cell takes."""
        form = self.mixture.covariances(float(np.exp(self.grid.nodes[cell])))
        counts, hidden = self.plausible(cell).sum(axis=(0, 1)), self.anchors[0].likelihood.hides
        return scoring.flops(form, self.mixture.samples, hidden, counts)

    def is_cheap(self, cell: int) -> bool:
        """Whether an exact height there takes no more than a few milliseconds."""
        return self.flops(cell) < tuning.CHEAP_FLOPS

    def visit(self, cell: int, log_f0: float | None = None) -> Peak:
        """The exact height at a point, by default where the screen puts a cell's peak."""
        wanted = self.plausible(cell)
        # Of the anchors in the running, the one with the faintest background is the most precise.
        faintness = np.where(wanted.any(axis=(1, 2, 3)), self.bases.max(axis=(1, 2)), np.inf)
        heights = self._by_anchor[np.argmin(faintness)]
        first = max(cell - 2, 0)
        top = int(np.clip(first + np.argmax(heights[first : cell + 3]), 1, heights.size - 2))
        guess, _, sd = parabola(self.grid.nodes[top - 1 : top + 2], heights[top - 1 : top + 2])
        if log_f0 is None:
            log_f0 = float(np.clip(guess, *self.grid.edges[[top - 1, top + 2]]))
        components = self._bounded(cell, log_f0, wanted)
        return Peak(log_f0, best_total(components), min(sd, self.widest(log_f0)), components, cell)

    def _bounded(self, cell: int, log_f0: float, wanted: Array) -> Array:
        """`components`, but an anchor with no pitch is left out if it cannot come near the others."""
        has_period = np.array([bool(anchor.f0_hz) for anchor in self.anchors])
        found = self.components(log_f0, wanted & has_period[:, None, None, None])
        doubts = [tuning.SCREEN_ERROR * own.at(cell).max(initial=0) for own in self._screens]
        reach = self._by_anchor[:, cell] + tuning.BOUND_DOUBTS * np.array(doubts) + self._margin
        if not (rest := wanted & (~has_period & (reach > found.max()))[:, None, None, None]).any():
            return found
        return np.maximum(found, self.components(log_f0, rest))

    def visit_at(self, f0_hz: float) -> Peak:
        """The exact height at one period."""
        return self.visit(self.grid.cell(np.log(f0_hz)), np.log(f0_hz))

    def widest(self, log_f0: float) -> float:
        """Half the main lobe of the fundamental alone, which is the broadest a peak can be."""
        lobe = 0.5 * self.mixture.window.rate_hz / self.mixture.samples / float(np.exp(log_f0))
        return min(lobe, tuning.WIDEST_PEAK) + self.mixture.source.linewidth

    def climb(self, peak: Peak) -> Peak:
        """Find the top and the width, by parabolas through the best point and its neighbours."""
        low, high = self.grid.edges[[0, -1]]
        known, wanted, widest = {peak.log_f0: peak.height}, peak.wanted, self.widest(peak.log_f0)
        top, sd, reach = peak.log_f0, min(peak.sd, (high - low) / 8), tuning.PROBE_SDS
        for _ in range(tuning.CLIMB_STEPS):
            points = sorted(known)
            best = max(points, key=known.__getitem__)
            at = points.index(best)
            near = points[max(at - 1, 0) : at + 2]
            if len(near) == 3:
                top, height, sd = parabola(np.array(near), np.array([known[u] for u in near]))
                sd = min(sd, widest)
                far = [u for u in near if abs(u - top) > tuning.QUADRATIC_SDS * sd]
                todo = [top + reach * sd * np.sign(u - best) for u in far]
                todo = [top] if abs(top - best) > tuning.ON_THE_TOP_SDS * sd else todo
            else:  # the best point is at an end, so step on, further each time
                top, height = best, known[best]
                stride = min(3 * np.ptp(near), widest) if len(near) == 2 else reach * sd
                todo = [best - stride] * (at == 0) + [best + stride] * (at == len(points) - 1)
            todo = [u for u in np.clip(todo, low, high) if u not in known]
            if not todo:
                break
            known.update(zip(todo, spread(lambda u: self.height(u, wanted), todo), strict=True))
        if abs(top - peak.log_f0) <= tuning.SAME_PEAK_SDS * sd:
            return Peak(top, height, sd, peak.components, peak.cell, climbed=True)
        components = self.components(top, self.plausible(self.grid.cell(top)) | wanted)
        return Peak(top, best_total(components), sd, components, peak.cell, climbed=True)
