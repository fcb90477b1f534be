"""Stationary Gaussian noise, held as the autoregression that whitens it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt
from scipy import fft

from ..arrays import Array, inline, kernel
from ..symbolic.interpreter import Tensor

_FORGETTABLE = 1e-3
"""In nats: the SD of the change in a draw's log density when its noise is `shortened`."""


@dataclass(frozen=True, eq=False)
class Noise:
    """N(0, N) over `samples` samples of a stationary autoregression.

    `whitener` is the prediction-error filter scaled to give unit variance: one tap for white noise.
    `lags` is the autocovariance, as far as that filter reaches.
    """

    samples: int
    lags: Array
    whitener: Array
    log_det: float

    @classmethod
    def from_autocovariance(cls, autocovariance: Array, samples: int) -> Noise:
        """The process of greatest entropy that has the given lags."""
        lags = np.array(autocovariance[:samples], dtype=float)
        taps, errors = _levinson(lags, np.zeros(0))
        log_det = np.log(errors).sum() + (samples - errors.size) * np.log(errors[-1])
        return cls(samples, lags, taps / np.sqrt(errors[-1]), float(log_det))

    @classmethod
    def white(cls, variance: float, samples: int) -> Noise:
        """N = variance · I."""
        return cls.from_autocovariance(np.array([variance]), samples)

    @property
    def order(self) -> int:
        """The number of non-zero diagonals of N⁻¹ below the main one."""
        return self.whitener.size - 1

    @cached_property
    def shortened(self) -> Noise:
        """Without the last lags, which a smooth spectrum does not need and which widen N⁻¹'s band."""
        errors = _levinson(self.lags, np.zeros(0))[1]
        order = np.argmax(self.samples * (errors / errors[-1] - 1) < _FORGETTABLE**2)
        return self.from_autocovariance(self.lags[: order + 1], self.samples)

    def plus(self, autocovariance: Array) -> Noise:
        """Its sum with an independent stationary process, which is given at every lag."""
        return self.from_autocovariance(self._autocovariance + autocovariance, self.samples)

    @cached_property
    def _autocovariance(self) -> Array:
        values = np.pad(self.lags, (0, self.samples - self.lags.size))
        _continue(values, self.whitener)
        return values

    def spectrum(self, cycles_per_sample: Array) -> Array:
        """Power spectrum, on the scale on which white noise has its variance everywhere."""
        size = 8 * self.whitener.size
        whitening = np.abs(fft.rfft(self.whitener, size)) ** 2
        return 1 / np.interp(cycles_per_sample, fft.rfftfreq(size), whitening)

    def solve(self, waveform: Array) -> Array:
        """N⁻¹x along the last axis, by the Gohberg-Semencul formula."""
        if self.order == 0:
            return waveform * self.whitener[0] ** 2
        whole, corner = self._grams
        solved = whole(waveform)
        solved[..., : self.order] -= corner(waveform[..., : self.order])
        return solved

    @cached_property
    def _grams(self) -> list[Callable[[Array], Array]]:
        parts = [(self.whitener, self.samples), (self.whitener[:0:-1], self.order)]
        return [_gram_of_filter(*part) for part in parts]

    def draw(self, rng: np.random.Generator) -> Array:
        """One waveform, each sample given those before it."""
        values = rng.standard_normal(self.samples)
        values[self.lags.size :] /= self.whitener[0]
        _levinson(self.lags, values)
        _continue(values, self.whitener)
        return values

    @cached_property
    def _running_products(self) -> Array:
        return _running_products(self.whitener)

    def add_precision(self, block: Array, first_row: int, first_column: int) -> None:
        """Add the lower triangle of N⁻¹ to a block of a larger matrix."""
        _add_precision(block, first_row, first_column, self._running_products, self.samples)


def _gram_of_filter(taps: Array, samples: int) -> Callable[[Array], Array]:
    """x to LᵀLx, where L filters by `taps` and keeps as many samples as there were."""
    size = 16 * fft.next_fast_len((samples + taps.size) // 16 + 1, real=True)  # odd sizes are slow
    transfer = fft.rfft(taps, size)

    def apply(waveform: Array) -> Array:
        filtered = fft.irfft(fft.rfft(waveform, size) * transfer, size)[..., :samples]
        return fft.irfft(fft.rfft(filtered, size) * transfer.conj(), size)[..., :samples]

    return apply


@kernel
def _levinson(lags: Array, innovations: Array) -> tuple[Array, Array]:
    """The longest prediction-error filter, and the error variance at every order.

    Unless they are empty, the first `innovations` are turned into a draw on the way.
    """
    size = lags.size
    # The filter is also kept reversed, at the end of an array, so that every loop runs forwards.
    taps, reversed_taps, errors = np.zeros(size), np.zeros(size), np.empty(size)
    taps[0], reversed_taps[-1], errors[0] = 1.0, 1.0, lags[0]
    for order in range(size):
        forward, backward = taps[: order + 1], reversed_taps[size - order - 1 :]
        if order:
            reflection = -_dot(backward, lags) / errors[order - 1]
            for k in range(order + 1):
                early, late = forward[k], backward[k]
                forward[k], backward[k] = early + reflection * late, late + reflection * early
            errors[order] = errors[order - 1] * (1 - reflection**2)
        if innovations.size:
            fresh = np.sqrt(errors[order]) * innovations[order]
            innovations[order] = fresh - _dot(backward[:-1], innovations)
    return taps, errors


@inline
def _dot(short: Array, long: Array) -> float:
    total = 0.0
    for k in range(short.size):
        total += short[k] * long[k]
    return total


@kernel
def _continue(values: Array, whitener: Array) -> None:
    """Run the autoregression on from its first values, driven by the later ones, in place."""
    backward = whitener[:0:-1] / whitener[0]
    for n in range(whitener.size, values.size):
        values[n] -= _dot(backward, values[n - backward.size :])


@kernel
def _running_products(taps: Array) -> Array:
    """(m, lag): the sum of taps[k]·taps[k + lag] for k up to m."""
    out, total = np.empty((taps.size, taps.size)), np.zeros(taps.size)
    for m in range(taps.size):
        later, row = taps[m:], out[m]
        for lag in range(later.size):
            total[lag] += later[0] * later[lag]
        for lag in range(total.size):
            row[lag] = total[lag]
    return out


@kernel
def _add_precision(block: Array, top: int, left: int, running: Array, samples: int) -> None:
    order = len(running) - 1
    for row in range(top, top + len(block)):
        after = min(samples - 1 - row, order)
        for lag in range(min(order, row - left) + 1):
            before = min(row - lag, order)
            entry = running[before, lag] + running[after, lag] - running[order, lag]
            block[row - top, row - lag - left] += entry


@dataclass(frozen=True)
class FourierSeries:
    """The inverse real FFT of an even `size`, from rows of real and imaginary parts."""

    size: int
    ndims: ClassVar[tuple[int, int]] = (2, 1)

    def forward(self, series: Array) -> Array:
        """The waveform."""
        return np.fft.irfft(series[0] + 1j * series[1], self.size)

    def adjoint(self, waveform: Array) -> Array:
        """The transpose of `forward`."""
        spectrum = np.fft.rfft(waveform) / self.size
        spectrum[1:-1] *= 2
        return np.array([spectrum.real, spectrum.imag])


def toeplitz(lags: Tensor, size: int) -> Tensor:
    """The symmetric matrix that has these lags, as a PyTensor expression."""
    distances = np.abs(np.subtract.outer(*[np.arange(size, dtype=np.int32)] * 2))
    return lags[
        pt.constant(distances)
    ]  # PyTensor would inspect a NumPy index one element at a time


def whitened(lags: Tensor, count: int, waveforms: Tensor) -> tuple[Tensor, Tensor]:
    """`Noise` as PyTensor expressions: the innovations along waveforms' last axis, and log det N."""
    from pytensor.tensor.signal import convolve1d

    root = pt.linalg.cholesky(toeplitz(lags, count))
    whitening = pt.linalg.solve_triangular(root, pt.eye(count), lower=True)
    early = pt.dot(waveforms[..., : count - 1], whitening[:-1, :-1].T)
    late = convolve1d(waveforms, whitening[-1, ::-1], mode="valid")
    log_sds = pt.log(pt.diag(root))
    log_det = 2 * (log_sds[:-1].sum() + late.shape[-1] * log_sds[-1])
    return pt.concatenate([early, late], axis=-1), log_det
