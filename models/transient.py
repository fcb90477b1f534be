"""The periodic part when the pulse train starts at t = 0, as the thesis's does (3.1).

The sound then builds up, so harmonics do not span it: each component has its own basis, with one
column for each tap of its impulse response.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pytensor.tensor as pt
from scipy import linalg

from .arrays import Array
from .interpreter import compile_graph
from .noise import Noise
from .source import Block, tap_variances
from .spec import TIMBRE_KEYS, Spec
from .train import pulse_train


@dataclass(frozen=True, eq=False)
class Columns:
    """A basis held as a plain matrix, with the products that `Harmonics` has."""

    matrix: Array

    def times(self, weights: Array) -> Array:
        """F·z."""
        return self.matrix @ weights

    def transposed(self, waveform: Array) -> Array:
        """Fᵀ·x."""
        return waveform @ self.matrix

    def weighted(self, noise: Noise, dtype: type = np.float64) -> Array:
        """N⁻¹F."""
        return np.array([noise.solve(column) for column in self.matrix.T], dtype).T.copy()

    def gram(self, noise: Noise) -> Array:
        """FᵀN⁻¹F."""
        return self.matrix.T @ self.weighted(noise)


@lru_cache(maxsize=32)
def _compiled_train(spec: Spec, taps: int, samples: int) -> Callable[..., Array]:
    inputs = [pt.dscalar() for _ in range(2 + len(TIMBRE_KEYS))]
    return compile_graph(inputs, pulse_train(spec, taps, samples, inputs[0], inputs[1], inputs[2:]))


class TransientSource:
    """As `Source`, for the train from t = 0."""

    def __init__(self, spec: Spec, samples: int, f0_hz: float) -> None:
        self.spec, self.samples, self.f0_hz = spec, samples, f0_hz
        self._prior = spec.impulse_response
        self._variances = [tap_variances(spec, decay) for decay in self._prior.decays_s(1 / f0_hz)]

    def size(self, scale: int) -> int:
        """The length of the longest z."""
        return max(map(len, self._variances))

    def blocks(self, wanted: Array) -> Iterator[Block]:
        """One block for each wanted (scale, shape)."""
        for scale, shape in np.argwhere(wanted):
            decay, onset = divmod(shape, self._prior.onsets)
            variances = self._variances[decay]
            room = 1 << variances.size.bit_length()  # so that few lengths need compiling
            onset_s, timbre = onset / self._prior.onsets / self.f0_hz, self._prior.timbres[scale]
            train = _compiled_train(self.spec, room, self.samples)(self.f0_hz, onset_s, *timbre)
            matrix = linalg.toeplitz(train[room - 1 :], train[room - 1 :: -1][: variances.size])
            matrix *= np.sqrt(variances) / np.abs(train).max()
            matrix *= np.sqrt(matrix.size / np.sum(matrix**2))
            yield Block(Columns(matrix), [(scale, np.array([shape]), variances.size)])

    def covariances(self, scale: int, shapes: Array) -> Array:
        """The covariance of z for the one shape of a block."""
        size = self._variances[shapes.item() // self._prior.onsets].size
        return np.eye(size)[None] / size
