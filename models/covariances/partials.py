"""Bases F, above all the cosines and sines at a source's partials, and their products."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from ..arrays import Array, filler, inline, kernel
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
    def _steps(self) -> tuple[Array, Array]:
        """Each sample is a long step plus a short one, so F's products are those of two small tables."""
        side = math.isqrt(self.samples) + 1
        long = sinusoids(side * self.angles, -(-self.samples // side))
        return long.view(complex), sinusoids(self.angles, side)

    def times(self, weights: Array) -> Array:
        """F·z, for one z or for rows of them."""
        (long, short), rows = self._steps, weights.shape[:-1]
        turned = np.ascontiguousarray(weights).view(complex)[..., None, :] * long.conj()
        samples = turned.view(float).reshape(-1, 2 * self.count) @ short.T
        return samples.reshape(*rows, -1)[..., : self.samples]

    def transposed(self, waveform: Array) -> Array:
        """Fᵀ·x, for one x or for rows of them."""
        (long, short), rows = self._steps, waveform.shape[:-1]
        padded = np.zeros((*rows, len(long) * len(short)))
        padded[..., : self.samples] = waveform
        sums = (padded.reshape(-1, len(short)) @ short).view(complex)
        return (sums.reshape(*rows, *long.shape) * long).sum(axis=-2).view(float)

    def weighted(self, noise: Noise, dtype: type = np.float64) -> Array:
        """N⁻¹F. Since N⁻¹ is Toeplitz but for its corners, each column is a driven oscillator."""
        transfer = spectrum_at(noise.whitener, self.angles)
        drives = np.array([transfer, -np.exp(1j * self.samples * self.angles) * transfer.conj()])
        taps = np.concatenate([noise.whitener, np.zeros(self.samples - noise.order)])
        columns: Array = np.empty((self.samples, 2 * self.count), dtype)
        _oscillate(_planes(np.exp(1j * self.angles)), _planes(drives), taps, columns)
        return columns

    def gram(self, noise: Noise) -> Array:
        """FᵀN⁻¹F, by the Christoffel-Darboux formula."""
        taps, centring = noise.whitener, np.exp(-0.5j * self.samples * self.angles)
        transfer, ramped = spectrum_at(np.array([taps, taps * np.arange(taps.size)]), self.angles)
        delay = (transfer.conj() * ramped).real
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


def joined(bases: list[Basis], noise: Noise, dtype: type) -> tuple[Array, list[Any]]:
    """N⁻¹F for all of some bases, and each one's columns. Periods an octave apart share half theirs."""
    if len(bases) == 1:
        return bases[0].weighted(noise, dtype), [slice(None)]
    partials = [basis for basis in bases if isinstance(basis, Partials)]
    if len(partials) < len(bases):
        parts = [basis.weighted(noise, dtype) for basis in bases]
        ends = np.cumsum([0, *(part.shape[1] for part in parts)])
        return np.hstack(parts), [slice(*pair) for pair in pairwise(ends)]
    angles = np.concatenate([basis.angles for basis in partials])
    _, firsts, places = np.unique(angles.round(13), return_index=True, return_inverse=True)
    order = np.argsort(firsts)  # which keeps each basis's columns near one another
    pairs = 2 * np.argsort(order)[places, None] + [0, 1]
    own = np.split(pairs.ravel(), 2 * np.cumsum([basis.count for basis in partials[:-1]]))
    return Partials(noise.samples, angles[firsts[order]]).weighted(noise, dtype), own


def significant(gains: Array, negligible: float) -> Array:
    """How many partials come before the rest are all below a share of the strongest one's power."""
    strong = gains**2 >= negligible * np.max(gains**2, axis=-1, keepdims=True)
    return strong.shape[-1] - np.argmax(strong[..., ::-1], axis=-1)


def _planes(values: Array) -> Array:
    """Real and imaginary parts as separate rows, so that loops over them vectorise."""
    return np.array([values.real, values.imag])


def spectrum_at(values: Array, angles: Array) -> Array:
    """Σₘ values[..., m]·exp(i·angle·m) at each angle."""
    return Partials(values.shape[-1], angles).transposed(values).view(complex)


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


@inline
def _place(out: Array, k: int, j: int, total: complex, gap: complex) -> None:
    """The products of cos and sin at ranks k and j, from those of exponentials at k + j and k − j."""
    out[2 * k, 2 * j], out[2 * k, 2 * j + 1] = gap.real + total.real, total.imag - gap.imag
    out[2 * k + 1, 2 * j], out[2 * k + 1, 2 * j + 1] = total.imag + gap.imag, gap.real - total.real


def harmonic_covariances(moments: Array, gains: Array) -> Array:
    """The covariance of z for each row of moments Σₘ ψ[m]·exp(iqθₘ), given the harmonics' gains.

    It is a Hankel matrix in the sums of ranks and a Toeplitz one in their differences, as in `_place`.
    """
    gaps = np.hstack([moments[:, gains.size - 1 : 0 : -1].conj(), moments[:, : gains.size]])
    tables = np.array([moments, -1j * moments]).view(float), np.array([gaps, 1j * gaps]).view(float)
    out = np.empty((len(moments), 2 * gains.size, 2 * gains.size))
    _fill_harmonics(*tables, np.repeat(gains, 2), out)
    return out


@filler
def _fill_harmonics(sums: Array, gaps: Array, gains: Array, out: Array) -> None:
    for s in range(len(out)):
        for i in range(gains.size):
            wave, cosine, weight = i % 2, i - i % 2, 0.5 * gains[i]
            row, total, gap = (
                out[s, i],
                sums[wave, s, cosine + 4 :],
                gaps[wave, s, gains.size - 2 - cosine :],
            )
            for j in range(gains.size):
                row[j] = weight * gains[j] * (total[j] + gap[j])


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
