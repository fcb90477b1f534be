"""The audible partials of a sound, after Terhardt, Stoll and Seewann (1982)."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...models.arrays import Array
from ...models.ears.filters import threshold_db
from ...models.fields import Section, number
from .nerve import Level
from .rival import RATE_HZ

_FRAME_S = 0.08
_HANN_BINS = 1.5
"""A Hann window spreads a sinusoid's power over this many times its peak."""


class Partials(NamedTuple):
    """In rising frequency: each partial's level, and how far that is above what masks it."""

    frequency_hz: Array
    level_db: Array
    excess_db: Array


def bark(frequency_hz: Array) -> Array:
    """Critical-band rate."""
    return 13 * np.arctan(0.00076 * frequency_hz) + 3.5 * np.arctan((frequency_hz / 7500) ** 2)


def excess_db(frequency_hz: Array, level_db: Array, noise: Array) -> Array:
    """Each partial's level over the others' excitation, a noise intensity, and the threshold.

        X_i = L_i - 10·log₁₀[(Σ_j 10^(E_ji/20))² + N_i + 10^(T(f_i)/10)]

    The excitation E_ji falls from L_j by 27 dB a Bark downwards, and by 24 + 230/f_j - 0.2·L_j upwards.
    """
    above = bark(frequency_hz)[:, None] - bark(frequency_hz)
    slope = np.where(above < 0, 27, 24 + 230 / frequency_hz - 0.2 * level_db)
    excitation = 10 ** ((level_db - slope * np.abs(above)) / 20)
    np.fill_diagonal(excitation, 0)
    masking = excitation.sum(axis=1) ** 2 + noise + 10 ** (threshold_db(frequency_hz) / 10)
    return level_db - 10 * np.log10(masking)


def _power_spectrum(waveform: Array) -> tuple[Array, Array]:
    """Frequencies, and the power in each bin, averaged over Hann frames that cover the sound."""
    size = min(waveform.size, round(_FRAME_S * RATE_HZ))
    count = 1 + int(np.ceil(2 * (waveform.size - size) / size))
    starts = np.linspace(0, waveform.size - size, count).astype(int)
    window = np.hanning(size + 1)[:-1]
    spectra = np.fft.rfft(sliding_window_view(waveform, size)[starts] * window)
    power = 2 * np.mean(np.abs(spectra) ** 2, axis=0) / (size * window @ window)
    return np.fft.rfftfreq(size, 1 / RATE_HZ), power


class TonalAnalysis(Section):
    """Finds the peaks of the spectrum that stand 7 dB clear and are not masked."""

    level_db: Level = 75.0
    max_hz: Annotated[float, number(100, 20000)] = 5000.0

    def partials(self, waveform: Array) -> Partials:
        """Those of a waveform at `RATE_HZ` with an RMS of one."""
        bin_hz, power = _power_spectrum(waveform)
        power *= 10 ** (self.level_db / 10)
        level = 10 * np.log10(power + 1e-12)
        near = sliding_window_view(np.pad(level, 3, "reflect"), 7)
        tonal = (level > near[:, 2]) & (level >= near[:, 4]) & (bin_hz >= 20)
        tonal &= (level >= near[:, [0, 1, 5, 6]].max(axis=1) + 7) & (bin_hz <= self.max_hz)
        # 0.46 Hz a dB at the 12.5 Hz spacing of a whole frame; a peak stays by its own bin.
        offset = np.clip(0.46 / 12.5 * (near[tonal, 4] - near[tonal, 2]), -0.5, 0.5)
        frequency_hz = bin_hz[tonal] + offset * bin_hz[1]
        level_db = level[tonal] + 10 * np.log10(_HANN_BINS)
        rest = power * (np.convolve(tonal, np.ones(5), "same") == 0)
        noise = (np.abs(bark(frequency_hz)[:, None] - bark(bin_hz)) <= 0.5) @ rest
        excess = excess_db(frequency_hz, level_db, noise)
        return Partials(*(values[excess > 0] for values in (frequency_hz, level_db, excess)))
