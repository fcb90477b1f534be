"""The thesis's background, and the table ``[background]`` that the built-in ones share."""

from typing import Annotated, Any, Literal

import pytensor.tensor as pt
from pydantic import Field

from ..covariances.noise import Noise
from ..fields import Positive, Whole, number
from ..part import Window
from ..symbolic.interpreter import Tensor
from .background import Background, Fit


class White(Background):
    """η ~ N(0, σ²I) (3.8). The keys besides `kind` are for a coloured background."""

    kind: Literal["white", "coloured"] = "white"
    terms: Annotated[Whole, Field(le=64)] = 16
    colour_sd_db: Annotated[Positive, Field(le=60)] = 20.0
    level_sd_db: Annotated[float, number(1e-6, 60)] = 5.0
    floor_db: Annotated[float, number(-60, 0)] = -10.0
    p_white: Annotated[float, number(0, 1)] = 0.0

    def may_vary(self, key: str) -> bool:
        return self.is_fitted

    def spectrum(self, frequency_hz: Tensor) -> Tensor:
        return pt.ones_like(frequency_hz)

    def matrix(self, window: Window) -> Tensor:
        return pt.eye(window.samples)

    def declare(
        self, window: Window, mean: Tensor, power: Tensor, name: str, **options: Any
    ) -> Tensor:
        import pymc as pm

        return pm.Normal(name, mean, pt.sqrt(power), **options)

    def unfitted(self, window: Window, power: float) -> Fit:
        return _White(window)

    def check(self, window: Window) -> None:
        pass


class _White(Fit):
    def _made(self, power: float) -> Noise:
        return Noise.white(power, self.window.samples)
