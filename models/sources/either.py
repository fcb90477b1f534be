"""A source that is one of several kinds: its table's own, or one of that table's alternatives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pydantic import ValidationError, model_validator

from ..arrays import Array
from ..covariances.forms import Covariances
from ..covariances.gaussians import Family
from ..covariances.noise import Noise
from ..covariances.partials import Basis
from ..fields import explain, stale_keys
from ..part import Window, vector
from ..symbolic.interpreter import Tensor
from .from_zero import TrainFromZero
from .impulse_response import WANDERING_KEYS, ImpulseResponse
from .source import Source
from .steady import SteadyTrain
from .wandering import Pulsing, Wandering


def built_in_source(keys: dict[str, Any]) -> type[ImpulseResponse]:
    """The part that a table's keys stand for."""
    if keys.get("alternatives"):
        return OneOf
    if keys.get("train") == "from-zero":
        return TrainFromZero
    return Wandering if any(np.any(keys.get(key)) for key in WANDERING_KEYS) else SteadyTrain


class OneOf(ImpulseResponse):
    """Its timbres are those of each kind in turn. Shapes that a kind lacks have no weight."""

    @model_validator(mode="after")
    def _has_sound_kinds(self) -> Self:
        if sum(one.probability for one in self.alternatives) >= 1:
            raise ValueError("the probabilities of the alternatives must sum to less than 1")
        if not all(kind.linewidth for kind in self.kinds[1:]):
            raise ValueError("an alternative needs an aperiodicity_percent above 0")
        return self

    def may_vary(self, key: str) -> bool:
        return key not in Wandering.fixed_keys

    @property
    def kinds(self) -> tuple[Source, ...]:
        if self.python.numeric is None:
            return _kinds(self)
        kinds = []
        for kind, changes in zip(self.numeric.kinds, _changes(self), strict=True):
            python = self.python.without({*changes, *stale_keys(changes)})._replace(numeric=kind)
            free = {
                key: getattr(self, key) for key, _ in python.free if key not in self.piece_names
            }
            kinds.append(kind.model_copy(update=free | {"python": python}))
        return tuple(kinds)

    @property
    def counts(self) -> tuple[int, int]:
        timbres, shapes = zip(*(kind.counts for kind in self.kinds), strict=True)
        return sum(timbres), max(shapes)

    def log_weights(self) -> Tensor:
        others = [one.probability for one in self.alternatives]
        blocks = []
        for kind, chance in zip(self.kinds, np.log([1 - sum(others), *others]), strict=True):
            lacking = np.full((kind.counts[0], self.counts[1] - kind.counts[1]), -np.inf)
            blocks.append(pt.concatenate([kind.log_weights() + chance, lacking], axis=1))
        return pt.concatenate(blocks)

    def _placed(self, timbre: Tensor, shape: Tensor) -> tuple[Tensor, list[tuple[Any, ...]]]:
        """A component's kind, and for each kind its nearest timbre and shape."""
        places = [
            (kind, pt.clip(timbre - rows.start, 0, kind.counts[0] - 1), shape % kind.counts[1])
            for kind, (rows, _) in zip(self.kinds, self.places, strict=True)
        ]
        return pt.ge(timbre, [rows.stop for rows, _ in self.places]).sum(), places

    def labels(self, f0_hz: Tensor, timbre: Tensor, shape: Tensor) -> dict[str, Tensor]:
        which, places = self._placed(timbre, shape)
        each = [kind.labels(f0_hz, *place) for kind, *place in places]
        names = dict.fromkeys(name for labels in each for name in labels)
        found = {name: vector([one.get(name, 0.0) for one in each])[which] for name in names}
        return found | {"alternative": which}

    @property
    def broadest(self) -> Array:
        mask = np.ones(self.counts, bool)
        for kind, place in zip(self.kinds, self.places, strict=True):
            mask[place] = False
            mask[place][:, kind.broadest] = True
        return mask

    @property
    def linewidth(self) -> float:
        return max(kind.linewidth for kind in self.kinds)

    @property
    def unlike_a_comb(self) -> str:
        return "alternatives"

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
        import pymc as pm

        which, places = self._placed(timbre, shape)
        sounds = [
            kind.declare(window, f0_hz, own, its, power, lowest_hz, f"{name}_{number}")
            for number, (kind, own, its) in enumerate(places)
        ]
        return pm.Deterministic(name, pt.stack(sounds)[which], dims="time")

    def at(self, window: Window, f0_hz: float, negligible: float = 1e-16) -> Either:
        own, *others = self.kinds
        spectral = (Pulsing(kind, window, f0_hz) for kind in others)
        return Either([own.at(window, f0_hz, negligible), *spectral], self)

    def check(self, window: Window) -> None:
        self.kinds[0].check(window)


def _changes(source: OneOf) -> list[dict[str, Any]]:
    return [{}, *(one.changes for one in source.alternatives)]


@lru_cache(maxsize=32)
def _kinds(source: OneOf) -> tuple[Source, ...]:
    kinds = []
    for number, changes in enumerate(_changes(source)):
        stale = stale_keys(changes) | {"alternatives"}
        keys = {key: value for key, value in source if key not in stale} | changes
        keys["python"] = source.python.without({*stale, *changes})
        try:
            kinds.append(built_in_source(keys).model_validate(keys))
        except ValidationError as error:
            cause = explain(error.errors()[0], {"impulse_response": ImpulseResponse})
            raise ValueError(f"alternative {number}: {cause}" if number else cause) from None
    return tuple(kinds)


@dataclass(frozen=True, eq=False)
class Either(Covariances):
    """The form of each of a source's kinds."""

    forms: list[Covariances]
    source: Source

    def of(self, timbre: int) -> tuple[Covariances, int]:
        """The form that has a timbre, and its number there."""
        kind, own = self.source.kind_of(timbre)
        return self.forms[kind], own

    def size(self, timbre: int) -> int:
        """Alternatives count for nothing, since they are scored by their spectra."""
        form, own = self.of(timbre)
        return form.size(own) if form.exact is form else 0

    @cached_property
    def exact(self) -> Covariances:
        forms = [form.exact for form in self.forms]
        return self if forms == self.forms else Either(forms, self.source)

    @property
    def rough(self) -> Covariances:
        return Either([form.rough for form in self.forms], self.source)

    def families(self, noise: Noise, powers: Array, log_weights: Array) -> Iterator[Family]:
        for form, place in zip(self.forms, self.source.places, strict=True):
            yield from form.families(noise, powers, log_weights[:, *place])

    def factor(self, timbre: int, shape: int) -> tuple[Basis, Array]:
        form, own = self.of(timbre)
        return form.factor(own, shape)
