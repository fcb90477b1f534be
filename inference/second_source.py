"""Signs that a sound holds more than the one periodic source that the model allows."""

from itertools import combinations
from math import gcd

import numpy as np

from ..models.arrays import Array
from ..models.covariances.partials import Harmonics
from .search.screen import Grid

_SHARE = 0.1
"""A second source is worth naming if it has this much of the power."""


def second_source(waveform: Array, periodic: Array, f0_hz: float, grid: Grid) -> str | None:
    """A note on another periodic sound beside a waveform's `periodic` part, if there seems to be one."""
    basis = Harmonics.below(grid.high_hz, f0_hz, grid.mixture.window.rate_hz, waveform.size)
    amplitudes = basis.transposed(np.hanning(waveform.size) * periodic).view(complex)
    if pair := _two_series(np.abs(amplitudes) ** 2):
        return (
            f"there may be a second periodic sound: the harmonics are those of "
            f"{pair[0] * f0_hz:.1f} and {pair[1] * f0_hz:.1f} Hz, whose common period was found"
        )
    if other_hz := _other_series(waveform - periodic, waveform, f0_hz, grid):
        return f"there may be a second periodic sound, with a partial near {other_hz:.0f} Hz"
    return None


def _two_series(power: Array) -> tuple[int, int] | None:
    """Two ranks whose multiples hold nearly all the power, where one series would not leave gaps."""
    share, ranks = power / power.sum(), np.arange(1, power.size + 1)
    for pair in combinations(ranks[1:][share[1:] > 0.01][:8], 2):
        first, second = (ranks % rank == 0 for rank in pair)
        alone = [share[first & ~second], share[second & ~first]]
        series = all(part.sum() > _SHARE and np.sum(part > 0.003) > 1 for part in alone)
        if gcd(*pair) == 1 and share[first | second].sum() > 0.98 and series:
            return int(pair[0]), int(pair[1])
    return None


def _other_series(rest: Array, waveform: Array, f0_hz: float, grid: Grid) -> float | None:
    """The strongest of the sharp lines that lie clear of the harmonics, if they are strong."""
    window = np.hanning(rest.size)
    power, whole = np.abs(np.fft.rfft(window * [rest, waveform])) ** 2
    frequency_hz = np.fft.rfftfreq(rest.size, 1 / grid.mixture.window.rate_hz)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(power, 12, mode="reflect"), 25)
    lines = power > 30 * np.median(around, axis=1)
    # Vibrato, decay and stiff strings leave power beside the harmonics themselves.
    off_hz = np.abs(frequency_hz - f0_hz * np.rint(frequency_hz / f0_hz))
    lines &= (off_hz > np.maximum(1.5 * frequency_hz[1], 0.02 * frequency_hz)) & (
        frequency_hz > 4 * frequency_hz[1]
    )
    if power[lines].sum() < _SHARE * whole.sum():
        return None
    return float(frequency_hz[np.argmax(power * lines)])
