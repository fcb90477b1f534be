"""The peaks of a window's spectrum, and the floor that they stand on."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from ...models.arrays import Array, kernel
from ...models.spec import Spec

_TOP_HZ = 5500.0
"""Partials above this add nothing to the accuracy."""
_CARRIED = 0.46
"""The share of a sample rate below which a recording can be taken to have all of its sound."""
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
    [(name, float) for name in ("hz", "log_hz", "power", "level", "snr", "bins", "blur", "skirt")]
)
"""`power` is a peak's share of all the peaks', and `level` the log of that. `bins` is how many independent
ones it averages. The rest are logs too: `snr` of its height over the floor, `skirt` of its neighbours'
flanks over it, and `blur` of its squared width over that of a steady partial."""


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


def highest_hz(spec: Spec, rate_hz: float = np.inf) -> float:
    """How far up peaks are of use, if both a recording's rate and the spec's carry them."""
    return min(
        max(_TOP_HZ, 1.1 * spec.range_hz[1]), _CARRIED * min(rate_hz, spec.sound.sample_rate_hz)
    )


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
    spectra = fft.rfft(tapered, size)[:, : int(top_hz / rate_hz * size)]
    powers, averaged = spectra.real**2 + spectra.imag**2 + 1e-200, 1.0
    if together:
        powers, averaged = powers.mean(axis=0, keepdims=True), float(len(frames))
    step_hz, duration_s = rate_hz / size, length / rate_hz
    powers /= powers.sum(axis=1, keepdims=True)
    lobe = _LOBE_BINS / duration_s / step_hz
    floors = (
        _quartiles(powers, step_hz, duration_s) * averaged / special.gammaincinv(averaged, 0.25)
    )
    floors += _DEPTH / lobe + maskers[:, None] / powers.shape[1]
    found = []
    for own, floor in zip(powers, floors, strict=True):
        spectrum, widths = _smoothed(own, lobe)
        floor, peaks = floor * widths, np.empty(own.size // 2, PEAK)
        count, total = _picked(spectrum, floor, widths, averaged / lobe, step_hz, peaks)
        _among_neighbours(peaks[:count], total, duration_s)
        found.append(Peaks(peaks[:count], spectrum / total, floor / total, step_hz, duration_s))
    return found


def _quartiles(powers: Array, step_hz: float, duration_s: float) -> Array:
    """(frame, point): the lower quartile around each frequency, which lies between the partials."""
    places, logs, hz, size = [], [], 0.0, powers.shape[1]
    while hz < (size + 1) * step_hz:
        reach_hz = min(_FLOOR_HZ[0] + _FLOOR_SHARE[0] * hz, _FLOOR_HZ[1] + _FLOOR_SHARE[1] * hz)
        reach_hz *= max(_LONGEST_S / duration_s, 1) ** 0.5
        first = max(min(max(int((hz - reach_hz) / step_hz), 2), size - 8), 0)
        near = powers[:, first : max(int((hz + reach_hz) / step_hz), first + 8) : 2]
        places.append(hz / step_hz)
        logs.append(np.sort(near)[:, near.shape[1] // 4])
        hz += 0.75 * reach_hz
    return np.exp([np.interp(np.arange(size), places, row) for row in np.log(logs).T])


@kernel
def _smoothed(powers: Array, lobe: float) -> tuple[Array, Array]:
    """Such that a peak's height is its power; and the points that each value sums."""
    out, widths = np.empty(powers.size), np.empty(powers.size)
    for i in range(powers.size):
        reach, total, area = 1 + _SMOOTHING * i, 0.0, 0.0
        narrowness = 1 / reach**2
        for j in range(max(i - int(reach), 0), min(i + int(reach) + 1, powers.size)):
            weight = (1 - (j - i) ** 2 * narrowness) ** 2
            total += weight * powers[j]
            area += weight
        widths[i] = np.sqrt(area**2 + lobe**2)
        out[i] = total / area * widths[i]
    return out, widths


@kernel
def _picked(
    spectrum: Array, floor: Array, widths: Array, bins_a_point: float, step_hz: float, peaks: Array
) -> tuple[int, float]:
    """Fill in the peaks, and give their number and their power."""
    count, total = 0, 1e-30
    for i in range(3, spectrum.size - 1):
        height, bins = spectrum[i], widths[i] * bins_a_point
        if not spectrum[i - 1] < height >= spectrum[i + 1]:
            continue
        if height > floor[i] * (1 + (_LOWEST_PEAK - 1) / np.sqrt(bins)):
            left, right = np.log(spectrum[i - 1] / height), np.log(spectrum[i + 1] / height)
            bend, peak = 1e-9 - left - right, peaks[count]
            shift = (right - left) / (2 * bend)
            peak.hz, peak.level = (i + shift) * step_hz, np.log(height) + bend * shift**2 / 2
            peak.log_hz, peak.snr, peak.bins = np.log(peak.hz), peak.level - np.log(floor[i]), bins
            peak.blur = min(max(np.log(2 * np.pi / bend / widths[i] ** 2), -1.0), 2.0)
            total += height * (1 - 0.9 * np.exp(-((height / floor[i] / _CLEAR) ** 2)))
            count += 1
    return count, total


@kernel
def _among_neighbours(peaks: Array, total: float, duration_s: float) -> None:
    for peak in peaks:
        peak.level -= np.log(total)
        peak.power = np.exp(peak.level)
    for i, peak in enumerate(peaks):
        flanks, reach_hz = 1e-9, skirt_hz(peak.hz, duration_s)
        for j in range(max(i - _NEIGHBOURS, 0), min(i + _NEIGHBOURS + 1, peaks.size)):
            flanks += (
                (j != i) * peaks[j].power / (1 + ((peak.hz - peaks[j].hz) / reach_hz) ** 2) ** 2
            )
        peak.skirt = np.log(flanks / peak.power)
