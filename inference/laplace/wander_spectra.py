"""The periodograms that a wandering source is expected to give, whatever the sound.

Frequencies are in half bins, which are pooled where the source's bands are wide.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ...models.arrays import Array, filler, inline
from ...models.part import Window
from ...models.sources.spectra import Wander
from ..threads import spread

RUN = 32
"""Points come in runs of so many, which leaves the vectorised loops no remainder."""
_TAPERED = 0.25
"""Of the window. It costs 0.4 dB, and a line's leakage is then 55 dB down at the end of its reach."""
_LOBE, _REACH = 5.0, 6.0
"""A band is followed to `_REACH` times its spread: the root sum of squares of its SD and `_LOBE`."""
_ROWS, _COLUMNS = 128, 512
"""Of the table of bands' shapes, which is then good to 0.1%."""
_POOL = 0.7
"""In a band's SDs: neighbouring frequencies this close are scored together."""
_NOTHING = 1e-8
"""A partial with this share of the power is below any background."""


def tukey(samples: int) -> Array:
    """Tukey's, without its zeros. SciPy's would add a second to every command's start."""
    places = np.linspace(0, 1, samples + 2)[1:-1]
    return np.sin(np.pi * np.minimum(np.minimum(places, 1 - places) / _TAPERED, 0.5)) ** 2


@cache
def _band_shapes() -> Array:
    """(SD over spread, offset over spread): a band's expected periodogram, times its spread."""
    taper = tukey(1024)
    overlap = np.correlate(taper, taper, "full")[taper.size - 1 :] / (taper @ taper)
    shares, step = np.linspace(0, 1, _ROWS)[:, None], _LOBE / 512
    lags = (np.arange(512) + 0.5) * step  # in windows, times the spread in bins
    windows = 2 * lags / _LOBE * np.sqrt(1 - shares**2)
    seen = np.interp(windows * taper.size, np.arange(taper.size), overlap, right=0)
    waves = np.cos(2 * np.pi * np.outer(lags, np.linspace(0, _REACH, _COLUMNS)))
    shapes = 2 * step * (seen * np.exp(-2 * (np.pi * shares * lags) ** 2)) @ waves
    return np.pad(np.maximum(shapes, 0), ((0, 1), (0, 1))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Axis:
    """Points that each pool some half bins.

    Attributes
    ----------
    firsts, centres, counts
        Each point's first half bin, its middle, and its worth in independent bins.
    points
        The point of each half bin.
    """

    firsts: Array
    centres: Array
    counts: Array
    points: Array


@lru_cache(maxsize=16)
def axis_of(window: Window, width: float) -> Axis:
    """For bands whose SD is this share of their frequency."""
    samples, bounds = window.samples, [0]
    while bounds[-1] < samples:
        bounds.append(min(bounds[-1] + max(int(_POOL * width * bounds[-1]), 1), samples))
    firsts, sizes = np.array(bounds[:-1]), np.diff(bounds)
    centres, counts = np.array([firsts + (sizes - 1) / 2, sizes / 2], np.float32)
    return Axis(firsts, centres, counts, np.repeat(np.arange(sizes.size), sizes))


@dataclass(frozen=True, eq=False)
class Expected:
    """A source's spectra at some periods.

    Attributes
    ----------
    pulses
        (period, cosine or sine, shape, order), as in `Wander`.
    spectra
        (period, bands or noise, timbre, point). A source with no pulses has no noise.
    spans
        (period, timbre, first or last): the runs of points that have any power.
    """

    cycles: Array
    pulses: Array
    spectra: Array
    spans: Array

    @classmethod
    def of(cls, blocks: list[tuple[Array, Wander, Wander]]) -> Expected:
        """From blocks of f0 in cycles a sample, over which the spectrum blends from one to another."""
        cycles, like = np.concatenate([own for own, *_ in blocks]), blocks[0][1]
        axis, planes = axis_of(like.window, like.width), 2 if like.pulses.size else 1
        runs = -(-axis.firsts.size // RUN)
        spectra = np.zeros((cycles.size, planes, len(like.coherence), runs * RUN), np.float32)

        def fill(block: tuple[Array, Wander, Wander], out: Array) -> Array:
            own, lower, upper = block
            shares = np.zeros((2, 2, *lower.coherence.shape), np.float32)
            for both, end in zip(shares, (lower, upper), strict=True):
                kept = end.lines.shares * end.coherence
                both[..., : kept.shape[1]] = np.array([kept, end.lines.shares - kept])
            shares[shares < _NOTHING] = 0
            blend = (np.arange(own.size, dtype=np.float32)[:, None, None, None] + 0.5) / own.size
            lines = 2 * like.window.samples * own[:, None, None] * lower.lines.ratios
            tables = _band_shapes(), axis.centres, axis.points, np.empty_like(axis.centres)
            _fill(lines, shares[0] + blend * (shares[1] - shares[0]), like.width, *tables, out)
            return out.reshape(*out.shape[:-1], runs, RUN).any(axis=(1, 4))

        sizes = [own.size for own, *_ in blocks]
        jobs = zip(blocks, np.split(spectra, np.cumsum(sizes[:-1], dtype=int)), strict=True)
        used = np.concatenate(spread(lambda job: fill(*job), jobs))
        pulses = np.repeat([lower.pulses for _, lower, _ in blocks], sizes, axis=0)
        return cls(cycles, pulses.astype(np.float32), spectra, spans_of(used))


def spans_of(used: Array) -> Array:
    """The first point and the one past the last, from which runs along the last axis are used."""
    ends = used.argmax(axis=-1), used.shape[-1] - used[..., ::-1].argmax(axis=-1)
    return RUN * np.stack(ends, axis=-1)


@filler
def _fill(
    lines: Array,
    shares: Array,
    width: float,
    shapes: Array,
    centres: Array,
    points: Array,
    band: Array,
    out: Array,
) -> None:
    timbres = shares.shape[2] // lines.shape[1]
    for i in range(len(lines)):
        for series in range(lines.shape[1]):
            some, own = slice(series * timbres, (series + 1) * timbres), lines[i, series]
            _bands(own, shares[i, 0, some], width, shapes, centres, points, band, out[i, 0, some])
            if out.shape[1] > 1:
                _noises(own, shares[i, 1, some], centres, out[i, 1, some])


@inline
def _bands(
    lines: Array,
    shares: Array,
    width: float,
    shapes: Array,
    centres: Array,
    points: Array,
    band: Array,
    out: Array,
) -> None:
    """Fill in each timbre's bands, as a density over half bins."""
    for k, line in enumerate(lines):
        most = np.float32(0)
        for timbre in range(len(out)):
            most = max(most, shares[timbre, k])
        if line >= points.size or most == 0:
            continue
        spread = np.sqrt((width * line) ** 2 + _LOBE**2)
        first = np.uint32(points[max(int(line - _REACH * spread), 0)])
        last = np.uint32(points[min(int(line + _REACH * spread), points.size - 1)] + 1)
        depth = width * line / spread * (_ROWS - 1)
        above, below, down = shapes[int(depth)], shapes[int(depth) + 1], np.float32(depth % 1)
        scale = np.float32((_COLUMNS - 1) / _REACH / spread)
        for j in range(first, last):
            place = min(abs(centres[j] - np.float32(line)) * scale, np.float32(_COLUMNS - 1))
            column = int(place)
            left = above[column] + down * (below[column] - above[column])
            right = above[column + 1] + down * (below[column + 1] - above[column + 1])
            band[j] = left + (place - np.float32(column)) * (right - left)
        for timbre in range(len(out)):
            share = shares[timbre, k] / np.float32(spread)
            for j in range(first, last):
                out[timbre, j] += share * band[j]


@inline
def _noises(lines: Array, shares: Array, centres: Array, out: Array) -> None:
    """The same for the noise, which runs straight from nothing, through each line, to nothing."""
    first, low = np.uint32(0), 0.0
    for k in range(lines.size + 1):
        high, last = lines[k] if k < lines.size else low + lines[0], first
        while last < centres.size and centres[last] < high:
            last = np.uint32(last + 1)
        for timbre in range(len(out) if last > first else 0):
            left = np.float32(shares[timbre, k - 1] / (high - low) if k else 0.0)
            right = shares[timbre, k] / (high - low) if k < lines.size else 0.0
            slope = np.float32((right - left) / (high - low))
            for j in range(first, last):
                out[timbre, j] = left + slope * (centres[j] - np.float32(low))
        first, low = last, high
