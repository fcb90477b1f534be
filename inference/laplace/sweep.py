"""One pass over the window, from which all of Λ = Σᵢ BᵢᵀWᵢBᵢ follows. See `curvature`."""

import numpy as np

from ...models.arrays import Array, kernel
from ...models.ears.filters import GROUP, keep, loaded, output, stepped, whole_groups
from ...models.ears.periphery import Periphery
from ...models.lanes import BYTES, item, load, store, total, zeros
from ..threads import spread

_SHARE = 5 * GROUP
"""The channels in one job. It is fixed, so that the sums are the same on any number of cores."""


def swept(
    ear: Periphery, slope: Array, extra: Array, overlaps: Array, shapes: Array, weights: Array
) -> tuple[Array, Array]:
    """Λ's near diagonals, and the states from which the rest of each row rings on.

    W is diag(`slope`)·LᵀL·diag(`slope`) + diag(`extra`). `overlaps` holds LᵀL, and `shapes`·`weights`
    is the low-pass filter's Hankel matrix. The work is done in the precision of `slope`.
    """
    (samples, channels), taps, dtype = slope.shape, ear.low_pass.taps, slope.dtype
    impulse = ear.gammatone.forward(np.eye(1, taps.size)[0])
    states = np.empty((samples, channels, 8), dtype)
    tables = [np.ascontiguousarray(table, dtype) for table in (overlaps, taps, shapes, weights)]

    def sweep(part: slice) -> Array:
        arrays = slope, extra, ear.gammatone.coefficients, impulse
        own = [whole_groups(array[:, part], dtype) for array in arrays]
        near, width = np.zeros((samples, taps.size)), own[0].shape[1]
        sizes = [weights.shape, (8, 8, width), (8, 8, width), (8, width), (taps.size, GROUP)]
        sizes += [(rows, width) for rows in (taps.size, len(weights), taps.size)]
        _sweep(*own, *tables, *(np.zeros(size, dtype) for size in sizes), states, part.start, near)
        return near

    near = sum(spread(sweep, [slice(c, c + _SHARE) for c in range(0, channels, _SHARE)]))
    return np.asarray(near), states.reshape(samples, -1)


@kernel
def _sweep(
    slope: Array,
    extra: Array,
    coefficients: Array,
    impulse: Array,
    overlaps: Array,
    taps: Array,
    shapes: Array,
    weights: Array,
    smoothing: Array,
    z: Array,
    turned: Array,
    row: Array,
    sums: Array,
    ahead: Array,
    mixed_ahead: Array,
    straddling: Array,
    states: Array,
    first_channel: int,
    near: Array,
) -> None:
    """Fill `states` and `near`, from the last row of Λ to the first. Those from `smoothing` on start as 0.

    With the cascade as state ← A·state + e·input and output cᵀ·state, the sweep carries
    Z = Σ Aᵗ⁻ⁿe W[t, u] (Aᵘ⁻ⁿe)ᵀ over t, u ≥ n. Then Λ[n, n] = cᵀZc, and the rest of the row is
    the cascade run on from the state Zc, driven by the part of W that straddles n.
    """
    (samples, channels), reach, zero = slope.shape, taps.size - 1, zeros(slope, 1)
    lanes = BYTES // slope.itemsize
    for n in range(samples - 1, -1, -1):
        left = min(reach, samples - 1 - n)
        # straddling[d] = Σⱼ W[n − d, n + j]·b[j], but for the slope at n − d
        for j in range(left + 1):
            for c in range(0, channels, lanes):
                store(ahead, (j, c), load(slope, (n + j, c), zero) * load(impulse, (j, c), zero))
            if samples - 1 - n <= reach:  # one more output of the low-pass is within the window
                for r in range(len(weights)):
                    smoothing[r, j] += weights[r, left] * taps[left - j]
        np.dot(smoothing, ahead, mixed_ahead)
        np.dot(shapes, mixed_ahead, straddling)
        for c in range(0, channels, lanes):
            a, b = load(coefficients, (0, c), zero), load(coefficients, (1, c), zero)
            gain, own = load(coefficients, (2, c), zero), load(slope, (n, c), zero)
            # later = Σₖ Aᵏ⁻¹e W[n + k, n]
            later = zero, zero, zero, zero, zero, zero, zero, zero
            for k in range(left, 0, -1):
                overlap = item(overlaps, (min(samples - 1 - n - k, reach), k))
                later = stepped(later, a, b, overlap * own * load(slope, (n + k, c), zero))
            # Z ← A(AZ + e·laterᵀ)ᵀ + e(A·later + e·W[n, n])ᵀ, by a step on columns and one on rows
            for j in range(8):
                column = stepped(loaded(z[j], c, zero), a, b, later[j])
                for i in range(8):
                    store(turned, (i, j, c), column[i])
            later = stepped(later, a, b, overlaps[left, 0] * own * own + load(extra, (n, c), zero))
            for i in range(8):
                state = stepped(loaded(turned[i], c, zero), a, b, later[i])
                keep(z[i], c, state)
                store(row, (i, c), gain * output(state))
            state = loaded(row, c, zero)
            for d in range(min(reach, n) + 1):
                if d:
                    drive = load(slope, (n - d, c), zero) * load(straddling, (d, c), zero)
                    state = stepped(state, a, b, drive)
                store(sums, (d, 0), load(sums, (d, 0), zero) + gain * output(state))
            keep(row, c, state)
        for d in range(reach + 1):
            near[n, d] = total(load(sums, (d, 0), zero))
            store(sums, (d, 0), zero)
        for c in range(min(channels, states.shape[1] - first_channel)):
            for i in range(8):
                states[n, first_channel + c, i] = row[i, c]
