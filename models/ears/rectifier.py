"""Any rectifier at the same speed: its PyTensor expression, compiled to a cubic spline.

Knots are the floating-point numbers with a short mantissa, so they are dense near zero, reach far
out, and a value's bits are the index of its interval.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import Array, kernel
from ..symbolic.pieces import Piece, evaluate, require, slope_of

_SHIFT = 23 - 6  # six bits of a float32's mantissa: 64 knots an octave
_FIRST, _LAST = (int(np.float32(2.0**power).view(np.int32)) >> _SHIFT for power in (-14, 16))
_SIDE = _LAST - _FIRST + 1


@dataclass(frozen=True, eq=False)
class Rectifier:
    """r and its derivatives, within about 1e-9 of the expression for the soft rectifier."""

    knots: Array
    cubics: Array
    is_linear: bool

    @cached_property
    def _tables(self) -> dict[np.dtype, Array]:
        table = np.column_stack([self.knots, self.cubics])
        return {np.dtype(precision): table.astype(precision) for precision in (np.float32, float)}

    def __call__(self, motion: Array) -> tuple[Array, Array]:
        """r and r′ at each value."""
        value, slope = np.empty_like(motion), np.empty_like(motion)
        flat = motion.reshape(-1)
        bits = flat.astype(np.float32, copy=False).view(np.int32)
        table = self._tables[motion.dtype]
        _interpolate(flat, bits, table, value.reshape(-1), slope.reshape(-1))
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
    return Rectifier(ends[0], cubics, is_linear=bool(np.ptp(slope) < 1e-12))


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


@kernel
def _interpolate(motion: Array, bits: Array, table: Array, value: Array, slope: Array) -> None:
    for i in range(motion.size):
        interval = min(max(((bits[i] & 0x7FFFFFFF) >> _SHIFT) - _FIRST, 0), _SIDE - 1)
        row = np.uint64(interval + _SIDE * (bits[i] < 0))
        offset = motion[i] - table[row, 0]
        inner = table[row, 4] * offset
        middle = table[row, 3] + inner
        outer = table[row, 2] + middle * offset
        value[i] = table[row, 1] + outer * offset
        slope[i] = outer + (middle + inner) * offset
