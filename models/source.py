"""The periodic part of the prior at one period, with the impulse response integrated out.

Pulse train and impulse response together give F·z, where F holds a cosine and a sine at each
harmonic, and z is Gaussian for each *shape* (decay and onset) and each centroid scale (3.10, 3.17).
"""

from functools import cached_property

import numpy as np
from scipy import fft

from .arrays import Array
from .harmonics import Harmonics, covariances, polynomial
from .pieces import ENVELOPE_REACH, envelope, evaluate, harmonic_gain, slope_of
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

    def basis(self, size: int) -> Harmonics:
        """The first columns of F."""
        return Harmonics(self.samples, self._step, size // 2)

    def covariances(self, scale: int, shapes: Array) -> Array:
        """(shape, size, size): the covariance of z. Shapes count onsets within decays."""
        gains = self._gains[scale]
        moments = self._moments[shapes, : 2 * gains.size + 1]
        # The mean square is Σₙ Σₘ ψ[m]·d²(n − m)/T, a sum over the harmonics of d².
        train = fft.irfft(np.pad(gains, (1, 0)), 8 * gains.size) * 4 * gains.size
        square = fft.rfft(train**2).real[: 2 * gains.size + 1] / (4 * gains.size)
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
        time_s = np.arange(np.ceil(ENVELOPE_REACH * stretch * decay_s * rate_hz)) / rate_hz
        taps = evaluate(slope_of(envelope, 1) if slope else envelope, time_s, stretch * decay_s)
        spectra.append(polynomial(decay_s * taps if slope else taps, points))
    turns = np.outer(np.arange(prior.onsets) / prior.onsets, np.arange(count))
    return (np.array(spectra)[:, None] * np.exp(2j * np.pi * turns)).reshape(-1, count)
