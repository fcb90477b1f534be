"""Each source's sound, by Wiener's filter from the powers that its partials were found to have."""

import numpy as np
from scipy import fft

from ...models.arrays import Array
from .peaks import Peaks

_LINE_BINS, _LINE_SHARE = 0.6, 0.004
"""A partial's half-width: in bins, for the window's sheer edges, and as a share of its frequency."""
_TAILS = 1.5
"""The power of the Lorentzian that a partial's spectrum is taken to be."""


def separated(
    waveform: Array, rate_hz: float, heard: Peaks, partials_hz: Array, powers: Array
) -> Array:
    """(source, time), from the frequencies and powers of (source, rank), on the scale of `heard`."""
    size = fft.next_fast_len(2 * waveform.size, real=True)
    hz, spectra = fft.rfftfreq(size, 1 / rate_hz), np.zeros((len(powers), size // 2 + 1))
    for spectrum, lines_hz, own in zip(spectra, partials_hz[..., None], powers, strict=True):
        widths_hz = np.hypot(_LINE_BINS / heard.duration_s, _LINE_SHARE * lines_hz)
        spectrum += own @ (1 + ((hz - lines_hz) / widths_hz) ** 2) ** -_TAILS
    floor = np.interp(hz / heard.step_hz, np.arange(heard.floor.size), heard.floor)
    gains = spectra / (spectra.sum(axis=0) + floor)
    return fft.irfft(gains * fft.rfft(waveform, size), size)[:, : waveform.size]
