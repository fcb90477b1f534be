"""The posterior over every frame's state, by the forward-backward algorithm, and its summary."""

import numpy as np

from ...models.arrays import Array, kernel
from ...models.chain import CENT, Chain, diffuse

TOLERANCE_CENTS = 50
LEVEL = 0.95


def smooth(chain: Chain, log_ratios: Array) -> Array:
    """(frame, cell): P(voiced, cell | all frames), from each cell's log-likelihood over unvoiced."""
    top = np.maximum(log_ratios.max(axis=1, keepdims=True), 0)
    # The bound keeps every product clear of underflow.
    voiced, unvoiced = (np.exp(np.maximum(v - top, -80)) for v in (log_ratios, np.float32(0)))
    start = np.outer(chain.voicing, chain.masses)
    return _forward_backward(voiced, unvoiced[:, 0], start, chain.switches, *chain.moves)


@kernel
def _forward_backward(
    voiced: Array,
    unvoiced: Array,
    start: Array,
    switches: Array,
    ratios: Array,
    heights: Array,
    balance: Array,
) -> Array:
    # The chain is reversible, so one recursion predicts a frame from its past or from its future.
    frames, count = voiced.shape
    masses = start[0] + start[1]
    inward, posterior = balance / masses, np.empty((frames, count), np.float32)
    from_past, heard, moved = np.empty((frames, 2, count)), start.copy(), start.copy()
    surprise = 1 / np.maximum(start, 1e-100)
    for backwards in (False, True):
        predicted = start.copy()
        for step in range(frames):
            t, total = frames - 1 - step if backwards else step, 0.0
            for i in range(count):
                heard[0, i] = predicted[0, i] * unvoiced[t]
                heard[1, i] = predicted[1, i] * voiced[t, i]
                total += heard[0, i] + heard[1, i]
            if backwards:
                past, both = from_past[t], 0.0
                for state in range(2):
                    for i in range(count):
                        moved[state, i] = heard[state, i] * past[state, i] * surprise[state, i]
                        both += moved[state, i]
                for i in range(count):
                    posterior[t, i] = moved[1, i] / both
            else:
                for state in range(2):
                    for i in range(count):
                        from_past[t, state, i] = predicted[state, i]
            for state in range(2):
                for i in range(count):
                    heard[state, i] *= inward[i] / total
            diffuse(heard, ratios, heights, moved)
            for state in range(2):
                first, second = switches[0, state], switches[1, state]
                for i in range(count):
                    predicted[state, i] = balance[i] * (first * moved[0, i] + second * moved[1, i])
    return posterior


def summarise(chain: Chain, posterior: Array) -> dict[str, Array]:
    """For each frame: the best pitch, the chances that it is voiced and right, and an interval.

    The pitch is the peak with most mass within 50 cents, so the path has the greatest expected
    number of right frames. The interval is the central 95% of the posterior given voicing.
    """
    place, p_voiced, p_within, low, high = _summarise(
        posterior, TOLERANCE_CENTS * CENT / chain.step
    )
    best_hz, low_hz, high_hz = np.exp(chain.edges[0] + chain.step * np.array([place, low, high]))
    return {
        "f0_hz": np.where(p_voiced >= 0.5, best_hz, 0.0),
        "p_voiced": p_voiced.round(9),
        "best_hz": best_hz,
        "p_within_50_cents": p_within.round(9),
        "low_hz": low_hz,
        "high_hz": high_hz,
    }


@kernel
def _summarise(posterior: Array, reach: float) -> Array:
    """Places are in cells from the lowest edge."""
    count, span = posterior.shape[1], int(reach)
    out, below = np.empty((5, len(posterior))), np.zeros(count + 1)
    for t in range(len(posterior)):
        row = posterior[t]
        for i in range(count):
            below[i + 1] = below[i] + row[i] + 1e-40
        centre, most = 0, -1.0
        for i in range(count):
            near = below[min(i + span + 1, count)] - below[max(i - span, 0)]
            if near > most:
                centre, most = i, near
        top = centre
        for i in range(max(centre - span, 0), min(centre + span + 1, count)):
            top = i if row[i] > row[top] else top
        place = top + 0.5
        if 0 < top < count - 1:
            left = np.log((row[top] + 1e-40) / (row[top - 1] + 1e-40))
            right = np.log((row[top] + 1e-40) / (row[top + 1] + 1e-40))
            if min(left, right) > 0:
                place += 0.5 * (left - right) / (left + right)
        out[0, t], out[1, t] = place, min(float(below[count]), 1.0)
        out[2, t] = min(float(_height(below, place + reach) - _height(below, place - reach)), 1.0)
        out[3, t] = min(_place(below, below[count] * (1 - LEVEL) / 2), place)
        out[4, t] = max(_place(below, below[count] * (1 + LEVEL) / 2), place)
    return out


@kernel
def _height(below: Array, place: float) -> float:
    """The distribution function, which is linear within a cell."""
    place = min(max(place, 0.0), below.size - 1.0)
    i = min(int(place), below.size - 2)
    return below[i] + (place - i) * (below[i + 1] - below[i])


@kernel
def _place(below: Array, height: float) -> float:
    """Its inverse."""
    i = 0
    while below[i + 1] < height:
        i += 1
    return i + (height - below[i]) / (below[i + 1] - below[i])
