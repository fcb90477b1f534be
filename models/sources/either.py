"""A source that wanders or, with some probability, is steady after all."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pydantic import model_validator

from ..arrays import Array
from ..covariances.forms import Covariances
from ..covariances.gaussians import Family
from ..covariances.noise import Noise
from ..covariances.partials import Basis
from ..part import Window, vector
from ..symbolic.interpreter import Tensor
from .impulse_response import ImpulseResponse
from .spectra import Spectra, Spectrum
from .steady import SteadyTrain
from .wandering import Wandering


class SteadyOrWandering(ImpulseResponse):
    """Its first shape is the thesis's source, with the slowest decay. The rest are the wandering one's."""

    max_samples = Wandering.max_samples
    fixed_keys = Wandering.fixed_keys

    @model_validator(mode="after")
    def _wanders(self) -> Self:
        if not Wandering.model_validate(dict(self)).aperiodicity_percent:
            raise ValueError("p_steady needs an aperiodicity_percent above 0")
        return self

    @property
    def _steady(self) -> SteadyTrain:
        key = "decay_periods" if self.decay_ms is None else "decay_ms"
        slowest = {key: (getattr(self, key)[np.argmax(self.numeric.decays_s(1.0))],)}
        one = slowest | {"decay_weights": None, "onsets": 1, "onset_weights": None}
        python = self.python._replace(numeric=self.python.numeric and self.numeric._steady)
        return SteadyTrain.model_construct(None, **dict(self) | one | {"python": python})

    @property
    def _wandering(self) -> Wandering:
        python = self.python._replace(numeric=self.python.numeric and self.numeric._wandering)
        return Wandering.model_construct(None, **dict(self) | {"python": python})

    @property
    def unlike_a_comb(self) -> str:
        return self._wandering.unlike_a_comb

    @property
    def counts(self) -> tuple[int, int]:
        return super().counts[0], 1 + self._wandering.counts[1]

    def log_weights(self) -> Tensor:
        chance = vector([self.p_steady])
        halves = [
            super().log_weights() + pt.log(chance),
            self._wandering.log_weights() + pt.log1p(-chance),
        ]
        return pt.concatenate(halves, axis=1)

    def labels(self, f0_hz: Tensor, timbre: Tensor, shape: Tensor) -> dict[str, Tensor]:
        steady = self._steady.labels(f0_hz, timbre, 0 * shape)
        wandering = self._wandering.labels(f0_hz, timbre, pt.maximum(shape - 1, 0))
        labels = {k: pt.switch(shape > 0, v, steady.get(k, 0.0)) for k, v in wandering.items()}
        return labels | {"is_steady": pt.eq(shape, 0).astype("int64")}

    @property
    def broadest(self) -> slice:
        return slice(None)

    def matrix(
        self, window: Window, f0_hz: Tensor, timbre: Any, shape: Any, lowest_hz: float
    ) -> Tensor:
        def steady() -> Tensor:
            return self._steady.matrix(window, f0_hz, timbre, 0, lowest_hz)

        def wandering() -> Tensor:
            return self._wandering.matrix(
                window, f0_hz, timbre, pt.maximum(shape - 1, 0), lowest_hz
            )

        if isinstance(shape, int):
            return wandering() if shape else steady()
        return pt.switch(shape > 0, wandering(), steady())

    def at(self, window: Window, f0_hz: float, negligible: float = 1e-16) -> Either:
        return Either(self._steady.at(window, f0_hz, negligible), self._wandering.at(window, f0_hz))

    def spectrum(self, window: Window, f0_hz: float) -> Spectrum:
        return Spectra(self.lines(window, f0_hz), partial(self._wandering.spectrum, window, f0_hz))

    def check(self, window: Window) -> None:
        self._steady.check(window)


@dataclass(frozen=True, eq=False)
class Either(Covariances):
    """One form's only shape, and then another's shapes."""

    first: Covariances
    rest: Covariances

    def of(self, shape: int) -> tuple[Covariances, int]:
        """The form that has a shape, and its number there."""
        return (self.rest, shape - 1) if shape else (self.first, 0)

    def size(self, timbre: int) -> int:
        return self.first.size(timbre)

    @cached_property
    def exact(self) -> Covariances:
        return self if self.rest.exact is self.rest else Either(self.first, self.rest.exact)

    @property
    def rough(self) -> Covariances:
        return Either(self.first, self.rest.rough)

    def families(self, noise: Noise, powers: Array, log_weights: Array) -> Iterator[Family]:
        yield from self.first.families(noise, powers, log_weights[..., :1])
        yield from self.rest.families(noise, powers, log_weights[..., 1:])

    def factor(self, timbre: int, shape: int) -> tuple[Basis, Array]:
        form, own = self.of(shape)
        return form.factor(timbre, own)
