"""The periodic part of the prior at one period, with the impulse response integrated out.

Pulse train and impulse response together give F·z, where F holds a cosine and a sine at each
harmonic, and z is Gaussian for each *shape* (decay and onset) and each centroid scale (3.10, 3.17).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from .arrays import Array
from .harmonics import Basis, Harmonics, covariances, polynomial
from .pieces import envelope_of, envelope_reach, evaluate, slope_of, train_gain
from .spec import Spec


def harmonic_gains(spec: Spec, f0_hz: float) -> Array:
    """(scale, harmonic): the smoothed train's amplitudes below the Nyquist frequency."""
    rate_hz = spec.sound.sample_rate_hz
    ranks = np.arange(1, np.ceil(rate_hz / 2 / f0_hz))
    timbres = np.array(spec.impulse_response.timbres).T[..., None]
    return evaluate(train_gain(spec), ranks * f0_hz, f0_hz, *timbres)


def tap_variances(spec: Spec, decay_s: float, slope: bool = False) -> Array:
    """ψ[m] as far as it reaches, or its derivative in the decay time."""
    envelope, rate_hz = envelope_of(spec), spec.sound.sample_rate_hz
    time_s = np.arange(np.ceil(envelope_reach(envelope) * decay_s * rate_hz) + 1) / rate_hz
    if slope:
        return evaluate(slope_of(envelope, 1), time_s, decay_s)
    return evaluate(envelope, time_s, decay_s) + 1e-100  # the first tap, if none else is left


class Block(NamedTuple):
    """A basis, and the (scale, shapes, size) of the components that use its first `size` columns."""

    basis: Basis
    members: list[tuple[int, Array, int]]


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
        gains = harmonic_gains(spec, f0_hz)
        strong = gains**2 >= negligible * np.max(gains**2, axis=1, keepdims=True)
        counts = strong.shape[1] - np.argmax(strong[:, ::-1], axis=1)
        # Timbres of one coupling keep as many as each other, and so share the solver's factors.
        variants = np.prod([len(axis) for axis in spec.impulse_response.timbre_axes[2:]])
        counts = np.repeat(counts.reshape(-1, variants).max(axis=1), variants)
        self._gains = [row[:count] for row, count in zip(gains, counts, strict=True)]

    def size(self, scale: int) -> int:
        """The length of z. A darker scale uses the first columns of a brighter one's basis."""
        return 2 * self._gains[scale].size

    def blocks(self, wanted: Array) -> Iterator[Block]:
        """The wanted (scale, shape), which all share one basis."""
        scales = np.flatnonzero(wanted.any(axis=1)).tolist()
        members = [(scale, np.flatnonzero(wanted[scale]), self.size(scale)) for scale in scales]
        if members:
            count = max(size for _, _, size in members) // 2
            yield Block(Harmonics(self.samples, self._step, count), members)

    def covariances(self, scale: int, shapes: Array) -> Array:
        """(shape, size, size): the covariance of z. Shapes count onsets within decays."""
        gains = self._gains[scale]
        moments = self._moments[shapes, : 2 * gains.size + 1]
        # The mean square is Σₙ Σₘ ψ[m]·d²(n − m)/T, a sum over the harmonics of d².
        half = fft.next_fast_len(2 * gains.size + 1, real=True)
        train = fft.irfft(np.append(0.0, gains), 2 * half) * half
        square = fft.rfft(train**2).real[: 2 * gains.size + 1] / half
        square[0] /= 2
        power = (moments.conj() @ (square * self._window[: square.size])).real
        return covariances(moments / power[:, None], gains)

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
        return envelope_moments(self.spec, self.f0_hz, self._angles.size)


def envelope_moments(
    spec: Spec, f0_hz: float, count: int, stretch: float = 1.0, slope: bool = False
) -> Array:
    """(shape, q): Σₘ ψ[m]·exp(iqθₘ), where θₘ is the phase of tap m within the period.

    `stretch` multiplies every decay time, and `slope` asks for the derivative in it.
    """
    prior, rate_hz = spec.impulse_response, spec.sound.sample_rate_hz
    points, spectra = np.exp(2j * np.pi * f0_hz / rate_hz * np.arange(count)), []
    for decay_s in prior.decays_s(1 / f0_hz):
        taps = tap_variances(spec, stretch * decay_s, slope)
        spectra.append(polynomial(decay_s * taps if slope else taps, points))
    turns = np.outer(np.arange(prior.onsets) / prior.onsets, np.arange(count))
    return (np.array(spectra)[:, None] * np.exp(2j * np.pi * turns)).reshape(-1, count)
