"""Any rectifier at the same speed: its PyTensor expression, compiled to a cubic spline.

Knots are the floating-point numbers with a short mantissa, so they are dense near zero, reach far
out, and a value's bits are the index of its interval.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import Array, filler
from ..lanes import fours, load, store
from ..symbolic.pieces import Piece, evaluate, require, slope_of

_SHIFT = 23 - 6  # six bits of a float32's mantissa: 64 knots an octave
_FIRST, _LAST = (int(np.float32(2.0**power).view(np.int32)) >> _SHIFT for power in (-14, 16))
_SIDE = _LAST - _FIRST + 1
_CHUNK = 512


@dataclass(frozen=True, eq=False)
class Rectifier:
    """r and its derivatives, within about 1e-9 of the expression for the soft rectifier."""

    cubics: Array
    """(interval, power): in the distance from the knot that is nearer to zero."""
    is_linear: bool

    @cached_property
    def _tables(self) -> dict[np.dtype, Array]:
        return {np.dtype(dtype): self.cubics.astype(dtype).ravel() for dtype in (np.float32, float)}

    def __call__(self, motion: Array) -> tuple[Array, Array]:
        """r and r′ at each value."""
        both = np.empty((2, motion.size + _CHUNK), motion.dtype)
        scratch = np.zeros(_CHUNK, np.int32), np.zeros(_CHUNK, motion.dtype)
        _interpolate(motion.ravel(), self._tables[motion.dtype], *scratch, both)
        value, slope = both[:, : motion.size].reshape(2, *motion.shape)
        return value, slope

    def bend(self, motion: Array) -> Array:
        """r″ at each value."""
        step = 1e-5
        return (self(motion + step)[1] - self(motion - step)[1]) / (2 * step)


@lru_cache(maxsize=16)
def compile_rectifier(rectify: Piece) -> Rectifier:
    """Match the expression's value and slope at both ends of every interval."""
    edges = (np.arange(_FIRST, _LAST + 2, dtype=np.int32) << _SHIFT).view(np.float32).astype(float)
    edges[0] = 1e-30  # either side of zero has its own slope, as a hard rectifier needs
    ends = np.array([[edges[:-1], -edges[:-1]], [edges[1:], -edges[1:]]]).reshape(2, -1)
    with np.errstate(over="ignore"):
        value, slope = evaluate(rectify, ends), evaluate(slope_of(rectify, 0), ends)
    width = ends[1] - ends[0]
    secant = (value[1] - value[0]) / width
    quadratic = (3 * secant - 2 * slope[0] - slope[1]) / width
    cubic = (slope[0] + slope[1] - 2 * secant) / width**2
    cubics = np.column_stack([value[0], slope[0], quadratic, cubic])
    cubics[[_SIDE - 1, -1], 2:] = 0  # straight on beyond the last knots
    return Rectifier(cubics, is_linear=bool(np.ptp(slope) < 1e-12))


def check_rectifier(piece: Piece) -> None:
    """Refuse a user's rectifier that the engines could not follow."""
    motion = np.outer([1, -1], np.geomspace(1e-9, 7e4, 400)).ravel()
    values = evaluate(piece, motion)
    require(
        np.isfinite(values), "rectifier", "finite (pt.softplus does not overflow)", motion=motion
    )
    if np.ptp(values) == 0:
        raise ValueError("the rectifier must vary with the motion")
    slopes = evaluate(slope_of(piece, 0), motion)
    require(np.isfinite(slopes), "rectifier", "differentiable, with a finite slope", motion=motion)
    # The spline would hide a jump or a very fine ripple.
    motion = np.linspace(-30, 30, 60001)
    values = evaluate(piece, motion)
    close = np.abs(compile_rectifier(piece)(motion)[0] - values) < 2e-3 * np.ptp(values)
    steady = np.abs(np.diff(values, append=values[-1])) < 0.05 * np.ptp(values)
    require(close & steady, "rectifier", "continuous", motion=motion)


@filler
def _interpolate(motion: Array, table: Array, starts: Array, offsets: Array, out: Array) -> None:
    for first in range(0, motion.size, _CHUNK):
        some = motion[first : first + _CHUNK]
        for i in range(some.size):
            bits = int(np.float32(some[i]).view(np.int32))
            place = np.int32(min(max((bits & 0x7FFFFFFF) >> _SHIFT, _FIRST), _LAST))
            knot = np.int32((place > _FIRST) * (place << _SHIFT | bits & -(2**31))).view(np.float32)
            starts[i], offsets[i] = 4 * (place - _FIRST + _SIDE * (bits < 0)), some[i] - knot
        for i in range(0, some.size, 8):
            constant, linear, quadratic, cubic = fours(table, starts, i)
            offset = load(offsets, i, 8)
            inner = cubic * offset
            middle = quadratic + inner
            outer = linear + middle * offset
            store(out, (0, first + i), constant + outer * offset)
            store(out, (1, first + i), outer + (middle + inner) * offset)
