"""Pitch from the intervals between the spikes of an efficient code."""

from typing import Annotated, Any

import numpy as np
import soxr

from ...models.arrays import Array
from ...models.fields import number
from .rival import RATE_HZ, Rival


class SpikeIntervals(Rival):
    """Each interval between two spikes of one kernel votes twice, with the product of their amplitudes.

    It votes for periods of which it is a multiple, to within `jitter_ms`, less what chance would give.
    And it votes for pitches whose harmonic nearest to the kernel has turned a whole number of times.
    The code stops at `snr_db` or at `spikes_per_s`.
    """

    snr_db: Annotated[float, number(1, 40)] = 15.0
    spikes_per_s: Annotated[float, number(10, 10_000)] = 1000.0
    longest_ms: Annotated[float, number(5, 100)] = 35.0
    jitter_ms: Annotated[float, number(0.02, 2)] = 0.1

    def _intervals(self, sound: Array, bank: Any) -> Array:
        """(kernel, samples apart): the sum of the products."""
        from ..coding.pursuit import pursue

        reach = round(self.longest_ms / 1000 * bank.rate_hz)
        energy, most = (
            sound @ sound * (1 - 10 ** (-self.snr_db / 10)),
            self.spikes_per_s * sound.size,
        )
        spikes = pursue(
            np.pad(sound, (bank.lengths.max(), 0)), bank, energy, int(most / bank.rate_hz)
        )
        order, sums = np.lexsort(spikes[:2]), np.zeros((bank.lengths.size, reach + 1))
        starts, numbers, amplitudes = (column[order] for column in spikes)
        for apart in range(1, order.size):
            gaps, products = (
                starts[apart:] - starts[:-apart],
                amplitudes[apart:] * amplitudes[:-apart],
            )
            if not (near := (numbers[apart:] == numbers[:-apart]) & (gaps <= reach)).any():
                break
            np.add.at(sums, (numbers[apart:][near], gaps[near]), products[near])
        return sums

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        from ..coding.kernels import (
            Kernels,
        )  # it brings PyTensor, which the other rivals do without

        bank = Kernels.gammatones()
        sums = self._intervals(soxr.resample(waveform, RATE_HZ, bank.rate_hz), bank)
        (numbers, gaps), sd_s = np.nonzero(sums), self.jitter_ms / 1000
        weights, gaps_s, f0 = (
            sums[numbers, gaps],
            gaps / bank.rate_hz,
            f0_hz.clip(1, RATE_HZ)[:, None],
        )
        misses_s = gaps_s - np.rint(gaps_s * f0).clip(1) / f0
        periods = np.exp(-0.5 * (misses_s / sd_s) ** 2) - np.minimum(
            np.sqrt(2 * np.pi) * sd_s * f0, 1
        )
        ranks = np.rint(bank.tuning_hz[0, numbers] / f0).clip(1)
        votes = periods @ weights.clip(0) + np.cos(2 * np.pi * gaps_s * ranks * f0) @ weights / 2
        return votes / (np.abs(weights).sum() + 1e-30)
