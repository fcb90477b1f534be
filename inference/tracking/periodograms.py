"""A sound's periodograms in four windows, each twice as long as the last and with half its bandwidth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import soxr
from scipy import fft

from ...models.arrays import Array, kernel
from ...models.chain import Chain

WINDOWS, BANDS = 4, 24
_PADDING, _USED = 4 / 3, 15 / 16
"""Points to a bin, and the share of them that lie below where a resampler cuts off."""
_CORNER_HZ, _TOP_HZ = 300.0, 8000.0
"""The bands are even in log(1 + f / corner), up to the top."""
_PERIODS = 1.44
"""Of the lowest pitch, in the second window. The last then holds nearly six, and parts its partials."""
_LEVEL_STEP_S = 0.001
_DEEPEST = 0.03
"""A dip in level is filled only to this share of the power around it, so creak keeps its pulses."""


class Windows:
    """The windows of one spec.

    Attributes
    ----------
    hz
        (window, bin): the frequencies.
    spreading, pooling
        (window, band, bin): interpolation from overlapping bands; and its transpose, as means.
    """

    def __init__(self, chain: Chain) -> None:
        self.track, self.rate_hz, self.hop = chain.spec.track, chain.rate_hz, chain.hop
        frame_s = max(self.track.frame_ms / 1000, _PERIODS / chain.spec.period.min_hz)
        samples = 2 * round(frame_s / 4 * self.rate_hz)
        self.taper = _hann(samples) / np.linalg.norm(_hann(samples))
        self.size = 2 * fft.next_fast_len(round(_PADDING * samples / 2), real=True)
        self.durations_s = samples / self.rate_hz * 2.0 ** np.arange(WINDOWS)
        bins = np.arange(round(_USED * self.size / 2))
        self.hz = np.outer(samples / self.size / self.durations_s, bins)
        place = np.log1p(np.minimum(self.hz, _TOP_HZ) / _CORNER_HZ) / np.log1p(_TOP_HZ / _CORNER_HZ)
        distances = np.abs((BANDS - 1) * place[:, None] - np.arange(BANDS)[:, None])
        self.spreading = np.maximum(1 - distances, 0).astype(np.float32)
        sizes = self.spreading.sum(axis=2, keepdims=True)
        self.pooling = (self.spreading / np.maximum(sizes, 1e-9)).swapaxes(1, 2).copy()

    def of(self, sound: Array) -> Periodograms:
        """Those of a sound whose loudest part has unit power, around every `hop`th sample.

        A window would speak mostly of its louder end. So the level is flattened first, and each frame
        then gets back that of its centre.
        """
        step, quiet = max(round(_LEVEL_STEP_S * self.rate_hz), 1), 10 ** (self.track.quiet_db / 10)
        blocks = np.pad(sound, (step // 2, 2 * step))
        blocks = blocks[: blocks.size // step * step].reshape(-1, step)
        near, far = (
            ms / 1000 * self.rate_hz / step for ms in (self.track.level_ms, self.track.frame_ms)
        )
        level = smoothed(np.einsum("bs,bs->b", blocks, blocks, dtype=float) / step, near)
        level = np.sqrt(level + _DEEPEST * smoothed(level, far) + quiet)
        flat = _divided(sound, level, step)
        centres = np.arange(0, sound.size, self.hop)
        gains = np.interp(centres / step, np.arange(level.size), level).astype(np.float32)
        powers = np.empty((WINDOWS, centres.size, self.hz.shape[1]), np.float32)
        for window, own in enumerate(powers):
            flat = soxr.resample(flat, 2, 1, "MQ") if window else flat
            for first in range(0, centres.size, 256):  # which keeps the frames in the cache
                some = slice(first, first + 256)
                frames = _framed(flat, centres[some] >> window, self.taper, self.size)
                _squared(fft.rfft(frames), gains[some] * 2 ** (window / 2), quiet, own[some])
        return Periodograms(self, powers)


@dataclass(frozen=True, eq=False)
class Periodograms:
    """`powers` is (window, frame, bin), on the scale on which white noise has its variance everywhere."""

    windows: Windows
    powers: Array

    @cached_property
    def bands(self) -> Array:
        """(frame, band): the mean power, in the shortest window."""
        return self.powers[0] @ self.windows.pooling[0] + np.float32(1e-30)

    @cached_property
    def levels(self) -> Array:
        """Each frame's power, without any rumble."""
        return self.powers[0, :, 2:].mean(axis=1)

    @cached_property
    def level_db(self) -> Array:
        """The same in decibels."""
        return 10 * np.log10(self.levels, dtype=float)


def _hann(samples: int) -> Array:
    return np.hanning(samples + 2)[1:-1].astype(np.float32)


def smoothed(values: Array, span: float) -> Array:
    """By a Hann window that is about so many of them wide."""
    bell = _hann(2 * (half := max(round(span / 2) - 1, 0)) + 1)
    return np.convolve(values, bell / bell.sum())[half : half + values.size]


@kernel
def _divided(sound: Array, levels: Array, step: int) -> Array:
    out, gains = np.empty(sound.size, np.float32), 1 / levels
    for block in range(-(-sound.size // step)):
        first, slope = block * step, (gains[block + 1] - gains[block]) / step
        for i in range(min(step, sound.size - first)):
            out[first + i] = sound[first + i] * (gains[block] + slope * i)
    return out


@kernel
def _framed(sound: Array, centres: Array, taper: Array, size: int) -> Array:
    out = np.zeros((centres.size, size), np.float32)
    for frame, centre in enumerate(centres):
        start = centre - taper.size // 2
        first, last = max(-start, 0), min(taper.size, sound.size - start)
        row, part, own = out[frame, first:last], sound[start + first :], taper[first:last]
        for i in range(row.size):
            row[i] = part[i] * own[i]
    return out


@kernel
def _squared(spectra: Array, gains: Array, floor: float, out: Array) -> None:
    for frame in range(len(out)):
        row, gain = spectra[frame], np.float32(gains[frame] ** 2)
        for i in range(out.shape[1]):
            out[frame, i] = gain * (row[i].real ** 2 + row[i].imag ** 2) + np.float32(floor)
