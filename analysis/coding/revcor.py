"""Reverse correlation (de Boer & Kuyper): a fibre's filter, from its spikes in noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, optimize

from ...models.arrays import Array
from ...models.ears.filters import erb_hz
from ...models.ears.kernels import tuning_hz
from ...stimuli.sampling import unit
from .kernels import gammatone


class Gammatone(NamedTuple):
    """A fit. `bandwidth_hz` is the equivalent rectangular one, and `explained` a share of the energy."""

    centre_hz: float
    bandwidth_hz: float
    delay_s: float
    explained: float
    values: Array


def reverse_correlation(
    noise: ArrayLike, rate_hz: float, spikes_s: ArrayLike, span_s: float = 0.04
) -> Array:
    """The mean of a white noise at each lag before a spike, in units of its RMS.

    Where a fibre is phase-locked, this has the shape of its filter's impulse response.

    Parameters
    ----------
    noise
        The samples of the white noise that was played.
    rate_hz
        The sample rate, in Hz.
    spikes_s
        The times of a fibre's spikes, in seconds from the noise's start.
    span_s
        The longest lag, in seconds.

    Returns
    -------
    numpy.ndarray
        A value for each lag, a sample apart.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, stimuli
    >>> noise = stimuli.noise(duration_s=1, rate_hz=8000)
    >>> spikes_s = (np.flatnonzero(noise[:-5] > 1) + 5) / 8000  # five samples after each high value
    >>> int(analysis.reverse_correlation(noise, 8000, spikes_s).argmax())
    5
    """
    sound, lags = unit(noise), round(span_s * rate_hz)
    times = np.rint(np.asarray(spikes_s, float) * rate_hz).astype(int)
    if not times.size or times.min() < 0 or times.max() >= sound.size:
        raise ValueError("there must be spikes, with times in seconds that lie within the noise")
    size = fft.next_fast_len(sound.size + lags, real=True)
    spectrum = fft.rfft(np.bincount(times), size) * fft.rfft(sound - sound.mean(), size).conj()
    return fft.irfft(spectrum, size)[:lags] / times.size


def fit_gammatone(response: ArrayLike, rate_hz: float) -> Gammatone:
    """Fit a gammatone filter of the fourth order, at any delay, to an impulse response.

    Parameters
    ----------
    response
        The impulse response, as from `reverse_correlation`.
    rate_hz
        The sample rate, in Hz.

    Returns
    -------
    Gammatone
        Its centre frequency and equivalent rectangular bandwidth in Hz, its delay in seconds, the share
        of the power that it explains, and its waveform.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis
    >>> time_s = np.arange(640) / 16000
    >>> ringing = time_s**3 * np.exp(-800 * time_s) * np.cos(2 * np.pi * 1000 * time_s)
    >>> round(analysis.fit_gammatone(ringing, 16000).centre_hz)
    1000
    """
    values = unit(response)
    time_s, peak_hz = np.arange(values.size) / rate_hz, max(tuning_hz(values, rate_hz)[0], 20.0)

    def fitted(point: Array) -> Array:
        shape = gammatone(time_s - point[2] / 1000, np.exp(point[0]), np.exp(point[1]))
        basis = np.column_stack([shape.real, shape.imag]) / (np.abs(shape).max() + 1e-300)
        return basis @ np.linalg.lstsq(basis, values)[0]

    ends = np.log([10, rate_hz / 2])
    bounds = [ends[0], ends[0] - 2, -5], [ends[1], ends[1], 1000 * time_s[-1]]
    starts = []
    for width_hz in float(erb_hz(np.array(peak_hz))) * np.array([0.5, 1, 2]):
        rise_s = 3 / (2 * np.pi * width_hz)
        starts.append(
            [np.log(peak_hz), np.log(width_hz), 1000 * (time_s[np.abs(values).argmax()] - rise_s)]
        )
    fits = (
        optimize.least_squares(lambda p: fitted(p) - values, np.clip(s, *bounds), bounds=bounds)
        for s in starts
    )
    best = min(fits, key=lambda fit: fit.cost)
    scale = np.sqrt(np.mean(np.square(response)))
    explained = float(1 - 2 * best.cost / values.size)
    return Gammatone(
        np.exp(best.x[0]), np.exp(best.x[1]), best.x[2] / 1000, explained, scale * fitted(best.x)
    )
