"""The Gaussian integrals that remain once log P(A|x) is expanded to second order.

Only the prior depends on Ω, so the large matrix Λ + N⁻¹ is factored once for each background N. A
candidate period then costs one projection onto its harmonics, and a component one small Cholesky.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft

from ...models.arrays import Array, filler, kernel
from ...models.covariances.gaussians import condition
from ...models.covariances.noise import Noise
from ...models.covariances.partials import Basis, joined
from ...models.lanes import item, load, store
from .banded import invert_lower

RIDGE = 2e-6
"""Keeps positive the directions that the response says nothing about. It costs under 1e-4 nats, since
the variances of z sum to about 2P."""

_SINGLE_UP_TO = 5e4
"""Of xᵀN⁻¹x. A solve in single precision loses 6e-6 of that, so at most 0.3 nats."""

_RUN = 8
"""Four rows of so many numbers fill the registers."""

_PADDING = 12
"""Points of a periodogram to a bin, so that cubic interpolation errs by under 0.01%."""


def spectrum_axis(samples: int) -> Array:
    """The frequencies, in cycles per sample, on which periodograms and the ear's error are held."""
    return fft.rfftfreq(2 * fft.next_fast_len(_PADDING * samples // 2, real=True))


@dataclass(frozen=True, eq=False)
class Projection:
    """The log-evidence gained by adding F·z to the background: `gradient`ᵀz − ½zᵀ`precision`·z."""

    gradient: Array
    precision: Array

    def leading(self, size: int) -> Projection:
        """The same for the first columns of F."""
        return Projection(self.gradient[:size], self.precision[:size, :size])

    def as_measurement(self) -> Measurement:
        """Complete the square."""
        inverse_root = invert_lower(np.linalg.cholesky(self.precision))
        whitened = inverse_root @ self.gradient
        height = 0.5 * whitened @ whitened + np.log(np.diag(inverse_root)).sum()
        return Measurement(whitened @ inverse_root, inverse_root.T @ inverse_root, height)

    def posterior(self, covariance: Array) -> tuple[float, Array]:
        """The gain, and the mean of z, under the prior z ~ N(0, `covariance`).

        Slower than `Measurement.gains`, but the precision need not be definite.
        """
        spread, log_det = condition(covariance, self.precision)
        mean = spread @ self.gradient
        return 0.5 * (self.gradient @ mean - log_det), mean


@dataclass(frozen=True, eq=False)
class Measurement:
    """A `Projection` seen as an estimate of z with Gaussian error."""

    estimate: Array
    error: Array
    height: float

    def gains(self, covariances: Array, power: float) -> Array:
        """The gain in log-evidence under z ~ N(0, power·C), for each C."""
        out, size = np.full(len(covariances), self.height), self.estimate.size
        work = np.zeros((size + 3, (size + _RUN) // 16 * 16 + 24))  # an odd number of cache lines
        _log_densities(self.estimate, self.error, covariances, power, work, out)
        return out

    def slopes(
        self, covariances: Array, power: float, shares: Array, in_projection: bool
    ) -> tuple[Array, Array, Array]:
        """The gradients of Σ shares·gains: in each power·C, and if asked in the projection's two parts."""
        return _slopes(self.estimate, self.error, covariances, power, shares, in_projection)


@kernel
def _slopes(
    estimate: Array,
    error: Array,
    covariances: Array,
    power: float,
    shares: Array,
    in_projection: bool,
) -> tuple[Array, Array, Array]:
    size = estimate.size
    by_covariance, by_gradient = np.zeros_like(covariances), np.zeros(size)
    by_precision, total = np.zeros((size, size)), np.empty((size, size))
    for s in range(len(covariances)):
        if shares[s] < 1e-10:
            continue
        prior, share = covariances[s], 0.5 * shares[s]
        for i in range(size):
            for j in range(size):
                total[i, j] = error[i, j] + power * prior[i, j]
        inverse_root = _invert_lower(np.linalg.cholesky(total))
        inverse = inverse_root.T @ inverse_root
        weights = inverse @ estimate
        for i in range(size):
            for j in range(size):
                by_covariance[s, i, j] = share * (weights[i] * weights[j] - inverse[i, j])
        if in_projection:  # the posterior's first two moments of z
            mean, learnt = prior @ weights, prior @ inverse @ prior
            for i in range(size):
                by_gradient[i] += 2 * share * power * mean[i]
                for j in range(size):
                    moment = prior[i, j] + power * (mean[i] * mean[j] - learnt[i, j])
                    by_precision[i, j] -= share * power * moment
    return by_covariance, by_gradient, by_precision


@kernel
def _invert_lower(root: Array) -> Array:
    inverse = np.eye(len(root))
    for i in range(len(root)):
        row = inverse[i]
        for k in range(i):
            weight, earlier = root[i, k], inverse[k]
            for j in range(k + 1):
                row[j] -= weight * earlier[j]
        for j in range(i + 1):
            row[j] /= root[i, i]
    return inverse


@filler
def _log_densities(
    estimate: Array, error: Array, covariances: Array, power: float, work: Array, out: Array
) -> None:
    """By Cholesky's method on the rows of [error + power·C | estimate], four at a time.

    That is quicker than LAPACK's up to about 300 rows, which most are, and slower past 800.
    `work` has room for the rows to overrun.
    """
    size = estimate.size
    for s in range(len(covariances)):
        for i in range(size):
            first = i - i % _RUN
            row, own, prior = work[i, first:], error[i, first:], covariances[s, i, first:]
            for j in range(size - first):
                row[j] = own[j] + power * prior[j]
            work[i, size] = estimate[i]
        for i in range(0, size, 4):
            for j in range(i - i % _RUN, size + 1, _RUN):
                a, b = load(work, (i, j), _RUN), load(work, (i + 1, j), _RUN)
                c, d = load(work, (i + 2, j), _RUN), load(work, (i + 3, j), _RUN)
                for k in range(i):
                    above = load(work, (k, j), _RUN)
                    a, b = a - item(work, (k, i)) * above, b - item(work, (k, i + 1)) * above
                    c, d = c - item(work, (k, i + 2)) * above, d - item(work, (k, i + 3)) * above
                for r, reduced in enumerate((a, b, c, d)):
                    store(work, (i + r, j), reduced)
            for r in range(i, min(i + 4, size)):
                for k in range(i, r):
                    weight = work[k, r]
                    for j in range(i, size + 1, _RUN):
                        store(
                            work,
                            (r, j),
                            load(work, (r, j), _RUN) - weight * load(work, (k, j), _RUN),
                        )
                if work[r, r] <= 0:
                    raise np.linalg.LinAlgError("Matrix is not positive definite")
                scale = 1 / np.sqrt(work[r, r])
                for j in range(i, size + 1, _RUN):
                    store(work, (r, j), scale * load(work, (r, j), _RUN))
                out[s] += np.log(scale) - 0.5 * work[r, size] ** 2


class Marginal:
    """What is known of a waveform, integrated against a background N(0, N). This one is observed.

    Attributes
    ----------
    log_evidence
        Of the background alone.
    mode
        The most probable waveform under the background alone.
    gradient
        N⁻¹·`mode`: the log-evidence's gradient in a waveform added to the background.
    kept
        What has been made of it for scoring, by any key.
    """

    def __init__(self, observation: Observation, noise: Noise) -> None:
        self.observation, self.noise, self.mode = observation, noise, observation.waveform
        self.gradient = noise.solve(self.mode)
        self.kept: dict[object, Any] = {}
        squares = self.mode @ self.gradient + noise.log_det + noise.samples * np.log(2 * np.pi)
        self.log_evidence = observation.value - 0.5 * squares

    def project(self, bases: list[Basis], roughly: bool = False) -> list[Projection]:
        """Fᵀ·gradient and Fᵀ(N + Λ⁻¹)⁻¹F for each F: `roughly` in half the time, where that is safe."""
        grams = [basis.gram(self.noise) for basis in bases]
        ridges = [RIDGE + 1e-13 * np.diag(gram).max() for gram in grams]
        self._hide(bases, grams, roughly)
        for gram, ridge in zip(grams, ridges, strict=True):
            gram[np.diag_indices_from(gram)] += ridge
        return [
            Projection(b.transposed(self.gradient), g) for b, g in zip(bases, grams, strict=True)
        ]

    def _hide(self, bases: list[Basis], grams: list[Array], roughly: bool) -> None:
        """Take from each FᵀN⁻¹F what the ear hides."""

    def weigh(self, basis: Basis) -> Array:
        """(N + Λ⁻¹)⁻¹F."""
        return basis.weighted(self.noise)

    def mode_with(self, source: Array) -> Array:
        """The most probable waveform once a source's sound is added to the background."""
        return self.mode

    def draw_with(self, source: Array, rng: np.random.Generator) -> Array:
        """A waveform from the posterior, given a source's sound."""
        return self.mode


class HiddenMarginal(Marginal):
    """The same for a waveform that is known only through an expansion of the likelihood."""

    def __init__(self, expansion: Expansion, noise: Noise) -> None:
        super().__init__(expansion, noise)
        self.factor = expansion.curvature.factor(noise)
        self._may_round = not expansion.is_exact and self.gradient @ self.mode < _SINGLE_UP_TO
        whitened = self.factor.whiten(expansion.gradient - self.gradient)
        volume = noise.samples * np.log(2 * np.pi) - self.factor.log_det
        self.log_evidence += 0.5 * (whitened @ whitened + volume)
        self.mode = self.mode + self.factor.colour(whitened)
        self.gradient = noise.solve(self.mode)

    def _hide(self, bases: list[Basis], grams: list[Array], roughly: bool) -> None:
        """The bases share one large solve."""
        dtype = np.float32 if roughly and self._may_round else np.float64
        columns, places = joined(bases, self.noise, dtype)
        unseen = self.factor.whiten(columns)
        for gram, place in zip(grams, places, strict=True):
            part = unseen[:, place] if isinstance(place, slice) else unseen.take(place, axis=1)
            gram[np.diag_indices_from(gram)] *= 1 + 100 * float(np.finfo(dtype).eps)  # for rounding
            gram -= part.T @ part

    def weigh(self, basis: Basis) -> Array:
        weighted = basis.weighted(self.noise)
        return (
            weighted - self.noise.solve(self.factor.colour(self.factor.whiten(weighted.copy())).T).T
        )

    def mode_with(self, source: Array) -> Array:
        return self.mode + self.factor.colour(self.factor.whiten(self.noise.solve(source).copy()))

    def draw_with(self, source: Array, rng: np.random.Generator) -> Array:
        return self.mode_with(source) + self.factor.colour(rng.standard_normal(source.size))


@dataclass(frozen=True, eq=False)
class Observation:
    """A waveform that is seen as it is: log P(A|x) and its gradient add nothing."""

    waveform: Array
    value: float
    gradient: Array
    error_at: Callable[[Array], Array] = field(default=np.zeros_like, kw_only=True)

    @cached_property
    def error(self) -> Array:
        """On `spectrum_axis`: the spectrum of a noise that would hide as much as the ear does."""
        return self.error_at(spectrum_axis(self.waveform.size))

    def against(self, noise: Noise) -> Marginal:
        """Integrated against a background."""
        return Marginal(self, noise)


@dataclass(frozen=True, eq=False)
class Expansion(Observation):
    """log P(A|x̂ + δ) ≈ `value` + `gradient`ᵀδ − ½δᵀΛδ, where Λ is the `curvature`."""

    curvature: Any
    is_exact: bool = False

    def against(self, noise: Noise) -> HiddenMarginal:
        return HiddenMarginal(self, noise if self.is_exact else noise.shortened)
