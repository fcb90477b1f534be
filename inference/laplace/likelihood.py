"""log P(A|x) for one response: its modes under a Gaussian prior, and its expansions.

`Likelihood` is the general form, which takes any ear by dense algebra.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import fft, linalg, ndimage, optimize

from ...models.arrays import Array
from ...models.covariances.gaussians import GaussianMixture
from ...models.covariances.noise import Noise
from ..threads import spread
from .gaussian import Expansion, Observation

Curvature = Literal["bulk", "gauss-newton", "exact"]

_SINGLE_PRECISION = 1e-3
"""The least gain, in nats, that a likelihood in single precision can show."""

_PROBES, _PROBED_BINS = 6, 9
"""Random directions, and neighbouring bins, over which Λ's spectrum is averaged: good to about 20%."""


@dataclass(frozen=True, eq=False)
class Mode:
    """A waveform, and its log joint density."""

    waveform: Array
    height: float
    gradients: int = 0


class Likelihood:
    """All that inference knows of the sound: a (time, channel) response, and the nerve that gave it."""

    is_gaussian = False
    """Whether any expansion is exact, so that there is no mode to look for."""
    hides = True
    """Whether the waveform is hidden, so that there is an integral over it."""

    def __init__(self, response: Array, nerve: Any) -> None:
        self.response, self.nerve, self.samples = (
            np.ascontiguousarray(response),
            nerve,
            len(response),
        )

    @property
    def unlocked(self) -> Any:
        """The `Unlocked` channels, which keep only envelopes, if the ear is known to have any."""
        return None

    def __call__(self, waveform: Array, roughly: bool = False) -> tuple[float, Array]:
        """log P(A|x) and its gradient: `roughly` in single precision, if that is quicker."""
        return self.nerve.log_likelihood(waveform, self.response)

    def sketch(self, waveform: Array) -> tuple[float, Array]:
        """The same, as quickly as can be had, and near enough to find a mode by."""
        return self(waveform, roughly=True)

    def curvature(self, waveform: Array, kind: Curvature = "bulk") -> Any:
        """Λ at a waveform, with the methods of `DenseCurvature`."""
        times = self.nerve.curvature(waveform, self.response, kind == "exact")
        return DenseCurvature(np.array(spread(times, np.eye(self.samples))))

    @property
    def curvature_cost(self) -> int:
        """About how many gradients take as long as one `curvature`."""
        return self.samples

    def precision_spectrum(self, waveform: Array, cycles_per_sample: Array) -> Array:
        """The diagonal of Λ in frequency: how precisely the response gives each part of the spectrum."""
        times = self.nerve.curvature(waveform, self.response, False)
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, self.samples))
        diagonal = np.mean(
            probes * fft.dct([times(fft.idct(p, norm="ortho")) for p in probes], norm="ortho"), 0
        )
        smooth = np.maximum(ndimage.uniform_filter1d(diagonal, _PROBED_BINS), 0)
        return np.interp(cycles_per_sample, np.arange(self.samples) / (2 * self.samples), smooth)

    def with_one_mode(self) -> Likelihood:
        """The likelihood of as much of the response as is known to have a single mode."""
        return self

    def expand(self, waveform: Array, kind: Curvature = "bulk") -> Observation:
        """The second-order expansion around a waveform."""
        curvature, error_at = self.curvature(waveform, kind), partial(self.error_spectrum, waveform)
        return Expansion(waveform, *self(waveform), curvature, self.is_gaussian, error_at=error_at)

    def error_spectrum(self, waveform: Array, cycles_per_sample: Array) -> Array:
        """The spectrum of noise on x that would hide as much as the ear does near `waveform`."""
        return 1 / (self.precision_spectrum(waveform, cycles_per_sample) + 1e-4)

    def climb(
        self, prior: GaussianMixture, start: Array, steps: int = 150, tolerance: float = 0.02
    ) -> Mode:
        """Find a mode by L-BFGS, preconditioned by the posterior's spectrum."""
        cycles = np.arange(self.samples) / (2 * self.samples)
        precision = 1 / prior.background.spectrum(cycles) + 1 / self.error_spectrum(start, cycles)
        scale = precision**-0.5

        def waveform(move: Array) -> Array:
            return start + fft.idct(scale * move, norm="ortho")

        def log_joint(move: Array) -> tuple[float, Array]:
            x = waveform(move)
            value, gradient = self.sketch(x) if tolerance >= _SINGLE_PRECISION else self(x)
            log_prior, restoring = prior.log_density(x)
            return value + log_prior, scale * fft.dct(gradient + restoring, norm="ortho")

        move, height, gradients = ascend(log_joint, np.zeros(self.samples), steps, tolerance)
        return Mode(waveform(move), height, gradients)


class DirectLikelihood(Likelihood):
    """The fast form for no ear: the response is the waveform."""

    is_gaussian, hides = True, False

    def expand(self, waveform: Array, kind: Curvature = "bulk") -> Observation:
        return Observation(self.response, 0.0, np.zeros(self.samples))

    def error_spectrum(self, waveform: Array, cycles_per_sample: Array) -> Array:
        return np.zeros_like(cycles_per_sample)

    def climb(
        self, prior: GaussianMixture, start: Array, steps: int = 150, tolerance: float = 0.02
    ) -> Mode:
        return Mode(self.response, 0.0)


@dataclass(frozen=True, eq=False)
class DenseCurvature:
    """Λ as a plain matrix."""

    matrix: Array

    def __add__(self, other: DenseCurvature) -> DenseCurvature:
        return DenseCurvature(self.matrix + other.matrix)

    def __mul__(self, factor: float) -> DenseCurvature:
        return DenseCurvature(factor * self.matrix)

    def dense(self) -> Array:
        """The matrix."""
        return self.matrix

    def factor(self, noise: Noise) -> DenseCholesky:
        """Of Λ + N⁻¹."""
        lower = self.matrix.copy()
        noise.add_precision(lower, 0, 0)
        return DenseCholesky.of(lower)


@dataclass(frozen=True, eq=False)
class DenseCholesky:
    """L with LLᵀ = M, with the methods of the banded `Cholesky`."""

    root: Array
    log_det: float

    @classmethod
    def of(cls, matrix: Array) -> DenseCholesky:
        """From M's lower triangle."""
        root = linalg.cholesky(matrix, lower=True)
        return cls(root, 2 * float(np.log(np.diag(root)).sum()))

    def whiten(self, columns: Array) -> Array:
        """L⁻¹ times `columns`."""
        return linalg.solve_triangular(self.root, columns, lower=True, check_finite=False)

    def colour(self, columns: Array) -> Array:
        """L⁻ᵀ times `columns`."""
        return linalg.solve_triangular(self.root, columns, "T", lower=True, check_finite=False)


def ascend(
    objective: Callable[[Array], tuple[float, Array]], start: Array, steps: int, tolerance: float
) -> tuple[Array, float, int]:
    """Maximise by L-BFGS, until five steps together gain less than `tolerance` nats."""
    heights: list[float] = []

    def negated(point: Array) -> tuple[float, Array]:
        value, gradient = objective(point)
        return -value, -gradient

    def watch(intermediate_result: optimize.OptimizeResult) -> None:
        heights.append(-intermediate_result.fun)
        if len(heights) > 5 and heights[-1] - heights[-6] < tolerance:
            raise StopIteration

    options = {"maxiter": steps, "ftol": 0, "gtol": 1e-7, "maxls": 12}
    found = optimize.minimize(
        negated, start, jac=True, method="L-BFGS-B", callback=watch, options=options
    )
    return found.x, -float(found.fun), found.nfev
