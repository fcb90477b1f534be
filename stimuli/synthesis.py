"""Synthetic sounds, as arrays with an RMS of one."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Seed = int | np.random.Generator | None
Phase = Literal["sine", "cosine", "alternating", "random"]


def _times(duration_s: float, rate_hz: float) -> Array:
    return np.arange(round(duration_s * rate_hz)) / rate_hz


def _unit(sound: Array) -> Array:
    return sound / np.sqrt(np.mean(sound**2))


def harmonic_complex(
    f0_hz: float,
    ranks: Iterable[int],
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    amplitudes: ArrayLike = 1.0,
    phase: Phase = "sine",
    seed: Seed = 0,
) -> Array:
    """Harmonics of `f0_hz`. Alternating phase is sine for odd ranks and cosine for even ones."""
    rank = np.array(list(ranks))
    if rank.max() * f0_hz >= rate_hz / 2:
        raise ValueError(f"harmonic {rank.max()} of {f0_hz:g} Hz is past the Nyquist frequency")
    phases = {
        "sine": np.zeros(rank.size),
        "cosine": np.full(rank.size, np.pi / 2),
        "alternating": np.where(rank % 2, 0, np.pi / 2),
        "random": np.random.default_rng(seed).uniform(0, 2 * np.pi, rank.size),
    }[phase]
    partials = np.sin(2 * np.pi * f0_hz * np.outer(_times(duration_s, rate_hz), rank) + phases)
    return _unit(np.sum(partials * amplitudes, axis=1))


def pure_tone(frequency_hz: float, duration_s: float = 0.08, rate_hz: float = 32000) -> Array:
    """A sine."""
    return harmonic_complex(frequency_hz, [1], duration_s, rate_hz)


def noise(
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    slope: float = 0.0,
    band_hz: tuple[float, float] = (0.0, np.inf),
    seed: Seed = 0,
) -> Array:
    """Gaussian noise whose power falls as 1/f^slope (0 is white, 1 pink, 2 brown) within a band."""
    samples = round(duration_s * rate_hz)
    size = max(4 * samples, int(rate_hz))  # an excerpt of a longer noise does not wrap around
    frequency_hz = np.fft.rfftfreq(size, 1 / rate_hz)
    gain = np.maximum(frequency_hz, 1.0) ** (-slope / 2)
    gain[(frequency_hz <= band_hz[0]) | (frequency_hz > band_hz[1])] = 0
    white = np.random.default_rng(seed).standard_normal(size)
    return _unit(np.fft.irfft(np.fft.rfft(white) * gain, size)[:samples])


def modulated_noise(
    modulation_hz: float, duration_s: float = 0.08, rate_hz: float = 32000, *, seed: Seed = 0
) -> Array:
    """White noise with full sinusoidal amplitude modulation."""
    envelope = 1 + np.sin(2 * np.pi * modulation_hz * _times(duration_s, rate_hz))
    return _unit(envelope * noise(duration_s, rate_hz, seed=seed))
