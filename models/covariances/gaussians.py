"""Mixtures of N(0, N + F·C·Fᵀ) over waveforms: the log density, its gradient, and draws."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from ..arrays import Array, log_sum_exp
from .noise import Noise
from .partials import Basis, Harmonics


def condition(covariance: Array, precision: Array) -> tuple[Array, float]:
    """(C⁻¹ + G)⁻¹ and log det(I + CG), where C may be singular and G indefinite."""
    factors = linalg.lu_factor(np.eye(len(covariance)) + covariance @ precision)
    return linalg.lu_solve(factors, covariance), np.log(np.abs(np.diag(factors[0]))).sum()


@dataclass(frozen=True, eq=False)
class Family:
    """Weighted components that share N and F, each with its own C."""

    noise: Noise
    basis: Basis
    covariances: Array
    log_weights: Array

    @classmethod
    def of_noise(cls, noise: Noise, log_weight: float = 0.0) -> Family:
        """One component, with no F·z."""
        nothing = Harmonics.of(noise.samples, 1.0, 1)
        return cls(noise, nothing, np.zeros((1, 2, 2)), np.array([log_weight]))

    @cached_property
    def _woodbury(self) -> tuple[Array, Array]:
        gram = self.basis.gram(self.noise)
        spreads, log_dets = zip(*(condition(c, gram) for c in self.covariances), strict=True)
        constant = self.noise.log_det + self.noise.samples * np.log(2 * np.pi)
        return np.array(spreads), self.log_weights - 0.5 * (np.array(log_dets) + constant)

    def explain(self, solved: Array) -> tuple[Array, Array]:
        """Given N⁻¹x: the log density but for −½xᵀN⁻¹x, and the posterior mean of F·z."""
        spreads, constants = self._woodbury
        projected = self.basis.transposed(solved)
        weights = projected @ spreads
        total, mean = _blend((constants + 0.5 * np.vecdot(weights, projected).T).T, weights)
        return total, self.basis.times(mean)

    def draw(self, member: int, rng: np.random.Generator) -> Array:
        """A waveform from one component."""
        variances, axes = np.linalg.eigh(self.covariances[member])
        weights = axes @ rng.normal(0, np.sqrt(np.maximum(variances, 0)))
        return self.basis.times(weights) + self.noise.draw(rng)


def _blend(log_masses: Any, vectors: Any) -> tuple[Any, Array]:
    """The log of the total mass, and the vectors' mean by mass, along the first axis."""
    if len(vectors) == 1:
        return log_masses[0], vectors[0]
    total = np.logaddexp.reduce(log_masses)
    return total, np.sum(np.exp(np.asarray(log_masses) - total)[..., None] * vectors, axis=0)


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """A prior over waveforms, in which nothing is discrete."""

    families: list[Family]

    @classmethod
    def of_noise(cls, noise: Noise) -> GaussianMixture:
        """A stationary process alone."""
        return cls([Family.of_noise(noise)])

    @property
    def background(self) -> Noise:
        """The first family's stationary part, for preconditioning."""
        return self.families[0].noise

    def log_density(self, waveform: Array) -> tuple[Any, Array]:
        """The log density and its gradient, for one waveform or for rows of them."""
        totals, gradients = [], []
        for noise, families in self._by_noise.items():
            solved = noise.solve(waveform)
            values, means = zip(*(family.explain(solved) for family in families), strict=True)
            total, mean = _blend(values, means)
            totals.append(total - 0.5 * np.vecdot(waveform, solved))
            gradients.append((noise.solve(mean) if mean.any() else 0) - solved)
        return _blend(totals, gradients)

    @cached_property
    def _by_noise(self) -> dict[Noise, list[Family]]:
        noises = dict.fromkeys(family.noise for family in self.families)
        return {noise: [f for f in self.families if f.noise is noise] for noise in noises}

    def draw(self, rng: np.random.Generator) -> Array:
        """One waveform."""
        members = [(family, i) for family in self.families for i in range(family.log_weights.size)]
        log_weights = np.concatenate([family.log_weights for family in self.families])
        chosen = rng.choice(len(members), p=np.exp(log_weights - log_sum_exp(log_weights)))
        family, member = members[chosen]
        return family.draw(member, rng)
