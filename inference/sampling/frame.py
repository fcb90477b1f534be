"""A Gaussian over waveforms in the banded form, and the coordinates in which it is white."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, linalg

from ...models.arrays import Array
from ...models.covariances.gaussians import GaussianMixture
from ...models.covariances.noise import Noise
from ..laplace.likelihood import DenseCholesky

_LEAST_WIDENING = 0.03
"""A source that widens a direction's variance by less is left out there, at a cost of 0.0002 nats."""


@dataclass(frozen=True, eq=False)
class Frame:
    """N(`mean`, RRᵀ), and coordinates y with x = `mean` + R·y. Points are rows.

    R is a cosine transform, a stretch along a few `axes` that the source frees, and the inverse of a
    banded Cholesky `factor`. That is a filter, so y is ordered by frequency.
    """

    mean: Array
    factor: Any
    axes: Array
    stretch: Array

    @classmethod
    def of_precision(cls, mean: Array, precision: Array) -> Frame:
        """From a plain matrix."""
        return cls(mean, DenseCholesky.of(precision), np.zeros((mean.size, 0)), np.zeros(0))

    @classmethod
    def of(cls, mean: Array, curvature: Any, prior: Gaussian) -> Frame:
        """With the precision of a likelihood's curvature and a prior together."""
        factor = curvature.factor(prior.noise)
        seen = factor.whiten(prior.weighted.copy())
        root = np.linalg.cholesky(prior.inner - seen.T @ seen)
        freed = linalg.solve_triangular(root, seen.T, lower=True)
        widening, turn = np.linalg.eigh(freed @ freed.T)
        kept = widening > _LEAST_WIDENING
        axes = freed.T @ (turn[:, kept] / np.sqrt(widening[kept]))
        return cls(mean, factor, axes.astype(np.float32), np.sqrt(1 + widening[kept]))

    @property
    def log_constant(self) -> float:
        """The log density at the mean."""
        volume = self.mean.size * np.log(2 * np.pi) - self.factor.log_det
        return float(-0.5 * volume - np.log(self.stretch).sum())

    def _stretched(self, columns: Array) -> Array:
        if self.stretch.size:
            more = (self.stretch - 1).astype(np.float32)[:, None]
            columns += self.axes @ (more * (self.axes.T @ columns))
        return columns

    def lift(self, positions: Array) -> Array:
        """R·y. Single precision halves the memory that each step must read."""
        columns = np.ascontiguousarray(fft.idct(positions.astype(np.float32), norm="ortho").T)
        return self.factor.colour(self._stretched(columns)).T.astype(float, order="C")

    def pull(self, gradients: Array) -> Array:
        """Rᵀ·g: gradients in x, as gradients in y."""
        columns = self._stretched(self.factor.whiten(gradients.T.astype(np.float32, order="C")))
        return fft.dct(columns.T, norm="ortho").astype(float, order="C")

    def position(self, points: Array) -> Array:
        """y, by dense algebra."""
        return np.linalg.solve(self.lift(np.eye(self.mean.size)).T, (points - self.mean).T).T


class Identity:
    """The factor of a unit matrix."""

    log_det = 0.0
    whiten = colour = staticmethod(np.array)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The prior N(0, N + UUᵀ), as N, N⁻¹U and I + UᵀN⁻¹U."""

    noise: Noise
    weighted: Array
    inner: Array

    @classmethod
    def matching(cls, mixture: GaussianMixture) -> Gaussian:
        """With the likeliest stationary part, and the mean covariance of the sources that share it."""
        masses = [np.logaddexp.reduce(family.log_weights) for family in mixture.families]
        noise = mixture.families[int(np.argmax(masses))].noise
        total = np.logaddexp.reduce(
            [mass for mass, f in zip(masses, mixture.families, strict=True) if f.noise is noise]
        )
        roots = []
        for family in mixture.families:
            if family.noise is noise:
                mean = np.tensordot(np.exp(family.log_weights - total), family.covariances, 1)
                variances, axes = np.linalg.eigh(mean)
                root = family.basis.times((axes * np.sqrt(np.maximum(variances, 0))).T)
                roots.append(root[np.vecdot(root, noise.solve(root)) > _LEAST_WIDENING])
        weighted = noise.solve(root := np.vstack(roots)).T
        return cls(noise, np.ascontiguousarray(weighted), np.eye(len(root)) + root @ weighted)
