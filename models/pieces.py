"""The model's formulas, each written once as a PyTensor expression.

The PyMC graphs are built from these, and the fast solver compiles and differentiates the same ones.
"""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode

from .arrays import Array
from .spec import Ear, Piece

Tensor = Any

ENVELOPE_REACH = 7.0
"""Decay times after which the envelope is below 1e-10, and the impulse response ends."""


def envelope(time_s: Tensor, decay_s: Tensor) -> Tensor:
    """Variance ψ of the impulse response at a time after its onset (3.4)."""
    return pt.exp(-0.5 * pt.sqr(time_s / decay_s))


def coupling(f0_hz: Tensor, centroid_scale: Tensor) -> Tensor:
    """Spectral width λ̂ that puts the centroid at a·√f0 (5.4-5.6); infinite when uncoupled."""
    return centroid_scale * pt.sqrt(np.pi * f0_hz / 2)


def smoothing_kernel(frequency_hz: Tensor, width_hz: Tensor, f0_hz: Tensor) -> Tensor:
    """Gain ĥ of the Gaussian kernel (5.2), relative to its gain at f0 lest it underflow."""
    return pt.exp(-0.5 * (pt.sqr(frequency_hz) - pt.sqr(f0_hz)) / pt.sqr(width_hz))


def taper(frequency_hz: Tensor, rate_hz: Tensor) -> Tensor:
    """A raised cosine over the top 5% of the band, so that harmonics leave it smoothly."""
    position = pt.minimum(pt.maximum((2 * frequency_hz / rate_hz - 0.95) / 0.05, 0), 1)
    return 0.5 + 0.5 * pt.cos(np.pi * position)


def harmonic_gain(rank: Tensor, f0_hz: Tensor, centroid_scale: Tensor, rate_hz: Tensor) -> Tensor:
    """Amplitude ĥ·w of one harmonic of the smoothed pulse train."""
    width_hz = coupling(f0_hz, centroid_scale)
    return smoothing_kernel(rank * f0_hz, width_hz, f0_hz) * taper(rank * f0_hz, rate_hz)


def rectify(motion: Tensor, ear: Ear) -> Tensor:
    """The hair cell's nonlinearity r (3.24)."""
    if ear.rectifier == "linear":
        return motion
    return pt.softplus(ear.sharpness * motion) / ear.sharpness


def compile_graph(inputs: list[Tensor], outputs: Any) -> Callable[..., Any]:
    """Run a graph on NumPy: pieces are small, and this needs no compiler and no wait."""
    mode = Mode(linker="py", optimizer=None)
    function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")
    lock = threading.Lock()

    def run(*arguments: Array) -> Any:
        with lock:  # a compiled function has one working storage for all threads
            return function(*arguments)

    return run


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
