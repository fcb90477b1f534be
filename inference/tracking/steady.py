"""The steady background of a long sound: what stays the same, in the pauses and under the voice.

One frame cannot tell hum from a note, nor a few faint harmonics from coloured noise. Many frames
can, so hum is taken out, and strong noise is made white, before the sound is cut into frames.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ...models.arrays import Array
from ...models.spec import Spec

_HOP_S = 0.128
"""Half a window, which then resolves 4 Hz: a voice seldom stays on one bin for long."""

_AROUND = 20
_PROMINENCE, _STEADINESS, _HEADROOM = 8.0, 1.6, 10.0
_ROUNDING, _EMPTY = 100, 0.15


def without_steady_background(sound: Array, spec: Spec) -> Array:
    """A sound whose loudest part has unit power, with no hum and with its steady noise flattened."""
    hop = fft.next_fast_len(round(_HOP_S * spec.sound.sample_rate_hz), real=True)
    taper = np.sin(np.pi * np.arange(2 * hop, dtype=np.float32) / (2 * hop)) ** 2
    padded = np.pad(sound, (hop, 2 * hop - sound.size % hop))
    spectra = fft.rfft(sliding_window_view(padded, 2 * hop)[::hop] * taper)
    powers = np.abs(spectra) ** 2 / (taper @ taper)
    ordered = np.sort(powers[1:-2], axis=0)
    if len(ordered) < 4:
        return sound
    rank = max(len(ordered) // 8, 1)
    around = sliding_window_view(np.pad(ordered[rank], _AROUND, mode="reflect"), 2 * _AROUND + 1)
    between = np.median(around, axis=1)
    # For noise, that order statistic has a known share of the mean.
    noise = between / np.sum(1 / (len(ordered) - np.arange(rank + 1)))
    gains = _flattening(noise / 10 ** (spec.track.whitening_db / 10))
    gains /= np.average(gains, weights=powers.mean(axis=0) + 1e-30)
    spectra *= np.sqrt(gains).astype(np.float32)
    lines = ordered[rank] > _PROMINENCE * between
    if ordered[rank, lines].sum() / hop < 10 ** (spec.track.hum_db / 10):  # else they are a tone
        lines &= ordered[rank] < _STEADINESS * ordered[len(ordered) // 32]
        # Where something much stronger lies on a line, it is left alone.
        ceiling = _HEADROOM * around[:, _AROUND - 2 : _AROUND + 3].max(axis=1)
        spectra[(np.convolve(lines, np.ones(3), "same") > 0) & (powers < ceiling)] = 0
    halves = fft.irfft(spectra).reshape(-1, 2, hop)
    return (halves[:-1, 1] + halves[1:, 0]).ravel()[: sound.size]


def _flattening(noise: Array) -> Array:
    """Power gains that hold a noise's spectrum below one, and round off any sheer edges it has."""
    level = np.log(noise / (1 + noise) + _EMPTY)
    bell = np.hanning(2 * _ROUNDING + 1)
    rounded = np.convolve(np.pad(level, _ROUNDING, mode="reflect"), bell / bell.sum(), "valid")
    return np.exp(np.minimum(2 * (rounded - level), 0)) / (1 + noise)
