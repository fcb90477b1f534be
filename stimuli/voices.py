"""Synthetic voices that follow a known contour of f0."""

from collections.abc import Sequence

import numpy as np

from .synthesis import Array, Seed

_BANDWIDTH_HZ, _RAMP_S = 100.0, 0.01


def voice(
    f0_hz: Array, rate_hz: float, formants_hz: Sequence[float] = (600.0, 1200.0, 2500.0)
) -> Array:
    """A synthetic vowel that follows a pitch contour, with an RMS of one.

    The source falls by 6 dB an octave, and each formant is a two-pole resonance.

    Parameters
    ----------
    f0_hz
        The pitch in Hz at every sample. The vowel is silent where it is 0.
    rate_hz
        The sample rate, in Hz.
    formants_hz
        The resonances, in Hz.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> stimuli.voice(np.geomspace(110, 220, 16000), 16000).shape  # a rising octave
    (16000,)
    """
    phase, sound = 2 * np.pi * np.cumsum(f0_hz) / rate_hz, np.zeros(f0_hz.size)
    voiced = f0_hz > 0
    for rank in range(1, int(0.45 * rate_hz / f0_hz[voiced].min()) + 1):
        frequency_hz = rank * f0_hz[voiced]
        wave = np.exp(1j * rank * phase[voiced]) / rank * (frequency_hz < 0.45 * rate_hz)
        for formant_hz in formants_hz:
            wave /= 1 + frequency_hz * (1j * _BANDWIDTH_HZ - frequency_hz) / formant_hz**2
        sound[voiced] += wave.imag
    ramp = np.ones(round(2 * _RAMP_S * rate_hz))
    sound *= np.maximum(2 * np.convolve(voiced, ramp / ramp.size, "same") - 1, 0)
    return sound / np.sqrt(np.mean(sound**2))


def speech_contour(median_hz: float, duration_s: float, rate_hz: float, seed: Seed = 0) -> Array:
    """A random pitch contour like that of speech, for `voice`.

    Its syllables last 100 to 350 ms, and bend by up to four octaves a second.

    Parameters
    ----------
    median_hz
        The speaker's typical pitch, in Hz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.

    Returns
    -------
    numpy.ndarray
        f0 in Hz at every sample, with 0 in the pauses.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.speech_contour(140, duration_s=2, rate_hz=16000).shape
    (32000,)
    """
    rng, samples = np.random.default_rng(seed), round(duration_s * rate_hz)
    parts: list[Array] = []
    while sum(part.size for part in parts) < samples:
        syllable = round(rng.uniform(0.1, 0.35) * rate_hz)
        speeds = np.linspace(rng.uniform(-4, 4), rng.uniform(-4, 4), syllable)
        octaves = np.cumsum(speeds) / rate_hz
        octaves += rng.normal(0, 0.2) - octaves.mean()
        parts += [np.zeros(round(rng.uniform(0.05, 0.25) * rate_hz)), median_hz * 2**octaves]
    return np.concatenate(parts)[:samples]
