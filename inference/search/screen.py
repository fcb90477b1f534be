"""A cheap approximation of the evidence, on a grid dense enough to hold every peak.

It treats harmonics as independent and ignores the impulse response's decay, so a period's score is
a weighted sum of the periodogram along a comb, or over a source's bands. It only says
where the exact evidence is needed.
"""

from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from itertools import pairwise
from typing import Any

import numpy as np

from ...models.arrays import Array, kernel, log_sum_exp
from ...models.mixture import Mixture
from ...models.sources.impulse_response import MAX_PERIOD_SAMPLES, TAPER_FROM
from ...models.sources.spectra import Bands, Lines, Spectrum, Wander
from ..laplace.anchor import Anchor
from ..laplace.gaussian import Marginal
from ..laplace.periodogram import Periodogram, rows_at
from ..laplace.wander import Heard
from ..threads import spread
from . import tuning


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


@kernel
def log_sum_rows(rows: Array, offsets: Array) -> Array:
    """log Σ exp(row + offsets), without the many terms that could not move it."""
    out = np.empty(len(rows))
    for i, row in enumerate(rows):
        top, total = -1e300, 0.0
        for k in range(row.size):
            top = max(top, row[k] + offsets[k])
        for k in range(row.size):
            term = row[k] + offsets[k] - top
            if term > -12:
                total += np.exp(np.float32(term))
        out[i] = top + np.log(total)
    return out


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


def screen(anchor: Anchor, grid: Grid) -> Array:
    """(node, snr, timbre): the approximate gain of each class of components over the anchor's base."""
    for own in grid.kinds:
        if own not in anchor.screens:
            parts = [
                _scores(own.lowest, own, marginal, anchor.mixture.powers[snrs])
                for marginal, snrs in anchor.backgrounds
            ]
            anchor.screens[own] = np.concatenate(parts, axis=1)
    if grid not in anchor.screens:
        anchor.screens[grid] = np.dstack(
            [_refined(anchor.screens[own], grid) for own in grid.kinds]
        )
    return anchor.screens[grid]


def _refined(scores: Array, grid: Grid) -> Array:
    """Scores on a grid of the same range, which may be coarser, at this one's nodes."""
    if len(scores) == grid.nodes.size:
        return scores
    places = (np.arange(grid.nodes.size) + 0.5) * len(scores) / grid.nodes.size - 0.5
    return rows_at(scores.reshape(len(scores), -1), places).reshape(-1, *scores.shape[1:])


@singledispatch
def _scores(form: Spectrum, grid: Grid, marginal: Marginal, powers: Array) -> Array:
    """(node, power, timbre), for a source whose spectrum has this form."""
    raise NotImplementedError


@_scores.register
def _line_scores(form: Lines, grid: Grid, marginal: Marginal, powers: Array) -> Array:
    """Along combs, whose weights are blended between knots."""
    periodogram = Periodogram.of(marginal)
    knots, blocks = [(cell, own, periodogram.snrs(own, powers)) for cell, own in grid.knots], []
    for (first, lines, lower), (last, _, upper) in pairwise(knots):
        both, cycles = (
            np.zeros((2, *lower.shape)),
            np.exp(grid.nodes[first:last]) / grid.mixture.window.rate_hz,
        )
        both[0], both[1, ..., : upper.shape[-1]] = lower, upper
        series = zip(lines.ratios, np.split(both, len(lines.ratios), axis=2), strict=True)
        scores = np.concatenate([periodogram.along_comb(cycles, *one) for one in series], axis=-1)
        blend = (np.arange(last - first, dtype=np.float32) + 0.5) / int(last - first)
        blocks.append(scores[:, 0] + blend[:, None, None] * (scores[:, 1] - scores[:, 0]))
    return np.concatenate(blocks)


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

    return np.array(spread(gain, np.exp(grid.nodes).tolist())) / 2  # there are two points to a bin


@_scores.register
def _wander_scores(form: Wander, grid: Grid, marginal: Marginal, powers: Array) -> Array:
    """By the source's own spectral evidence, summed over its shapes."""
    heard, weights = Heard.of(marginal, form), grid.mixture.log_weights[0, 0]

    def block(knots: tuple[tuple[int, Wander], ...]) -> Array:
        (first, lower), (last, upper) = knots
        cycles = np.exp(grid.nodes[first:last]) / form.window.rate_hz
        blend = (np.arange(last - first) + 0.5) / (last - first)
        gains = heard.gains(cycles, lower, upper, blend, powers)
        totals = log_sum_rows(gains.reshape(-1, weights.size), weights - log_sum_exp(weights))
        return totals.reshape(gains.shape[:-1]).astype(np.float32)

    return np.concatenate(spread(block, list(pairwise(grid.knots))))
