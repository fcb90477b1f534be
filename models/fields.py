"""The kinds of value that a spec's keys take."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    WrapValidator,
    model_validator,
)

from .messages import hint


def _as_tuple(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


def number(low: float, high: float) -> Any:
    """A real number in a closed range: never text, a boolean or NaN."""
    return Field(ge=low, le=high, strict=True)


def _as_int(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


LARGEST = 1e100
"""Of any finite setting, so that sums and squares of settings are finite too."""

Positive = Annotated[float, Field(gt=0, le=LARGEST, strict=True)]
Whole = Annotated[int, Field(ge=1, strict=True), BeforeValidator(_as_int)]
Count = Annotated[Whole, Field(le=512)]
AS_TUPLE = BeforeValidator(_as_tuple)
OneOrMore = (AS_TUPLE, Field(min_length=1))
Positives = Annotated[tuple[Positive, ...], *OneOrMore]


class Section(BaseModel):
    """One table of a spec file."""

    model_config = ConfigDict(frozen=True, extra="forbid")


_DEPENDENTS = {
    "snr_db": ["snr_weights"],
    "prior": ["median_hz", "sd_octaves", "weights", "table_hz", "table_density"],
    "decay_periods": ["decay_ms", "decay_weights"],
    "decay_ms": ["decay_weights"],
    "onsets": ["onset_weights"],
    "stiffness": ["stiffness_weights"],
    "centroid_scale": ["centroid_weights"],
    "odd_db": ["odd_weights"],
}


def stale_keys(changed: Iterable[str]) -> set[str]:
    """The keys that are not inherited once those that they qualify are set anew."""
    return {key for one in changed for key in _DEPENDENTS.get(one, ())}


class Distribution(BaseModel):
    """A PyMC distribution by name, with its parameters as further keys.

    It is integrated over by `nodes` quantiles of equal mass, which every view of the model shares.
    """

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, Annotated[float, Field(strict=True, allow_inf_nan=False)]]

    distribution: str
    nodes: Count = 9

    @property
    def parameters(self) -> dict[str, float]:
        """What the distribution's ``dist`` is given."""
        return self.__pydantic_extra__


Uncertain = tuple[float, ...] | Distribution


def count_of(setting: Uncertain) -> int:
    """How many values are integrated over, which takes no PyMC to say."""
    return len(setting) if isinstance(setting, tuple) else setting.nodes


def values_of(setting: Uncertain) -> tuple[float, ...]:
    """The values that are integrated over."""
    if isinstance(setting, tuple):
        return setting
    from .quantiles import quantiles

    return quantiles(setting.distribution, tuple(setting.parameters.items()), setting.nodes)


@dataclass(frozen=True)
class _Within:
    """Validates an `Uncertain`. A distribution's nodes are checked later, once they have been counted."""

    low: float
    high: float

    @cached_property
    def _numbers(self) -> Any:
        one = Annotated[float, number(self.low, self.high)]
        return TypeAdapter(Annotated[tuple[one, ...], *OneOrMore])

    def __call__(self, value: Any, _: Any) -> Uncertain:
        if isinstance(value, dict | Distribution):
            return Distribution.model_validate(value)
        values = self._numbers.validate_python(value)
        if any(LARGEST < one < math.inf for one in values):
            raise ValueError(f"a value must be at most {LARGEST:g}, or inf")
        return values


def uncertain(low: float, high: float) -> WrapValidator:
    """One number, a list of them, or a distribution, whose values all lie in a range."""
    return WrapValidator(_Within(low, high))


def check_distributions(name: str, section: Section) -> None:
    """Refuse a table's distributions if they are impossible, or reach out of their keys' ranges."""
    for key, value in section:
        if isinstance(value, Distribution):
            within = type(section).model_fields[key].metadata[-1].func
            try:
                first, *_, last = values_of(value) * 2
            except ValueError as error:
                raise ValueError(f"{name}.{key}: {error}") from None
            if first < within.low or last > within.high:
                raise ValueError(
                    f"{name}.{key}: the distribution's nodes run from {first:.3g} to {last:.3g}, "
                    f"but must lie between {within.low:g} and {within.high:g}"
                )


class Table(Section):
    """Values at some frequencies. It is linear in log frequency between them, and level beyond."""

    hz: Positives
    values: Annotated[tuple[Annotated[float, Field(strict=True)], ...], *OneOrMore]

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if len(self.hz) != len(self.values) or any(a >= b for a, b in pairwise(self.hz)):
            raise ValueError("a table needs `hz` in rising order, and as many `values`")
        return self


OverFrequency = float | Table


def over_frequency(low: float, high: float) -> WrapValidator:
    """One number, or a table, whose values all lie in a range."""
    one: Any = TypeAdapter(Annotated[float, number(low, high)])

    def validate(value: Any, _: Any) -> OverFrequency:
        if not isinstance(value, dict | Table):
            return one.validate_python(value)
        for entry in (table := Table.model_validate(value)).values:
            one.validate_python(entry)
        return table

    return WrapValidator(validate)


def at_each(setting: OverFrequency, frequency_hz: np.ndarray) -> np.ndarray:
    """A setting's value at each frequency."""
    if isinstance(setting, Table):
        return np.interp(np.log(frequency_hz), np.log(setting.hz), setting.values)
    return np.full(frequency_hz.shape, setting)


def explain(error: Mapping[str, Any], tables: Mapping[str, type[Section]]) -> str:
    """One of pydantic's errors in plain words, given the tables whose keys it may suggest."""
    names = [part for part in error["loc"] if isinstance(part, str) and part.isidentifier()]
    key = ".".join(names)
    if error["type"] == "extra_forbidden":
        return f"unknown key '{key}'{_nearest_key(names, tables)}"
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "literal_error" and isinstance(error["input"], str):
        valid = re.findall("'(.+?)'", error["ctx"]["expected"])
        return f"{key} = {error['input']!r} is not a choice{hint(error['input'], valid)}"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    rule = error["msg"].removeprefix("Input ").replace(f"1{'0' * 100}", f"{LARGEST:g}")
    return f"{key} = {error['input']!r}: {rule}"


def _nearest_key(names: list[str], sections: Mapping[str, type[Section]]) -> str:
    """Suggest a key, preferring an exact name in another table to a likeness in this one."""
    tables = {
        name: [key for key, field in section.model_fields.items() if not field.exclude]
        for name, section in sections.items()
    }
    for table, keys in tables.items():
        if names[-1] in keys:
            return f"; did you mean '{table}.{names[-1]}'?"
    return hint(names[-1], tables.get(names[0], ["extends", "name", *tables]))
