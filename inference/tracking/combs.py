"""The inner loops of the spectral evidence. Each runs along frames, the last axis of its arrays.

Frequencies are in bins. *Whitened* is the periodogram over the background's spectrum.
"""

import numpy as np

from ...models.arrays import Array, kernel

BINS_PER_LOBE = 4
"""Bins in the taper's equivalent bandwidth."""

GROUP = 4
"""Harmonics taken at once, which saves trips to memory."""

OFFSETS = 4
"""Places on a logarithmic axis, within the width of one cell, at which a harmonic can be put."""

_FACTORS = 24
"""So many can be multiplied with no overflow, and then need one logarithm between them."""

_COST_OF_A_PEAK = 0.7


@kernel
def _find_peaks(whitened: Array) -> tuple[Array, Array]:
    """The place and height of a parabola's top at every bin that is a maximum, and else height 0."""
    places, heights = np.zeros_like(whitened), np.zeros_like(whitened)
    half, nothing = np.float32(0.5), np.float32(0)
    for i in range(1, len(whitened) - 1):
        for t in range(whitened.shape[1]):
            left, right = whitened[i, t] - whitened[i - 1, t], whitened[i, t] - whitened[i + 1, t]
            shift = half * (left - right) / (abs(left) + abs(right) + np.float32(1e-20))
            top = whitened[i, t] + half * half * (left - right) * shift
            places[i, t] = np.float32(i) + shift
            heights[i, t] = top if min(left, right) >= nothing else nothing
    return places, heights


@kernel
def teeth(whitened: Array, ends: Array) -> Array:
    """The whitened power for a harmonic that lies between each of `ends` and the `OFFSETS`th after it.

    A high harmonic sweeps more than a peak's width within one cell. So it takes the log of the mean
    of exp(whitened), roughly: the greater of the mean, and the maximum less a cost.
    """
    (bins, frames), (places, heights) = whitened.shape, _find_peaks(whitened)
    out = np.empty((ends.size, frames), np.float32)
    half, cost = np.float32(0.5), np.float32(_COST_OF_A_PEAK)
    for j in range(ends.size):
        i = min(max(int(ends[j]), 1), bins - 3)
        u = min(ends[j], bins - 1.0) - i  # Lagrange's cubic through four bins
        a, b = np.float32(-u * (u - 1) * (u - 2) / 6), np.float32((u * u - 1) * (u - 2) / 2)
        c, d = np.float32(-u * (u + 1) * (u - 2) / 2), np.float32(u * (u * u - 1) / 6)
        for t in range(frames):
            near = a * whitened[i - 1, t] + b * whitened[i, t]
            out[j, t] = near + c * whitened[i + 1, t] + d * whitened[i + 2, t]
    for j in range(ends.size - OFFSETS):
        tooth, above = out[j], out[j + OFFSETS]
        for t in range(frames):
            tooth[t] = max(half * (tooth[t] + above[t]), max(tooth[t], above[t]) - cost)
        low, high = np.float32(ends[j]), np.float32(ends[j + OFFSETS])
        middle, reach = half * (high + low), half * (high - low)
        for i in range(int(low + half), min(int(high + half) + 1, bins)):
            for t in range(frames):
                within = np.float32(abs(places[i, t] - middle) <= reach)
                tooth[t] = max(tooth[t], within * heights[i, t] - cost)
    return out


@kernel
def leverage(
    precision: Array, spacing: float, heights: Array, groups: Array
) -> tuple[Array, Array]:
    """With λ a harmonic's prior variance over its error's: λ/(1 + λ), and products of 1 + λ.

    `heights` is (component, harmonic), and each component uses its first `groups` of harmonics.
    """
    (components, count), frames, one = heights.shape, precision.shape[1], np.float32(1)
    shrinkage = np.empty((components, count, frames), np.float32)
    inflation = np.ones((1 + count // _FACTORS, components, frames))
    for c in range(components):
        for k in range(GROUP * groups[c]):
            i, height = min(round((k + 1) * spacing), len(precision) - 1), heights[c, k]
            for t in range(frames):
                shrinkage[c, k, t] = one - one / (one + height * precision[i, t])
            for t in range(frames):
                inflation[k // _FACTORS, c, t] *= one + height * precision[i, t]
    return shrinkage, inflation


@kernel
def comb(
    seen: Array, rows: Array, shrinkage: Array, groups: Array, starts: Array
) -> tuple[Array, Array]:
    """Σ exp(`starts` + the shrunk whitened power) over components, as its greatest exponent and a factor.

    `rows` is (cell, harmonic), and says where in `seen` each harmonic's whitened power is.
    """
    cells, frames = len(rows), seen.shape[1]
    tops = np.full((cells, frames), -3e38, np.float32)
    factors, out, one = np.zeros_like(tops), np.empty_like(starts), np.float32(1)
    for g in range(cells):
        for c in range(len(starts)):
            for t in range(frames):
                out[c, t] = starts[c, t]
            for group in range(groups[c]):
                k = GROUP * group
                w, x, y, z = rows[g, k], rows[g, k + 1], rows[g, k + 2], rows[g, k + 3]
                for t in range(frames):
                    out[c, t] += (
                        shrinkage[c, k, t] * seen[w, t]
                        + shrinkage[c, k + 1, t] * seen[x, t]
                        + shrinkage[c, k + 2, t] * seen[y, t]
                        + shrinkage[c, k + 3, t] * seen[z, t]
                    )
            for t in range(frames):
                tops[g, t] = max(tops[g, t], out[c, t])
        for c in range(len(starts)):
            for t in range(frames):
                # Within 0.001 of the exponential, which would not vectorise.
                x = max((out[c, t] - tops[g, t]) * np.float32(1 / 16), -one)
                x = one + x * (one + np.float32(0.5) * x)
                x *= x
                x *= x
                x *= x
                factors[g, t] += x * x
    return tops, factors


@kernel
def between_harmonics(spectra: Array, spacings: Array, lobe: Array) -> tuple[Array, Array]:
    """What is left of each spectrum without the lobes of its harmonics, and the share that is free."""
    bins, frames = spectra.shape
    rest, free, fineness = spectra.copy(), np.ones_like(spectra), (lobe.size - 1) / (bins - 1)
    for t in range(frames):
        for k in range(1, int((bins - 1) / spacings[t]) + 1):
            place = k * spacings[t]
            if k == 1 and place < bins - 3:
                place = _nearby_peak(spectra[:, t], place)
            nearest = round(place)
            height = spectra[nearest, t] / lobe[round(abs(nearest - place) * fineness)]
            for i in range(max(nearest - BINS_PER_LOBE, 0), min(nearest + BINS_PER_LOBE + 1, bins)):
                share = lobe[round(abs(i - place) * fineness)]
                rest[i, t] -= height * share
                free[i, t] -= share
    return rest, free


@kernel
def _nearby_peak(spectrum: Array, place: float) -> float:
    """A peak within a bin or so, if there is one. A sloping background pulls a low tone's aside."""
    for i in range(max(round(place) - 1, 1), round(place) + 2):
        left, right = spectrum[i] - spectrum[i - 1], spectrum[i] - spectrum[i + 1]
        if min(left, right) > 0:
            return i + 0.5 * (left - right) / (left + right)
    return place
