"""The Ops from which the collapsed evidence is built. Each has a first axis over periods."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...models.arrays import Array, kernel, log_sum_exp
from ...models.covariances.partials import significant, sinusoids, turned, turned_covariances
from ...models.symbolic.ops import Differentiable, ValueAndGradients
from ..laplace.gaussian import Measurement, Projection


def _waves(angles: Array, length: Array) -> Array:
    return np.array([sinusoids(own, int(length)) for own in np.ascontiguousarray(angles)])


def _waves_back(angles: Array, length: Array, waves: Array, slopes: Array) -> list[Array]:
    return [_by_angle(waves, np.ascontiguousarray(slopes)), 0 * length]


@kernel
def _by_angle(waves: Array, slopes: Array) -> Array:
    out = np.zeros((len(waves), waves.shape[2] // 2))
    for node in range(len(waves)):
        for n in range(waves.shape[1]):
            wave, slope = waves[node, n], slopes[node, n]
            for k in range(out.shape[1]):
                out[node, k] += n * (
                    wave[2 * k] * slope[2 * k + 1] - wave[2 * k + 1] * slope[2 * k]
                )
    return out


waves = Differentiable(_waves, _waves_back, 3)
"""(angles, length) to F: (period, sample, column)."""


def _lengths(weights: Array) -> Array:
    """How far each row of weights reaches, to within rounding."""
    strong = weights > 1e-13 * weights.max(axis=-1, keepdims=True)
    return weights.shape[-1] - np.argmax(strong[..., ::-1], axis=-1)


def _grams(columns: Array, weights: Array) -> Array:
    out = np.empty((*weights.shape[:2], columns.shape[2], columns.shape[2]))
    for place, length in np.ndenumerate(_lengths(weights)):
        rows = columns[place[0], :length]
        np.matmul(rows.T, weights[place][:length, None] * rows, out=out[place])
    return out


def _grams_back(columns: Array, weights: Array, _: Array, slopes: Array) -> list[Array]:
    by_column, by_weight = np.zeros_like(columns), np.zeros_like(weights)
    for place, length in np.ndenumerate(_lengths(weights)):
        rows = columns[place[0], :length]
        moved = rows @ slopes[place]  # which is symmetric
        by_weight[place][:length] = np.einsum("ij,ij->i", moved, rows)
        by_column[place[0], :length] += 2 * weights[place][:length, None] * moved
    return [by_column, by_weight]


grams = Differentiable(_grams, _grams_back, 4)
"""(F, rows of weights for its first samples) to Fᵀ·diag(w)·F: (period, row, column, column)."""


def _times_back(matrix: Array, columns: Array, _: Array, slopes: Array) -> list[Array]:
    out = np.zeros_like(columns)
    np.matmul(matrix.T, slopes, out=out[:, : len(matrix)])
    return [out]


def times(matrix: Array) -> Differentiable:
    """F to a fixed square matrix times F's first samples."""
    return Differentiable(lambda f: matrix @ f[:, : len(matrix)], partial(_times_back, matrix), 3)


class MatrixGain(ValueAndGradients):
    """The gain in log-evidence from a covariance over all of a measurement, at one period."""

    __props__ = ("measurement",)

    def __init__(self, measurement: Measurement) -> None:
        self.measurement = measurement

    def evaluate(self, *inputs: Array) -> Sequence[Any]:
        stack = np.ascontiguousarray(inputs[0])[None]
        slopes = self.measurement.slopes(stack, 1.0, np.ones(1), False)
        return self.measurement.gains(stack, 1.0)[0], slopes[0][0]


class PartialsGain(ValueAndGradients):
    """log Σ weight·exp(gain) over the (snr, timbre, shape) of a source that is a sum of partials.

    It takes a `Projection`'s two parts, FᵀF/T, the covariance of z for each decay at unit gains, the
    `gains` and `phases` of `PartialsAt`, the source's powers, and the components' log weights.
    """

    __props__ = ("decays", "negligible", "in_projection")
    batched = True

    def __init__(self, decays: tuple[int, ...], negligible: float, in_projection: bool) -> None:
        self.decays, self.negligible, self.in_projection = decays, negligible, in_projection

    def evaluate(self, *inputs: Array) -> Sequence[Any]:
        inputs = tuple(map(np.ascontiguousarray, inputs))
        slopes, turns = [np.zeros_like(one) for one in inputs], np.exp(1j * inputs[5])
        counts = significant(inputs[4], self.negligible)
        totals = [
            self._at([one[node] for one in inputs], [one[node] for one in slopes], turns[node], own)
            for node, own in enumerate(counts)
        ]
        return [totals, *slopes]

    def _at(self, inputs: list[Array], slopes: list[Array], turns: Array, counts: Array) -> float:
        """One period's total. Its gradients are added to `slopes`."""
        gradient, precision, gram, units, gains, _, powers, log_weights = inputs
        projection, decays, values = (
            Projection(gradient, precision),
            np.array(self.decays),
            log_weights.copy(),
        )
        measured = {count: projection.leading(2 * count).as_measurement() for count in set(counts)}
        made = []
        for timbre, count in enumerate(counts):
            made.append(
                turned_covariances(units, decays, gains[timbre, :count] * turns[:, :count], gram)
            )
            for snr, power in enumerate(powers):
                values[snr, timbre] += measured[count].gains(made[-1][0], power)
        total = float(log_sum_exp(values))
        slopes[7][:] = shares = np.exp(values - total)
        for snr, timbre in np.argwhere(shares.sum(axis=2) > 1e-10):
            count, (covariances, squares), power = counts[timbre], made[timbre], powers[snr]
            found = measured[count].slopes(
                covariances, power, shares[snr, timbre], self.in_projection
            )
            slopes[0][: 2 * count] += found[1]
            slopes[1][: 2 * count, : 2 * count] += found[2]
            given = units, decays, gains[timbre, :count], turns, gram, covariances, squares
            into = slopes[2], slopes[3], slopes[4][timbre], slopes[5]
            slopes[6][snr] += _turned_back(*given, found[0], power, *into)
        return total


@kernel
def _turned_back(
    units: Array,
    decays: Array,
    gains: Array,
    turns: Array,
    gram: Array,
    covariances: Array,
    squares: Array,
    slopes: Array,
    power: float,
    by_gram: Array,
    by_unit: Array,
    by_gain: Array,
    by_phase: Array,
) -> float:
    """The pullback of power × `turned_covariances`: adds to four gradients, and gives the power's."""
    size, by_power = 2 * gains.size, 0.0
    unscaled = np.empty((size, size))
    for s in range(len(covariances)):
        along = 0.0
        for i in range(size):
            for j in range(size):
                along += slopes[s, i, j] * covariances[s, i, j]
        if along == 0:
            continue
        by_power += along
        for i in range(size):
            for j in range(size):  # the scaling to a mean square of one takes a share back
                unscaled[i, j] = power / squares[s] * (slopes[s, i, j] - along * gram[i, j])
                by_gram[i, j] -= power * along * covariances[s, i, j]
        phasors, unit = gains * turns[s, : gains.size], by_unit[decays[s]]
        back = turned(turned(unscaled, np.conj(phasors)), np.conj(phasors))
        for i in range(size):
            for j in range(size):
                unit[i, j] += back[i, j]
        half = turned(units[decays[s]], phasors).T.copy()
        for k in range(gains.size):
            real = imaginary = 0.0
            for j in range(size):
                real += (
                    unscaled[2 * k, j] * half[2 * k, j]
                    + unscaled[2 * k + 1, j] * half[2 * k + 1, j]
                )
                imaginary += (
                    unscaled[2 * k + 1, j] * half[2 * k, j]
                    - unscaled[2 * k, j] * half[2 * k + 1, j]
                )
            slope = 2 * complex(real, imaginary) * np.conj(turns[s, k])
            by_gain[k] += slope.real
            by_phase[s, k] += gains[k] * slope.imag
    return by_power
