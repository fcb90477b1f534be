"""Pitch from the intervals between the spikes of an efficient code."""

from typing import Annotated

import numpy as np
import soxr

from ...models.arrays import Array
from ...models.fields import number
from .rival import RATE_HZ, Rival


class SpikeIntervals(Rival):
    """A periodic sound uses each kernel again, with the same sign, after whole numbers of periods.

    A candidate's strength is the share of such intervals that lie within `jitter_ms` of a multiple of its
    period, less the share that would by chance. Each weighs the product of its two amplitudes.
    """

    snr_db: Annotated[float, number(1, 40)] = 15.0
    longest_ms: Annotated[float, number(5, 100)] = 35.0
    jitter_ms: Annotated[float, number(0.02, 2)] = 0.1

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        from ..coding.code import spike_code
        from ..coding.kernels import RATE_HZ as CODED_HZ

        sound = soxr.resample(waveform, RATE_HZ, CODED_HZ)
        starts, numbers, amplitudes = spike_code(sound, CODED_HZ, self.snr_db).found
        reach = round(self.longest_ms / 1000 * CODED_HZ)
        # Each kernel's spikes of each sign are set on a stretch of time of their own.
        places = starts + (2 * numbers + (amplitudes > 0)) * 4 * (sound.size + CODED_HZ)
        order, weights = np.argsort(places), np.zeros(reach + 1)
        places, sizes = places[order], np.abs(amplitudes[order])
        for apart in range(1, places.size):
            if not (near := (gaps := places[apart:] - places[:-apart]) <= reach).any():
                break
            weights += np.bincount(gaps[near], (sizes[apart:] * sizes[:-apart])[near], reach + 1)
        (gaps,), sd_s = np.nonzero(weights), self.jitter_ms / 1000
        periods_s = 1 / f0_hz.clip(1, CODED_HZ)[:, None]
        misses_s = gaps / CODED_HZ - periods_s * np.rint(gaps / CODED_HZ / periods_s).clip(1)
        chance = np.minimum(np.sqrt(2 * np.pi) * sd_s / periods_s, 1)
        return (
            (np.exp(-0.5 * (misses_s / sd_s) ** 2) - chance)
            @ weights[gaps]
            / (weights.sum() + 1e-30)
        )
