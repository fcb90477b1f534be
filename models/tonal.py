"""Priors over the period that favour some pitch classes: those of a key, or those that MUSACT expects."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pytensor.tensor as pt
from pydantic import AfterValidator, Field

from .arrays import Array
from .beliefs import CENT, Belief, Memory
from .fields import AS_TUPLE, Positive, number
from .keys import KEYS, PROBE_TONES, SCALES, indicator, key_number
from .musact import KEPT, UNITS, WIRED
from .period import OverFixed
from .symbolic.interpreter import Tensor
from .symbolic.pieces import evaluate

_C_HZ, _CLASSES = 440 * 2 ** (-9 / 12), np.arange(12.0)
_AT_REST = 0.001
"""What each tone gets from the keys before any sound: about what one heard tone adds."""


class Tonal(OverFixed):
    """A fixed prior, times a bell around each equally tempered note, with a weight for its pitch class."""

    tuning_cents: Annotated[float, number(-100, 100)] = 0.0
    width_cents: Annotated[float, number(5, 100)] = 30.0

    def class_weights(self) -> Tensor:
        """From C upwards."""
        raise NotImplementedError

    def bell(self, log_f0: Tensor, pitch_class: Tensor) -> Tensor:
        """The height of a pitch class's bell."""
        cents = (log_f0 - np.log(_C_HZ)) / CENT - self.tuning_cents - 100 * pitch_class
        return pt.exp(-0.5 * (((cents + 600) % 1200 - 600) / self.width_cents) ** 2)

    def preference(self, log_f0: Tensor) -> Tensor:
        """What multiplies the fixed prior."""
        return (self.bell(log_f0[..., None], pt.as_tensor(_CLASSES)) * self.class_weights()).sum(
            axis=-1
        )

    def log_shape(self, period_s: Tensor) -> Tensor:
        return self.log_fixed(period_s) + pt.log(self.preference(-pt.log(period_s)))


class Key(Tonal):
    """Notes outside the key's scale share `p_out_of_key`. On each side, listeners' ratings share it out."""

    fixed_keys = (*Tonal.fixed_keys, "key")

    key: Annotated[str, AfterValidator(lambda name: KEYS[key_number(name)])]
    p_out_of_key: Annotated[float, number(1e-6, 1 - 1e-6)] = 0.05

    def class_weights(self) -> Tensor:
        mode, tonic = divmod(key_number(self.key), 12)
        inside = indicator(SCALES[mode])
        shares = np.roll(PROBE_TONES[mode] * [inside, 1 - inside], tonic, axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        return pt.as_tensor(shares[0] + self.p_out_of_key * pt.as_tensor(shares[1] - shares[0]))


class Expectation(Tonal):
    """Each pitch class weighs what MUSACT's keys send down to it, to the power of `sharpness`."""

    fixed_keys = (*Tonal.fixed_keys, "activations")

    sharpness: Annotated[float, number(0, 50)] = 5.0
    """Fitted to folk songs by `benchmarks/melodies.py`."""
    step_s: Positive = 0.25
    activations: Annotated[
        tuple[Annotated[float, number(0, 1e6)], ...],
        AS_TUPLE,
        Field(min_length=UNITS, max_length=UNITS),
    ] = (0.0,) * UNITS

    def class_weights(self) -> Tensor:
        return pt.as_tensor(_relative(np.array(self.activations))) ** self.sharpness

    def memory(self) -> Memory:
        return _Activations(self, np.array(self.activations))


def _relative(activations: Array) -> Array:
    expected = WIRED.expected(activations) + _AT_REST
    return expected / expected.mean()


@dataclass(frozen=True, eq=False)
class _Activations(Memory):
    part: Expectation
    values: Array
    keeps_anything = True

    def _shares(self, belief: Belief) -> Array:
        heights = evaluate(self.part.bell, belief.log_f0[:, None], _CLASSES)
        return heights / heights.sum(axis=1, keepdims=True)

    @property
    def _weights(self) -> Array:
        return _relative(self.values) ** self.part.sharpness

    def weighed(self, alone: Belief) -> Belief:
        return alone.times(self._shares(alone) @ self._weights)

    def after(self, alone: Belief, weight: float = 1.0) -> Memory:
        tones = weight * self.weighed(alone).chances @ self._shares(alone)
        return replace(self, values=KEPT * self.values + WIRED.spread(tones)[0])

    def later(self, pause_s: float) -> Memory:
        return replace(self, values=self.values * KEPT ** (pause_s / self.part.step_s))

    def steps(self, first: Belief, second: Belief, pause_s: float = 0.0) -> tuple[Array, Array]:
        then = self.after(first).later(pause_s)
        return super().steps(self.weighed(first), then.weighed(second))

    def as_settings(self) -> dict[str, object]:
        return {"activations": self.values.tolist()}
