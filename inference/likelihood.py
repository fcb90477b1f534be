"""log P(A|x) for one response: its modes under a Gaussian prior, and its expansions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import fft, optimize

from ..models.arrays import Array
from ..models.ear import periphery
from ..models.gaussians import GaussianMixture
from ..models.harmonics import Harmonics
from ..models.response import checked
from ..models.spec import Spec
from .curvature import Curvature, curvature, curvature_spectrum
from .gaussian import Expansion

_SINGLE_PRECISION = 1e-3
"""The least gain, in nats, that a likelihood in single precision can show."""


@dataclass(frozen=True, eq=False)
class Mode:
    """A waveform, and its log joint density."""

    waveform: Array
    height: float
    gradients: int = 0


class Likelihood:
    """All that inference knows of the sound."""

    def __init__(self, response: xr.DataArray, spec: Spec) -> None:
        self.response = np.ascontiguousarray(checked(response, spec).values.T)
        self.samples = len(self.response)
        self.ear = None if spec.ear.kind == "none" else periphery(spec)
        if self.ear and self.samples <= self.ear.low_pass.delay:
            ms = 1000 / spec.sound.sample_rate_hz
            raise ValueError(
                f"the window of {self.samples * ms:.3g} ms is too short: with phase locking to "
                f"{spec.ear.phase_locking_hz:g} Hz, the nerve takes "
                f"{self.ear.low_pass.delay * ms:.3g} ms to respond"
            )
        self._single = self.response.astype(np.float32)

    @property
    def is_gaussian(self) -> bool:
        """Whether any expansion is exact, so that there is no mode to look for."""
        return self.ear is None or self.ear.rectifier.is_linear

    def expand(self, waveform: Array, kind: Curvature = "gauss-newton") -> Expansion:
        """The second-order expansion around a waveform."""
        if self.ear is None:
            return Expansion(self.response, 0.0, np.zeros(self.samples), None)
        value, gradient = self.ear.log_likelihood(waveform, self.response)
        bands = curvature(self.ear, self.response, waveform, kind)
        return Expansion(waveform, value, gradient, bands)

    def error_spectrum(self, waveform: Array, cycles_per_sample: Array) -> Array:
        """The spectrum of noise on x that would hide as much as the ear does near `waveform`."""
        if self.ear is None:
            return np.zeros_like(cycles_per_sample)
        return 1 / (curvature_spectrum(self.ear, waveform, cycles_per_sample) + 1e-4)

    def climb(
        self, prior: GaussianMixture, start: Array, steps: int = 150, tolerance: float = 0.02
    ) -> Mode:
        """Find a mode by L-BFGS, preconditioned by the posterior's spectrum."""
        if (ear := self.ear) is None:
            return Mode(self.response, 0.0)
        response = self._single if tolerance >= _SINGLE_PRECISION else self.response
        cycles = np.arange(self.samples) / (2 * self.samples)
        precision = 1 / prior.background.spectrum(cycles) + 1 / self.error_spectrum(start, cycles)
        scale = precision**-0.5

        def waveform(move: Array) -> Array:
            return start + fft.idct(scale * move, norm="ortho")

        def log_joint(move: Array) -> tuple[float, Array]:
            x = waveform(move)
            value, gradient = ear.log_likelihood(x, response)
            log_prior, restoring = prior.log_density(x)
            return value + log_prior, scale * fft.dct(gradient + restoring, norm="ortho")

        move, height, gradients = ascend(log_joint, np.zeros(self.samples), steps, tolerance)
        return Mode(waveform(move), height, gradients)

    def climb_periodic(self, basis: Harmonics, start: Array, steps: int) -> tuple[Mode, float]:
        """The likeliest exactly periodic waveform near `start`, and the factor by which f0 moved.

        Above the limit of phase locking, this ties the unknown phases of all periods together.
        """
        ranks, time = np.arange(1, basis.count + 1), np.arange(self.samples) - self.samples / 2
        error = self.error_spectrum(start, ranks * basis.step / (2 * np.pi))
        scale = np.sqrt(2 / self.samples / (1 / error + 0.1))
        first = 2 / self.samples * basis.transposed(start).view(complex) / scale
        step_scale = 3 / (np.linalg.norm(ranks * first) * time.std() + 1e-9)

        def unpack(point: Array) -> tuple[Harmonics, Array, Array]:
            """The step moves about the window's middle, where the phases stay as they are."""
            shift = step_scale * point[-1]
            turn = scale * np.exp(0.5j * self.samples * ranks * shift)
            moved = Harmonics(self.samples, basis.step + shift, basis.count)
            return moved, turn, turn * np.ascontiguousarray(point[:-1]).view(complex)

        def log_likelihood(point: Array) -> tuple[float, Array]:
            moved, turn, weights = unpack(point)
            value, gradient = self.roughly(moved.times(weights.view(float)))
            by_weight = (turn.conj() * moved.transposed(gradient).view(complex)).view(float)
            by_step = (gradient * time) @ moved.times((-1j * ranks * weights).view(float))
            return value, np.append(by_weight, step_scale * by_step)

        point, height, _ = ascend(
            log_likelihood, np.append(first.view(float), 0), steps, tolerance=1.0
        )
        moved, _, weights = unpack(point)
        return Mode(moved.times(weights.view(float)), height), moved.step / basis.step

    def roughly(self, waveform: Array) -> tuple[float, Array]:
        """log P(A|x) and its gradient in single precision, which is enough for searching."""
        assert self.ear is not None
        return self.ear.log_likelihood(waveform, self._single)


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
