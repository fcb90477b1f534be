"""Values of one setting of the spec, at each of which a Bayesian listener hears every sound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...models.arrays import Array
from .observers import Listener, Observer

_MOST_VALUES = 30


@dataclass(frozen=True)
class SettingGrid:
    """`key` is a table and a key in it, such as ``ear.noise_sd``."""

    key: str
    values: tuple[float, ...]

    @classmethod
    def of(cls, given: str | Mapping[str, Sequence[float]]) -> SettingGrid:
        """From ``"ear.noise_sd=0.5,1,2"``, or from ``{"ear.noise_sd": [0.5, 1, 2]}``."""
        try:
            key, _, text = str(given).partition("=")
            ((key, listed),) = (
                given.items() if isinstance(given, Mapping) else [(key, text.split(","))]
            )
            values = tuple(sorted({float(value) for value in listed}))
        except ValueError, TypeError:
            values = ()
        if (
            not 2 <= len(values) <= _MOST_VALUES
            or key.count(".") != 1
            or not np.isfinite(values).all()
        ):
            raise ValueError(
                f"a setting to fit is one key with 2 to {_MOST_VALUES} numbers, "
                f"such as ear.noise_sd=0.5,1,2: not {given}"
            )
        if key.startswith(("task.", "track.", "sources.")):
            raise ValueError(f"{key} does not move a sound's posterior, so it cannot be fitted")
        return cls(key.strip(), values)

    def at(self, position: Array) -> Array:
        """The setting between its values, which is geometric if they are all positive."""
        if self.values[0] > 0:
            return np.exp(np.interp(position, range(len(self.values)), np.log(self.values)))
        return np.interp(position, range(len(self.values)), self.values)

    def variants(self, observer: Observer) -> list[Observer]:
        """One for each value. A rival has no spec, and stays as it is."""
        if not isinstance(observer, Listener):
            return [observer]
        table, key = self.key.split(".")
        if table == "ear" and not observer.spec.ear.is_noisy:
            raise ValueError(f"{self.key} cannot be fitted for '{observer.name}', which has no ear")
        names = {value: f"{observer.name} {self.key}={value:.10g}" for value in self.values}
        edits = {name: {table: {key: int(v) if v.is_integer() else v}} for v, name in names.items()}
        return [Listener(name, observer.spec.overlaid(own, name)) for name, own in edits.items()]
