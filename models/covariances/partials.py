"""Bases F, above all the cosines and sines at a source's partials, and their products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..arrays import Array, kernel
from .noise import Noise


class Basis(Protocol):
    """The products of a (samples, size) matrix F that the engines need."""

    def times(self, weights: Array) -> Array: ...
    def transposed(self, waveform: Array) -> Array: ...
    def weighted(self, noise: Noise, dtype: type = ...) -> Array: ...
    def gram(self, noise: Noise) -> Array: ...


@dataclass(frozen=True, eq=False)
class Columns:
    """A basis held as a plain matrix."""

    matrix: Array

    def times(self, weights: Array) -> Array:
        """F·z, for one z or for rows of them."""
        return weights @ self.matrix.T

    def transposed(self, waveform: Array) -> Array:
        """Fᵀ·x."""
        return waveform @ self.matrix

    def weighted(self, noise: Noise, dtype: type = np.float64) -> Array:
        """N⁻¹F."""
        return np.array(noise.solve(self.matrix.T).T, dtype, order="C")

    def gram(self, noise: Noise) -> Array:
        """FᵀN⁻¹F."""
        return self.matrix.T @ self.weighted(noise)


@dataclass(frozen=True, eq=False)
class Partials:
    """The (samples, 2·count) matrix whose columns are cos and sin of each of some angles times n."""

    samples: int
    angles: Array

    @property
    def count(self) -> int:
        """The number of partials."""
        return self.angles.size

    @cached_property
    def _turns(self) -> Array:
        return np.exp(1j * self.angles)

    def times(self, weights: Array) -> Array:
        """F·z."""
        return self._matrix @ weights

    @cached_property
    def _matrix(self) -> Array:
        return sinusoids(self.angles, self.samples)

    def transposed(self, waveform: Array) -> Array:
        """Fᵀ·x."""
        return polynomial(waveform, self._turns).view(float)

    def weighted(self, noise: Noise, dtype: type = np.float64) -> Array:
        """N⁻¹F. Since N⁻¹ is Toeplitz but for its corners, each column is a driven oscillator."""
        transfer = polynomial(noise.whitener, self._turns)
        drives = np.array([transfer, -np.exp(1j * self.samples * self.angles) * transfer.conj()])
        taps = np.pad(noise.whitener, (0, self.samples - noise.order))
        columns: Array = np.empty((self.samples, 2 * self.count), dtype)
        _oscillate(_planes(self._turns), _planes(drives), taps, columns)
        return columns

    def gram(self, noise: Noise) -> Array:
        """FᵀN⁻¹F, by the Christoffel-Darboux formula."""
        taps, centring = noise.whitener, np.exp(-0.5j * self.samples * self.angles)
        transfer = polynomial(taps, self._turns)
        delay = (transfer.conj() * polynomial(taps * np.arange(taps.size), self._turns)).real
        own = self.samples * np.abs(transfer) ** 2 - 2 * delay
        return _gram(transfer * centring, own, np.exp(0.5j * self.angles), centring.conj())


@dataclass(frozen=True, eq=False)
class Harmonics(Partials):
    """Partials at the first multiples of one angle."""

    @classmethod
    def of(cls, samples: int, step: float, count: int) -> Harmonics:
        """So many of them."""
        return cls(samples, step * np.arange(1, count + 1))

    @classmethod
    def below(cls, limit_hz: float, f0_hz: float, rate_hz: float, samples: int) -> Harmonics:
        """The fundamental, and its harmonics below a frequency."""
        count = max(int(np.ceil(limit_hz / f0_hz)) - 1, 1)
        return cls.of(samples, 2 * np.pi * f0_hz / rate_hz, count)

    @property
    def step(self) -> float:
        """The fundamental's angle."""
        return float(self.angles[0])

    def times(self, weights: Array) -> Array:
        amplitudes = weights[::2] - 1j * weights[1::2]
        per_sample = np.exp(1j * self.step * np.arange(self.samples))
        return (polynomial(amplitudes, per_sample) * per_sample).real


class HarmonicRows(Harmonics):
    """The same for rows of waveforms, by the chirp z-transform, which is dear to set up."""

    @cached_property
    def _transforms(self) -> tuple[Any, Any, Array]:
        from scipy.signal import CZT

        turn, ramp = np.exp(1j * self.step), np.exp(1j * self.step * np.arange(self.samples))
        return CZT(self.count, self.samples, turn), CZT(self.samples, self.count, turn), ramp

    def times(self, weights: Array) -> Array:
        synthesis, _, ramp = self._transforms
        return (synthesis(weights[..., ::2] - 1j * weights[..., 1::2]) * ramp).real

    def transposed(self, waveform: Array) -> Array:
        _, analysis, ramp = self._transforms
        return np.ascontiguousarray(analysis(waveform * ramp)).view(float)


def significant(gains: Array, negligible: float) -> Array:
    """How many partials come before the rest are all below a share of the strongest one's power."""
    strong = gains**2 >= negligible * np.max(gains**2, axis=-1, keepdims=True)
    return strong.shape[-1] - np.argmax(strong[..., ::-1], axis=-1)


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
def _gram(transfer: Array, own: Array, halves: Array, middles: Array) -> Array:
    """`halves` and `middles` are each partial's phasor after half a sample and after half the window."""
    out, delays = np.empty((2 * own.size, 2 * own.size)), middles * np.conj(halves)
    for k in range(own.size):
        for j in range(own.size):
            # Σ exp(iωₖn)·N⁻¹·exp(±iωⱼn)
            total = -(transfer[k] * transfer[j]).imag / (halves[k] * halves[j]).imag
            gap = own[k] + 0j
            if k != j:
                across = (
                    -(transfer[k] * np.conj(transfer[j])).imag
                    / (halves[k] * np.conj(halves[j])).imag
                )
                gap = across * (delays[k] * np.conj(delays[j]))
            _place(out, k, j, 0.5 * total * (delays[k] * delays[j]), 0.5 * gap)
    return out


@kernel
def _place(out: Array, k: int, j: int, total: complex, gap: complex) -> None:
    """The products of cos and sin at ranks k and j, from those of exponentials at k + j and k − j."""
    out[2 * k, 2 * j], out[2 * k, 2 * j + 1] = gap.real + total.real, total.imag - gap.imag
    out[2 * k + 1, 2 * j], out[2 * k + 1, 2 * j + 1] = total.imag + gap.imag, gap.real - total.real


@kernel
def harmonic_covariances(moments: Array, gains: Array) -> Array:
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


@kernel
def sinusoids(angles: Array, samples: int) -> Array:
    """The matrix that `Partials` stands for."""
    out, cos, sin = np.empty((samples, 2 * angles.size)), np.cos(angles), np.sin(angles)
    real, imaginary = np.ones(angles.size), np.zeros(angles.size)
    for n in range(samples):
        for k in range(angles.size):
            a, b = real[k], imaginary[k]
            out[n, 2 * k], out[n, 2 * k + 1] = a, b
            real[k], imaginary[k] = a * cos[k] - b * sin[k], a * sin[k] + b * cos[k]
    return out


@kernel
def turned(matrix: Array, turns: Array) -> Array:
    """D·Mᵀ for M's leading part, where D multiplies each partial's pair of weights by a phasor."""
    out = np.empty((2 * turns.size, 2 * turns.size))
    for k in range(turns.size):
        a, b = turns[k].real, turns[k].imag
        for i in range(2 * turns.size):
            cos, sin = matrix[i, 2 * k], matrix[i, 2 * k + 1]
            out[2 * k, i], out[2 * k + 1, i] = a * cos - b * sin, b * cos + a * sin
    return out


@kernel
def turned_covariances(
    units: Array, decays: Array, turns: Array, gram: Array
) -> tuple[Array, Array]:
    """The covariance of z for any partials, and the mean square by which each was divided.

    Each shape takes the covariance that its decay has at unit gains, and its own (partial) phasors.
    """
    size = 2 * turns.shape[1]
    out, squares = np.empty((len(turns), size, size)), np.zeros(len(turns))
    for s in range(len(turns)):
        both = turned(turned(units[decays[s]], turns[s]), turns[s])
        for i in range(size):
            for j in range(size):
                squares[s] += both[i, j] * gram[i, j]
        for i in range(size):
            for j in range(size):
                out[s, i, j] = both[i, j] / squares[s]
    return out, squares
