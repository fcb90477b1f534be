"""The coloured background's fast form: Fisher scoring on Whittle's likelihood, for many spectra.

Values are a log power, then the band's two edges if it has any, and then the series' coefficients.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, kernel

CORNER_HZ = 200.0
"""The spectrum's axis is linear below this, and logarithmic above."""
EDGE_WIDTH_HZ = 12.0
EDGE_MEANS, EDGE_SD = (-0.15, 1.15), 0.5
"""On that axis, from 0 Hz (0) to the Nyquist frequency (1): most bands have no edge."""

_STEPS, _HALVINGS = 30, 8
_LONGEST_STEP = 4.0
"""In nepers at any frequency. Fisher scoring overshoots where the spectrum is far too low."""


class Shapes(NamedTuple):
    """A family of spectra at some points, whose `weights` turn a spectrum into its power."""

    basis: Array
    """(term, point): the change in log spectrum for one prior SD of each coefficient."""
    frequency_hz: Array
    weights: Array
    floor: float
    span: float
    """The length of the axis before it is scaled to one."""
    level_sd: float


@kernel
def log_slopes(shapes: Shapes, values: Array, out: Array, varying: Array) -> None:
    """Fill in the spectrum above the floor, and the (value, point) derivatives of its logarithm."""
    edges, points = values.size - 1 - len(shapes.basis), varying.size
    varying[:] = 0.0
    for term in range(len(shapes.basis)):
        for i in range(points):
            out[1 + edges + term, i] = shapes.basis[term, i]
            varying[i] += values[1 + edges + term] * shapes.basis[term, i]
    for edge in range(edges):
        place, sign = shapes.span * (EDGE_MEANS[edge] + EDGE_SD * values[1 + edge]), 1 - 2 * edge
        edge_hz, speed = (
            CORNER_HZ * np.sinh(place),
            CORNER_HZ * np.cosh(place) * shapes.span * EDGE_SD,
        )
        for i in range(points):
            beyond = sign * (edge_hz - shapes.frequency_hz[i]) / EDGE_WIDTH_HZ
            rest = np.exp(-abs(beyond)) if abs(beyond) < 40 else 0.0
            varying[i] -= max(beyond, 0.0) + (np.log1p(rest) if rest else 0.0)
            out[1 + edge, i] = (
                -sign * speed / EDGE_WIDTH_HZ * (1.0 if beyond > 0 else rest) / (1 + rest)
            )
    top, power = varying.max(), 0.0
    for i in range(points):
        varying[i] = np.exp(max(varying[i] - top, -300.0))
        power += shapes.weights[i] * varying[i]
    for j in range(1, values.size):
        mean = 0.0
        for i in range(points):
            mean += shapes.weights[i] * varying[i] * out[j, i]
        for i in range(points):
            out[j, i] -= mean / power
    scale = np.exp(values[0]) / power
    for i in range(points):
        varying[i] *= scale
        out[0, i] = 1.0


@kernel
def descend(
    shapes: Shapes,
    values: Array,
    centre: float,
    counts: Array,
    sums: Array,
    error: Array,
    tolerance: float,
) -> tuple[Array, Array, Array]:
    """Move each row of `values` to its mode, for a log power whose prior mean is `centre`.

    A point stands for `counts` independent exponential bins, whose powers add to `sums`, and which
    hold `error` besides the background. It stops when a step promises less than `tolerance` nats.

    Returns each posterior's precision, each spectrum above the floor, and rows of the negative
    log-likelihood, the precision's log determinant, and the variance of the log power.
    """
    (rows, size), points = values.shape, error.size
    precisions, spectra = np.empty((rows, size, size)), np.empty((rows, points))
    figures, slopes = np.empty((3, rows)), np.empty((size, points))
    root, step, tried = np.empty((size, size)), np.empty(size), np.empty(size)
    shares, weighted = np.empty(points), np.empty(points)
    for row in range(rows):
        best, precision, varying = values[row], precisions[row], spectra[row]
        log_slopes(shapes, best, slopes, varying)
        misfit, cost = _cost(shapes, best, centre, counts[row], sums[row], error, varying)
        for turn in range(_STEPS + 1):
            for i in range(points):
                shares[i] = varying[i] / (varying[i] + shapes.floor + error[i])
            for j in range(size):
                prior = 1.0 if j else shapes.level_sd**-2
                slope = -prior * (best[j] - (0.0 if j else centre))
                for i in range(points):
                    part = slopes[j, i] * shares[i]
                    slope += part * (sums[row, i] * shares[i] / varying[i] - counts[row, i])
                    weighted[i] = part * shares[i] * counts[row, i]
                for k in range(j + 1):
                    entry = prior * (j == k)
                    for i in range(points):
                        entry += weighted[i] * slopes[k, i]
                    precision[j, k] = precision[k, j] = entry
                step[j] = slope
            if _newton(precision, root, step) < tolerance or turn == _STEPS:
                break
            longest = _LONGEST_STEP
            for i in range(points):
                change = 0.0
                for j in range(size):
                    change += step[j] * slopes[j, i]
                longest = max(longest, abs(change * shares[i]))
            length, lower = _LONGEST_STEP / longest, False
            for _ in range(_HALVINGS):
                for j in range(size):
                    tried[j] = best[j] + length * step[j]
                log_slopes(shapes, tried, slopes, varying)
                new = _cost(shapes, tried, centre, counts[row], sums[row], error, varying)
                lower = new[1] < cost
                if lower:
                    break
                length /= 2
            if not lower:
                log_slopes(shapes, best, slopes, varying)
                break
            misfit, cost = new
            for j in range(size):
                best[j] = tried[j]
        determinant = 1.0
        for j in range(size):
            determinant *= root[j, j]
        figures[0, row], figures[1, row] = misfit, 2 * np.log(determinant)
        figures[2, row] = root[0, 0] ** -2
    return precisions, spectra, figures


@kernel
def log_posteriors(
    shapes: Shapes, values: Array, centre: float, counts: Array, sums: Array, error: Array
) -> tuple[Array, Array]:
    """What `descend` maximises, and its gradient, at each row of `values`."""
    heights, gradients = np.empty(len(values)), -values
    slopes, varying = np.empty((values.shape[1], error.size)), np.empty(error.size)
    for row in range(len(values)):
        log_slopes(shapes, values[row], slopes, varying)
        heights[row] = -_cost(shapes, values[row], centre, counts, sums, error, varying)[1]
        total = varying + shapes.floor + error
        gradients[row, 0] = (centre - values[row, 0]) / shapes.level_sd**2
        gradients[row] += slopes @ (varying / total * (sums / total - counts))
    return heights, gradients


@kernel
def _cost(
    shapes: Shapes,
    values: Array,
    centre: float,
    counts: Array,
    sums: Array,
    error: Array,
    varying: Array,
) -> tuple[float, float]:
    """The negative log-likelihood, alone and with the prior's."""
    misfit, squares = 0.0, ((values[0] - centre) / shapes.level_sd) ** 2
    for i in range(varying.size):
        total = varying[i] + shapes.floor + error[i]
        misfit += counts[i] * np.log(total) + sums[i] / total
    for j in range(1, values.size):
        squares += values[j] ** 2
    return misfit, misfit + 0.5 * squares


@kernel
def _newton(precision: Array, root: Array, gradient: Array) -> float:
    """Turn a gradient into Newton's step, and give its promised gain.

    The factor is upper triangular, so that its first entry gives the first value's marginal precision.
    """
    size, gain = gradient.size, 0.0
    for j in range(size - 1, -1, -1):
        for k in range(j, -1, -1):
            rest = precision[k, j]
            for i in range(j + 1, size):
                rest -= root[k, i] * root[j, i]
            root[k, j] = np.sqrt(max(rest, 1e-12)) if k == j else rest / root[j, j]
        for i in range(j + 1, size):
            gradient[j] -= root[j, i] * gradient[i]
        gradient[j] /= root[j, j]
        gain += 0.5 * gradient[j] ** 2
    for j in range(size):
        for i in range(j):
            gradient[j] -= root[i, j] * gradient[i]
        gradient[j] /= root[j, j]
    return gain
