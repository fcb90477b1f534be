"""The kinds of value that a spec's keys take."""

import difflib
import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    WrapValidator,
)

Piece = Callable[..., Any]
"""An elementwise function from PyTensor variables to a PyTensor expression."""


class Pieces(NamedTuple):
    """A user's own formulas. Only Python can set them, so a spec file never runs code."""

    envelope: Piece | None = None
    kernel: Piece | None = None
    rectifier: Piece | None = None
    period: Piece | None = None


def hint(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    nearest = difflib.get_close_matches(word, list(valid), n=1, cutoff=0.5)
    return f"; did you mean '{nearest[0]}'?" if nearest else f"; choose from {', '.join(valid)}"


def printable(name: object) -> str:
    """A file's name as text, with any bytes that are not UTF-8 written as escapes."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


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
OneOrMore = (BeforeValidator(_as_tuple), Field(min_length=1))
Positives = Annotated[tuple[Positive, ...], *OneOrMore]


class Section(BaseModel):
    """One table of a spec file."""

    model_config = ConfigDict(frozen=True, extra="forbid")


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


def values_of(setting: tuple[float, ...] | Distribution) -> tuple[float, ...]:
    """The values that are integrated over."""
    if isinstance(setting, tuple):
        return setting
    from .quantiles import quantiles

    return quantiles(setting.distribution, tuple(setting.parameters.items()), setting.nodes)


def uncertain(low: float, high: float) -> WrapValidator:
    """One number, a list of them, or a distribution, whose values all lie in a range."""
    numbers: Any = TypeAdapter(
        Annotated[tuple[Annotated[float, number(low, high)], ...], *OneOrMore]
    )

    def validate(value: Any, _: Any, __: ValidationInfo) -> tuple[float, ...] | Distribution:
        if not isinstance(value, dict | Distribution):
            values = numbers.validate_python(value)
            if any(LARGEST < one < math.inf for one in values):
                raise ValueError(f"a value must be at most {LARGEST:g}, or inf")
            return values
        distribution = Distribution.model_validate(value)
        if not all(low <= node <= high for node in values_of(distribution)):
            first, *_, last = values_of(distribution) * 2
            raise ValueError(
                f"the distribution's nodes run from {first:.3g} to {last:.3g}, "
                f"but must lie between {low:g} and {high:g}"
            )
        return distribution

    return WrapValidator(validate)
