"""What a source is, and the general form that any source has."""

from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pytensor.tensor as pt

from ..arrays import Array
from ..covariances.forms import Covariances, Factored, pivoted_root
from ..part import Part, Window
from ..symbolic.interpreter import Tensor, compile_graph
from ..symbolic.pieces import Traced, evaluate, require
from .spectra import Bands, Spectrum

_JITTER = 1e-8
"""A trace of white noise, which keeps a declared covariance definite."""

_ORIGINS = 4
"""Times within a period over which a source's autocovariance is averaged, for screening."""


class PartialsAt(NamedTuple):
    """Sinusoids that a random impulse response filters, as tensors with the period first.

    Attributes
    ----------
    angles
        (period, partial): their frequencies, in radians a sample.
    gains
        (period, timbre, partial): their amplitudes in the train.
    phases
        (period, shape, partial): what each onset adds to their phases.
    taps
        (period, decay, tap): the impulse response's variances, for the decays that the shapes have.
    decays
        Which of those each shape has.
    """

    angles: Tensor
    gains: Tensor
    phases: Tensor
    taps: Tensor
    decays: tuple[int, ...]


class SumOfPartials(Protocol):
    """A source's fast form for gradients."""

    def ratios(self, count: int) -> list[Tensor]:
        """Each series of partials' frequencies over f0. The series share the timbres evenly."""

    def partials(
        self, window: Window, f0_hz: Tensor, ratios: Tensor, series: int, shapes: Array
    ) -> PartialsAt:
        """One series at some periods, for these shapes."""


class Source(Part):
    """The part of a sound that has a period: given f0, a zero-mean Gaussian process.

    For a source of your own, subclass this, declare its settings as fields, write `covariance`, and
    give an instance to `Spec.with_parts`. A source may also be a mixture of Gaussians, along two axes:
    *timbres*, which differ in their spectra, and *shapes*, which differ only in their course through
    time.

    Examples
    --------
    >>> import numpy as np
    >>> import pytensor.tensor as pt
    >>> from bayespitch import models
    >>> class Sine(models.Source):
    ...     def covariance(self, first_s, second_s, f0_hz):
    ...         return pt.cos(2 * np.pi * f0_hz * (first_s - second_s))
    >>> spec = models.load_spec("small").with_parts(source=Sine())
    >>> models.simulate(spec, duration_s=0.01, f0_hz=300)["periodic"].shape
    (1, 80)
    """

    max_samples: ClassVar[int] = 2560
    """The longest window. The general form is a dense matrix."""

    def covariance(self, first_s: Tensor, second_s: Tensor, f0_hz: Tensor) -> Tensor:
        """The covariance of the source at two times, elementwise and at any scale."""
        raise NotImplementedError(f"{type(self).__name__} has no method `covariance`")

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of timbres and of shapes."""
        return 1, 1

    @property
    def kinds(self) -> tuple[Source, ...]:
        """The sources that it is one of, whose timbres it has in turn: usually itself alone."""
        return (self,)

    @property
    def places(self) -> list[tuple[slice, slice]]:
        """Where each kind lies in (timbre, shape)."""
        counts = [kind.counts for kind in self.kinds]
        ends = accumulate(timbres for timbres, _ in counts)
        return [(slice(end - t, end), slice(s)) for end, (t, s) in zip(ends, counts, strict=True)]

    def kind_of(self, timbre: int) -> tuple[int, int]:
        """The number of the kind that has a timbre, and the timbre's number there."""
        rows = [rows for rows, _ in self.places]
        return next((i, timbre - own.start) for i, own in enumerate(rows) if timbre < own.stop)

    def log_weights(self) -> Tensor:
        """(timbre, shape): the components' log prior probabilities."""
        return pt.zeros((1, 1))

    def labels(self, f0_hz: Tensor, timbre: Tensor, shape: Tensor) -> dict[str, Tensor]:
        """The settings that a component stands for, by name."""
        return {}

    @property
    def broadest(self) -> int | slice | Array:
        """The shape that commits to least, or some shapes, which serve to find the leading periods."""
        return 0

    def needed_shapes(self, log_evidence: Array) -> list[int]:
        """Shapes that may matter once the settings vary, however poor their evidence is now."""
        return []

    @property
    def linewidth(self) -> float:
        """The SD of a partial's frequency as a share of it, which no peak over f0 is narrower than."""
        return 0.0

    @property
    def as_partials(self) -> SumOfPartials | None:
        """Its fast form for gradients, if it has one."""
        return None

    @property
    def unlike_a_comb(self) -> str | None:
        """What independent harmonics of fixed levels would miss of it, if anything much."""
        return "a source of your own"

    def matrix(
        self, window: Window, f0_hz: Tensor, timbre: Any, shape: Any, lowest_hz: float
    ) -> Tensor:
        """One component's covariance over the window, with a mean square of one.

        `lowest_hz` is a number that f0 is never below, from which sizes can be set.
        """
        time_s = pt.as_tensor(window.time_s)
        matrix = self.covariance(time_s[:, None], time_s[None], f0_hz) + pt.zeros(
            [window.samples] * 2
        )
        return matrix / pt.diag(matrix).mean()

    def declare(
        self,
        window: Window,
        f0_hz: Tensor,
        timbre: Tensor,
        shape: Tensor,
        power: Tensor,
        lowest_hz: float,
        name: str = "periodic",
    ) -> Tensor:
        """The source's sound, as a PyMC variable."""
        import pymc as pm

        covariance = self.declared_covariance(window, lowest_hz, f0_hz, timbre, shape, power)
        return pm.MvNormal(name, np.zeros(window.samples), covariance, dims="time")

    def declared_covariance(
        self,
        window: Window,
        lowest_hz: float,
        f0_hz: Tensor,
        timbre: Any,
        shape: Any,
        power: Tensor,
    ) -> Tensor:
        """`matrix` at a power, and definite."""
        matrix = power * self.matrix(window, f0_hz, timbre, shape, lowest_hz)
        return matrix + _JITTER * pt.eye(window.samples)

    def at(self, window: Window, f0_hz: float, negligible: float = 1e-16) -> Covariances:
        """Every component's covariance at one period, in the form that is quickest to solve.

        A partial whose share of the power is `negligible` may be left out.
        """

        @lru_cache(maxsize=4)
        def factor(timbre: int, shape: int) -> Array:
            lowest_hz = 2 ** np.floor(np.log2(f0_hz))  # so that few sizes need compiling
            matrix = _compiled_matrix(self, window, lowest_hz)(f0_hz, timbre, shape)
            return pivoted_root(matrix)

        return Factored(self.counts, window.samples, factor)

    def spectrum(self, window: Window, f0_hz: float) -> Spectrum:
        """Where each timbre's power lies, by which periods are screened."""
        origins_s = np.arange(_ORIGINS)[:, None] / _ORIGINS / f0_hz
        origins_s %= window.samples / window.rate_hz
        lags = evaluate(self.covariance, origins_s + window.time_s, origins_s, f0_hz).mean(axis=0)
        return Bands.of(lags[None] / lags[0], f0_hz / window.rate_hz)

    def impulse_response(
        self, window: Window, f0_hz: float, shape: int, latent: Array
    ) -> Array | None:
        """The impulse response that goes with a value of `Covariances.factor`'s latent, if any does."""
        return None

    def check(self, window: Window) -> None:
        piece = Traced.of("source's covariance", self.covariance, ["first_s", "second_s", "f0_hz"])
        if piece.variables:
            raise ValueError("a source's PyMC variables must be given as its settings")
        time_s = window.time_s
        for f0_hz in window.rate_hz / np.array([7.3, 41.7]):
            values = evaluate(piece, time_s[:, None], time_s, f0_hz)
            rule, close = "finite and symmetric", np.isclose(values, values.T) & np.isfinite(values)
            require(close, "source's covariance", rule, first_s=time_s[:, None], second_s=time_s)
            lowest, *_, highest = np.linalg.eigvalsh(values)
            if not lowest > -1e-9 * highest or highest <= 0:
                raise ValueError(f"the source's covariance is not positive at f0_hz = {f0_hz:g}")


@lru_cache(maxsize=32)
def _compiled_matrix(source: Source, window: Window, lowest_hz: float) -> Callable[..., Array]:
    inputs = [pt.dscalar(), pt.lscalar(), pt.lscalar()]
    return compile_graph(inputs, source.matrix(window, inputs[0], inputs[1], inputs[2], lowest_hz))
