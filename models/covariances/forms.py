"""The forms in which a source gives its components' covariances at one period.

Each has a mean square of one, and components are placed by (timbre, shape).
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..arrays import Array
from .gaussians import Family
from .noise import Noise
from .partials import Basis, Columns


class Covariances:
    """What every form gives."""

    @property
    def key(self) -> Hashable:
        """What forms that are the same to within rounding share, if that is known."""
        return None

    def size(self, timbre: int) -> int:
        """The most degrees of freedom that a timbre has."""
        raise NotImplementedError

    @property
    def exact(self) -> Covariances:
        """The same in a form that is scored exactly, whatever that costs."""
        return self

    @property
    def rough(self) -> Covariances:
        """Near enough the same to find a mode under, and quick to solve."""
        return self

    def families(self, noise: Noise, powers: Array, log_weights: Array) -> Iterator[Family]:
        """Its sums with a noise, for the (power, timbre, shape) whose log weights are finite."""
        return self.exact.families(noise, powers, log_weights)

    def factor(self, timbre: int, shape: int) -> tuple[Basis, Array]:
        """F and A, such that one component's sound is F·A·ε for a latent ε ~ N(0, I)."""
        return self.exact.factor(timbre, shape)


class Block(NamedTuple):
    """A basis, and the (timbre, shapes, size) of the components that use its first `size` columns."""

    basis: Basis
    members: list[tuple[int, Array, int]]


class LowRank(Covariances):
    """F·C·Fᵀ: the sound is F·z, for a short Gaussian z."""

    counts: tuple[int, int]

    def blocks(self, wanted: Array) -> Iterator[Block]:
        """The bases of the wanted (timbre, shape)."""
        raise NotImplementedError

    def covariances(self, timbre: int, shapes: Array) -> Array:
        """(shape, size, size): C, for shapes of one block."""
        raise NotImplementedError

    def one(self, timbre: int, shape: int) -> tuple[Basis, Array]:
        """F and C for one component."""
        wanted = np.zeros(self.counts, bool)
        wanted[timbre, shape] = True
        (block,) = self.blocks(wanted)
        return block.basis, self.covariances(timbre, np.array([shape]))[0]

    def families(self, noise: Noise, powers: Array, log_weights: Array) -> Iterator[Family]:
        wanted, timbres = np.isfinite(log_weights).any(axis=0), np.arange(self.counts[0])
        for timbre in np.flatnonzero(wanted.any(axis=1)):
            for basis, [(_, shapes, _)] in self.blocks(wanted & (timbres == timbre)[:, None]):
                unit = self.covariances(int(timbre), shapes)
                levels, kept = np.nonzero(np.isfinite(weights := log_weights[:, timbre, shapes]))
                covariances = powers[levels, None, None] * unit[kept]
                yield Family(noise, basis, covariances, weights[levels, kept])


@dataclass(frozen=True, eq=False)
class Factored(LowRank):
    """U·Uᵀ, where each component has a U of its own, at any scale and of at most `most` columns."""

    counts: tuple[int, int]
    most: int
    columns: Callable[[int, int], Array]
    _sizes: dict[tuple[int, int], int] = field(default_factory=dict)

    def size(self, timbre: int) -> int:
        return self.most

    def blocks(self, wanted: Array) -> Iterator[Block]:
        for timbre, shape in np.argwhere(wanted).tolist():
            matrix = self.columns(timbre, shape)
            self._sizes[timbre, shape] = size = matrix.shape[1]
            basis = Columns(matrix * np.sqrt(matrix.size / np.sum(matrix**2)))
            yield Block(basis, [(timbre, np.array([shape]), size)])

    def covariances(self, timbre: int, shapes: Array) -> Array:
        size = self._sizes[timbre, shapes.item()]
        return np.eye(size)[None] / size

    def factor(self, timbre: int, shape: int) -> tuple[Basis, Array]:
        basis, covariance = self.one(timbre, shape)
        return basis, np.sqrt(covariance)


@dataclass(frozen=True, eq=False)
class Stationary(Covariances):
    """Toeplitz matrices, from each component's lags. With a noise, each is one stationary process."""

    samples: int
    autocovariance: Callable[[int, int], Array]

    def size(self, timbre: int) -> int:
        return self.samples

    def families(self, noise: Noise, powers: Array, log_weights: Array) -> Iterator[Family]:
        for level, timbre, shape in np.argwhere(np.isfinite(log_weights)):
            together = noise.plus(powers[level] * self.autocovariance(timbre, shape))
            yield Family.of_noise(together, log_weights[level, timbre, shape])

    def factor(self, timbre: int, shape: int) -> tuple[Basis, Array]:
        root = pivoted_root(linalg.toeplitz(self.autocovariance(timbre, shape)))
        return Factored((1, 1), root.shape[1], lambda *_: root).factor(0, 0)


def pivoted_root(covariance: Array) -> Array:
    """U with U·Uᵀ = a covariance whose mean square is one, in as few columns as rounding allows."""
    root, order, rank, _ = linalg.lapack.dpstrf(covariance, tol=1e-11, lower=True)
    return np.tril(root)[np.argsort(order), :rank]
