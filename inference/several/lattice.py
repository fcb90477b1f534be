"""The posterior over each frame's sets, given its neighbours': a Markov chain over sets of pitches."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from ...models.arrays import Array, kernel
from ...models.sources.ensemble import Ensemble
from ..tracking.melody import STEP
from .sets import Sets

_KEPT = 32
"""The best sets of each frame."""
_STYLE_S, _STYLE_ROUNDS, _STUBBORN = 4.0, 2, 0.1
"""The priors are learnt from so long a span around each frame, in so many rounds. The spec's own prior
over the count keeps this share."""
_DOUBLED_BY_CHANCE = 0.08
"""How often a further source lies on a low harmonic of another, if their periods are independent."""


def _changes(sets: Sets) -> Array:
    """(frame, its set, the next frame's set): how many notes end or begin."""
    near = np.abs(sets.log_f0[:-1, :, None] - sets.log_f0[1:, None]) < STEP
    bits, onward = sets.pitches @ sets.units, (near @ sets.units)[:, None]
    reached, sizes = (
        np.bitwise_or.reduce(sets.pitches[:-1] * onward, axis=2),
        np.bitwise_count(bits),
    )
    kept = np.minimum(np.bitwise_count(reached[..., None] & bits[1:, None]), sizes[:-1, :, None])
    return np.maximum(sizes[:-1, :, None] + sizes[1:, None], 2 * kept) - 2 * kept


@kernel
def _smooth(weights: Array, changes: Array, chances: Array, ahead: Array, behind: Array) -> None:
    """The forward and backward messages, from zeros. Each is scaled by the last one's total."""
    frames, size = weights.shape
    for i in range(size):
        ahead[0, i] = behind[-1, i] = 1.0
    for step in range(frames - 1):
        back, forth, since = frames - 2 - step, 1e-300, 1e-300
        for i in range(size):
            forth += ahead[step, i] * weights[step, i]
            since += behind[back + 1, i] * weights[back + 1, i]
        for i in range(size):
            past = ahead[step, i] * weights[step, i] / forth
            future = behind[back + 1, i] * weights[back + 1, i] / since
            for j in range(size):
                ahead[step + 1, j] += past * chances[changes[step, i, j]]
                behind[back, j] += future * chances[changes[back, j, i]]


def linked(frames: list[Sets], log_counts: Array, prior: Ensemble) -> Sets:
    """The frames' sets with their posteriors, given all the frames.

    A quartet stays a quartet, and goes on doubling its notes at the octave. So the priors over the count
    and over doublings move towards what is found nearby, by expectation and maximisation.
    """
    sets, span = Sets.stacked(frames, _KEPT), max(round(1000 * _STYLE_S / prior.hop_ms), 1)
    changes, sizes = _changes(sets), sets.pitches.sum(axis=2)
    chances = np.exp(-prior.change_nats * np.arange(2 * log_counts.size)) + 1e-100
    counts, heights = special.softmax(log_counts[1:]) + 1e-200, sets.log_joint

    def nearby(values: Array) -> Array:
        return np.maximum(ndimage.uniform_filter1d(np.vecmat(posterior, values), span, axis=0), 0)

    for _ in range(1 + _STYLE_ROUNDS):
        # Frames overlap, so each counts for only a share of its evidence.
        weights, (ahead, behind) = (
            special.softmax(heights / prior.repeats, 1),
            np.zeros((2, *sizes.shape)),
        )
        _smooth(weights, changes, chances, ahead, behind)
        posterior = ahead * weights * behind
        posterior /= posterior.sum(axis=1, keepdims=True)
        # Whether there is any pitch at all is left to the spec, so that rests stay empty.
        pitched = nearby(sizes[..., None] == np.arange(1, log_counts.size)) + _STUBBORN * counts
        by_size = np.pad(np.log(pitched / pitched.sum(axis=1)[:, None] / counts), ((0, 0), (1, 0)))
        doubled = nearby(sets.doublings[..., None]) / _DOUBLED_BY_CHANCE + 1
        by_doubling = np.log(doubled / (pitched @ np.arange(counts.size)[:, None] + 1))
        heights = (
            sets.log_joint + np.take_along_axis(by_size, sizes, 1) + by_doubling * sets.doublings
        )
    return replace(sets, log_joint=np.log(posterior + 1e-300))
