"""Periods worth a fit of their own, which the screen can miss.

A background fitted with no pitch hides the harmonics that it has absorbed, so the ordinary screen
can miss the best period: `propose` gives every period its own noise level in each of a few bands. And
above phase locking a first waveform has the wrong phases: `envelope_rate` does not need them.
"""

import numpy as np
from scipy import fft

from ...models.arrays import Array, filler, inline
from ..laplace.gaussian import spectrum_axis
from ..laplace.periodogram import BLOCK, comb, cubic
from . import tuning
from .screen import Grid, local_maxima

_LOBE = 1.5
"""The sine window's equivalent bandwidth, in bins."""


def propose(waveform: Array, grid: Grid, floor: float) -> list[tuple[float, float]]:
    """(f0 in Hz, rough gain in nats over no pitch) for the leading periods, the best first."""
    samples, rate_hz = waveform.size, grid.mixture.window.rate_hz
    window = np.sin(np.pi * (np.arange(samples) + 0.5) / samples)
    size = 2 * (spectrum_axis(samples).size - 1)
    once, twice = np.abs(fft.rfft([window * waveform, window**2 * waveform], size)) ** 2
    energy = 2 * (np.cumsum(once) - once / 2) / size
    edges = np.geomspace(100, rate_hz / 2 + 100, tuning.BANDS + 1) - 100
    f0_hz = np.exp(grid.nodes)
    scale = size / rate_hz
    captured, spacings = np.pad(4 * twice / samples, (0, 4)).astype(np.float32), f0_hz * scale
    gains, settings = np.zeros(f0_hz.size), (size / samples, floor, tuning.COST_OF_A_BAND)
    for first in range(0, gains.size, BLOCK):
        some = slice(first, first + BLOCK)
        teeth = comb(captured, spacings[some], np.arange(1, twice.size / spacings[first] + 1))
        _gains(
            energy,
            np.ascontiguousarray(teeth),
            edges * scale,
            spacings[some],
            *settings,
            gains[some],
        )
    cells = local_maxima(gains)[:2]
    return [(f0_hz[cell], gains[cell]) for cell in cells if gains[cell] > tuning.LEAST_GAIN]


@filler
def _gains(
    energy: Array,
    teeth: Array,
    edges: Array,
    spacings: Array,
    bin_width: float,
    floor: float,
    cost: float,
    out: Array,
) -> None:
    """Band by band, how much better two levels fit, on and off the harmonics, than one."""
    for i, spacing in enumerate(spacings):
        low, rank, clearance = 0.0, 1, min(spacing / 2, 3 * bin_width)
        # Neighbouring harmonics overlap in a short window, which limits how empty the gaps can be.
        overlap = 0.3 * (bin_width / spacing) ** 3
        for high in edges[1:]:
            nearest = max(round(high / spacing), 1) * spacing
            if abs(high - nearest) < clearance:
                high = min(nearest + clearance, edges[-1])
            count, harmonic = 0, 0.0
            while rank * spacing < high:
                harmonic += teeth[rank - 1, i]
                count, rank = count + 1, rank + 1
            start, bins, low = low, (high - low) / bin_width, max(low, high)
            if count == 0 or bins < 1.1 * _LOBE * count:
                continue
            total = _at(energy, high) - _at(energy, start)
            off = (max(total - harmonic, 0) + overlap * total) / (bins - _LOBE * count) + floor
            on = harmonic / (_LOBE * count) + floor
            if on > off:
                free = bins / _LOBE
                gain = free * np.log((total / bins + floor) / off) - count * np.log(on / off)
                out[i] += max(gain - cost, 0)


@inline
def _at(values: Array, place: float) -> float:
    i = min(max(int(place), 1), values.size - 3)
    return cubic(values[i - 1], values[i], values[i + 1], values[i + 2], place - i)


def is_submultiple(f0_hz: float, leader_hz: float) -> bool:
    """Whether a proposal is the leader, or near one of its first submultiples."""
    ranks = np.arange(1, tuning.MULTIPLES + 1)
    return bool(np.any(np.abs(leader_hz / f0_hz / ranks - 1) < tuning.MULTIPLE_TOLERANCE))


def envelope_rate(channels: Array, rate_hz: float, low_hz: float) -> float | None:
    """The rate at which (time, channel) responses repeat, if they do so more than noise would."""
    samples = len(channels)
    size = fft.next_fast_len(2 * samples, real=True)
    powers = np.abs(fft.rfft(channels - channels.mean(axis=0), size, axis=0)) ** 2
    power = powers.sum(axis=1)
    correlation = fft.irfft(power)[: int(rate_hz / low_hz) + 1]
    inner = correlation[1:-1]
    lags = 1 + np.flatnonzero((inner > correlation[:-2]) & (inner > correlation[2:]))
    # What chance would give, for this smooth spectrum and this many independent channels.
    starts = np.arange(0, power.size, max(int(600 * size / rate_hz), 1))
    bands = np.add.reduceat(powers, starts)
    overlapping = np.minimum(3 * np.sum(bands**2, axis=1), bands.sum(axis=1) ** 2)
    chance = 2 * np.sqrt(np.sum(overlapping / np.diff([*starts, power.size]))) / size
    # A peak counts by how far it rises from the trough before it, so that ripples on a slope do not.
    rise = correlation[lags] - np.minimum.accumulate(correlation)[lags]
    clear = np.minimum(correlation[lags], rise) > tuning.BEYOND_CHANCE * chance
    lags, rise = lags[clear], rise[clear]
    if lags.size == 0:
        return None
    lag = lags[np.argmax(rise >= tuning.SHORTEST_OF_THE_BEST * rise.max())]
    # Tapering keeps the onset, and the harmonics' leakage, from biasing the rate.
    taper = np.hanning(samples)[:, None]
    tapered = taper * (channels - np.average(channels, axis=0, weights=taper[:, 0]))
    lagged = fft.irfft(np.sum(np.abs(fft.rfft(tapered, size, axis=0)) ** 2, axis=1))
    fine = np.abs(fft.rfft(fft.fftshift(lagged), 8 * size))
    cycles = np.geomspace(0.97 / (lag + 0.5), 1.03 / (lag - 0.5), 600)
    teeth = comb(np.pad(fine, (0, 4)), cycles * 8 * size, range(1, 9))
    return float(rate_hz * cycles[teeth.sum(axis=0).argmax()])
