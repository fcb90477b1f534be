"""Mixtures of N(0, N + F·C·Fᵀ) over waveforms: the log density, its gradient, and draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from .arrays import Array, log_sum_exp
from .harmonics import Harmonics
from .noise import Noise


def condition(covariance: Array, stiffness: Array) -> tuple[Array, float]:
    """(C⁻¹ + G)⁻¹ and log det(I + CG), where C may be singular and G indefinite."""
    factors = linalg.lu_factor(np.eye(len(covariance)) + covariance @ stiffness)
    return linalg.lu_solve(factors, covariance), np.log(np.abs(np.diag(factors[0]))).sum()


@dataclass(frozen=True, eq=False)
class Family:
    """Weighted components that share N and F, each with its own C."""

    noise: Noise
    basis: Harmonics
    covariances: Array
    log_weights: Array

    @cached_property
    def _woodbury(self) -> tuple[Array, Array]:
        gram = self.basis.gram(self.noise)
        spreads, log_dets = zip(*(condition(c, gram) for c in self.covariances), strict=True)
        constant = self.noise.log_det + self.noise.samples * np.log(2 * np.pi)
        return np.array(spreads), self.log_weights - 0.5 * (np.array(log_dets) + constant)

    def log_densities(self, waveform: Array) -> tuple[Array, Array]:
        """Each component's weighted log density, and the gradient of their sum's logarithm."""
        spreads, constants = self._woodbury
        solved = self.noise.solve(waveform)
        pull = self.basis.transposed(solved)
        weights = spreads @ pull
        values = constants + 0.5 * (weights @ pull - waveform @ solved)
        shares = np.exp(values - values.max())
        return values, self.noise.solve(self.basis.times(shares @ weights / shares.sum())) - solved

    def precision(self, member: int) -> Array:
        """One component's inverse covariance, as a dense matrix."""
        lower, weighted = np.zeros((self.noise.samples,) * 2), self.basis.weighted(self.noise)
        self.noise.add_precision(lower, 0, 0)
        return lower + np.tril(lower, -1).T - weighted @ self._woodbury[0][member] @ weighted.T

    def draw(self, member: int, rng: np.random.Generator) -> Array:
        """A waveform from one component."""
        variances, axes = np.linalg.eigh(self.covariances[member])
        weights = axes @ rng.normal(0, np.sqrt(np.maximum(variances, 0)))
        return self.basis.times(weights) + self.noise.draw(rng)


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """A prior over waveforms, in which nothing is discrete."""

    families: list[Family]

    @classmethod
    def of_noise(cls, noise: Noise) -> "GaussianMixture":
        """A background alone."""
        nothing = Harmonics(noise.samples, 1.0, 1)
        return cls([Family(noise, nothing, np.zeros((1, 2, 2)), np.zeros(1))])

    @property
    def background(self) -> Noise:
        """The first family's background, for preconditioning."""
        return self.families[0].noise

    def log_density(self, waveform: Array) -> tuple[float, Array]:
        """The log density and its gradient."""
        parts = [family.log_densities(waveform) for family in self.families]
        totals = np.array([np.logaddexp.reduce(values) for values, _ in parts])
        total = np.logaddexp.reduce(totals)
        return float(total), np.exp(totals - total) @ [gradient for _, gradient in parts]

    def draw(self, rng: np.random.Generator) -> Array:
        """One waveform."""
        members = [(family, i) for family in self.families for i in range(family.log_weights.size)]
        log_weights = np.concatenate([family.log_weights for family in self.families])
        chosen = rng.choice(len(members), p=np.exp(log_weights - log_sum_exp(log_weights)))
        family, member = members[chosen]
        return family.draw(member, rng)
