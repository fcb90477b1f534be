"""The periodic part of the prior at one period, with the impulse response integrated out.

Pulse train and impulse response together give F·z, where F holds a cosine and a sine at each
harmonic, and z is Gaussian for each *shape* (decay and onset) and each centroid scale (3.10, 3.17).
"""

from functools import cached_property

import numpy as np
from scipy import fft

from .arrays import Array, kernel
from .pieces import ENVELOPE_REACH, envelope, evaluate, harmonic_gain
from .spec import Spec


def harmonic_gains(spec: Spec, f0_hz: float) -> Array:
    """(scale, harmonic): the smoothed train's amplitudes below the Nyquist frequency."""
    rate_hz = spec.sound.sample_rate_hz
    ranks = np.arange(1, np.ceil(rate_hz / 2 / f0_hz))
    scales = np.array(spec.impulse_response.centroid_scale)[:, None]
    return evaluate(harmonic_gain, ranks, f0_hz, scales, rate_hz)


class Source:
    """The Gaussians over z at one period, each scaled to give F·z a mean square of one.

    Parameters
    ----------
    negligible
        Harmonics are left out from where their power falls below this share of the strongest's.
    """

    def __init__(self, spec: Spec, samples: int, f0_hz: float, negligible: float = 1e-16) -> None:
        self.spec, self.samples, self.f0_hz = spec, samples, f0_hz
        self._step = 2 * np.pi * f0_hz / spec.sound.sample_rate_hz
        self._gains = [
            gains[: np.flatnonzero(gains**2 >= negligible * np.max(gains**2))[-1] + 1]
            for gains in harmonic_gains(spec, f0_hz)
        ]

    def size(self, scale: int) -> int:
        """The length of z. A darker scale uses the first columns of a brighter one's basis."""
        return 2 * self._gains[scale].size

    def basis(self, size: int, dtype: type = np.float64) -> Array:
        """The first columns of F, as (time, size)."""
        columns: Array = np.empty((self.samples, size), dtype)
        _sinusoids(self._step, columns)
        return columns

    def covariances(self, scale: int, shapes: Array) -> Array:
        """(shape, size, size): the covariance of z. Shapes count onsets within decays."""
        gains = self._gains[scale]
        moments = self._moments[shapes, : 2 * gains.size + 1]
        # The mean square is Σₙ Σₘ ψ[m]·d²(n − m)/T, a sum over the harmonics of d².
        train = fft.irfft(np.pad(gains, (1, 0)), 8 * gains.size) * 4 * gains.size
        square = fft.rfft(train**2).real[: 2 * gains.size + 1] / (4 * gains.size)
        square[0] /= 2
        power = (moments.conj() @ (square * self._window[: square.size])).real
        return _covariances(moments / power[:, None], gains)

    @cached_property
    def _angles(self) -> Array:
        return self._step * np.arange(2 * max(gains.size for gains in self._gains) + 1)

    @cached_property
    def _window(self) -> Array:
        """The mean of exp(iqωn) over the window."""
        angles = (self._angles + np.pi) % (2 * np.pi) - np.pi
        cycles = angles / (2 * np.pi)
        dirichlet = np.sinc(self.samples * cycles) / np.sinc(cycles)
        return dirichlet * np.exp(0.5j * (self.samples - 1) * angles)

    @cached_property
    def _moments(self) -> Array:
        """(shape, q): Σₘ ψ[m]·exp(iqθₘ), where θₘ is the phase of tap m within the period."""
        prior, rate_hz = self.spec.impulse_response, self.spec.sound.sample_rate_hz
        cos, sin = np.cos(self._angles), np.sin(self._angles)
        spectra = []
        for decay_s in prior.decays_s(1 / self.f0_hz):
            time_s = np.arange(np.ceil(ENVELOPE_REACH * decay_s * rate_hz)) / rate_hz
            real, imaginary = _horner(evaluate(envelope, time_s, decay_s), cos, sin)
            spectra.append(real + 1j * imaginary)
        turns = np.outer(np.arange(prior.onsets) / prior.onsets, np.arange(cos.size))
        return (np.array(spectra)[:, None] * np.exp(2j * np.pi * turns)).reshape(-1, cos.size)


@kernel
def _horner(taps: Array, cos: Array, sin: Array) -> tuple[Array, Array]:
    real, imaginary = np.zeros(cos.size), np.zeros(cos.size)
    for m in range(taps.size - 1, -1, -1):
        tap = taps[m]
        for q in range(cos.size):
            turned = real[q] * cos[q] - imaginary[q] * sin[q] + tap
            imaginary[q] = real[q] * sin[q] + imaginary[q] * cos[q]
            real[q] = turned
    return real, imaginary


@kernel
def _sinusoids(step: float, columns: Array) -> None:
    count = columns.shape[1] // 2
    turn_cos, turn_sin = np.empty(count), np.empty(count)
    for k in range(count):
        turn_cos[k], turn_sin[k] = np.cos(step * (k + 1)), np.sin(step * (k + 1))
    cos, sin = np.ones(count), np.zeros(count)
    for row in columns:
        for k in range(count):
            row[2 * k], row[2 * k + 1] = cos[k], sin[k]
            turned = cos[k] * turn_cos[k] - sin[k] * turn_sin[k]
            sin[k] = cos[k] * turn_sin[k] + sin[k] * turn_cos[k]
            cos[k] = turned


@kernel
def _covariances(moments: Array, gains: Array) -> Array:
    """Products of sinusoids at ranks k and l hold the moments at k − l and at k + l."""
    out = np.empty((len(moments), 2 * gains.size, 2 * gains.size))
    for s in range(len(moments)):
        for k in range(gains.size):
            for j in range(gains.size):
                weight = 0.5 * gains[k] * gains[j]
                total = moments[s, k + j + 2]
                gap = moments[s, k - j] if k >= j else np.conj(moments[s, j - k])
                out[s, 2 * k, 2 * j] = weight * (gap.real + total.real)
                out[s, 2 * k, 2 * j + 1] = weight * (total.imag - gap.imag)
                out[s, 2 * k + 1, 2 * j] = weight * (total.imag + gap.imag)
                out[s, 2 * k + 1, 2 * j + 1] = weight * (gap.real - total.real)
    return out
