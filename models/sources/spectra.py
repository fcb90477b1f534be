"""Where a source's power lies, in the two forms by which periods are screened.

Frequencies are in cycles a sample. Each timbre has a power of one.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..arrays import Array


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

    def used(self, timbre: int, power: float, samples: int, cycles: Array, noise: Array) -> Array:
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

    def used(self, timbre: int, power: float, samples: int, cycles: Array, noise: Array) -> Array:
        """As `Lines.used`."""
        bands = power * self.periodograms[timbre]
        fine = np.linspace(0, 0.5, bands.size)
        used = np.cumsum(bands / (bands + np.interp(fine, cycles, noise))) * fine[1]
        below, above = np.interp([cycles - self.f0 / 2, cycles + self.f0 / 2], fine, used)
        return (above - below) / self.f0
