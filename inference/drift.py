"""How far a pitch that moves within the window is from the one that a steady source is given."""

import numpy as np
from numpy.polynomial import legendre

from ..models.arrays import Array

_ORDERS, _FIRST_BY_CHANCE = 16, 6
"""Of Legendre polynomials. Vibrato bends a window's timing in the low ones, and noise in all alike."""

_BEYOND_CHANCE = 3.0
"""In SDs, which noise passes in one window of seventy."""


def drift(waveform: Array, periodic: Array) -> float:
    """In log f0: how far the window's mean pitch is from that of its fitted, `periodic` part.

    A fit follows the middle of a window more than its ends. What it misses of the mean is the cubic term
    of the time by which the waveform leads it. That counts only if it is beyond chance.
    """
    samples, places = waveform.size, np.linspace(-1, 1, waveform.size)
    if samples < 4 * _ORDERS:
        return 0.0
    slope = np.gradient(periodic)
    shifts = legendre.legvander(places, _ORDERS - 1) * slope[:, None]
    sizes = np.linalg.norm(shifts, axis=0) + 1e-300
    scores = (waveform - periodic) @ shifts / sizes
    is_clear = scores[3] ** 2 > _BEYOND_CHANCE**2 * np.mean(scores[_FIRST_BY_CHANCE:] ** 2)
    return float(is_clear * 2 * abs(scores[3]) / sizes[3] / samples)
