"""The Gaussian integrals that remain once log P(A|x) is expanded to second order.

Only the prior depends on Ω, so the large matrix Λ + N⁻¹ is factored once for each background N. A
candidate period then costs one projection onto its harmonics, and a component one small Cholesky.
"""

from dataclasses import dataclass

import numpy as np

from ..models.arrays import Array, kernel
from ..models.gaussians import condition
from ..models.harmonics import Basis
from ..models.noise import Noise
from .banded import Cholesky, invert_lower, panel_bounds, whole_panels
from .curvature import Bands


@dataclass(frozen=True, eq=False)
class Expansion:
    """log P(A|x̂ + δ) ≈ `value` + `gradient`ᵀδ − ½δᵀΛδ. With no ear, x̂ is observed: no `bands`."""

    waveform: Array
    value: float
    gradient: Array
    bands: Bands | None


@dataclass(frozen=True, eq=False)
class Projection:
    """The log-evidence gained by adding F·z to the background: `pull`ᵀz − ½zᵀ`stiffness`·z."""

    pull: Array
    stiffness: Array

    def leading(self, size: int) -> "Projection":
        """The same for the first columns of F."""
        return Projection(self.pull[:size], self.stiffness[:size, :size])

    def as_measurement(self) -> "Measurement":
        """Complete the square."""
        inverse_root = invert_lower(np.linalg.cholesky(self.stiffness))
        whitened = inverse_root @ self.pull
        height = 0.5 * whitened @ whitened + np.log(np.diag(inverse_root)).sum()
        return Measurement(whitened @ inverse_root, inverse_root.T @ inverse_root, height)

    def posterior(self, covariance: Array) -> tuple[float, Array]:
        """The gain, and the mean of z, under the prior z ~ N(0, `covariance`).

        Slower than `Measurement.gains`, but the stiffness need not be definite.
        """
        spread, log_det = condition(covariance, self.stiffness)
        mean = spread @ self.pull
        return 0.5 * (self.pull @ mean - log_det), mean


@dataclass(frozen=True, eq=False)
class Measurement:
    """A `Projection` seen as an estimate of z with Gaussian error."""

    estimate: Array
    error: Array
    height: float

    def gains(self, covariances: Array, power: float) -> Array:
        """The gain in log-evidence under z ~ N(0, power·C), for each C."""
        return self.height + _log_densities(self.estimate, self.error, covariances, power)


@kernel
def _log_densities(estimate: Array, error: Array, covariances: Array, power: float) -> Array:
    size = estimate.size
    out, total, whitened = np.zeros(len(covariances)), np.empty((size, size)), np.empty(size)
    for s in range(len(covariances)):
        for i in range(size):
            for j in range(size):
                total[i, j] = error[i, j] + power * covariances[s, i, j]
        root = np.linalg.cholesky(total)
        for i in range(size):
            rest = estimate[i]
            for j in range(i):
                rest -= root[i, j] * whitened[j]
            whitened[i] = rest / root[i, i]
            out[s] -= 0.5 * whitened[i] ** 2 + np.log(root[i, i])
    return out


class Marginal:
    """An expansion integrated against a background N(0, N).

    Attributes
    ----------
    log_evidence
        Of the background alone.
    mode
        The most probable waveform under the background alone.
    pull
        N⁻¹·`mode`: the log-evidence's gradient in a waveform added to the background.
    """

    def __init__(self, expansion: Expansion, noise: Noise) -> None:
        self.noise, self.mode = noise, expansion.waveform
        self.pull = noise.solve(self.mode)
        self.log_evidence = expansion.value - 0.5 * (self.mode @ self.pull + noise.log_det)
        self.factor = None if expansion.bands is None else _factor(expansion.bands, noise)
        if self.factor is None:
            self.log_evidence -= 0.5 * noise.samples * np.log(2 * np.pi)
            return
        slope = expansion.gradient - self.pull
        step = self.factor.solve(slope)
        self.log_evidence += 0.5 * (slope @ step - self.factor.log_det)
        self.mode = self.mode + step
        self.pull = noise.solve(self.mode)

    def project(self, bases: list[Basis], dtype: type = np.float64) -> list[Projection]:
        """Fᵀ·pull and Fᵀ(N + Λ⁻¹)⁻¹F for each F. They share one large solve, in this precision."""
        grams = [basis.gram(self.noise) for basis in bases]
        # Directions that the response says nothing about must stay positive despite rounding.
        # The constant costs under 1e-4 nats, since the variances of z sum to about 2P.
        ridges = [2e-6 + 1e-13 * np.diag(gram).max() for gram in grams]
        if self.factor is not None:
            unseen = self.factor.whiten(np.hstack([b.weighted(self.noise, dtype) for b in bases]))
            ends = np.cumsum([len(gram) for gram in grams])
            for i, part in enumerate(np.split(unseen, ends[:-1], axis=1)):
                ridges[i] += 100 * np.finfo(dtype).eps * np.diag(grams[i])
                grams[i] -= part.T @ part
        for gram, ridge in zip(grams, ridges, strict=True):
            gram[np.diag_indices_from(gram)] += ridge
        return [Projection(b.transposed(self.pull), g) for b, g in zip(bases, grams, strict=True)]

    def mode_with(self, periodic: Array) -> Array:
        """The most probable waveform once `periodic` is added to the background."""
        if self.factor is None:
            return self.mode
        return self.mode + self.factor.solve(self.noise.solve(periodic))


def _factor(bands: Bands, noise: Noise) -> Cholesky:
    band = max(bands.width, noise.order)
    bounds = panel_bounds(noise.samples, band)
    panels = [np.zeros((end - top, end - left)) for left, top, end in bounds]
    for (left, top, _), panel in zip(bounds, panels, strict=True):
        bands.add_to(panel, top, left)
        noise.add_precision(panel, top, left)
    return Cholesky.of(bounds, panels, bands.tail(whole_panels(band)))
