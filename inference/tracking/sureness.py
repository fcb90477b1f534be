"""How likely a frame is to be right, given that the errors of neighbouring frames are not independent."""

import numpy as np
from scipy import special

from ...models.arrays import Array
from ...models.chain import Chain

_NOTE_S = 0.25
"""About the length of a short note."""
_CONFIDENCE, _DOUBT = (0.7, 0.4), (0.4, 0.6)
"""A factor on the chain's log odds, and what is then taken from them: in the clear, and deep in babble.
They are set so that the fitted speakers' frames are right about as often as they say."""
_WIDENING = 1.7
"""The chain's interval takes frames' errors to be independent. So much wider, it holds the fitted
speakers' pitch in 95% of their frames when clean, and in a little more in noise."""


def interval(found: dict[str, Array]) -> dict[str, Array]:
    """`low_hz` and `high_hz` of the chain's own summary, moved away from the pitch in log f0."""
    best_hz = found["best_hz"]
    return {end: best_hz * (found[end] / best_hz) ** _WIDENING for end in ("low_hz", "high_hz")}


def tempered(chain: Chain, log_ratios: Array, found: dict[str, Array], babble: Array) -> Array:
    """The probability that each frame is voiced and within 50 cents, from the chain's own summary.

    `babble` is from 0 to 1: how far each frame is in an unsteady background.
    """
    confidence, doubt = (np.interp(babble, [0, 1], ends) for ends in (_CONFIDENCE, _DOUBT))
    chances = special.expit(confidence * special.logit(found["p_within_50_cents"]) - doubt)
    return np.min([chances, found["p_voiced"], _of_octave(chain, log_ratios, found)], axis=0).round(
        9
    )


def _of_octave(chain: Chain, log_ratios: Array, found: dict[str, Array]) -> Array:
    """The most that a frame can be sure of its octave, since the frames of a note repeat one error.

    Their mean lead over the octaves above and below counts as that of so many `repeats`, and no more.
    """
    frames, cells = log_ratios.shape
    place = np.floor((np.log(found["best_hz"]) - chain.edges[0]) / chain.step)
    offsets = np.add.outer(np.log([1, 2, 0.5]) / chain.step, np.arange(-1, 2))
    near = np.rint(place[:, None, None] + offsets)
    heights = log_ratios[np.arange(frames)[:, None, None], near.clip(0, cells - 1).astype(int)]
    own, *others = np.where((near >= 0) & (near < cells), heights, -1e3).max(axis=2).T
    half = round(_NOTE_S / 2 / chain.hop_s)
    weights, *sums = (
        np.convolve(found["p_voiced"] * values, np.ones(2 * half + 1))[half : half + frames]
        for values in (1, *np.maximum(others - own, -20))
    )
    leads = chain.spec.track.repeats * np.array(sums) / (weights + 1e-9)
    return 1 / (1 + np.exp(np.minimum(leads, 0)).sum(axis=0))
