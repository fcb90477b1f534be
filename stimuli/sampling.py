"""What every stimulus shares: its time axis, its level, and the checks on its parameters."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Seed = int | np.random.Generator | None

MAX_SAMPLES = 2**23
MAX_RATE_HZ = 1e6
MAX_PARTIALS = 20_000


def check_range(name: str, values: ArrayLike, low: float = -np.inf, high: float = np.inf) -> None:
    """Refuse anything but finite numbers in a closed range."""
    for value in np.ravel(values):
        if not np.isfinite(value):
            raise ValueError(f"{name} must be a finite number, not {value}")
        if not low <= value <= high:
            allowed = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
            raise ValueError(f"{name} must be {allowed}, not {value:g}")


def check_positive(name: str, value: float) -> None:
    """Refuse anything but a finite number above zero."""
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value:g}")


def check_frequency(name: str, frequency_hz: ArrayLike, rate_hz: float) -> None:
    """Refuse frequencies that the rate cannot carry."""
    check_range("rate_hz", rate_hz, 1, MAX_RATE_HZ)
    for value in np.ravel(frequency_hz):
        check_positive(name, value)
        if value >= rate_hz / 2:
            raise ValueError(
                f"{name}, at {value:g} Hz, must be below the Nyquist frequency, {rate_hz / 2:g} Hz"
            )


def check_choice(name: str, value: str, choices: Iterable[str]) -> None:
    """Refuse an unknown name."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not '{value}'")


def ranks_below(limit_hz: float, f0_hz: float) -> Array:
    """Every whole k ≥ 1 with k·f0 < limit."""
    if limit_hz > MAX_PARTIALS * f0_hz:
        raise ValueError(f"{f0_hz:g} Hz is too low: it has more than {MAX_PARTIALS} harmonics")
    ranks = np.arange(1, limit_hz // f0_hz + 1, dtype=int)
    return ranks[ranks * f0_hz < limit_hz]


def times_s(duration_s: float, rate_hz: float, offset_s: float = 0.0) -> Array:
    """The time of each sample, from `offset_s`."""
    check_positive("duration_s", duration_s)
    check_range("rate_hz", rate_hz, 1, MAX_RATE_HZ)
    check_range("offset_s", offset_s, -1e6, 1e6)
    if not 0.5 < duration_s * rate_hz <= MAX_SAMPLES:
        raise ValueError(
            f"{duration_s:g} s at {rate_hz:g} Hz is not between 1 and {MAX_SAMPLES} samples"
        )
    return np.arange(round(duration_s * rate_hz)) / rate_hz + offset_s


def unit(sound: ArrayLike) -> Array:
    """One channel of sound, scaled to an RMS of one."""
    samples = np.asarray(sound, float)
    if samples.ndim != 1:
        raise ValueError(f"a sound must have one dimension, not the shape {samples.shape}")
    if not np.isfinite(samples).all():
        raise ValueError("the sound holds NaN or infinite samples")
    if not samples.any():
        raise ValueError("the sound is silent")
    samples = samples / np.abs(samples).max()  # so that the squares cannot overflow
    return samples / np.sqrt(np.mean(samples**2))
