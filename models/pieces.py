"""The model's formulas, each written once as a PyTensor expression.

The PyMC graphs are built from these, and the fast solver compiles and differentiates the same ones.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from .arrays import Array
from .fields import Piece
from .interpreter import compile_graph
from .spec import Spec

Tensor = Any

PIVOT_HZ = 250.0
"""The f0 at which the coupling's exponent makes no difference."""

_FURTHEST_REACH = 60


def gaussian_envelope(time_s: Tensor, decay_s: Tensor) -> Tensor:
    """Variance ψ of the impulse response at a time after its onset (3.4)."""
    return pt.exp(-0.5 * pt.sqr(time_s / decay_s))


def envelope_of(spec: Spec) -> Piece:
    """The user's envelope, or the thesis's."""
    return spec.piece("envelope") or gaussian_envelope


@lru_cache(maxsize=16)
def envelope_reach(envelope: Piece) -> float:
    """Decay times after which the envelope is below 1e-10 of its peak, and the response ends."""
    steps, decay_s = np.arange(0, _FURTHEST_REACH + 0.1, 0.25), np.array([[1e-4], [3e-3], [3e-2]])
    values = evaluate(envelope, steps * decay_s, decay_s)
    last = steps[(values > 1e-10 * values.max(axis=1, keepdims=True)).any(axis=0)].max()
    if last >= _FURTHEST_REACH:
        raise ValueError(
            f"the envelope must fall below 1e-10 of its peak within {_FURTHEST_REACH} decay times"
        )
    return float(last + 0.25)


def coupling(f0_hz: Tensor, scale: Tensor, exponent: Tensor) -> Tensor:
    """Spectral width λ̂ for a centroid of a·√f0 (5.4-5.6), or another power; infinite if uncoupled."""
    return scale * np.sqrt(np.pi * PIVOT_HZ / 2) * (f0_hz / PIVOT_HZ) ** exponent


def gaussian_kernel(frequency_hz: Tensor, width_hz: Tensor, lowest_hz: Tensor) -> Tensor:
    """Gain ĥ (5.2), relative to that at the lowest frequency in the train lest it underflow."""
    return pt.exp(-0.5 * (pt.sqr(frequency_hz) - pt.sqr(lowest_hz)) / pt.sqr(width_hz))


def rank_gain(rank: Tensor, tilt_db_per_octave: Tensor, odd_db: Tensor) -> Tensor:
    """A slope over the harmonics' ranks, and a level for the odd ones beside the even."""
    slope_db = tilt_db_per_octave * pt.log2(pt.maximum(rank, 1))
    return pt.exp(np.log(10) / 20 * (slope_db + odd_db * pt.sqr(pt.sin(np.pi / 2 * rank))))


def taper(frequency_hz: Tensor, rate_hz: float) -> Tensor:
    """A raised cosine over the top 5% of the band, so that harmonics leave it smoothly."""
    position = pt.minimum(pt.maximum((2 * frequency_hz / rate_hz - 0.95) / 0.05, 0), 1)
    return 0.5 + 0.5 * pt.cos(np.pi * position)


def train_gain(spec: Spec) -> Piece:
    """(frequency_hz, f0_hz, *timbre) to the smoothed pulse train's amplitude ĥ·v·w."""
    is_steady = spec.impulse_response.train == "steady"
    return _train_gain(spec.piece("kernel"), spec.sound.sample_rate_hz, is_steady)


@lru_cache(maxsize=16)
def _train_gain(kernel: Piece | None, rate_hz: float, is_steady: bool) -> Piece:
    def gain(frequency_hz: Tensor, f0_hz: Tensor, *timbre: Tensor) -> Tensor:
        width_hz = coupling(f0_hz, *timbre[:2])
        if kernel is None:
            smoothing = gaussian_kernel(frequency_hz, width_hz, f0_hz if is_steady else 0.0)
        else:  # where a kernel leaves nothing at all, the fundamental is what remains
            smoothing = kernel(frequency_hz, width_hz) + 1e-100 * (frequency_hz < 1.5 * f0_hz)
        return (
            smoothing * rank_gain(frequency_hz / f0_hz, *timbre[2:]) * taper(frequency_hz, rate_hz)
        )

    return gain


def rectifier_of(spec: Spec) -> Piece:
    """The hair cell's nonlinearity r: the user's, or one of those that a spec can name."""
    ear = spec.ear
    return spec.piece("rectifier") or _rectifier(ear.rectifier, ear.sharpness, ear.compression)


@lru_cache(maxsize=16)
def _rectifier(kind: str, sharpness: float, compression: float) -> Piece:
    def rectify(motion: Tensor) -> Tensor:
        if kind == "linear":
            return motion
        rate = pt.softplus(sharpness * motion) / sharpness  # (3.24)
        return rate if kind == "soft" else pt.expm1(compression * pt.log1p(rate)) / compression

    return rectify


@lru_cache(maxsize=16)
def slope_of(piece: Piece, argument: int) -> Piece:
    """The derivative of an elementwise piece in one of its arguments."""
    return lambda *inputs: pytensor.grad(piece(*inputs).sum(), inputs[argument])


@lru_cache(maxsize=64)
def _compiled(piece: Piece, arity: int) -> Callable[..., Array]:
    inputs = [pt.dvector() for _ in range(arity)]
    return compile_graph(inputs, piece(*inputs))


def evaluate(piece: Piece, *arguments: Array | float) -> Array:
    """Apply an elementwise piece to arrays, with broadcasting."""
    arrays = np.broadcast_arrays(*arguments)
    flat = [np.ravel(array).astype(float) for array in arrays]
    return _compiled(piece, len(flat))(*flat).reshape(arrays[0].shape)
