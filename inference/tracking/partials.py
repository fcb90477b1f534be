"""A finer pitch for each frame, from where its lowest partials peak."""

import numpy as np

from ...models.arrays import Array, kernel
from .periodograms import Periodograms

_PERIODS = 3.5
"""The window is the shortest that holds this many, which parts the partials."""
_RANKS = 3
"""Higher partials smear as the pitch moves, and are more often another sound's."""
_REACH = 0.035
"""In log f0: 60 cents. A peak further than this from the path is another sound's."""
_LOBE, _ALONE, _LONE_REACH = 2, 5.0, 0.15
"""A partial with this many times all other power within its lobe is nearly a pure tone. A comb places
that poorly, so it is trusted more, and from further."""
_NEAR = 5.5
"""Other power counts up to this rank. Noise far above a low tone has no bearing on its place."""
_PRECISION, _CLEAREST = 1.0, 100.0
"""A peak's place, in points, has this precision for each time that it is as high as the gaps beside it."""


def refined(heard: Periodograms, log_f0: Array, sds: Array) -> Array:
    """Estimates with these SDs, each moved as far as its frame's peaks are the more precise."""
    periods = np.outer(np.exp(log_f0), heard.windows.durations_s[:-1])
    windows = np.sum(periods < _PERIODS, axis=1)
    spacings = np.exp(log_f0) / heard.windows.hz[windows, 1]
    return log_f0 + _moves(heard.powers, windows, spacings, sds)


@kernel
def _moves(powers: Array, windows: Array, spacings: Array, sds: Array) -> Array:
    out = np.zeros(sds.size)
    for frame, spacing in enumerate(spacings):
        row, total = powers[windows[frame], frame], sds[frame] ** -2
        for rank in range(1, min(_RANKS, int((row.size - 3) / spacing - 0.5)) + 1):
            place = rank * spacing
            top = max(round(place), 1)
            while 1 < top < row.size - 2 and max(row[top - 1], row[top + 1]) > row[top]:
                top += 1 if row[top + 1] > row[top - 1] else -1
            left, right = np.log(row[top] / row[top - 1]), np.log(row[top] / row[top + 1])
            if min(left, right) <= 0:
                continue
            move = np.log((top + 0.5 * (left - right) / (left + right)) / place)
            gaps = (row[round(place - spacing / 2)] + row[round(place + spacing / 2)]) / 2
            lobe = row[max(top - _LOBE, 0) : top + _LOBE + 1].sum()
            alone = lobe / (row[: round(_NEAR * spacing) + _LOBE].sum() - lobe + 1e-4 * lobe)
            if abs(move) < (_LONE_REACH if alone > _ALONE else _REACH):
                clarity = min(max(row[top] / gaps - 1, 0), _CLEAREST)
                weight = _PRECISION * place**2 * (clarity + _CLEAREST * max(alone - _ALONE, 0))
                out[frame] += weight * move
                total += weight
        out[frame] /= total
    return out
