"""What a background is, and the general form that any background has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from scipy import fft

from ..arrays import Array, each
from ..covariances.noise import FourierSeries, Noise, whitened
from ..part import Part, Window
from ..symbolic.interpreter import Tensor, value_of
from ..symbolic.ops import Filter
from ..symbolic.pieces import Traced, evaluate, require

MEMORY_S = 0.024
"""A background is the autoregression that has its spectrum's autocovariance as far as this."""

_DEPTH = 1e-7
"""A white trace under any spectrum, as a share of its power, which keeps its matrix definite."""


@lru_cache(maxsize=8)
def spectrum_grid(rate_hz: int) -> tuple[Array, Array]:
    """Frequencies every 8 Hz or so up to the Nyquist, and weights that turn a spectrum into power."""
    frequency_hz = fft.rfftfreq(2 * fft.next_fast_len(rate_hz // 16), 1 / rate_hz)
    weights = np.pad(np.ones(frequency_hz.size - 2), 1, constant_values=0.5)
    return frequency_hz, weights / weights.sum()


def memory(window: Window) -> int:
    """How many lags define a background."""
    return min(round(MEMORY_S * window.rate_hz), window.samples)


def noise_of(spectrum: Array, window: Window) -> Noise:
    """The process that a spectrum on the grid stands for."""
    return Noise.from_autocovariance(fft.irfft(spectrum)[: memory(window)], window.samples)


def lags_of(spectrum: Tensor, window: Window) -> Tensor:
    """The lags that define it, as a PyTensor expression."""
    series = FourierSeries(2 * spectrum_grid(window.rate_hz)[0].size - 2)
    return Filter(series)(pt.stack([spectrum, 0 * spectrum]))[: memory(window)]


class Background(Part):
    """The part of a sound that has no period: a stationary Gaussian noise.

    The hypotheses "pitch" and "no pitch" share it. For a background of your own, subclass this, declare
    its settings as fields, write `spectrum`, and give an instance to `Spec.with_parts`.

    Examples
    --------
    >>> from bayespitch import models
    >>> class Rumble(models.Background):
    ...     corner_hz: float = 300.0
    ...
    ...     def spectrum(self, frequency_hz):
    ...         return 0.05 + 1 / (1 + (frequency_hz / self.corner_hz) ** 2)
    >>> spec = models.load_spec("small").with_parts(background=Rumble(corner_hz=200))
    >>> spec.background.corner_hz
    200.0
    """

    is_fitted: ClassVar[bool] = False
    """Whether it has unknowns of its own, which are fitted to each sound."""

    def spectrum(self, frequency_hz: Tensor) -> Tensor:
        """The power spectrum, elementwise and at any scale."""
        raise NotImplementedError(f"{type(self).__name__} has no method `spectrum`")

    def unit_spectrum(self, rate_hz: int) -> Tensor:
        """That on the grid, with a power of one."""
        frequency_hz, weights = spectrum_grid(rate_hz)
        shape = self.spectrum(pt.as_tensor(frequency_hz)) + 0 * frequency_hz
        return shape / pt.dot(weights, shape) + _DEPTH

    def matrix(self, window: Window) -> Tensor:
        """Its covariance over the window, with a power of one."""
        lags = lags_of(self.unit_spectrum(window.rate_hz), window)
        whitening, _ = whitened(lags, memory(window), pt.eye(window.samples))
        return pt.linalg.inv(pt.dot(whitening, whitening.T))

    def declare(
        self, window: Window, mean: Tensor, power: Tensor, name: str, **options: Any
    ) -> Tensor:
        """The waveform (3.8), as a PyMC variable: `mean` plus the background."""
        spectrum = power * self.unit_spectrum(window.rate_hz)
        return declare_stationary(window, mean, spectrum, name, **options)

    def unfitted(self, window: Window, power: float) -> Fit:
        """What is known of it before a sound is heard, if its power is about this."""
        return Known(window, _unit_spectrum(self, window.rate_hz))

    def given(self, window: Window, colour: Array | None) -> Fit:
        """It with its unknowns, if it has any, set to these values."""
        return self.unfitted(window, 1.0)

    def faintest(self, rate_hz: int, powers: Array) -> float:
        """The least power that it can have at any frequency, if these are expected of it."""
        return float(powers.min() * _unit_spectrum(self, rate_hz).min())

    def check(self, window: Window) -> None:
        piece = Traced.of("background's spectrum", self.spectrum, ["frequency_hz"])
        if piece.variables:
            raise ValueError("a background's PyMC variables must be given as its settings")
        values = evaluate(piece, frequency_hz := spectrum_grid(window.rate_hz)[0])
        sound = np.isfinite(values) & (values >= 0) & values.any()
        require(sound, "background's spectrum", "a finite power", frequency_hz=frequency_hz)


@lru_cache(maxsize=16)
def _unit_spectrum(background: Background, rate_hz: int) -> Array:
    return value_of(background.unit_spectrum(rate_hz))


def declare_stationary(
    window: Window, mean: Tensor, spectrum: Tensor, name: str, **options: Any
) -> Tensor:
    """`mean` plus the process that has a spectrum, at a cost in proportion to the window."""
    import pymc as pm

    def log_density(value: Tensor, mean: Tensor, lags: Tensor) -> Tensor:
        innovations, log_det = whitened(lags, memory(window), value - mean)
        return -0.5 * (
            pt.sqr(innovations).sum(axis=-1) + log_det + window.samples * np.log(2 * np.pi)
        )

    def draw(mean: Array, lags: Array, rng: np.random.Generator, size: Any) -> Array:
        return each(
            lambda m, r: m + Noise.from_autocovariance(r, m.size).draw(rng), size, mean, lags
        )

    return pm.CustomDist(
        name,
        mean,
        lags_of(spectrum, window),
        logp=log_density,
        random=draw,
        support_point=lambda rv, size, mean, lags: pt.zeros_like(rv) + mean,
        signature="(t),(l)->(t)",
        class_name="Autoregression",
        **options,
    )


@dataclass(frozen=True, eq=False)
class Fit:
    """A background as one sound shows it."""

    window: Window

    def noise(self, power: float) -> Noise:
        """The background of a hypothesis that expects this power: the same object for the same one."""
        if power not in self._noises:
            self._noises.setdefault(power, self._made(power))
        return self._noises[power]

    @cached_property
    def _noises(self) -> dict[float, Noise]:
        return {}

    def _made(self, power: float) -> Noise:
        raise NotImplementedError

    def sharing(self, count: int) -> list[Array]:
        """Which of so many hypotheses have one `noise` between them."""
        return list(np.arange(count)[:, None])

    def log_weights(self, powers: Any, background: Background | None = None) -> Any:
        """What integrating out its unknowns adds to the evidence, for each expected power.

        With a symbolic `background`, it is a PyTensor expression of that and of the powers.
        """
        return 0 * powers

    def unknowns(self) -> list[Unknowns]:
        """What a sampler must integrate out, for each of the kinds that the background may be."""
        return []

    def searched(self) -> Fit:
        """The best fit to the same data from many starts, for a sampler, which has the time."""
        return self

    def pinned(self, values: Array) -> Fit:
        """With its unknowns known exactly: `log_weights` is then their prior's log density."""
        return self

    def refitted(self, power: float, gradient: Array, error: Array, used: Array) -> Fit:
        """A better fit, for a hypothesis that expects this power.

        Parameters
        ----------
        gradient
            The prior's precision, with the present fit, times the mode, or rows of draws. Its spectrum is
            that of the residual, already whitened, so that strong parts do not leak into weak ones.
        error
            The ear's equivalent noise, on `spectrum_grid`.
        used
            The share of the degrees of freedom that the source uses up, on the same grid.
        """
        return self


@dataclass(frozen=True, eq=False)
class Unknowns:
    """Those of one kind of background, with a cheap density that is near their posterior.

    Attributes
    ----------
    log_constant
        What `Fit.pinned` and `log_density` leave out of their prior, the kind's probability included.
    modes, precisions
        Of that density, as many as were found. One may be there several times.
    log_density
        From rows of them to the log posterior, less a constant that all kinds share, and its gradient.
    values
        From rows of them to rows that `Fit.pinned` takes.
    """

    log_constant: float
    modes: Array
    precisions: Array
    log_density: Callable[[Array], tuple[Array, Array]]
    values: Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Known(Fit):
    """A background with nothing to fit: its spectrum on the grid, at a power of one."""

    unit: Array

    def _made(self, power: float) -> Noise:
        return noise_of(power * self.unit, self.window)
