"""Pass-bands, as gains over frequency. Stimuli are filtered by them, so nothing has to settle."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .sampling import Array, check_range

Gain = Callable[[Array], Array]
"""Amplitude gain, real or complex, at each frequency in Hz."""

Band = tuple[float, float]

EVERYTHING: Band = (0.0, np.inf)
REGIONS_HZ: dict[str, Band] = {
    "LOW": (125.0, 625.0),
    "MID": (1375.0, 1875.0),
    "HIGH": (3900.0, 5400.0),
}
"""The edges in Hz of Shackleton and Carlyon's (1994) three bands, as in ``band_hz=REGIONS_HZ["MID"]``."""


def band_gain(frequency_hz: ArrayLike, band_hz: Band, order: int | None, rate_hz: float) -> Array:
    """The complex gain of a digital Butterworth high-pass and low-pass in a row.

    The low-pass is 1/∏(s - p_k) over the n stable roots of 1 + (s/i)^2n, at
    s = i·tan(πf/fs)/tan(πf_c/fs), and the high-pass is the same at 1/s. An edge at 0 Hz, or at or
    past the Nyquist frequency, is left out. With no order the band is low < f ≤ high exactly.

    Parameters
    ----------
    frequency_hz
        Where to evaluate it, in Hz.
    band_hz
        The pass-band's lower and upper edge, in Hz.
    order
        Of each filter, whose slope is 6 dB an octave for each. None gives sheer edges.
    rate_hz
        The sample rate, in Hz.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> abs(stimuli.band_gain([500, 1000, 2000], (0, 1000), 2, 32000)).round(2)
    array([0.97, 0.71, 0.24])
    """
    frequency = np.asarray(frequency_hz, float)
    low, high = band_hz
    if not 0 <= low < high:
        raise ValueError(f"a band must rise from 0 Hz or more, not from {low:g} to {high:g} Hz")
    if low >= rate_hz / 2:
        raise ValueError(f"the band starts past the Nyquist frequency, {rate_hz / 2:g} Hz")
    if order is None:
        return ((low < frequency) & (frequency <= high)).astype(float)
    check_range("order", order, 1, 100)
    warped, gain = np.tan(np.pi * frequency / rate_hz), np.ones(frequency.shape, complex)
    for pole in 1j * np.exp(1j * np.pi * (np.arange(order) + 0.5) / order):
        if low > 0:
            s = 1j * warped / np.tan(np.pi * low / rate_hz)
            gain *= s / (1 - pole * s)
        if high < rate_hz / 2:
            gain /= 1j * warped / np.tan(np.pi * high / rate_hz) - pole
    return gain
