"""What a source looks like in each window's compressed periodogram: teeth, less the gaps beside them."""

from typing import Any

import numpy as np

from ...models.arrays import Array, kernel
from ...models.chain import Chain
from ...models.part import Window
from ...models.symbolic.interpreter import value_of
from .periodograms import WINDOWS, Windows

_LOBE = 0.39
"""In bins: a tooth's SD, which is narrower than the taper's lobe. This and the next four were fitted."""
_GAP, _DEPTH, _FIRST_GAP = 0.44, 1.10, (2.6, 1.8)
"""A gap's SD as a share of f0; the gaps' area beside a tooth's; and how the one below f0 counts more."""
_PERIODS_SD, _MANY_PERIODS = 0.65, 0.64
"""A window counts most for pitches within this many octaves of its best, and by this share for higher."""
_FADE, _LOWEST_HZ = 0.15, 15.0
"""Teeth fade out over this share of the top of a window's band. Below this lies only an offset."""
_KNEE = 4
"""The order of the step down to `high_weight`."""
PIVOT_HZ = 200.0
"""The pitch at which the settings that go by the octave make no difference."""


def combs(chain: Chain, windows: Windows) -> tuple[Array, Array]:
    """(window, bin, cell): each bin's weight for each period; and the long windows' for odd harmonics."""
    source: Any = chain.spec.source
    track, f0_hz = chain.spec.track, np.exp(chain.nodes)
    ranks = np.arange(1, windows.hz.max() / f0_hz[0] + 2)
    hz, heights = np.outer(f0_hz, ranks), np.zeros((f0_hz.size, ranks.size))
    timbres = np.exp(value_of(source.log_weights())).sum(axis=1)
    for row, one in zip(heights, f0_hz, strict=True):
        lines = source.lines(Window(1, chain.rate_hz), one)
        shares = (timbres @ lines.shares)[: ranks.size]
        row[: shares.size] = shares / shares.max()
    # A tooth is no narrower than its cell, so no peak falls between two.
    width = max(source.linewidth, chain.step / 3)
    highness = 1 / (1 + (track.high_hz / hz) ** _KNEE)
    whole = np.zeros((WINDOWS, windows.hz.shape[1], f0_hz.size), np.float32)
    odd = np.zeros_like(whole[2:])
    for window, (bins_hz, duration_s) in enumerate(
        zip(windows.hz, windows.durations_s, strict=True)
    ):
        pair, octaves = window // 2, np.log2(f0_hz * duration_s)
        weights = np.exp(-0.5 * ((octaves - np.log2(track.periods[pair])) / _PERIODS_SD) ** 2)
        weights += _MANY_PERIODS * np.clip(octaves - 2, 0, 1)
        weights *= (f0_hz / PIVOT_HZ) ** np.log2(track.gain_per_octave[pair])
        # In a log spectrum a partial's level matters little, so long as it is there.
        own = heights ** track.level_exponent[pair] * weights[:, None]
        own *= np.clip((1 - hz / bins_hz[-1]) / _FADE, 0, 1)
        teeth = _LOBE / duration_s, width, _FIRST_GAP[pair]
        _fill(bins_hz, f0_hz, own * track.high_weight[pair] ** highness, *teeth, whole[window])
        if pair:
            _fill(bins_hz, f0_hz, own * (ranks % 2), *teeth, odd[window % 2])
    return whole, odd


@kernel
def _fill(
    bins_hz: Array,
    f0_hz: Array,
    heights: Array,
    lobe_hz: float,
    width: float,
    first_gap: float,
    out: Array,
) -> None:
    for i in np.flatnonzero(bins_hz > _LOWEST_HZ):
        for cell, f0 in enumerate(f0_hz):
            place = bins_hz[i] / f0
            nearest = max(round(place), 1)
            for rank in range(max(nearest - 1, 1), min(nearest + 1, heights.shape[1]) + 1):
                sd, off = np.hypot(lobe_hz / f0, width * rank), place - rank
                wide = np.hypot(sd, _GAP)
                below = np.exp(-0.5 * ((off + 0.5) / wide) ** 2) * (first_gap if rank == 1 else 1)
                gaps = _DEPTH / 2 * sd / wide * (below + np.exp(-0.5 * ((off - 0.5) / wide) ** 2))
                value = heights[cell, rank - 1] * (np.exp(-0.5 * (off / sd) ** 2) - gaps)
                out[i, cell] += value if abs(value) > 1e-6 else 0.0  # lest products underflow
