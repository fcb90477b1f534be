"""A voice keeps to its register, so a faint pitch far from the clear ones around it is another's."""

import numpy as np
from scipy import ndimage

from ...models.arrays import Array
from ...models.chain import CENT, Chain
from .background import between, steps_of

REACH = 3
"""In the background's steps, to each side."""
_CLEAR = 6.0
"""In nats: a frame counts by the square of what it has beyond this."""
_ANYWHERE = 0.001
"""The density far from the register, beside that within it. This bounds what a clear leap must pay."""


def register(chain: Chain, log_ratios: Array, buried: Array) -> Array:
    """(frame, cell): what the pitches of the clear frames nearby add to each log ratio.

    It counts as far as a frame is `buried` in its background, so a clear note may leap where it likes.
    """
    track, step = chain.spec.track, steps_of(chain.hop_s)
    count, cells = log_ratios.shape
    best = (log_ratios + chain.log_prior.astype(np.float32)).argmax(axis=1)
    weights = np.maximum(log_ratios[np.arange(count), best] - _CLEAR, 0) ** 2
    knots = np.arange(count // step + 2 if count > step else 1)
    places = np.minimum((np.arange(count) + step // 2) // step, knots[-1]) * cells + best
    counts = np.bincount(places, weights, knots.size * cells).reshape(-1, cells)
    counts = (np.abs(np.subtract.outer(knots, knots)) <= REACH) @ counts
    densities = (
        ndimage.gaussian_filter1d(counts, track.register_cents * CENT / chain.step, mode="constant")
        + 1e-4
    )
    nats = track.register_weight * np.log(
        densities / densities.max(axis=1, keepdims=True) + _ANYWHERE
    )
    return between(nats.astype(np.float32), step, count) * buried[:, None]
