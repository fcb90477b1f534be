"""The peaks of a window's spectrum, and the floor that they stand on."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from ...models.arrays import Array, kernel

TOP_HZ = 6500.0
"""Partials above this add nothing to the accuracy."""
_LONGEST_S = 0.22
"""A longer window is cut into overlapping ones, since real notes do not stay coherent for longer."""
_SMOOTHING = 0.007
"""The reach of the smoothing as a share of frequency, which joins the sidebands of a vibrato."""
_TAPER, _LOBE_BINS = 0.7, 1.35
"""The power of Hann's taper that is used, which parts close partials better; and its bandwidth."""
_DEPTH = 10**-5.5
"""Whatever lies this far below the whole sound counts as floor."""
_LOWEST_PEAK = 2.0
"""Over the floor. Noise makes many such peaks, but they still say a little."""
_FLOOR_HZ, _FLOOR_SHARE = (40.0, 120.0), (0.35, 0.05)
"""The floor's reach, in hertz plus a share of frequency: the less of a line for rumble and one above it."""
_CLEAR = 15.0
"""Over the floor: where a peak starts to count in full towards the power that levels are measured from."""
_NEIGHBOURS = 10

PEAK = np.dtype(
    [(name, float) for name in ("hz", "log_hz", "level", "snr", "bins", "blur", "skirt")]
)
"""`level` is a peak's share of all the peaks' power, `snr` its height over the floor, and `skirt` that
of its neighbours' flanks over it, all as logs. `bins` is how many independent ones it averages, and
`blur` the log of its squared width over that of a steady partial."""


class Peaks(NamedTuple):
    """One window's peaks, with the smoothed spectrum and its floor at every `step_hz`, on their scale."""

    peaks: Array
    spectrum: Array
    floor: Array
    step_hz: float
    duration_s: float


@kernel
def skirt_hz(hz: float, duration_s: float) -> float:
    """How far a partial's flanks reach: the taper's main lobe, and its own unsteadiness."""
    return 2 / duration_s + 0.01 * hz


def peaks_of(waveform: Array, rate_hz: float, top_hz: float) -> Peaks:
    """Those below a frequency."""
    length = min(waveform.size, round(_LONGEST_S * rate_hz))
    steps = round(2 * (waveform.size / length - 1))
    length = length if steps else waveform.size
    firsts = np.linspace(0, waveform.size - length, steps + 1).astype(int)
    frames = np.array([waveform[first : first + length] for first in firsts])
    return peaks_in(frames, rate_hz, top_hz, np.zeros(1), together=True)[0]


def peaks_in(
    frames: Array, rate_hz: float, top_hz: float, maskers: Array, together: bool = False
) -> list[Peaks]:
    """For each of (frame, time), or for the mean of their periodograms.

    `maskers` is the power of a white floor under each, over the frame's own.
    """
    length, size = frames.shape[1], fft.next_fast_len(2 * frames.shape[1], real=True)
    tapered = (frames - frames.mean(axis=1, keepdims=True)) * np.hanning(length + 2)[1:-1] ** _TAPER
    spectra = fft.rfft(tapered, size)[:, : int(min(top_hz, TOP_HZ) / rate_hz * size)]
    powers, averaged = spectra.real**2 + spectra.imag**2 + 1e-200, 1.0
    if together:
        powers, averaged = powers.mean(axis=0, keepdims=True), float(len(frames))
    quartile = special.gammaincinv(averaged, 0.25) / averaged
    step_hz, duration_s = rate_hz / size, length / rate_hz
    rows = zip(powers / powers.sum(axis=1, keepdims=True), maskers, strict=True)
    return [_found(*row, step_hz, duration_s, averaged, quartile) for row in rows]


@kernel
def _floor(powers: Array, step_hz: float, duration_s: float) -> Array:
    """The lower quartile around each frequency, which is what lies between the partials."""
    places, logs, hz = [0.0][:0], [0.0][:0], 0.0
    while hz < (powers.size + 1) * step_hz:
        reach_hz = min(_FLOOR_HZ[0] + _FLOOR_SHARE[0] * hz, _FLOOR_HZ[1] + _FLOOR_SHARE[1] * hz)
        reach_hz *= np.sqrt(max(_LONGEST_S / duration_s, 1))
        first = max(min(max(int((hz - reach_hz) / step_hz), 2), powers.size - 8), 0)
        near = powers[first : max(int((hz + reach_hz) / step_hz), first + 8) : 2]
        places.append(hz / step_hz)
        logs.append(np.log(np.partition(near, near.size // 4)[near.size // 4]))
        hz += 0.75 * reach_hz
    return np.exp(np.interp(np.arange(powers.size), np.array(places), np.array(logs)))


@kernel
def _smoothed(powers: Array, lobe: float) -> tuple[Array, Array]:
    """Such that a peak's height is its power; and the points that each value sums."""
    out, widths = np.empty(powers.size), np.empty(powers.size)
    for i in range(powers.size):
        reach, total, area = 1 + _SMOOTHING * i, 0.0, 0.0
        for j in range(max(i - int(reach), 0), min(i + int(reach) + 1, powers.size)):
            weight = (1 - ((j - i) / reach) ** 2) ** 2
            total += weight * powers[j]
            area += weight
        widths[i] = np.sqrt(area**2 + lobe**2)
        out[i] = total / area * widths[i]
    return out, widths


@kernel
def _found(
    powers: Array,
    masker: float,
    step_hz: float,
    duration_s: float,
    averaged: float,
    quartile: float,
) -> Peaks:
    lobe = _LOBE_BINS / duration_s / step_hz
    spectrum, widths = _smoothed(powers, lobe)
    floor = _floor(powers, step_hz, duration_s) / quartile
    floor = (floor + _DEPTH / lobe + masker / powers.size) * widths
    peaks: Array = np.empty(powers.size // 2, PEAK)
    count, total = 0, 1e-30
    for i in range(3, powers.size - 1):
        bins = averaged * widths[i] / lobe
        if not spectrum[i - 1] < spectrum[i] >= spectrum[i + 1]:
            continue
        if spectrum[i] > floor[i] * (1 + (_LOWEST_PEAK - 1) / np.sqrt(bins)):
            left, right = (
                np.log(spectrum[i - 1] / spectrum[i]),
                np.log(spectrum[i + 1] / spectrum[i]),
            )
            bend, peak = 1e-9 - left - right, peaks[count]
            shift = (right - left) / (2 * bend)
            peak.hz, peak.level = (i + shift) * step_hz, np.log(spectrum[i]) + bend * shift**2 / 2
            peak.log_hz, peak.snr, peak.bins = np.log(peak.hz), peak.level - np.log(floor[i]), bins
            peak.blur = min(max(np.log(2 * np.pi / bend / widths[i] ** 2), -1), 2)
            total += spectrum[i] * (1 - 0.9 * np.exp(-((spectrum[i] / floor[i] / _CLEAR) ** 2)))
            count += 1
    peaks = peaks[:count]
    shares = np.array([np.exp(peak.level) / total for peak in peaks])
    for i, peak in enumerate(peaks):
        flanks, reach_hz = 1e-9, skirt_hz(peak.hz, duration_s)
        for j in range(max(i - _NEIGHBOURS, 0), min(i + _NEIGHBOURS + 1, count)):
            flanks += (j != i) * shares[j] / (1 + ((peak.hz - peaks[j].hz) / reach_hz) ** 2) ** 2
        peak.level, peak.skirt = np.log(shares[i]), np.log(flanks / shares[i])
    return Peaks(peaks, spectrum / total, floor / total, step_hz, duration_s)
