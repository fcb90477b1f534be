"""The integral over Ω: each leading peak on its own scale, and what lies between them by sampling."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..models.arrays import Array, log_sum_exp
from ..models.beliefs import Belief
from .search import tuning
from .search.landscape import Landscape, Peak
from .search.peaks import find_peaks
from .threads import Progress, quietly, spread

_FINEST_SHARE = 0.01
_MOST_PEAKS = 10
"""Of the screen's maxima. Any further mass is diffuse, and is sampled."""
_DROP = 8.0
"""In nats: a peak is followed down until 0.01% of its mass is left."""
_GAUSSIAN_WITHIN = 0.04
"""In nats: a peak whose mass is this near its parabola's is taken to be Gaussian."""
_STRIDE = 1.25
"""In SDs. The trapezoid rule at this spacing integrates a Gaussian to five figures."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A piecewise constant density over log f0."""

    low: Array
    high: Array
    log_mass: Array

    @classmethod
    def join(cls, parts: list[Cells]) -> Cells:
        """All the parts' cells together."""
        return cls(*np.concatenate([[p.low, p.high, p.log_mass] for p in parts], axis=1))

    def within(self, low: float, high: float) -> Cells:
        """The part between two values of log f0."""
        left, right = np.maximum(self.low, low), np.minimum(self.high, high)
        kept = right > left
        share = (right - left)[kept] / (self.high - self.low)[kept]
        return Cells(left[kept], right[kept], self.log_mass[kept] + np.log(share))

    @property
    def total(self) -> float:
        """The log of the whole mass."""
        return float(log_sum_exp(self.log_mass))

    def belief(self) -> Belief:
        """The same density in brief. Each cell is cut up first, so that none holds much of the mass."""
        masses = np.exp(self.log_mass - self.total)
        pieces = np.ceil(masses / _FINEST_SHARE + 1e-9).astype(int)
        own = np.repeat(np.arange(pieces.size), pieces)
        widths = ((self.high - self.low) / pieces)[own]
        steps = np.arange(own.size) - (np.cumsum(pieces) - pieces)[own] + 0.5
        return Belief(
            self.low[own] + steps * widths, (masses / pieces)[own], widths**2 / 12
        ).brief()

    def quantiles_hz(self, shares: ArrayLike) -> Array:
        """The pitches below which these shares of the mass lie."""
        edges = np.unique([self.low, self.high])
        density = np.exp(self.log_mass - self.total) / (self.high - self.low)
        # Cells may overlap or leave gaps, so add up the density's steps from edge to edge.
        steps = np.searchsorted(edges, [*self.low, *self.high])
        masses = np.cumsum(np.bincount(steps, [*density, *-density]))[:-1] * np.diff(edges)
        below = np.pad(np.cumsum(np.maximum(masses, 0)), (1, 0))
        return np.exp(np.interp(np.multiply(shares, below[-1]), below, edges))

    def interval_hz(self, level: float) -> tuple[float, float]:
        """The central interval that holds a share of the mass."""
        low, high = self.quantiles_hz([0.5 - level / 2, 0.5 + level / 2])
        return float(low), float(high)

    def credible_set_hz(self, level: float) -> list[tuple[float, float]]:
        """The intervals of highest density in Ω that together hold a share of the mass."""
        order = np.argsort(np.log(self.high - self.low) - self.log_mass - self.low)
        held = np.cumsum(np.exp(self.log_mass[order] - self.total))
        chosen = order[: np.searchsorted(held, level) + 1]
        chosen = chosen[np.argsort(self.low[chosen])]
        low, high = self.low[chosen], np.maximum.accumulate(self.high[chosen])
        gaps = np.flatnonzero(low[1:] > high[:-1] + 1e-12)
        ends = np.exp([low[[0, *(gaps + 1)]], high[[*gaps, -1]]])
        return [(float(first), float(last)) for first, last in ends.T]


@dataclass(frozen=True, eq=False)
class Hill:
    """A peak with its mass, and the stretch of log f0 for which it answers.

    `nodes` is rows of log f0 and of log weights that integrate it, or None if it is Gaussian.
    """

    peak: Peak
    cells: Cells
    span: tuple[float, float]
    nodes: Array | None

    @property
    def f0_hz(self) -> float:
        """Where the density in Ω is highest: a hair above where that in log f0 is."""
        top = self.peak.log_f0 + self.peak.sd**2
        return float(np.exp(np.clip(top, self.cells.low[0], self.cells.high[-1])))

    @property
    def log_density(self) -> float:
        """log P(A|Ω) + log p(Ω) at the top, which the pitch maximises (3.28)."""
        return self.peak.height + self.peak.log_f0


@dataclass(frozen=True, eq=False)
class Posterior:
    """P(A, log f0 | periodic) over a landscape's grid.

    Attributes
    ----------
    error
        The standard error of the log of the total mass, from sampling what lies between.
    profile
        log P(A|Ω): exact where the coordinate `exact` says so, and from the screen elsewhere.
    between
        The cells for which no hill answers, and the rows of log f0 and of log weights that sampled them.
    """

    hills: list[Hill]
    cells: Cells
    error: float
    profile: xr.DataArray
    between: tuple[Cells, Array]


def integrate(
    landscape: Landscape,
    flops: float,
    floor: float = -np.inf,
    progress: Progress = quietly,
    rivals: int = 0,
) -> Posterior:
    """Integrate a landscape.

    Parameters
    ----------
    flops
        The arithmetic that sampling between peaks may take. If that covers every cell, the result is
        the trapezoid rule's.
    floor
        A log mass, such as that of no pitch, beside which far smaller ones need no care.
    rivals
        How many runners-up to make sure of.
    """
    progress("integrating over periods", 0, 1)
    peaks = find_peaks(landscape, 1 + tuning.RIVALS, _MOST_PEAKS, floor, rivals)
    hills = _apart(spread(lambda peak: _survey(landscape, peak, peaks[0].log_mass), peaks))
    known: dict[int, float] = {}
    for _ in range(3):
        between = _Between(landscape, hills)
        share = between.cells.total - Cells.join([hill.cells for hill in hills]).total
        if share > -7 and (between.cells.total > floor - 3 or landscape.is_cheap(between.middle)):
            between.sample(flops * np.exp(min(share + 4, 0)), known, progress)
        # The screen may have slighted a peak.
        cell = int(
            np.argmax(np.where(between.exact & (between.share == 1), between.heights, -np.inf))
        )
        if not between.exact[cell] or between.heights[cell] < max(p.peak.height for p in hills):
            break
        peak = landscape.climb(landscape.visit(cell, landscape.grid.nodes[cell]))
        if any(hill.span[0] < peak.log_f0 < hill.span[1] for hill in hills):
            break
        hills = _apart([*hills, _survey(landscape, peak, peak.log_mass)])
    else:
        between = _Between(landscape, hills)
        between.sample(flops, known, progress)
    cells = Cells.join([between.cells, *(hill.cells for hill in hills)])
    error = between.error * float(np.exp(between.cells.total - cells.total))
    hills.sort(key=lambda hill: -hill.cells.total)
    return Posterior(
        hills, cells, error, _profile(landscape, hills, between), (between.cells, between.nodes)
    )


def _apart(hills: list[Hill]) -> list[Hill]:
    """Where hills overlap, the higher keeps the ground."""
    kept: list[Hill] = []
    for hill in sorted(hills, key=lambda hill: -hill.peak.height):
        top = hill.peak.log_f0
        if not any(other.span[0] <= top <= other.span[1] for other in kept):
            low = max([hill.span[0], *(other.span[1] for other in kept if other.span[1] < top)])
            high = min([hill.span[1], *(other.span[0] for other in kept if other.span[0] > top)])
            nodes = hill.nodes
            nodes = None if nodes is None else nodes[:, (nodes[0] >= low) & (nodes[0] <= high)]
            kept.append(Hill(hill.peak, hill.cells.within(low, high), (low, high), nodes))
    return kept


def _survey(landscape: Landscape, peak: Peak, best: float) -> Hill:
    """Walk down both sides of a peak that matters; take any other to be Gaussian."""
    low, high = landscape.grid.edges[[0, -1]]
    spacing = _STRIDE / landscape.grid.fineness
    if landscape.is_cheap(peak.cell):  # broad peaks are the ones that are far from Gaussian
        spacing = float(np.clip(landscape.grid.step / peak.sd, spacing / 4, spacing))
    stride, most = spacing * peak.sd, round(50 / spacing)

    guessed = peak.log_mass < best - 6 or not peak.climbed
    if not guessed and landscape.is_cheap(peak.cell):  # a climb's own height is a parabola's
        peak = replace(peak, height=landscape.height(peak.log_f0, peak.wanted))

    def walk(sign: int) -> tuple[list[float], bool]:
        """The heights on one side, and whether they end in a valley."""
        heights = [peak.height]
        while heights[-1] > peak.height - _DROP and len(heights) < most:
            at = peak.log_f0 + sign * len(heights) * stride
            if not low - stride / 2 < at < high + stride / 2:
                break
            if guessed:
                heights.append(peak.height - 0.5 * (len(heights) * spacing) ** 2)
                continue
            height = landscape.height(min(at, high), peak.wanted)
            if height > heights[-1] and heights[-1] < max(heights) - 0.5:
                return heights[1:], True
            heights.append(height)
        return heights[1:], len(heights) == most

    (left, left_open), (right, right_open) = spread(walk, [-1, 1])
    heights = np.array([*left[::-1], peak.height, *right])
    steps = np.arange(-len(left), len(right) + 1)
    # Subdivide, so that intervals and the range's ends can cut the peak anywhere.
    fine = np.arange(steps[0] - 0.5, steps[-1] + 0.5, 1 / 16)
    bowl = 0.5 * spacing**2
    shape = np.interp(fine + 1 / 32, steps, heights + bowl * steps**2) - bowl * (fine + 1 / 32) ** 2
    shape += log_sum_exp(heights) + np.log(stride) - log_sum_exp(shape)
    edges = peak.log_f0 + stride * np.append(fine, fine[-1] + 1 / 16)
    # A side that has fallen away takes the rest of its cell with it.
    grid = landscape.grid
    span = (
        edges[0] if left_open else grid.edges[grid.cell(edges[0])],
        edges[-1] if right_open else grid.edges[grid.cell(edges[-1]) + 1],
    )
    cells = Cells(edges[:-1], edges[1:], shape).within(low, high)
    if abs(cells.total - peak.log_mass) < _GAUSSIAN_WITHIN:
        return Hill(peak, cells, span, None)
    nodes = np.clip(peak.log_f0 + stride * steps[heights > heights.max() - 6], low, high)
    return Hill(peak, cells, span, np.array([nodes, np.full(nodes.size, np.log(stride))]))


class _Between:
    """The grid's cells, or shares of them, for which no hill answers."""

    def __init__(self, landscape: Landscape, hills: list[Hill]) -> None:
        self.landscape, self.error = landscape, 0.0
        edges, screened = landscape.grid.edges, landscape.screened
        self.share = np.ones(screened.size)
        for hill in hills:
            self.share -= np.diff(np.clip(edges, *hill.span)) / landscape.grid.step
        self.share = np.clip(self.share.round(6), 0, 1)
        # It lies below the peaks that were visited, so the last of them sets its level.
        last = min((hill.peak for hill in hills), key=lambda peak: screened[peak.cell])
        offset = last.height - screened[last.cell]
        self.heights = np.minimum(
            screened + (offset if offset < 0 else min(offset, 5)), last.height
        )
        self.exact, self.nodes = np.zeros(screened.size, bool), np.zeros((2, 0))

    @property
    def middle(self) -> int:
        """The cell at the median of the mass."""
        mass = np.cumsum(self.share * np.exp(self.heights - self.heights.max()))
        return int(np.searchsorted(mass, mass[-1] / 2))

    @property
    def cells(self) -> Cells:
        edges, kept = self.landscape.grid.edges, self.share > 0
        log_mass = self.heights[kept] + np.log(self.share[kept] * self.landscape.grid.step)
        return Cells(edges[:-1][kept], edges[1:][kept], log_mass)

    def sample(self, flops: float, known: dict[int, float], progress: Progress) -> None:
        """Score a systematic sample exactly, and correct the rest by a ratio estimate."""
        landscape, top = self.landscape, self.heights.max()
        weights = self.share * np.exp(0.7 * np.maximum(self.heights - top, -tuning.CONTENTION))
        typical = np.searchsorted(np.cumsum(weights), weights.sum() * np.linspace(0.02, 0.98, 9))
        count = max(flops / np.mean([landscape.flops(int(cell)) for cell in typical]), 4)
        chance = _inclusion(weights, count)
        chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0)
        chosen = np.union1d(chosen, np.flatnonzero(chance == 1))

        def score(cell: int) -> float:
            return landscape.height(landscape.grid.nodes[cell], landscape.plausible(cell))

        new = [cell for cell in chosen.tolist() if cell not in known]
        known.update(
            zip(new, spread(score, new, progress, "integrating over periods"), strict=True)
        )
        exact = np.array([known[cell] for cell in chosen.tolist()])
        drawn, top = chance[chosen] < 1, max(top, exact.max())
        cells = chosen[drawn]
        masses = np.exp([exact[drawn] - top, self.heights[cells] - top]) + 1e-150
        found, guessed = masses * self.share[cells] * landscape.grid.step / chance[cells]
        ratio = found.sum() / guessed.sum() if cells.size else 1.0
        self.heights += np.log(ratio)
        self.heights[chosen], self.exact[chosen] = exact, True
        widths = self.share[chosen] * landscape.grid.step / chance[chosen]
        self.nodes = np.array([landscape.grid.nodes[chosen], np.log(widths)])
        variance = np.sum((1 - chance[cells]) * (found - ratio * guessed) ** 2)
        self.error = float(np.sqrt(variance) * np.exp(min(top - self.cells.total, 300)))


def _inclusion(weights: Array, count: float) -> Array:
    """Chances in proportion to the weights, but at most one, that sum to `count`."""
    ordered = np.sort(weights[weights > 0])[::-1]
    if count >= ordered.size:
        return (weights > 0).astype(float)
    factors = (count - np.arange(ordered.size)) / np.cumsum(ordered[::-1])[::-1]
    return np.minimum(weights * factors[np.argmax(factors * ordered <= 1)], 1.0)


def _profile(landscape: Landscape, hills: list[Hill], between: _Between) -> xr.DataArray:
    nodes, top = landscape.grid.nodes, max(hill.peak.height for hill in hills)
    heights = np.where(between.exact, between.heights, np.minimum(landscape.screened, top - 1))
    log_f0 = np.array([*nodes, *(hill.peak.log_f0 for hill in hills)])
    values = np.array([*heights, *(hill.peak.height for hill in hills)])
    exact = np.array([*between.exact, *[True] * len(hills)])
    # Where a peak falls on a node, the later entry is the exact one.
    order = log_f0.size - 1 - np.unique(log_f0[::-1], return_index=True)[1]
    coords = {"f0_hz": np.exp(log_f0[order]), "exact": ("f0_hz", exact[order])}
    values = (values - landscape.log_prior(log_f0))[order]
    return xr.DataArray(values, coords, ["f0_hz"], name="log_evidence")
