"""Alternating click trains, whose pitch is ambiguous by an octave (section 5.3.1.2)."""

from typing import Literal

import numpy as np

from .bands import Gain, band_gain
from .sampling import (
    Array,
    check_choice,
    check_frequency,
    check_positive,
    check_range,
    ranks_below,
    times_s,
    unit,
)
from .synthesis import sum_of_sines

Form = Literal["square", "sine", "gaussian", "doublet", "unipolar"]

CLICK_WIDTH_S = 0.0003

_SPECTRA: dict[str, Gain] = {
    "square": lambda u: 1j * np.sin(np.pi * u / 2) * np.sinc(u / 2),
    "sine": lambda u: 1j * (np.sinc(u - 1) - np.sinc(u + 1)),
    "gaussian": lambda u: 1j * u * np.exp(-2 * (np.pi * u / 6) ** 2),
    "doublet": lambda u: 1j * np.sin(np.pi * u),
    "unipolar": np.sinc,
}
"""The Fourier transform of each click about its middle, at u = frequency × width."""


def click_train(
    ratio: float = 1.0,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    interval_s: float = 0.002,
    width_s: float = CLICK_WIDTH_S,
    form: Form = "square",
    low_pass_hz: float = np.inf,
    order: int | None = 6,
    offset_s: float = 0.0,
) -> Array:
    """Evenly spaced clicks of two alternating amplitudes.

    The train is summed as a Fourier series, so it does not alias, and neither the interval nor the
    width has to be whole samples. Harmonic k of 1/(2·interval) has the click's spectrum times
    r + (-1)ᵏ, and the gain and phase of the low-pass. There is no offset at 0 Hz.

    Parameters
    ----------
    ratio
        The amplitude of the first click, and of every second one, over that of the others.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    interval_s
        The time from one click to the next, in seconds.
    width_s
        The whole length of a click, in seconds.
    form
        The click: one cycle of a square or a sine wave; the slope of a Gaussian six SDs long; two
        opposite impulses, a width apart; or one rectangle.
    low_pass_hz
        The cut-off of a low-pass filter, in Hz.
    order
        Of that Butterworth filter; none gives a sheer edge.
    offset_s
        How far into the steady sound the first sample lies, in seconds.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.click_train(ratio=2.25, low_pass_hz=3000).shape
    (2560,)
    """
    time_s = times_s(duration_s, rate_hz, offset_s)
    for name, value in (("ratio", ratio), ("interval_s", interval_s), ("width_s", width_s)):
        check_positive(name, value)
    check_frequency("the click rate", 1 / interval_s, rate_hz)
    check_range("width_s", width_s, 0, interval_s)
    check_choice("form", form, _SPECTRA)
    k = ranks_below(rate_hz / 2, 0.5 / interval_s)
    frequency_hz = k * 0.5 / interval_s
    series = _SPECTRA[form](frequency_hz * width_s) * (ratio + (-1.0) ** k) / (ratio + 1)
    series = series * band_gain(frequency_hz, (0, low_pass_hz), order, rate_hz)
    return unit(sum_of_sines(frequency_hz, 1j * series, time_s - width_s / 2))
