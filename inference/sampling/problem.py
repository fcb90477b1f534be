"""One integral over the waveform, and the starts from which it can be annealed."""

from functools import cached_property, partial

import numpy as np
import xarray as xr
from scipy import linalg

from ...models.arrays import Array, log_sum_exp
from ...models.graph import build_model
from ...models.mixture import Component
from ...models.response import checked, label
from ...models.spec import Spec
from ..laplace.anchor import Anchor
from ..limits import check_sampled
from ..search.landscape import best_total, leader
from ..solver import Laplace
from .hopping import Modes, hop
from .path import Frame, Start, Target

_MIXTURE_BYTES = 8e6


def check_samplable(response: xr.DataArray, spec: Spec) -> None:
    """Refuse, before any long work, what the samplers cannot take."""
    if not spec.ear.is_noisy:
        raise ValueError("with no ear the evidence has a closed form: there is nothing to sample")
    check_sampled(checked(response, spec).sizes["time"])


class Problem:
    """∫ P(A|x)·P(x|Ω) dx at one period.

    A coloured background is held at Laplace's fit, and `offset` is Laplace's weight for that fit: the
    samplers then integrate the waveform, and not the colour.
    """

    def __init__(self, laplace: Laplace, f0_hz: float) -> None:
        self.f0_hz, self.likelihood, self.mixture = f0_hz, laplace.likelihood, laplace.mixture
        scores = laplace.components(f0_hz)
        index, self.component = leader(scores, f0_hz)
        self.laplace, self.anchor = best_total(scores), laplace.anchors[index]
        self.colour = self.anchor.fit
        weights = self.colour.log_weights(self.mixture.noise_powers)[:, None, None]
        self.offset = float(log_sum_exp(self.mixture.log_weights + weights))
        response = label(self.likelihood.response.T, laplace.spec)
        self.build = partial(build_model, laplace.spec, response, f0_hz=f0_hz, colour=self.colour)
        self.model = self.build()
        self.target = Target(self.model)
        self._leading = self.mixture.gaussian(self.component, self.colour)

    @cached_property
    def mode(self) -> Array:
        """The mode in the basin that the Laplace evidence uses."""
        return self.likelihood.climb(self._leading, self.anchor.split(self.component)[0]).waveform

    def find_modes(self, gradients: int, rng: np.random.Generator) -> Modes:
        """Look for better modes than `mode`."""
        return hop(self.likelihood, self._leading, self.mode, gradients, rng)

    @cached_property
    def _prior_precision(self) -> Array:
        return self._leading.families[0].precision(0)

    def _curvature(self, waveform: Array) -> Array:
        return self.likelihood.curvature(waveform).dense()

    def frame(self, mean: Array, precision: Array, around: Array, log_weight: float = 0.0) -> Frame:
        """The frame of N(`mean`, `precision`⁻¹), with the posterior's curvature near `around`."""
        # Λ at the mode alone misses the walls that close in on silent channels, so average it nearby.
        root = np.linalg.cholesky(self._prior_precision + self._curvature(around))
        shakes = np.random.default_rng(0).standard_normal((mean.size, 3))
        nearby = around + 0.7 * linalg.solve_triangular(root.T, shakes).T
        typical = self._prior_precision + sum(map(self._curvature, nearby)) / len(nearby)
        curvature, axes = linalg.eigh(typical, precision)
        constant = 0.5 * (np.linalg.slogdet(precision)[1] - mean.size * np.log(2 * np.pi))
        # Large frames are memory-bound, and rounding them changes no density by 1e-3.
        dtype = np.float32 if mean.size > 1000 else np.float64
        inverse = (axes.T @ precision).astype(dtype)
        return Frame(
            mean, np.ascontiguousarray(axes, dtype), inverse, curvature, constant + log_weight
        )

    def gaussian_start(self, mean: Array, precision: Array, name: str = "given") -> Start:
        """Any one Gaussian."""
        return Start(name, [self.frame(mean, precision, self.mode)], np.ones(1))

    def laplace_start(self, modes: list[Array]) -> Start:
        """Laplace's Gaussians at these modes, weighted by their masses."""
        most = int(np.clip(_MIXTURE_BYTES / (16 * modes[0].size ** 2), 1, 4))
        if len(modes) == 1 and most > 1:
            return self._components_start(modes[0], 2 * most)
        masses = np.array(
            [
                Anchor(self.mixture, self.likelihood, mode, self.colour).score_one(self.component)
                for mode in modes
            ]
        )
        kept = [i for i in np.argsort(-masses)[:most] if masses[i] > masses.max() - 3]
        log_weights = masses[kept] - log_sum_exp(masses[kept])
        frames = [
            self.frame(
                modes[i], self._prior_precision + self._curvature(modes[i]), modes[i], weight
            )
            for i, weight in zip(kept, log_weights, strict=True)
        ]
        return Start("laplace", frames, np.exp(log_weights))

    def _components_start(self, mode: Array, most: int) -> Start:
        """One mode's Gaussian under each leading component. One alone leaves the others in its tails."""
        anchor = Anchor(self.mixture, self.likelihood, mode, self.colour)
        (masses,) = anchor.score(
            [self.mixture.covariances(self.f0_hz)], np.ones(self.mixture.shape, bool)
        )
        kept = [i for i in np.argsort(-masses.ravel())[:most] if masses.flat[i] > masses.max() - 5]
        log_weights, frames = masses.flat[kept] - log_sum_exp(masses.flat[kept]), []
        curvature = self._curvature(mode)
        for i, weight in zip(kept, log_weights, strict=True):
            component = Component(self.f0_hz, *map(int, np.unravel_index(i, masses.shape)))
            prior = self.mixture.gaussian(component, self.colour).families[0].precision(0)
            frames.append(self.frame(anchor.split(component)[0], prior + curvature, mode, weight))
        return Start("laplace", frames, np.exp(log_weights))

    def broad_start(self) -> Start:
        """Laplace's Gaussian for the phase-locked channels alone, which have one mode between them.

        It is the prior at higher frequencies, so annealing can find any of the modes there.
        """
        locked = self.likelihood.with_one_mode()
        precision, gradient = (
            self._prior_precision + locked.curvature(self.mode).dense(),
            locked(self.mode)[1],
        )
        step = linalg.solve(precision, gradient - self._prior_precision @ self.mode, assume_a="pos")
        return self.gaussian_start(self.mode + step, precision, "broad")

    def prior_start(self, whitened: bool = True) -> Start:
        """The prior. Unwhitened, it has the unit mass of Algorithm 3.2."""
        prior = self.mixture.at(self.f0_hz, self.colour)
        zeros = np.zeros(self.likelihood.samples)
        if whitened:
            return Start(
                "prior", [self.frame(zeros, self._prior_precision, self.mode)], np.ones(1), prior
            )
        identity = np.eye(zeros.size)
        return Start("prior", [Frame(zeros, identity, identity, zeros + 1, 0.0)], np.ones(1), prior)

    @cached_property
    def stiffest(self) -> float:
        """The posterior's largest curvature, which limits an unwhitened step."""
        return float(np.linalg.eigvalsh(self._prior_precision + self._curvature(self.mode))[-1])
