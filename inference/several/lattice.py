"""The posterior over each frame's sets, given its neighbours': a Markov chain over sets of pitches."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage, special

from ...models.arrays import Array, kernel
from ...models.sources.ensemble import Ensemble
from .sets import Sets

_KEPT = 64
"""The best sets of each frame."""
_SAME_NOTE = 70 * np.log(2) / 1200
"""In log f0: a pitch that has moved less than this since the last frame is the same one."""
_STYLE_S, _STYLE_ROUNDS, _STUBBORN = 4.0, 2, 0.1
"""The priors are learnt from so long a span around each frame, in so many rounds. The spec's own prior
over the count keeps this share."""
DOUBLED_BY_CHANCE = 0.08
"""How often a further source lies on a low harmonic of another, if their periods are independent."""


def leading(sets: Sets) -> Sets:
    """Those that the chain considers."""
    kept = np.argsort(-sets.log_joint)[:_KEPT]
    return replace(sets, bits=sets.bits[kept], log_joint=sets.log_joint[kept])


def carried(before: Sets, log_f0: Array) -> Array:
    """For each of a frame's candidates: the bits of the next frame's that continue it."""
    return (np.abs(before.log_f0[:, None] - log_f0) < _SAME_NOTE) @ (1 << np.arange(log_f0.size))


@kernel
def _ones(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@kernel
def _links(before: Array, onward: Array, after: Array, chance: float) -> Array:
    """(set before, set after): `chance` to the power of the number of notes that end or begin."""
    out, sizes = np.empty((before.size, after.size), np.float32), [_ones(bits) for bits in after]
    powers = chance ** np.arange(64)
    for i, bits in enumerate(before):
        reached, size = 0, _ones(bits)
        for c in range(onward.size):
            reached |= onward[c] * (bits >> c & 1)
        for j in range(after.size):
            out[i, j] = powers[size + sizes[j] - 2 * min(_ones(reached & after[j]), size)]
    return out


def _smoothed(weights: list[Array], links: list[Array]) -> list[Array]:
    """By the forward-backward algorithm."""
    forward, behind = [weights[0] / weights[0].sum()], np.ones(weights[-1].size)
    for own, link in zip(weights[1:], links, strict=True):
        forward.append((ahead := (forward[-1] @ link + 1e-200) * own) / ahead.sum())
    for frame in range(len(links) - 1, -1, -1):
        behind = links[frame] @ (behind * weights[frame + 1]) + 1e-200
        behind /= behind.sum()
        forward[frame] = (both := forward[frame] * behind) / both.sum()
    return forward


def _nearby(values: list[Array], hop_s: float) -> Array:
    span = max(round(_STYLE_S / hop_s), 1)
    return np.maximum(ndimage.uniform_filter1d(values, span, axis=0), 0)


def linked(frames: list[Sets], log_counts: Array, prior: Ensemble) -> list[Sets]:
    """The frames' sets with their posteriors, given all the frames.

    A quartet stays a quartet, and goes on doubling its notes at the octave. So the priors over the count
    and over doublings move towards what is found nearby, by expectation and maximisation.
    """
    chance, hop_s = np.exp(-prior.change_nats), prior.hop_ms / 1000
    links = [_links(a.bits, carried(a, b.log_f0), b.bits, chance) for a, b in pairwise(frames)]
    sizes = [np.bitwise_count(sets.bits) for sets in frames]
    counts, added = special.softmax(log_counts[1:]) + 1e-200, np.arange(log_counts.size - 1)
    by_size, by_doubling = np.zeros((len(frames), log_counts.size)), np.zeros(len(frames))
    for _ in range(1 + _STYLE_ROUNDS):
        heights = (
            sets.log_joint + by_size[i, sizes[i]] + by_doubling[i] * sets.doublings
            for i, sets in enumerate(frames)
        )
        # Frames overlap, so each counts for only a share of its evidence.
        posteriors = _smoothed([np.exp((h - h.max()) / prior.repeats) for h in heights], links)
        found = [
            np.bincount(*pair, log_counts.size) for pair in zip(sizes, posteriors, strict=True)
        ]
        # Whether there is any pitch at all is left to the spec, so that rests stay empty.
        pitched = _nearby(found, hop_s)[:, 1:] + _STUBBORN * counts
        by_size[:, 1:] = np.log(pitched / pitched.sum(axis=1, keepdims=True) / counts)
        doubled = _nearby([p @ s.doublings for p, s in zip(posteriors, frames, strict=True)], hop_s)
        rate = (doubled + DOUBLED_BY_CHANCE) / (pitched @ added + 1)
        by_doubling = np.log(rate / DOUBLED_BY_CHANCE)
    pairs = zip(frames, posteriors, strict=True)
    return [replace(sets, log_joint=np.log(posterior + 1e-300)) for sets, posterior in pairs]
