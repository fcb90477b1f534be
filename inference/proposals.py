"""Periods worth a background of their own, when the background's colour is unknown.

A background fitted with no pitch hides the harmonics that it has absorbed, so the ordinary screen
can miss the best period. Here every period gets its own noise level in each of a few bands.
"""

import numpy as np
from scipy import fft

from ..models.arrays import Array, kernel
from .screen import Grid, interpolate, local_maxima, spectrum_axis

_BANDS = 16
_LEAST_GAIN = 8.0
_COST_OF_A_BAND = 2.0
_LOBE = 1.5
"""The sine window's equivalent bandwidth, in bins."""


def propose(waveform: Array, grid: Grid, floor: float) -> list[tuple[float, float]]:
    """(f0 in Hz, rough gain in nats over no pitch) for the leading periods, the best first."""
    samples, rate_hz = waveform.size, grid.spec.sound.sample_rate_hz
    window = np.sin(np.pi * (np.arange(samples) + 0.5) / samples)
    size = 2 * (spectrum_axis(samples).size - 1)
    once, twice = np.abs(fft.rfft([window * waveform, window**2 * waveform], size)) ** 2
    energy = 2 * (np.cumsum(once) - once / 2) / size
    edges = np.geomspace(100, rate_hz / 2 + 100, _BANDS + 1) - 100
    f0_hz = np.exp(grid.nodes)
    scale = size / rate_hz
    gains = _gains(energy, 4 * twice / samples, edges * scale, f0_hz * scale, size / samples, floor)
    cells = local_maxima(gains)[:2]
    proposed = [(f0_hz[cell], gains[cell]) for cell in cells if gains[cell] > _LEAST_GAIN]
    # A low tone spans too few bins to gain much in any band, yet it is most of the power.
    top = int(np.argmax(twice))
    if not proposed and 4 * twice[top] / samples > 0.45 * energy[-1] and top / scale > grid.low_hz:
        return [(min(top / scale, grid.high_hz), _LEAST_GAIN)]
    return proposed


@kernel
def _gains(
    energy: Array, captured: Array, edges: Array, spacings: Array, bin_width: float, floor: float
) -> Array:
    """Band by band, how much better two levels fit, on and off the harmonics, than one."""
    out = np.zeros(spacings.size)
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
                harmonic += interpolate(captured, rank * spacing)
                count, rank = count + 1, rank + 1
            bins, total = (
                (high - low) / bin_width,
                interpolate(energy, high) - interpolate(energy, low),
            )
            low = max(low, high)
            if count == 0 or bins < 1.1 * _LOBE * count:
                continue
            off = (max(total - harmonic, 0) + overlap * total) / (bins - _LOBE * count) + floor
            on = harmonic / (_LOBE * count) + floor
            if on > off:
                free = bins / _LOBE
                gain = free * np.log((total / bins + floor) / off) - count * np.log(on / off)
                out[i] += max(gain - _COST_OF_A_BAND, 0)
    return out
