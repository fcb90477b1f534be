"""Where a source's power lies, in the forms by which periods are screened.

Frequencies are in cycles a sample. Each timbre has a power of one.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..arrays import Array, kernel
from ..part import Window

_REACH = 8.5
"""In SDs: where a Gaussian is lost in rounding."""

_FURTHEST_GLIDE = 0.5
"""In octaves, to each side of the window's middle. A glide that would go further levels off."""


@dataclass(frozen=True, eq=False)
class Lines:
    """Sinusoids.

    Attributes
    ----------
    ratios
        (series, partial): their frequencies over `f0`. The series share the timbres evenly.
    shares
        (timbre, partial): their shares of the power.
    """

    f0: float
    ratios: Array
    shares: Array

    @property
    def frequencies(self) -> Array:
        """(timbre, partial)."""
        return self.f0 * np.repeat(self.ratios, len(self.shares) // len(self.ratios), axis=0)

    def used(
        self, timbre: int, shape: int, power: float, samples: int, cycles: Array, noise: Array
    ) -> Array:
        """The share of the degrees of freedom at each frequency that it takes from a noise's spectrum."""
        lines = self.frequencies[timbre]
        lines = np.array([0, *lines, lines[-1] + self.f0])
        ratio = (
            power * np.pad(self.shares[timbre], 1) * samples / 2 / np.interp(lines, cycles, noise)
        )
        return np.interp(cycles, lines, ratio / (1 + ratio) / np.gradient(lines)) / samples


@dataclass(frozen=True, eq=False)
class Bands:
    """Any spectrum, as its expected periodograms: (timbre, frequency), at steps of half a bin from 0."""

    f0: float
    periodograms: Array

    @classmethod
    def of(cls, autocovariances: Array, f0: float) -> Bands:
        """From (timbre, lag), as far as the window reaches."""
        samples = autocovariances.shape[1]
        seen = autocovariances * (1 - np.arange(samples) / samples)
        return cls(f0, np.maximum(2 * fft.rfft(seen, 2 * samples).real - 1, 0))

    def used(
        self, timbre: int, shape: int, power: float, samples: int, cycles: Array, noise: Array
    ) -> Array:
        """As `Lines.used`."""
        bands = power * self.periodograms[timbre]
        fine = np.linspace(0, 0.5, bands.size)
        used = np.cumsum(bands / (bands + np.interp(fine, cycles, noise))) * fine[1]
        below, above = np.interp([cycles - self.f0 / 2, cycles + self.f0 / 2], fine, used)
        return (above - below) / self.f0


@dataclass(frozen=True, eq=False)
class Wander:
    """Bands around some lines, and a noise between them that comes in pulses.

    Attributes
    ----------
    coherence
        (timbre, partial): the share of each line that is in its band. The rest is in the noise, whose
        spectrum runs straight from one line to the next.
    width
        A band's SD, as a share of its frequency.
    pulses
        (cosine or sine, shape, order): the Fourier series of the noise's variance, about the middle.
    glides
        In octaves a second: a further shape for each, which has no pulses.
    """

    window: Window
    lines: Lines
    coherence: Array
    width: float
    pulses: Array
    glides: tuple[float, ...]

    def autocovariance(self, timbre: int, shape: int) -> Array:
        """Averaged over the pulses. A glide counts as bands that are so much the wider."""
        speed = (0.0, *self.glides)[max(shape - self.pulses.shape[1] + 1, 0)]
        width = np.hypot(self.width, np.diff(glided(self.window, speed)).std() if speed else 0)
        samples, cycles = self.window.samples, self.lines.frequencies[timbre]
        kept = self.lines.shares[timbre] * self.coherence[timbre]
        lost = np.pad(self.lines.shares[timbre] - kept, 1)
        ends = [0, *cycles, cycles[-1] + self.lines.f0]
        noise = fft.irfft(np.interp(fft.rfftfreq(2 * samples), ends, lost))[:samples]
        bands = _sum_of_bands(kept, 2 * np.pi * cycles, width, samples)
        return bands + noise * (lost.sum() / (noise[0] + 1e-300))

    def drawn_bands(self, timbre: int, rng: np.random.Generator) -> Array:
        """The bands' sound, from white noise filtered on a loop so long that its ends do not meet."""
        angles, samples = 2 * np.pi * self.lines.frequencies[timbre], self.window.samples
        half = fft.next_fast_len(max(samples, int(_REACH / (self.width * angles[0]))))
        kept = self.lines.shares[timbre] * self.coherence[timbre]
        spectrum = fft.hfft(_sum_of_bands(kept, angles, self.width, half + 1))[: half + 1]
        white = fft.rfft(rng.standard_normal(2 * half))
        return fft.irfft(np.sqrt(np.maximum(spectrum, 0)) * white)[:samples]

    def used(
        self, timbre: int, shape: int, power: float, samples: int, cycles: Array, noise: Array
    ) -> Array:
        """As `Lines.used`."""
        bands = Bands.of(self.autocovariance(timbre, shape)[None], self.lines.f0)
        return bands.used(0, 0, power, samples, cycles, noise)


Spectrum = Lines | Bands | Wander


def glided(window: Window, octaves_per_s: float) -> Array:
    """Where each sample of a glide lies in the steady sound, in samples from the middle."""
    middle = (window.samples - 1) / 2
    steps = (np.arange(window.samples - 1) + 0.5 - middle) * octaves_per_s / window.rate_hz
    places = np.pad(np.cumsum(2 ** np.clip(steps, -_FURTHEST_GLIDE, _FURTHEST_GLIDE)), (1, 0))
    return places - np.interp(middle, np.arange(window.samples), places)


@kernel
def _sum_of_bands(shares: Array, angles: Array, width: float, samples: int) -> Array:
    """Σₖ shares[k]·cos(θ)·exp(−(width·θ)²/2), where θ is partial k's phase at each lag."""
    out = np.zeros(samples)
    for k in np.flatnonzero(shares > 1e-16):
        narrowing = np.exp(-((width * angles[k]) ** 2))
        value, factor = shares[k] + 0j, np.exp(1j * angles[k]) * np.sqrt(narrowing)
        for lag in range(int(min(samples, _REACH / (width * angles[k]) + 1))):
            out[lag] += value.real
            value *= factor
            factor *= narrowing
    return out
