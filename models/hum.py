"""Hum: faint spectral lines that stay as they are, in the pauses and under the sound alike."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .arrays import Array

_HOP_S = 0.128
"""Half a window, which then resolves 4 Hz: a voice seldom lies on a line for long."""

_AROUND = 9
_PROMINENCE, _STEADINESS, _HEADROOM = 8.0, 1.6, 10.0


def without_hum(sound: Array, rate_hz: int, limit: float) -> Array:
    """The sound less its steady lines, if their power is below `limit`: louder ones are a tone."""
    hop = fft.next_fast_len(round(_HOP_S * rate_hz), real=True)
    taper = np.sin(np.pi * np.arange(2 * hop, dtype=np.float32) / (2 * hop)) ** 2
    padded = np.pad(sound, (hop, 2 * hop - sound.size % hop))
    spectra = fft.rfft(sliding_window_view(padded, 2 * hop)[::hop] * taper)
    powers = np.abs(spectra) ** 2 / (hop * taper @ taper)
    whole = np.sort(powers[1:-2], axis=0)
    if len(whole) < 4:
        return sound
    lowest, steady = whole[len(whole) // 32], whole[max(len(whole) // 8, 1)]
    around = sliding_window_view(np.pad(steady, _AROUND, mode="reflect"), 2 * _AROUND + 1)
    lines = steady > _PROMINENCE * np.median(around, axis=1)
    if steady[lines].sum() >= limit or not (lines := lines & (steady < _STEADINESS * lowest)).any():
        return sound
    # Where something much stronger lies on a line, it is left alone.
    lobes = np.convolve(lines, np.ones(3), "same") > 0
    ceiling = _HEADROOM * around[:, _AROUND - 2 : _AROUND + 3].max(axis=1)
    halves = fft.irfft(spectra * (lobes & (powers < ceiling))).reshape(-1, 2, hop)
    return sound - (halves[:-1, 1] + halves[1:, 0]).ravel()[: sound.size]
