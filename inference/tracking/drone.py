"""A drone: partials that never change, such as mains hum, in the pauses and under the voice alike.

One frame cannot tell a drone from a held note. So a track is tried with the drone as part of the
background, and that stands only if a louder pitch remains.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ...models.arrays import Array

_HOP_S = 0.128
"""Half a window, which then resolves 4 Hz: a voice seldom stays on one bin for long."""
_HIGHEST_HZ = 2000.0
"""Mains hum has little above this."""
_AROUND, _PROMINENCE = 20, 8.0
"""A line is this many times the median of so many bins to each side, which noise never is."""
_STEADINESS = 1.6
"""The most by which its power may differ between its low quantiles, as that of a decay does."""
_HEADROOM = 10.0
"""Where a bin has this many times a line's power, something else lies on the line."""
_FEWEST_WINDOWS = 4


def drone_in(sound: Array, rate_hz: int) -> tuple[Array, float] | None:
    """The sound of the lines that are steady from end to end, and their power, if there are any."""
    hop = fft.next_fast_len(round(_HOP_S * rate_hz), real=True)
    if sound.size // hop <= _FEWEST_WINDOWS:
        return None
    taper = np.sin(np.pi * np.arange(2 * hop, dtype=np.float32) / (2 * hop)) ** 2
    padded = np.pad(sound, (hop, 2 * hop - sound.size % hop))
    spectra = fft.rfft(sliding_window_view(padded, 2 * hop)[::hop] * taper)
    spectra = spectra[:, : round(2 * hop * _HIGHEST_HZ / rate_hz)]
    powers = np.abs(spectra) ** 2 / (taper @ taper)
    ordered = np.sort(powers[1:-2], axis=0)
    usual, least = ordered[max(len(ordered) // 8, 1)], ordered[len(ordered) // 32]
    around = sliding_window_view(np.pad(usual, _AROUND, mode="reflect"), 2 * _AROUND + 1)
    lines = (usual > _PROMINENCE * np.sort(around)[:, _AROUND]) & (usual < _STEADINESS * least)
    if not lines.any():
        return None
    ceiling = _HEADROOM * around[:, _AROUND - 2 : _AROUND + 3].max(axis=1)
    spectra *= (np.convolve(lines, np.ones(3), "same") > 0) & (powers < ceiling)
    halves = fft.irfft(spectra, 2 * hop).reshape(-1, 2, hop)
    return (halves[:-1, 1] + halves[1:, 0]).ravel()[: sound.size], float(usual[lines].sum() / hop)
