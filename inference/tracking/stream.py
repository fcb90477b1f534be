"""A sound of any length, read twice: once for its levels, and again in overlapping stretches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.hearing import check_channel, check_finite, check_rate, checked_sound

Blocks = Callable[[], Iterator[Array]]
"""Each call gives a sound from its start, in blocks of (samples, channels)."""

_BLOCK = 2**17
_LEVEL_S = 0.05


def in_blocks(sound: ArrayLike, rate_hz: float) -> Blocks:
    """An array as blocks, at a gain at which its squares can be taken."""
    samples = checked_sound(sound, rate_hz)
    peak = max(abs(float(samples.min())), abs(float(samples.max())))
    if not np.isfinite(peak):
        check_finite(samples, rate_hz)
    return lambda: (
        np.divide(samples[first : first + _BLOCK], peak or 1.0, dtype=float)
        for first in range(0, len(samples), _BLOCK)
    )


@dataclass(frozen=True, eq=False)
class Stream:
    """One channel of a sound.

    Attributes
    ----------
    loudest
        The greatest power that it sustains for a tenth of a second, which a click does not.
    """

    blocks: Blocks
    rate_hz: float
    samples: int
    channel: int
    mean: float
    loudest: float

    @classmethod
    def survey(cls, blocks: Blocks, rate_hz: float, channel: int | None) -> Stream:
        """Read the sound through, and take the strongest channel unless one is named."""
        check_rate(rate_hz)
        samples, sums, levels = 0, [], []
        for block in filter(len, blocks()):
            if block.ndim != 2:
                raise ValueError(f"a block must be (samples, channels), not of shape {block.shape}")
            check_finite(block, rate_hz, samples)
            check_channel(channel, block.shape[1])
            length = min(max(round(_LEVEL_S * rate_hz), 1), len(block))
            rows = np.ascontiguousarray(block.T, float)
            pieces = rows[:, : len(block) // length * length].reshape(len(rows), -1, length)
            levels.append((pieces - pieces[..., :1]).var(axis=2))  # exactly 0 for a constant
            sums.append(rows.sum(axis=1))
            samples += len(block)
        if samples == 0:
            raise ValueError("the sound is empty")
        powers = np.hstack(levels)
        channel = int(powers.sum(axis=1).argmax()) if channel is None else channel
        spans = sliding_window_view(powers[channel], min(3, powers.shape[1]))
        loudest = np.median(spans, axis=1).max() or spans.max()
        mean = np.sum(sums, axis=0)[channel] / samples
        return cls(blocks, rate_hz, samples, channel, mean, loudest)

    def excerpts(self, spans: Iterable[slice]) -> Iterator[Array]:
        """The samples of each span, without their mean. Spans may overlap, but must start in order."""
        held, first, blocks = np.zeros(0), 0, self.blocks()
        for span in spans:
            while first + held.size < min(span.stop, self.samples):
                passed = min(span.start - first, held.size)
                held, first = (
                    np.append(held[passed:], next(blocks)[:, self.channel]),
                    first + passed,
                )
            yield held[span.start - first : span.stop - first] - self.mean

    def _resampled(self, rate_hz: int) -> Iterator[Array]:
        resampler = soxr.ResampleStream(self.rate_hz, rate_hz, 1)
        for block in self.blocks():
            scaled = (block[:, self.channel] - self.mean) / np.sqrt(self.loudest)
            yield resampler.resample_chunk(scaled.astype(np.float32))
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def stretches(self, rate_hz: int, core: int, margin: int) -> Iterator[tuple[Array, int, int]]:
        """The sound at a new rate, with `loudest` as 1, and where in each stretch its core lies.

        The cores follow one another. The last is longer, so that no stretch is short of context.
        """
        held, first = np.zeros(0, np.float32), 0
        for chunk in self._resampled(rate_hz):
            held = np.concatenate([held, chunk])
            while held.size >= first + core + 2 * margin:
                yield held[: first + core + margin], first, first + core
                held, first = held[first + core - margin :], margin
        yield held, first, held.size
