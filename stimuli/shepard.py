"""Shepard tones: a pitch class with no definite octave."""

import numpy as np

from .sampling import Array, check_frequency, check_range
from .synthesis import partials

_LOWEST_HZ = 20.0


def shepard_tone(
    frequency_hz: float,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    centre_hz: float = 960.0,
    sd_octaves: float = 1.0,
    offset_s: float = 0.0,
) -> Array:
    """Partials an octave apart, under a fixed bell on log frequency.

    The amplitude at f is exp(-log₂(f/centre)²/2σ²), from 20 Hz to the Nyquist frequency.

    Parameters
    ----------
    frequency_hz
        Any one of the partials, in Hz: doubling it gives the same sound.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    centre_hz
        The peak of the bell, in Hz.
    sd_octaves
        The bell's standard deviation, in octaves.
    offset_s
        How far into the steady sound the first sample lies, in seconds.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> np.allclose(stimuli.shepard_tone(220), stimuli.shepard_tone(440))
    True
    """
    check_frequency("frequency_hz", frequency_hz, rate_hz)
    check_frequency("centre_hz", centre_hz, rate_hz)
    check_range("sd_octaves", sd_octaves, 0.05, 100)
    ends = np.ceil(np.log2([_LOWEST_HZ, rate_hz / 2]) - np.log2(frequency_hz)).astype(int)
    frequencies_hz = np.ldexp(float(frequency_hz), np.arange(*ends))
    frequencies_hz = frequencies_hz[frequencies_hz < rate_hz / 2]
    bell = np.exp(-0.5 * (np.log2(frequencies_hz / centre_hz) / sd_octaves) ** 2)
    return partials(frequencies_hz, duration_s, rate_hz, amplitudes=bell, offset_s=offset_s)
