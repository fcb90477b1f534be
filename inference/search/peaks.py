"""Which of a landscape's peaks to visit, and which of those to climb."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from ..threads import spread
from . import tuning
from .landscape import Landscape, Peak

Place = tuple[int, float | None]
"""A cell, and a point in it if one is known better than the screen knows it."""


def find_peaks(
    landscape: Landscape, least: int, most: int, floor: float = -np.inf, rivals: int = 0
) -> list[Peak]:
    """The leading peaks by mass. Those in contention with the best and with `floor` are climbed.

    Parameters
    ----------
    least, most
        How many peaks to visit in any case, and how many of the screen's maxima to consider.
    rivals
        How many of the runners-up must be the true ones, however far behind they are.
    """
    return _Finder(landscape, floor).run(least, most, rivals)


@dataclass(frozen=True)
class _Finder:
    landscape: Landscape
    floor: float

    def run(self, least: int, most: int, rivals: int) -> list[Peak]:
        landscape, grid, screened = self.landscape, self.landscape.grid, self.landscape.screened
        first, *queue = map(int, landscape.maxima[:most])
        peaks = spread(self._start, self._starts(first))
        lead = max(p.log_mass - screened[p.cell] for p in peaks) + self._doubt(first)
        hopeless = self.floor - tuning.BESIDE_THE_FLOOR - lead
        while True:
            best, *others = distinct = self._distinct(peaks)
            # The screen is too blunt to choose among a strong period's multiples.
            strong = min(best.log_mass - self.floor, landscape.gain(best.cell)) > tuning.CONTENTION
            others = others[:rivals] if strong else []
            if len(peaks) >= least:
                lowest = screened[best.cell] - 2 * tuning.CONTENTION
                lowest = min([lowest, *(screened[peak.cell] for peak in others)])
                queue = [cell for cell in queue if screened[cell] > lowest]
            queue = [c for c in queue if screened[c] > hopeless or landscape.is_cheap(c)]
            queue = [cell for cell in queue if self._is_new(grid.nodes[cell], peaks)]
            todo = self._relatives(best, tuning.RELATIVES[: 1 + least], peaks) if strong else []
            if not todo:
                todo, queue = [(cell, None) for cell in queue[:2]], queue[2:]
            if not todo:
                return distinct
            peaks += spread(partial(self._challenge, best), todo)

    def _starts(self, first: int) -> list[Place]:
        """The screen's best, and the periods that have backgrounds of their own, which it slights."""
        anchors = self.landscape.anchors if self.landscape.mixture.background.is_fitted else []
        own = [np.log(anchor.f0_hz) for anchor in anchors if anchor.f0_hz]
        starts = {first: None} | {
            self.landscape.grid.cell(u): u for u in own if self._is_new(u, [])
        }
        if any(0 < abs(cell - first) <= 2 * tuning.CELLS_PER_LOBE - 1 for cell in starts):
            del starts[first]
        return list(starts.items())

    def _doubt(self, cell: int) -> float:
        """How much higher a peak may be than it first looks."""
        return 2 * tuning.SCREEN_ERROR * self.landscape.gain(cell)

    def _climb_if_it_matters(self, peak: Peak, floor: float) -> Peak:
        mass = peak.log_mass + tuning.OUTSIDE * (not self.landscape.inside[peak.cell])
        matters = mass > floor - tuning.BESIDE_THE_FLOOR or self.landscape.is_cheap(peak.cell)
        return self.landscape.climb(peak) if matters else peak

    def _start(self, place: Place) -> Peak:
        return self._climb_if_it_matters(
            self.landscape.visit(*place), self.floor - self._doubt(place[0])
        )

    def _relatives(self, peak: Peak, ratios: tuple[float, ...], peaks: list[Peak]) -> list[Place]:
        points = peak.log_f0 + np.log(ratios)
        return [(self.landscape.grid.cell(u), u) for u in points if self._is_new(u, peaks)]

    def _is_new(self, log_f0: float, peaks: list[Peak]) -> bool:
        """Whether a point is on the grid, and over half a lobe from the peaks visited."""
        grid = self.landscape.grid
        return grid.edges[0] < log_f0 < grid.edges[-1] and all(
            min(abs(log_f0 - peak.log_f0), abs(log_f0 - grid.nodes[peak.cell]))
            > tuning.CELLS_PER_LOBE * grid.step
            for peak in peaks
        )

    def _challenge(self, best: Peak, place: Place) -> Peak:
        """Visit a rival, and climb it if it may win. A harmonic relative is placed by `best`."""
        (cell, log_f0), landscape = place, self.landscape
        node = landscape.grid.nodes[cell]
        ratio = np.exp(node - best.log_f0)
        simple = Fraction(max(ratio, 1 / ratio)).limit_denominator(tuning.SIMPLEST_RATIOS)
        related = best.log_f0 + np.sign(ratio - 1) * np.log(float(simple))
        near = abs(related - node) < landscape.grid.step + 3 * best.sd
        peak = landscape.visit(cell, related if near and self._is_new(related, []) else log_f0)
        gain = max(best.height - landscape.bases[best.leader[0]].max(), 0)
        margin = tuning.CONTENTION + (0 if near else tuning.OFF_THE_TOP * gain)
        return (
            self._climb_if_it_matters(peak, self.floor)
            if peak.height > best.height - margin
            else peak
        )

    def _distinct(self, peaks: list[Peak]) -> list[Peak]:
        """By mass, without those that are a higher one again, or a mere ripple far down its flank."""
        kept: list[Peak] = []
        for peak in sorted(peaks, key=lambda peak: -peak.log_mass):
            reaches = (
                self.landscape.widest(higher.log_f0)
                if peak.height < higher.height - tuning.CONTENTION
                else tuning.SAME_PEAK_SDS * higher.sd
                for higher in kept
            )
            if all(
                abs(peak.log_f0 - k.log_f0) >= reach for k, reach in zip(kept, reaches, strict=True)
            ):
                kept.append(peak)
        return kept
