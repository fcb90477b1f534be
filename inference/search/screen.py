"""A cheap approximation of the evidence, on a grid dense enough to hold every peak.

It treats harmonics as independent and ignores the impulse response's decay, so a period's score is
a weighted sum of the periodogram along a comb, or over a source's bands. It only says
where the exact evidence is needed.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, singledispatch
from itertools import pairwise
from typing import Any

import numpy as np

from ...models.arrays import Array, log_sum_exp
from ...models.mixture import Mixture
from ...models.sources.impulse_response import MAX_PERIOD_SAMPLES, TAPER_FROM
from ...models.sources.spectra import Bands, Lines, Spectrum, Wander
from ..laplace.anchor import Anchor
from ..laplace.gaussian import Marginal
from ..laplace.periodogram import Periodogram, comb, cubic_at
from ..laplace.wander import Heard
from ..laplace.wander_spectra import Expected
from ..threads import spread
from . import tuning

_UNITS = np.eye(4).tolist()
_CACHED = 60_000
"""How many numbers are summed at a time, which keeps them in the cache."""


def local_maxima(values: Array) -> Array:
    """The indices of the maxima, the ends included, highest first."""
    padded = np.pad(values, 1, constant_values=-np.inf)
    maxima = np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))
    return maxima[np.argsort(-values[maxima])]


def parabola(points: Array, heights: Array) -> tuple[float, float, float]:
    """The top, its height and the SD; or the middle point, with no SD, if there is no top."""
    slopes = np.diff(heights) / np.diff(points)
    bend = 2 * (slopes[0] - slopes[1]) / (points[2] - points[0])
    if not bend > 0:
        return points[1], heights[1], np.inf
    top = (points[0] + points[1]) / 2 + slopes[0] / bend
    return top, heights[1] + 0.5 * bend * (top - points[1]) ** 2, bend**-0.5


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells of equal width in log f0, a third of the narrowest main lobe that a peak can have."""

    mixture: Mixture
    low_hz: float
    high_hz: float
    fineness: float = 1

    @classmethod
    def of_all_periods(cls, mixture: Mixture, low_hz: float = tuning.LOWEST_HZ) -> Grid:
        """All that the window can show, so that a sound is explained by its own period if it has one."""
        samples, rate_hz = mixture.window
        low_hz = max(
            low_hz, rate_hz / MAX_PERIOD_SAMPLES, tuning.FEWEST_PERIODS * rate_hz / samples
        )
        return cls(mixture, low_hz, TAPER_FROM * rate_hz / 2)

    @cached_property
    def edges(self) -> Array:
        """The cells' edges, in log f0."""
        width = min(kind.linewidth for kind in self.mixture.source.kinds)
        lobes = min(self.mixture.samples, 2 / (width + 1e-300))
        count = tuning.CELLS_PER_LOBE * self.fineness * lobes * np.log(self.high_hz / self.low_hz)
        return np.linspace(np.log(self.low_hz), np.log(self.high_hz), max(int(count), 16) + 1)

    @property
    def step(self) -> float:
        """A cell's width."""
        return float(self.edges[1] - self.edges[0])

    @cached_property
    def nodes(self) -> Array:
        """The cells' centres, in log f0."""
        return self.edges[:-1] + self.step / 2

    def cell(self, log_f0: float) -> int:
        """The cell that holds a point, or the nearest."""
        return int(np.clip((log_f0 - self.edges[0]) / self.step, 0, self.nodes.size - 1))

    def clip(self, f0_hz: float) -> float:
        """The nearest pitch on the grid's range."""
        return float(np.clip(f0_hz, self.low_hz, self.high_hz))

    @cached_property
    def kinds(self) -> list[Grid]:
        """For each of the source's kinds, a grid that is no finer than it needs."""
        return [self if k is self.mixture else replace(self, mixture=k) for k in self.mixture.kinds]

    @cached_property
    def lowest(self) -> Any:
        """The source's spectrum at the lowest edge."""
        return self.mixture.spectrum(self.low_hz)

    @cached_property
    def knots(self) -> list[tuple[int, Any]]:
        """A few cells' lower edges, with the source's spectrum at each."""
        blocks = int(np.ceil(tuning.KNOTS_PER_OCTAVE * np.log2(self.high_hz / self.low_hz)))
        cells = np.unique(np.linspace(0, self.nodes.size, blocks + 1).astype(int))[1:]
        return [
            (0, self.lowest),
            *((c, self.mixture.spectrum(float(np.exp(self.edges[c])))) for c in cells),
        ]


@dataclass(frozen=True, eq=False)
class Screen:
    """One anchor's approximate evidence on a grid.

    Attributes
    ----------
    gains
        For each kind, on its own grid, (snr, timbre, node): each class's gain over the anchor's base.
    heights
        At each node, the log of the total over all the components.
    """

    gains: list[Array]
    heights: Array

    def at(self, cell: int) -> Array:
        """(snr, timbre): the gains in a cell."""
        found = []
        for gains in self.gains:
            place = (cell + 0.5) * gains.shape[-1] / self.heights.size - 0.5
            first = min(max(int(place) - 1, 0), gains.shape[-1] - 4)
            weights = [cubic_at(a, b, c, d, place - first - 1) for a, b, c, d in _UNITS]
            found.append(gains[..., first : first + 4] @ weights)
        return np.hstack(found)


def screen(anchor: Anchor, grid: Grid) -> Screen:
    """It is kept with the anchor, as is that of each of the source's kinds."""
    if grid not in anchor.screens:
        anchor.screens[grid] = (_of_one_kind if len(grid.kinds) == 1 else _of_kinds)(anchor, grid)
    return anchor.screens[grid]


def _of_one_kind(anchor: Anchor, grid: Grid) -> Screen:
    powers = grid.mixture.powers
    parts = [_scores(grid.lowest, grid, own, powers[snrs]) for own, snrs in anchor.backgrounds]
    gains = np.concatenate(parts) if len(parts) > 1 else parts[0]
    base = log_sum_exp(grid.mixture.log_weights, axis=2) + anchor.alone[:, None]
    offsets = (base - base.max()).astype(np.float32)[..., None]
    blocks = np.array_split(gains, gains.size // _CACHED + 1, axis=2)
    heights = np.concatenate([log_sum_exp(block + offsets, axis=(0, 1)) for block in blocks])
    return Screen([gains], heights.astype(float) + base.max())


def _of_kinds(anchor: Anchor, grid: Grid) -> Screen:
    """Each kind's grid has the same range, and may be coarser."""
    screens, top, heights = [screen(anchor, own) for own in grid.kinds], anchor.alone.max(), []
    for own, place in zip(screens, grid.mixture.source.places, strict=True):
        places = (np.arange(grid.nodes.size) + 0.5) * own.heights.size / grid.nodes.size - 0.5
        chance = log_sum_exp(grid.mixture.log_weights[:, *place])
        heights.append(comb(own.heights - top + chance, places)[0])
    total = log_sum_exp(np.array(heights), axis=0).astype(float)
    return Screen([own.gains[0] for own in screens], total + top)


@singledispatch
def _scores(form: Spectrum, grid: Grid, marginal: Marginal, powers: Array) -> Array:
    """(power, timbre, node), for a source whose spectrum has this form."""
    raise NotImplementedError


@_scores.register
def _line_scores(form: Lines, grid: Grid, marginal: Marginal, powers: Array) -> Array:
    """Along combs, whose weights are blended between knots."""
    cycles = np.exp(grid.nodes) / grid.mixture.window.rate_hz
    return Periodogram.of(marginal).along_combs(cycles, grid.knots, powers)


@_scores.register
def _band_scores(form: Bands, grid: Grid, marginal: Marginal, powers: Array) -> Array:
    """By Whittle's likelihood."""
    periodogram = Periodogram.of(marginal)
    samples, levels = periodogram.samples, powers.astype(np.float32)[:, None, None]
    at = np.linspace(0, periodogram.whitened.size - 1, samples + 1)
    whitened, precision = (
        np.interp(at, np.arange(values.size), values).astype(np.float32)
        for values in (periodogram.whitened, periodogram.precision * 2 / samples)
    )

    def gain(f0_hz: float) -> Array:
        bands: Any = grid.mixture.spectrum(f0_hz)
        total = 1 + levels * (bands.periodograms.astype(np.float32) * precision)
        return (1 - 1 / total) @ whitened - np.log(total).sum(axis=-1)

    return np.dstack(spread(gain, np.exp(grid.nodes).tolist())) / 2  # there are two points to a bin


@_scores.register
def _wander_scores(form: Wander, grid: Grid, marginal: Marginal, powers: Array) -> Array:
    """By the source's own spectral evidence, summed over its shapes."""
    expected = _expected(tuple(grid.knots), float(grid.nodes[0]), grid.step)
    gains, weights = (
        Heard.of(marginal, form).gains(expected, powers),
        grid.mixture.log_weights[0, 0],
    )
    gains += (weights - log_sum_exp(weights)).astype(np.float32)[:, None, None, None]
    return log_sum_exp(gains, axis=0)


@lru_cache(maxsize=8)
def _expected(knots: tuple[tuple[int, Wander], ...], lowest: float, step: float) -> Expected:
    """No sound plays a part in it, so all anchors and all sounds of one length share it."""
    return Expected.of(
        [
            (np.exp(lowest + step * np.arange(first, last)) / lower.window.rate_hz, lower, upper)
            for (first, lower), (last, upper) in pairwise(knots)
        ]
    )
