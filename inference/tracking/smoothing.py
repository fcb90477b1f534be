"""The posterior over every frame's state, by the forward-backward algorithm, and its summary."""

from collections.abc import Callable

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
    start, (ratios, heights, balance) = np.outer(chain.voicing, chain.masses), chain.moves
    tables = chain.switches, ratios, heights, balance, balance / chain.masses
    # The chain is reversible, so one recursion predicts a frame from its past or from its future.
    joint, posterior = np.empty((len(voiced), *start.shape)), np.empty_like(voiced)
    scratch, surprise = np.empty((2, *start.shape)), 1 / np.maximum(start, 1e-100)
    for backwards in (False, True):
        _pass(
            voiced,
            unvoiced[:, 0],
            backwards,
            start.copy(),
            surprise,
            *tables,
            *scratch,
            joint,
            posterior,
        )
    return posterior


@kernel
def _pass(
    voiced: Array,
    unvoiced: Array,
    backwards: bool,
    predicted: Array,
    surprise: Array,
    switches: Array,
    ratios: Array,
    heights: Array,
    balance: Array,
    inward: Array,
    heard: Array,
    moved: Array,
    from_past: Array,
    posterior: Array,
) -> None:
    """Forwards it fills in `from_past`, each frame's likelihood times its prediction over the prior."""
    frames, count = voiced.shape
    for step in range(frames):
        t, total = frames - 1 - step if backwards else step, 0.0
        silent, sounding, past = unvoiced[t], voiced[t], from_past[t]
        for i in range(count):
            off, on = predicted[0, i] * silent, predicted[1, i] * sounding[i]
            heard[0, i], heard[1, i], total = off * inward[i], on * inward[i], total + off + on
        if backwards:
            both, row = 0.0, posterior[t]
            for i in range(count):
                both += past[0, i] * predicted[0, i] + past[1, i] * predicted[1, i]
            scale = 1 / both
            for i in range(count):
                row[i] = past[1, i] * predicted[1, i] * scale
        else:
            for i in range(count):
                past[0, i] = predicted[0, i] * silent * surprise[0, i]
                past[1, i] = predicted[1, i] * sounding[i] * surprise[1, i]
        diffuse(heard, ratios, heights, moved)
        for state in range(2):
            first, second = switches[0, state] / total, switches[1, state] / total
            for i in range(count):
                predicted[state, i] = balance[i] * (first * moved[0, i] + second * moved[1, i])


def summarise(
    chain: Chain, posterior: Array, refine: Callable[[Array, Array], Array] | None = None
) -> dict[str, Array]:
    """For each frame: the best pitch, the chances that it is voiced and right, and an interval.

    The pitch is the peak with most mass within 50 cents, so the path has the greatest expected
    number of right frames. The interval is the central 95% of the posterior given voicing. `refine` may
    move both, given the log of the pitch and the SD of that.
    """
    reach = TOLERANCE_CENTS * CENT / chain.step
    below, place, sds = _peaks(posterior, int(reach))
    p_within, *ends = _around(below, place, reach)
    log_f0 = chain.edges[0] + chain.step * np.array([place, *ends])
    if refine:
        log_f0 += refine(log_f0[0], chain.step * sds) - log_f0[0]
    best_hz, low_hz, high_hz = np.exp(log_f0)
    p_voiced = np.minimum(below[:, -1], 1)
    return {
        "f0_hz": np.where(p_voiced >= 0.5, best_hz, 0.0),
        "p_voiced": p_voiced.round(9),
        "best_hz": best_hz,
        "p_within_50_cents": p_within.round(9),
        "low_hz": low_hz,
        "high_hz": high_hz,
    }


@kernel
def _peaks(posterior: Array, span: int) -> tuple[Array, Array, Array]:
    """The distribution functions, and each peak's place and SD, in cells from the lowest edge."""
    frames, count = posterior.shape
    below, places, sds = np.zeros((frames, count + 1)), np.empty(frames), np.empty(frames)
    for t in range(frames):
        row, sums = posterior[t], below[t]
        for i in range(count):
            sums[i + 1] = sums[i] + row[i] + 1e-40
        centre, most = 0, -1.0
        for i in range(count):
            near = sums[min(i + span + 1, count)] - sums[max(i - span, 0)]
            if near > most:
                centre, most = i, near
        total = first = second = 0.0
        for i in range(max(centre - span - 1, 0), min(centre + span + 2, count)):
            mass, off = row[i] + 1e-40, i - centre
            total, first, second = total + mass, first + mass * off, second + mass * off**2
        places[t] = centre + 0.5 + first / total
        sds[t] = np.sqrt(max(second / total - (first / total) ** 2, 0) + 1 / 12)
    return below, places, sds


@kernel
def _around(below: Array, places: Array, reach: float) -> Array:
    """The mass within reach of each place, and an interval that holds it."""
    out = np.empty((3, places.size))
    for t, place in enumerate(places):
        sums = below[t]
        out[0, t] = min(float(_height(sums, place + reach) - _height(sums, place - reach)), 1.0)
        out[1, t] = min(_place(sums, sums[-1] * (1 - LEVEL) / 2), place)
        out[2, t] = max(_place(sums, sums[-1] * (1 + LEVEL) / 2), place)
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
    i = max(int(np.searchsorted(below, height)) - 1, 0)
    return i + (height - below[i]) / (below[i + 1] - below[i])
