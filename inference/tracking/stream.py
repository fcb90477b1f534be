"""A sound of any length, read twice: once for its levels, and again in overlapping stretches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.hearing import check_channel, check_finite, check_rate, checked_sound, differing

Blocks = Callable[[], Iterator[Array]]
"""Each call gives a sound from its start, in blocks of (samples, channels)."""

_BLOCK = 2**17
_LEVEL_S = 0.05
_TURN, _HEARD = 10.0, 1e-3
"""A channel takes its turn when it has this many times the power of the strongest channel, and of its
own pauses, and this share of the loudest."""


def in_blocks(sound: ArrayLike, rate_hz: float, scaled: bool = True) -> Blocks:
    """An array as blocks. If `scaled`, it has a gain at which its squares can always be taken."""
    samples = checked_sound(sound, rate_hz)
    peak = max(abs(float(samples.min())), abs(float(samples.max())))
    if not np.isfinite(peak):
        check_finite(samples, rate_hz)
    return partial(_divided, samples, scaled * peak or 1.0)


def _divided(samples: Array, peak: float) -> Iterator[Array]:
    for first in range(0, len(samples), _BLOCK):
        yield np.divide(samples[first : first + _BLOCK], peak, dtype=float)


@dataclass(frozen=True, eq=False)
class Stream:
    """One channel of a sound, or each in turn where they take turns.

    Attributes
    ----------
    energy
        The sum of `channel`'s squares, without its mean.
    loudest
        The greatest power that it sustains for a tenth of a second, which a click does not.
    turns
        Rows of a first sample, and of the channel that is used from there on.
    notes
        What a user should know of the channels.
    """

    blocks: Blocks
    rate_hz: float
    samples: int
    channel: int
    means: Array
    energy: float
    loudest: float
    turns: Array
    notes: tuple[str, ...]

    @classmethod
    def survey(cls, blocks: Blocks, rate_hz: float, channel: int | None) -> Stream:
        """Read the sound through, and take the strongest channel unless one is named."""
        check_rate(rate_hz)
        samples, sums, products, levels, firsts = 0, [], [], [], []
        for block in filter(len, blocks()):
            if block.ndim != 2:
                raise ValueError(f"a block must be (samples, channels), not of shape {block.shape}")
            check_finite(block, rate_hz, samples)
            check_channel(channel, block.shape[1])
            length = min(max(round(_LEVEL_S * rate_hz), 1), len(block))
            rows = np.ascontiguousarray(block.T, float)
            pieces = rows[:, : len(block) // length * length].reshape(len(rows), -1, length)
            pieces = pieces - pieces[..., :1]  # so that a constant's variance is exactly 0
            levels.append(
                np.maximum(np.vecdot(pieces, pieces) / length - pieces.mean(axis=2) ** 2, 0)
            )
            firsts.append(samples + length * np.arange(pieces.shape[1]))
            sums.append(rows.sum(axis=1))
            products.append(rows @ rows.T)
            samples += len(block)
        if samples == 0:
            raise ValueError("the sound is empty")
        powers, means = np.hstack(levels), np.sum(sums, axis=0) / samples
        main = int(powers.sum(axis=1).argmax()) if channel is None else channel
        used, notes = np.full(powers.shape[1], main), []
        covariance = np.sum(products, axis=0) / samples - np.outer(means, means)
        if channel is None and len(powers) > 1:
            used = _taking_turns(powers, main)
            if (names := np.unique(used)).size > 1:
                notes = [f"channels {' and '.join(map(str, names))} take turns, and were followed"]
            else:
                notes = differing(covariance, main)
        heard = powers[used, np.arange(used.size)]
        spans = sliding_window_view(heard, min(3, heard.size))
        loudest = np.sort(spans)[:, spans.shape[1] // 2].max() or spans.max()
        turns = np.array([np.concatenate(firsts), used])[:, np.diff(used, prepend=-1) != 0]
        energy = samples * covariance[main, main]
        return cls(blocks, rate_hz, samples, main, means, energy, loudest, turns, tuple(notes))

    def excerpts(self, spans: Iterable[slice]) -> Iterator[Array]:
        """Each span of `channel`, without its mean. Spans may overlap, but must start in order."""
        held, first, blocks = np.zeros(0), 0, self.blocks()
        for span in spans:
            while first + held.size < min(span.stop, self.samples):
                passed = min(span.start - first, held.size)
                held, first = (
                    np.append(held[passed:], next(blocks)[:, self.channel]),
                    first + passed,
                )
            yield held[span.start - first : span.stop - first] - self.means[self.channel]

    def resampled(self, rate_hz: int) -> Iterator[Array]:
        """The sound at a new rate, in pieces, with `loudest` as 1."""
        resampler = soxr.ResampleStream(self.rate_hz, rate_hz, 1)
        first, (starts, channels) = 0, self.turns
        for block in self.blocks():
            if channels.size > 1:
                rows = np.arange(len(block))
                own = channels[np.searchsorted(starts, first + rows, "right") - 1]
                heard = block[rows, own] - self.means[own]
            else:
                heard = block[:, channels[0]] - self.means[channels[0]]
            scaled, first = heard / np.sqrt(self.loudest), first + len(block)
            yield resampler.resample_chunk(scaled.astype(np.float32))
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def stretches(self, rate_hz: int, core: int, margin: int) -> Iterator[tuple[Array, int, int]]:
        """The sound at a new rate, with `loudest` as 1, and where in each stretch its core lies.

        The cores follow one another. The last is longer, so that no stretch is short of context.
        """
        held, first = np.zeros(0, np.float32), 0
        for chunk in self.resampled(rate_hz):
            held = np.concatenate([held, chunk])
            while held.size >= first + core + 2 * margin:
                yield held[: first + core + margin], first, first + core
                held, first = held[first + core - margin :], margin
        yield held, first, held.size


def _taking_turns(powers: Array, main: int) -> Array:
    """The channel for each piece of (channel, piece). One keeps its turn until another takes it."""
    best, top = powers.argmax(axis=0), powers.max(axis=0)
    pauses = np.quantile(powers, 0.1, axis=1)
    clear = (top > _TURN * np.maximum(powers[main], pauses[best])) & (top > _HEARD * top.max())
    decided = clear | ((powers[main] > top / _TURN) & (top > _HEARD * top.max()))
    choices = np.append(main, np.where(clear, best, main))
    return choices[np.maximum.accumulate(decided * np.arange(1, best.size + 1))]
