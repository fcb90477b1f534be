"""Synthetic voices that follow a known contour of f0."""

from collections.abc import Sequence

import numpy as np

from .synthesis import Array, Seed

_BANDWIDTH_HZ, _RAMP_S = 100.0, 0.01


def voice(
    f0_hz: Array, rate_hz: float, formants_hz: Sequence[float] = (600.0, 1200.0, 2500.0)
) -> Array:
    """A vowel with an RMS of one, given f0 at every sample. It is silent where f0 is 0.

    The source falls by 6 dB an octave, and each formant is a two-pole resonance.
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
    """f0 at every sample: syllables of 100-350 ms that bend by up to four octaves a second."""
    rng, samples = np.random.default_rng(seed), round(duration_s * rate_hz)
    parts: list[Array] = []
    while sum(part.size for part in parts) < samples:
        syllable = round(rng.uniform(0.1, 0.35) * rate_hz)
        speeds = np.linspace(rng.uniform(-4, 4), rng.uniform(-4, 4), syllable)
        octaves = np.cumsum(speeds) / rate_hz
        octaves += rng.normal(0, 0.2) - octaves.mean()
        parts += [np.zeros(round(rng.uniform(0.05, 0.25) * rate_hz)), median_hz * 2**octaves]
    return np.concatenate(parts)[:samples]
