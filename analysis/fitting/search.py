"""Moving some of a spec's numbers to where an objective is highest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from scipy import optimize

from ...inference.threads import Progress, quietly
from ...models.arrays import Array
from ...models.messages import hint
from ...models.spec import Spec

_STEP_DB, _STEP_DB_PER_OCTAVE, _STEP_FACTOR = 6.0, 2.0, 2.0
"""A step: added to a level or to a slope, and multiplying any other setting."""
_STEP_NATS = 0.5
_FURTHEST, _FINEST = 5.0, 0.05
"""In those steps: how far a setting may go, and how finely it is placed."""
_DIGITS = 3
_TRIALS = 15
"""The most evaluations, for each free number and one more."""


@dataclass(frozen=True)
class Free:
    """A setting whose finite numbers may all move."""

    table: str
    key: str
    start: Any

    @classmethod
    def of(cls, spec: Spec, name: str) -> Free:
        """By its key, which may have its table and a dot before it."""
        tables = spec.model_dump(include={*spec.parts, "track"} - {"ear"})
        places = {n: (t, k) for t in tables for k in tables[t] for n in (k, f"{t}.{k}")}
        if name not in places:
            raise ValueError(f"'{name}' is not a setting of the prior{hint(name, list(places))}")
        table, key = places[name]
        free = cls(table, key, tables[table][key])
        if np.asarray(free.start).dtype.kind != "f" or not free.size:
            raise ValueError(f"{name} cannot be fitted: the spec must give it finite, real numbers")
        if not (free.is_decibels or np.all(free.start)):
            raise ValueError(f"{name} is fitted by factors, so the spec must start it above 0")
        return free

    @property
    def is_decibels(self) -> bool:
        """Whether it moves by sums, and not by factors."""
        return not {"db", "nats"}.isdisjoint(self.key.split("_")) and "per_s" not in self.key

    @property
    def size(self) -> int:
        """How many of its numbers move."""
        return int(np.isfinite(self.start).sum())

    def moved(self, steps: Array, digits: int) -> Any:
        """Its value after a step for each of those, to so many figures."""
        values = np.array(self.start, ndmin=1)
        own = values[finite := np.isfinite(values)]
        step_db = _STEP_DB_PER_OCTAVE if "octave" in self.key else _STEP_DB
        step_db = _STEP_NATS if "nats" in self.key else step_db
        own = own + step_db * steps if self.is_decibels else own * _STEP_FACTOR**steps
        values[finite] = [float(f"{value:.{digits}g}") for value in own]
        return values.tolist() if np.ndim(self.start) else values.item()


def maximise(
    objective: Callable[[Spec], float],
    spec: Spec,
    free: Sequence[Sequence[Free]],
    progress: Progress = quietly,
) -> tuple[Spec, bool]:
    """The best spec by quadratic models (COBYQA), which need no gradient, and whether it settled there.

    The settings of each group in `free` take the same steps.
    """
    if any(len({one.size for one in group}) > 1 for group in free):
        raise ValueError("settings that move together must have as many numbers as each other")
    ends = np.cumsum([group[0].size for group in free])
    size, tried = int(ends[-1]), count()

    def spec_at(steps: Array, digits: int) -> Spec:
        # Every key is given again, lest a new value unset the weights that go with it.
        tables = {one.table: dict(getattr(spec, one.table)) for group in free for one in group}
        for group, own in zip(free, np.split(steps, ends[:-1]), strict=True):
            for one in group:
                tables[one.table][one.key] = one.moved(own, digits)
        return spec.edit(**tables)

    def cost(steps: Array) -> float:
        progress("fitting", next(tried), _TRIALS * (size + 1))
        try:
            candidate = spec_at(steps, 12)
        except ValueError:  # past a setting's limits
            return np.inf
        return -objective(candidate)

    options = {"maxfev": _TRIALS * (size + 1), "initial_tr_radius": 1.0, "final_tr_radius": _FINEST}
    bounds = [(-_FURTHEST, _FURTHEST)] * size
    found = optimize.minimize(cost, np.zeros(size), method="COBYQA", bounds=bounds, options=options)
    return spec_at(found.x, _DIGITS), bool(found.success and np.abs(found.x).max() < _FURTHEST)
