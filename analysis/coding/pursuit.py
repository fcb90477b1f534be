"""Matching pursuit (Mallat & Zhang): take the kernel that best fits what is left, again and again."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ...models.arrays import Array, kernel
from .kernels import Kernels

_BLOCK = 128
"""Times whose largest product is kept, for each kernel; and blocks whose largest is kept in turn."""
_MAGNITUDE = 0x7FFFFFFF
"""The bits of a float but for its sign. As integers they keep their order, and compare more quickly."""


class Spikes(NamedTuple):
    """Each spike's first sample, its kernel and its amplitude."""

    starts: Array
    kernels: Array
    amplitudes: Array

    def sound(self, kernels: Kernels, samples: int) -> Array:
        """What they add up to, from sample 0."""
        out = np.zeros(samples, np.float32)
        _add(out, *self, kernels.padded, kernels.lengths)
        return out


def _products(sound: Array, kernels: Kernels) -> Array:
    """(kernel, time): with the sound from each time on, by overlapping transforms."""
    longest, times = kernels.padded.shape[1], sound.size
    size = max(4 * 2 ** int(longest).bit_length(), 1024)
    hop = (size - longest + 1) // _BLOCK * _BLOCK
    count, filters = -(-times // hop), fft.rfft(kernels.padded, size).conj()
    padded = np.pad(sound, (0, max(count * hop + size - sound.size, 0)))
    products = np.empty((len(filters), count, hop), np.float32)
    for number, spectrum in enumerate(fft.rfft(sliding_window_view(padded, size)[::hop][:count])):
        products[:, number] = fft.irfft(spectrum * filters, size)[:, :hop]
    products = products.reshape(len(filters), -1)
    products[:, times:] = 0
    return products


def pursue(sound: Array, kernels: Kernels, energy: float, most: int) -> Spikes:
    """The spikes that take so much energy out of a sound, or the first `most`, the best first.

    They start within the sound, which is taken to be silent beyond its end.
    """
    products = _products(sound.astype(np.float32), kernels)
    blocks = products.shape[1] // _BLOCK
    tops = np.zeros((-(-blocks // _BLOCK) * _BLOCK, len(products)), np.int32)
    bests, spikes = np.zeros(len(tops), np.int32), np.empty((2, most), np.int32)
    amplitudes, levels = np.empty(most, np.float32), (tops, bests, bests[::_BLOCK].copy())
    tables = products, products.view(np.int32), kernels.overlaps, kernels.lengths
    count = _pursue(*tables, *levels, sound.size, float(energy), spikes, amplitudes)
    return Spikes(*(column[:count].copy() for column in (*spikes, amplitudes)))


@kernel
def _largest(values: Array) -> np.int32:
    top = np.int32(0)
    for i in range(values.size):
        top = max(top, np.int32(values[i] & _MAGNITUDE))
    return top


@kernel
def _place(values: Array, top: np.int32) -> int:
    at = 0
    while values[at] & _MAGNITUDE != top:
        at += 1
    return at


@kernel
def _pursue(
    products: Array,
    bits: Array,
    overlaps: Array,
    lengths: Array,
    tops: Array,
    bests: Array,
    groups: Array,
    times: int,
    energy: float,
    spikes: Array,
    amplitudes: Array,
) -> int:
    """`tops` is over (block, kernel), `bests` over blocks, and `groups` over runs of blocks.

    A spike changes only the products near it, by its kernel's overlaps with all the others.
    """
    middle, count, start, best, amplitude = overlaps.shape[2] // 2, 0, 0, 0, np.float32(0)
    while True:
        end = min(start + lengths[best], times) if count else times
        for other in range(lengths.size):
            first = max(start - lengths[other] + 1, 0)
            if count:
                row, overlap = (
                    products[other, first:end],
                    overlaps[best, other, middle + first - start :],
                )
                for i in range(row.size):
                    row[i] -= amplitude * overlap[i]
            for block in range(first // _BLOCK, (end - 1) // _BLOCK + 1):
                tops[block, other] = _largest(bits[other, block * _BLOCK : (block + 1) * _BLOCK])
        low, high = max(start - middle, 0) // _BLOCK, (end - 1) // _BLOCK
        for block in range(low, high + 1):
            bests[block] = _largest(tops[block])
        for group in range(low // _BLOCK, high // _BLOCK + 1):
            groups[group] = _largest(bests[group * _BLOCK : (group + 1) * _BLOCK])
        top = _largest(groups)
        if energy <= 0 or count == amplitudes.size or top == 0:
            return count
        block = _BLOCK * _place(groups, top)
        block += _place(bests[block:], top)
        best = _place(tops[block], top)
        start = block * _BLOCK + _place(bits[best, block * _BLOCK :], top)
        amplitude = products[best, start]
        spikes[0, count], spikes[1, count], amplitudes[count] = start, best, amplitude
        energy, count = energy - float(amplitude) ** 2, count + 1


@kernel
def _add(
    out: Array, starts: Array, numbers: Array, amplitudes: Array, shapes: Array, lengths: Array
) -> None:
    for spike in range(starts.size):
        start, number = starts[spike], numbers[spike]
        first = max(-start, 0)
        row, shape = out[start + first : max(start + lengths[number], 0)], shapes[number, first:]
        for i in range(row.size):
            row[i] += amplitudes[spike] * shape[i]
