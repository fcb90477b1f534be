"""What an ear is, and the general form that any ear has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Protocol

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import clone_replace

from ..arrays import Array, each
from ..part import Part, Window
from ..symbolic.interpreter import Tensor, compile_draws, compile_graph
from ..symbolic.ops import LogDensity
from ..symbolic.variables import roots

Declaration = Callable[[str, Array | None], Tensor]
"""Declares the waveform in PyMC, given its name and its observed value."""


class Nerve(Protocol):
    """An ear at one rate and level, ready to run. Responses are (time, channel)."""

    def mean_response(self, waveform: Array) -> Array:
        """The response without its noise."""

    def draw(self, waveform: Array, rng: np.random.Generator) -> Array:
        """A response."""

    def log_likelihood(self, waveform: Array, response: Array) -> tuple[float, Array]:
        """log P(A|x), and its gradient in x."""

    def residuals(self, waveform: Array, response: Array) -> Array:
        """The response less its mean, in SDs of its noise."""


class Ear(Part):
    """The path from a waveform to a response whose values are independent, given that waveform.

    For an ear of your own, subclass this, declare its settings as fields, write `centre_hz`, `mean` and
    `noisy`, and give an instance to `Spec.with_parts`. To keep the built-in filters, subclass
    `Cochlea`.

    Examples
    --------
    >>> import numpy as np
    >>> import pymc as pm
    >>> import pytensor.tensor as pt
    >>> from bayespitch import models
    >>> class TwoFibres(models.Ear):  # one fires when the pressure is high, and one when it is low
    ...     def centre_hz(self, rate_hz):
    ...         return np.array([1.0, 2.0])
    ...
    ...     def mean(self, waveform, rate_hz):
    ...         return pt.softplus(pt.stack([waveform, -waveform]))
    ...
    ...     def noisy(self, mean, rate_hz):
    ...         return pm.Normal.dist(mean, 1.0)
    >>> spec = models.load_spec("small").with_parts(ear=TwoFibres())
    >>> models.simulate(spec, duration_s=0.01)["response"].shape
    (1, 2, 80)
    """

    max_samples: ClassVar[int] = 2560
    """The longest window. The general form's curvature is a dense matrix."""
    is_noisy: ClassVar[bool] = True
    """Whether two responses to one waveform differ."""

    def centre_hz(self, rate_hz: int) -> Array:
        """The channels' labels, in rising order."""
        raise NotImplementedError(f"{type(self).__name__} has no method `centre_hz`")

    def mean(self, waveform: Tensor, rate_hz: int) -> Tensor:
        """The expected response as (channel, time), to a waveform whose mean square is about 20."""
        raise NotImplementedError(f"{type(self).__name__} has no method `mean`")

    def noisy(self, mean: Tensor, rate_hz: int) -> Tensor:
        """The response around that mean, as a PyMC distribution from ``.dist()``."""
        raise NotImplementedError(f"{type(self).__name__} has no method `noisy`")

    def delay(self, rate_hz: int) -> int:
        """The samples that pass before any of a sound shows in the response."""
        return 0

    def may_vary(self, key: str) -> bool:
        return False

    def coordinates(self, window: Window) -> dict[str, Array]:
        """A response's dims, in order, with their labels."""
        return {"channel": np.asarray(self.centre_hz(window.rate_hz), float), "time": window.time_s}

    def nerve(self, rate_hz: int, gain: float) -> Nerve:
        """The ear, ready to run on waveforms that are first multiplied by `gain`."""
        return _general(self, rate_hz, gain)

    def declare(
        self,
        window: Window,
        gain: float,
        waveform: Declaration,
        observed: Array | None,
        fused: bool,
    ) -> None:
        """The PyMC variables `waveform` and `response` (3.22).

        If `fused`, the response's log density and gradient come from one call of the nerve's.
        """
        import pymc as pm

        x, options = waveform("waveform", None), {"dims": ("channel", "time"), "observed": observed}
        if not fused:
            shape = len(self.centre_hz(window.rate_hz)), window.samples
            mean = pt.specify_shape(self.mean(gain * x, window.rate_hz), shape)
            pm.modelcontext(None).register_rv(
                self.noisy(mean, window.rate_hz), "response", **options
            )
            return
        nerve = self.nerve(window.rate_hz, gain)
        pm.CustomDist(
            "response",
            x,
            np.asarray(self.centre_hz(window.rate_hz), float),
            logp=lambda value, x, _: LogDensity(nerve.log_likelihood)(x, value.T),
            random=lambda x, _, rng, size: each(lambda one: nerve.draw(one, rng).T, size, x),
            signature="(t),(c)->(c,t)",
            **options,
        )

    def check(self, window: Window) -> None:
        rng, nerve = np.random.default_rng(0), self.nerve(window.rate_hz, 1.0)
        waveform = 4 * rng.standard_normal(window.samples)
        try:
            wanted = len(self.centre_hz(window.rate_hz)), window.samples
            if (shape := nerve.mean_response(waveform).T.shape) != wanted:
                raise ValueError(f"its mean has the shape {shape}, not (channel, time) = {wanted}")
            value, gradient = nerve.log_likelihood(waveform, nerve.draw(waveform, rng))
        except Exception as error:
            cause = str(error).strip().splitlines()[0]
            raise ValueError(f"the ear {type(self).__name__} does not run: {cause}") from error
        if not (np.isfinite(value) and np.isfinite(gradient).all() and gradient.any()):
            raise ValueError(
                "the ear's log density must be finite, and vary smoothly with the waveform"
            )


@dataclass(frozen=True, eq=False)
class GeneralNerve:
    """Any ear as a `Nerve`, by automatic differentiation of its expressions."""

    ear: Ear
    rate_hz: int
    gain: float

    @cached_property
    def _graph(self) -> tuple[Tensor, Tensor, Tensor]:
        """The waveform, the response, and the mean, the last two as (time, channel)."""
        waveform = pt.dvector()
        mean = self.ear.mean(self.gain * waveform, self.rate_hz).T
        if roots([mean]) != [waveform]:
            raise ValueError("its mean must depend on the waveform, and on no PyMC variable")
        return waveform, pt.dmatrix(), mean

    def _log_density(self, response: Tensor, mean: Tensor) -> Tensor:
        import pymc as pm

        return pm.logp(self.ear.noisy(mean.T, self.rate_hz), response.T).sum()

    @cached_property
    def _information(self) -> Tensor:
        """−∂²log p/∂mean² where the response is the mean: Fisher's, for an exponential family."""
        mean, response = pt.dmatrix(), pt.dmatrix()
        score = pytensor.grad(self._log_density(response, mean), mean)
        bend = pytensor.grad(score.sum(), mean)
        return -clone_replace(bend, dict.fromkeys([mean, response], self._graph[2]))

    @cached_property
    def _functions(self) -> dict[str, Callable[..., Any]]:
        waveform, response, mean = self._graph
        value, drawn = self._log_density(response, mean), self.ear.noisy(mean.T, self.rate_hz).T
        residuals = (response - mean) * pt.sqrt(self._information)
        return {
            "mean": compile_graph([waveform], mean),
            "draw": compile_draws([waveform], drawn),
            "value": compile_graph([waveform, response], [value, pytensor.grad(value, waveform)]),
            "residuals": compile_graph([waveform, response], residuals),
        }

    def mean_response(self, waveform: Array) -> Array:
        """The response without its noise."""
        return self._functions["mean"](waveform)

    def draw(self, waveform: Array, rng: np.random.Generator) -> Array:
        """A response."""
        return self._functions["draw"](rng, waveform).astype(float)

    def log_likelihood(self, waveform: Array, response: Array) -> tuple[float, Array]:
        """log P(A|x), and its gradient in x."""
        value, gradient = self._functions["value"](waveform, response)
        return float(value), gradient

    def residuals(self, waveform: Array, response: Array) -> Array:
        """The response less its mean, in SDs of its noise."""
        return self._functions["residuals"](waveform, response)

    @cached_property
    def _products(self) -> tuple[Tensor, Tensor, Tensor]:
        """A direction, and its products with Gauss-Newton's curvature and with the exact one."""
        (waveform, response, mean), direction, weights = self._graph, pt.dvector(), pt.dmatrix()
        pulled = pytensor.grad(None, waveform, known_grads={mean: weights})  # Jᵀ·weights
        moved = pytensor.grad(None, weights, known_grads={pulled: direction})  # J·direction
        moved = clone_replace(moved, {weights: mean})  # of which only the shape can still matter
        gradient = pytensor.grad(self._log_density(response, mean), waveform)
        exact = -pytensor.grad(pt.dot(gradient, direction), waveform)
        return direction, clone_replace(pulled, {weights: self._information * moved}), exact

    def curvature(self, waveform: Array, response: Array, exact: bool) -> Callable[[Array], Array]:
        """The product of a direction with Λ, the curvature of −log P(A|x) at a waveform."""
        direction, *products = self._products
        given = dict(zip(self._graph, [waveform, response], strict=False))
        return compile_graph([direction], products[exact], given)


_general = lru_cache(maxsize=16)(GeneralNerve)
