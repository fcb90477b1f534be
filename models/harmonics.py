"""F, the cosines and sines at a period's harmonics, and its products without forming it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from .arrays import Array, kernel
from .noise import Noise


class Basis(Protocol):
    """The products of a (samples, size) matrix F that the engines need."""

    def times(self, weights: Array) -> Array: ...
    def transposed(self, waveform: Array) -> Array: ...
    def weighted(self, noise: Noise, dtype: type = ...) -> Array: ...
    def gram(self, noise: Noise) -> Array: ...


@dataclass(frozen=True, eq=False)
class Harmonics:
    """The (samples, 2·count) matrix whose columns are cos and sin of k·step·n, for k from one."""

    samples: int
    step: float
    count: int

    @classmethod
    def below(cls, limit_hz: float, f0_hz: float, rate_hz: float, samples: int) -> "Harmonics":
        """The fundamental, and its harmonics below a frequency."""
        return cls(samples, 2 * np.pi * f0_hz / rate_hz, max(int(np.ceil(limit_hz / f0_hz)) - 1, 1))

    @cached_property
    def _angles(self) -> Array:
        return self.step * np.arange(1, self.count + 1)

    @cached_property
    def _turns(self) -> Array:
        return np.exp(1j * self._angles)

    def times(self, weights: Array) -> Array:
        """F·z."""
        amplitudes = weights[::2] - 1j * weights[1::2]
        per_sample = np.exp(1j * self.step * np.arange(self.samples))
        return (polynomial(amplitudes, per_sample) * per_sample).real

    def transposed(self, waveform: Array) -> Array:
        """Fᵀ·x."""
        return polynomial(waveform, self._turns).view(float)

    def weighted(self, noise: Noise, dtype: type = np.float64) -> Array:
        """N⁻¹F. Since N⁻¹ is Toeplitz but for its corners, each column is a driven oscillator."""
        transfer = polynomial(noise.whitener, self._turns)
        drives = np.array([transfer, -np.exp(1j * self.samples * self._angles) * transfer.conj()])
        taps = np.pad(noise.whitener, (0, self.samples - noise.order))
        columns: Array = np.empty((self.samples, 2 * self.count), dtype)
        _oscillate(_planes(self._turns), _planes(drives), taps, columns)
        return columns

    def gram(self, noise: Noise) -> Array:
        """FᵀN⁻¹F, by the Christoffel-Darboux formula."""
        taps, centring = noise.whitener, np.exp(-0.5j * self.samples * self._angles)
        transfer = polynomial(taps, self._turns)
        delay = (transfer.conj() * polynomial(taps * np.arange(taps.size), self._turns)).real
        own = self.samples * np.abs(transfer) ** 2 - 2 * delay
        half = 0.5 * self.step * np.arange(1, 2 * self.count + 1)
        kernels = np.pad(np.exp(1j * (self.samples - 1) * half) / np.sin(half), (1, 0))
        return _gram(transfer * centring, own, kernels)


def _planes(values: Array) -> Array:
    """Real and imaginary parts as separate rows, so that loops over them vectorise."""
    return np.array([values.real, values.imag])


def polynomial(coefficients: Array, points: Array) -> Array:
    """Σₘ coefficients[m]·pointᵐ at each complex point."""
    real, imaginary = _horner(np.asarray(coefficients, complex), *_planes(points))
    return real + 1j * imaginary


@kernel
def _horner(coefficients: Array, cos: Array, sin: Array) -> tuple[Array, Array]:
    real, imaginary = np.zeros(cos.size), np.zeros(cos.size)
    for m in range(coefficients.size - 1, -1, -1):
        a, b = coefficients[m].real, coefficients[m].imag
        for q in range(cos.size):
            turned = real[q] * cos[q] - imaginary[q] * sin[q] + a
            imaginary[q] = real[q] * sin[q] + imaginary[q] * cos[q] + b
            real[q] = turned
    return real, imaginary


@kernel
def _oscillate(turns: Array, drives: Array, taps: Array, columns: Array) -> None:
    samples, count = len(columns), turns.shape[1]
    real, imaginary = np.zeros(count), np.zeros(count)
    for n in range(samples):
        early, late, row = taps[n], taps[samples - n], columns[n]
        for k in range(count):
            a = real[k] * turns[0, k] - imaginary[k] * turns[1, k]
            b = real[k] * turns[1, k] + imaginary[k] * turns[0, k]
            real[k] = a + early * drives[0, 0, k] + late * drives[0, 1, k]
            imaginary[k] = b + early * drives[1, 0, k] + late * drives[1, 1, k]
        for k in range(count):
            row[2 * k], row[2 * k + 1] = real[k], imaginary[k]


@kernel
def _gram(transfer: Array, own: Array, kernels: Array) -> Array:
    out = np.empty((2 * own.size, 2 * own.size))
    for k in range(own.size):
        for j in range(own.size):
            # Σ exp(iωₖn)·N⁻¹·exp(±iωⱼn)
            total = -(transfer[k] * transfer[j]).imag * kernels[k + j + 2]
            across = kernels[k - j] if k >= j else -np.conj(kernels[j - k])
            gap = own[k] + 0j if k == j else -(transfer[k] * np.conj(transfer[j])).imag * across
            _place(out, k, j, 0.5 * total, 0.5 * gap)
    return out


@kernel
def _place(out: Array, k: int, j: int, total: complex, gap: complex) -> None:
    """The products of cos and sin at ranks k and j, from those of exponentials at k + j and k − j."""
    out[2 * k, 2 * j], out[2 * k, 2 * j + 1] = gap.real + total.real, total.imag - gap.imag
    out[2 * k + 1, 2 * j], out[2 * k + 1, 2 * j + 1] = total.imag + gap.imag, gap.real - total.real


@kernel
def covariances(moments: Array, gains: Array) -> Array:
    """The covariance of z for each row of moments Σₘ ψ[m]·exp(iqθₘ), given the harmonics' gains."""
    out = np.empty((len(moments), 2 * gains.size, 2 * gains.size))
    for s in range(len(moments)):
        row, block = moments[s], out[s]
        for k in range(gains.size):
            for j in range(gains.size):
                weight = 0.5 * gains[k] * gains[j]
                gap = row[k - j] if k >= j else np.conj(row[j - k])
                _place(block, k, j, weight * row[k + j + 2], weight * gap)
    return out
