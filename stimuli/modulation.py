"""Sounds whose envelope carries a period: SAM tones and noise, and transposed tones."""

import numpy as np
from numpy.typing import ArrayLike

from .bands import EVERYTHING, Band, band_gain
from .sampling import Array, Seed, check_frequency, check_range, ranks_below, times_s, unit
from .synthesis import noise, sum_of_sines


def _modulate(
    carrier: Array, time_s: Array, modulation_hz: float, depth: float, rate_hz: float
) -> Array:
    check_frequency("modulation_hz", modulation_hz, rate_hz)
    check_range("depth", depth, 0, 2)
    return unit((1 + depth * np.sin(2 * np.pi * modulation_hz * time_s)) * carrier)


def modulated_tone(
    carrier_hz: float,
    modulation_hz: float,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    depth: float = 1.0,
    offset_s: float = 0.0,
) -> Array:
    """A sinusoidally amplitude-modulated (SAM) tone.

    (1 + m·sin(2π·g·t))·sin(2π·f_c·t), which has sidebands of m/2 at f_c ± g (section 4.4).

    Parameters
    ----------
    carrier_hz
        The carrier's frequency, in Hz.
    modulation_hz
        The envelope's frequency, in Hz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    depth
        1 is full modulation, and 2 makes the sidebands as strong as the carrier.
    offset_s
        How far into the steady sound the first sample lies, in seconds.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> sound = stimuli.modulated_tone(2000, 200, duration_s=1)
    >>> np.flatnonzero(abs(np.fft.rfft(sound)) > 1)  # its partials, in Hz
    array([1800, 2000, 2200])
    """
    check_frequency("carrier_hz", carrier_hz, rate_hz)
    time_s = times_s(duration_s, rate_hz, offset_s)
    sound = _modulate(
        np.sin(2 * np.pi * carrier_hz * time_s), time_s, modulation_hz, depth, rate_hz
    )
    check_frequency("the upper sideband", carrier_hz + modulation_hz, rate_hz)
    return sound


def modulated_noise(
    modulation_hz: float,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    depth: float = 1.0,
    band_hz: Band = EVERYTHING,
    offset_s: float = 0.0,
    seed: Seed = 0,
) -> Array:
    """Sinusoidally amplitude-modulated (SAM) noise.

    The carrier is white within its band, and is modulated after filtering (section 4.5).

    Parameters
    ----------
    modulation_hz
        The envelope's frequency, in Hz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    depth
        1 is full modulation, and 0 is none.
    band_hz
        The edges of the carrier's band, in Hz.
    offset_s
        How far into the steady sound the first sample lies, in seconds.
    seed
        Seed of the noise.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.modulated_noise(200, band_hz=(2000, 8000)).shape
    (2560,)
    """
    carrier = noise(duration_s, rate_hz, band_hz=band_hz, seed=seed)
    return _modulate(carrier, times_s(duration_s, rate_hz, offset_s), modulation_hz, depth, rate_hz)


def transposed_tone(
    modulation_hz: ArrayLike = (300.0, 400.0, 500.0),
    carrier_hz: ArrayLike = (4000.0, 6350.0, 10080.0),
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    offset_s: float = 0.0,
) -> Array:
    """Half-wave rectified sines, each multiplied by a high carrier.

    The rectified sine is 1/π + sin(θ)/2 - (2/π)·Σ cos(kθ)/(k² - 1) over even k. It is low-passed at
    a fifth of its carrier, by a second-order Butterworth filter run both ways, and terms that would
    alias are left out. The defaults are the complex of section 4.6.

    Parameters
    ----------
    modulation_hz
        The frequency of each rectified sine, in Hz.
    carrier_hz
        The carrier of each, in Hz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    offset_s
        How far into the steady sound the first sample lies, in seconds.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.transposed_tone(125, 4000).shape
    (2560,)
    """
    modulators, carriers = np.ravel(modulation_hz), np.ravel(carrier_hz)
    if modulators.size != carriers.size:
        raise ValueError(f"there are {modulators.size} modulators but {carriers.size} carriers")
    check_frequency("modulation_hz", modulators, rate_hz)
    check_frequency("carrier_hz", carriers, rate_hz)
    check_frequency("the upper sideband", carriers + modulators, rate_hz)
    time_s = times_s(duration_s, rate_hz, offset_s)
    sound = np.zeros(time_s.size)
    for modulator, carrier in zip(modulators, carriers, strict=True):
        k = ranks_below(rate_hz / 2 - carrier, modulator)
        series = np.where(k == 1, 0.5, 0j)
        series[1::2] = -2j / (np.pi * (k[1::2] ** 2 - 1))
        series *= np.abs(band_gain(k * modulator, (0, carrier / 5), 2, rate_hz)) ** 2
        envelope = 1 / np.pi + sum_of_sines(k * modulator, series, time_s)
        sound += envelope * np.sin(2 * np.pi * carrier * time_s)
    return unit(sound)
