"""The background through time: what each band falls back to, and how unsteady it is there."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...models.arrays import Array
from .periodograms import Periodograms

STEP_S, REACH = 1.0, 2
"""It is found this often, from so many steps to each side: longer than a phrase between breaths."""
_LOW, _USUAL, _IN_GAPS = 0.05, 0.25, 0.4
"""Quantiles through time. A voice leaves a band alone for over a quarter of it."""
_OVER_GAPS = 1.4
"""The most that a background has over its geometric mean across frequency. A held note has far more."""
_STEADY, _MOST_UNSTEADY = 0.5, 1.0
"""In nepers: the spread between the two low quantiles for steady noise, and what babble adds to that."""
_NOW_S, _OVER_NOW = 0.2, 1.0
"""Over that time, noise never falls by so many nepers."""
_TONE_BANDS, _BUMP = 5, 2.3
"""What is narrower than this, and stands so many nepers above both its sides, is a tone."""


class Background(NamedTuple):
    """(frame, band): its power, and its unsteadiness, which is 0 for steady noise and up to 1."""

    powers: Array
    unsteadiness: Array


def background_of(heard: Periodograms) -> Background:
    """From the frames around each one, leaving out those of digital silence."""
    windows, bands = heard.windows, heard.bands
    # Each band's gaps are read in the longest of three windows that holds all of it.
    gaps = np.log(heard.powers[0, ::2]) @ windows.pooling[0]
    for window in (1, 2):
        held = int(windows.spreading[window, :, -1].argmax()) - 1
        gaps[:, :held] = np.log(heard.powers[window, ::2]) @ windows.pooling[window, :, :held]
    padded = np.concatenate([bands[:1], bands, bands[-1:]])
    levels = np.log((padded[:-2] + padded[1:-1] + padded[2:]) / 3)[::2]
    sounding = heard.levels[::2] > 2 * 10 ** (windows.track.quiet_db / 10)
    step = steps_of(windows.hop / windows.rate_hz)
    knots = []
    for centre in range(0, len(bands) + step, step) if len(bands) > REACH * step else [0]:
        # Near an end the span keeps its length.
        first = max(min(centre - REACH * step, len(bands) - 2 * REACH * step), 0) // 2
        near = np.arange(first, min(first + REACH * step, len(gaps)))
        near = near[sounding[near]] if sounding[near].any() else near
        low, usual = np.sort(levels[near], axis=0)[[int(q * near.size) for q in (_LOW, _USUAL)]]
        gap = np.sort(gaps[near], axis=0)[int(_IN_GAPS * near.size)]
        gap = np.minimum(gap, ndimage.grey_opening(gap, _TONE_BANDS, mode="nearest") + _BUMP)
        gap = ndimage.maximum_filter1d(gap, 3)  # lest a sheer edge pass for a gap
        spread = np.minimum(ndimage.uniform_filter1d(usual - low, 5) - _STEADY, _MOST_UNSTEADY)
        knots.append([-np.logaddexp(-usual, -gap - np.log(_OVER_GAPS)), spread])
    log_powers, unsteadiness = between(np.array(knots, np.float32), step, len(bands)).swapaxes(0, 1)
    # It cannot be far above what lies between the partials just now, as in a soft note among loud ones.
    now = ndimage.uniform_filter1d(gaps, max(round(_NOW_S / STEP_S * step / 2), 1), axis=0)
    now = ndimage.maximum_filter1d(now, 3, axis=1).repeat(2, axis=0)[: len(bands)]
    log_powers = np.minimum(log_powers, now + np.float32(_OVER_NOW))
    powers, white = (
        np.exp(log_powers),
        np.float32(10 ** (min(windows.track.whitening_db, 100) / 10)),
    )
    coloured = powers / (powers + white)
    return Background(
        coloured * powers + (1 - coloured) * powers.mean(axis=1, keepdims=True), unsteadiness
    )


def steps_of(hop_s: float) -> int:
    """The frames in `STEP_S`: an even number."""
    return 2 * max(round(STEP_S / hop_s / 2), 1)


def between(knots: Array, step: int, count: int) -> Array:
    """Values at every `step`th frame, interpolated at each of the first `count`, and level beyond."""
    size, spans = knots[0].size, -(-count // step)
    out = np.empty((spans * step, size), np.float32)
    ends = knots[np.minimum(np.add.outer(np.arange(spans), [0, 1]), len(knots) - 1)]
    along = np.arange(step, dtype=np.float32) / step
    np.matmul(
        np.array([1 - along, along]).T, ends.reshape(-1, 2, size), out.reshape(-1, step, size)
    )
    return out[:count].reshape(count, *knots.shape[1:])
