"""What every part of a model is: settings, any of which may be a PyMC variable, and formulas."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pytensor.tensor as pt
from pydantic import Field, InstanceOf, model_validator
from pytensor.gradient import disconnected_grad

from .arrays import Array
from .fields import Section
from .symbolic.interpreter import Tensor, value_of
from .symbolic.pieces import Traced
from .symbolic.variables import holds_tensor, replaced, roots, starting_values

POWER = 20.0
"""Mean square to which a sound is scaled, and which the prior expects."""

_NOT_PRIOR = "is not a number of this prior, so it cannot hold PyMC or shared variables"

_VECTORS = ("weights", "density")
"""Settings that are vectors by nature. For any other, a vector is more likely a missing index."""


class Window(NamedTuple):
    """The stretch of time that a model is of."""

    samples: int
    rate_hz: int

    @property
    def time_s(self) -> Array:
        """The time of each sample."""
        return np.arange(self.samples) / self.rate_hz


class FromPython(NamedTuple):
    """What a part holds that no file can.

    Attributes
    ----------
    pieces
        The user's own formulas by name, with numbers in place of any variables.
    free
        The settings and pieces that hold variables, as they were given.
    numeric
        In a symbolic copy, the part that it was made from.
    """

    pieces: tuple[tuple[str, Traced], ...] = ()
    free: tuple[tuple[str, Any], ...] = ()
    numeric: Any = None

    def without(self, keys: Any) -> FromPython:
        """With no variables for these keys."""
        return self._replace(free=tuple(item for item in self.free if item[0] not in keys))


def with_numbers(keys: dict[str, Any]) -> dict[str, Any]:
    """A table's keys with each variable set aside, and its starting value in its place."""
    python, numbers = keys.get("python", FromPython()), {}
    for key, value in keys.items():
        if holds_tensor(value):
            is_list = isinstance(value, list | tuple)
            tensors = [pt.as_tensor(one) for one in (value if is_list else [value])]
            if (ndim := max(t.ndim for t in tensors)) > (not is_list and key.endswith(_VECTORS)):
                raise ValueError(
                    f"{key} takes one number, or a list to integrate over, but was given a variable "
                    f"of {ndim} dimensions; index it, as in x[i]"
                )
            tensor = (pt.stack(tensors) if is_list else tensors[0]).astype("float64")
            numbers[key] = value_of(tensor, starting_values(roots([tensor]))).tolist()
            python = python._replace(free=(*python.without([key]).free, (key, tensor)))
    return keys | numbers | {"python": python} if numbers else keys


class Part(Section):
    """One table of a spec, with the formulas that its settings are for.

    A setting that was given as a PyMC variable holds that variable's starting value, so that the solver
    only ever sees numbers. `symbolic` gives a copy whose formulas follow the variables.
    """

    fixed_keys: ClassVar[tuple[str, ...]] = ()
    """Settings that decide sizes or the response, and so cannot be variables."""

    piece_names: ClassVar[tuple[str, ...]] = ()
    """The formulas of its own that a user may replace."""

    python: Annotated[InstanceOf[FromPython], Field(exclude=True, repr=False)] = FromPython()

    @model_validator(mode="before")
    @classmethod
    def _set_variables_aside(cls, keys: Any) -> Any:
        return with_numbers(keys) if isinstance(keys, dict) else keys

    @model_validator(mode="after")
    def _may_vary(self) -> Self:
        for key, _ in self.python.free:
            if not self.may_vary(key):
                raise ValueError(f"{key} {_NOT_PRIOR}")
        return self

    def may_vary(self, key: str) -> bool:
        """Whether a setting or a piece may hold a variable."""
        return key not in self.fixed_keys

    def uses(self, name: str) -> bool:
        """Whether it has a use for a setting or a piece."""
        return name in (*type(self).model_fields, *self.piece_names)

    def is_free(self, *keys: str) -> bool:
        """Whether any of these settings or pieces holds a variable."""
        return any(key in keys for key, _ in self.python.free)

    def piece(self, name: str) -> Traced | None:
        """The user's own formula, if there is one."""
        return dict(self.python.pieces).get(name)

    def with_piece(self, name: str, piece: Traced) -> Self:
        """A copy with one of the user's own formulas."""
        pieces = tuple((dict(self.python.pieces) | {name: piece.given()}).items())
        free = (*self.python.without([name]).free, *[(name, piece)] * bool(piece.variables))
        if piece.variables and not self.may_vary(name):
            raise ValueError(f"the {name} {_NOT_PRIOR}")
        return self.model_copy(update={"python": FromPython(pieces, free)})

    def check(self, window: Window) -> None:
        """Refuse, with the cause, formulas of the user's own that the engines could not follow."""

    def check_window(self, window: Window) -> None:
        """Refuse a window or a rate that it cannot take."""

    @property
    def variables(self) -> list[Tensor]:
        """The PyMC variables on which it depends."""
        found = (v.variables if isinstance(v, Traced) else roots([v]) for _, v in self.python.free)
        return list(dict.fromkeys(root for some in found for root in some))

    @property
    def numeric(self) -> Self:
        """Itself, with numbers for settings even if it is a symbolic copy. Sizes come from this."""
        return self.python.numeric or self

    def _given(self, values: Mapping[Tensor, Any]) -> tuple[dict[str, Tensor], FromPython]:
        pieces, settings = dict(self.python.pieces), {}
        for key, value in self.python.free:
            if isinstance(value, Traced):
                pieces[key] = value.given(values)
            else:
                settings[key] = replaced(value, values)
        return settings, FromPython(tuple(pieces.items()))

    def with_values(self, values: Mapping[Tensor, Any]) -> Self:
        """A copy with these values in place of its variables."""
        settings, python = self._given(starting_values(self.variables) | dict(values))
        numbers = {key: value_of(tensor).tolist() for key, tensor in settings.items()}
        return self.model_validate(dict(self) | numbers | {"python": python})

    def with_tensors(self, **settings: Any) -> Self:
        """A symbolic copy with some more settings replaced."""
        free = (*self.python.free, *settings.items())
        python = self.python._replace(free=free, numeric=self.numeric)
        return self.model_copy(update=settings | {"python": python})

    def symbolic(self, replacements: Mapping[Tensor, Tensor] | None = None) -> Self:
        """A copy whose settings are its variables, or stand-ins for them. It is not validated."""
        settings, python = self._given(replacements or {})
        for key, tensor in settings.items():
            if isinstance(numbers := getattr(self, key), tuple):
                settings[key] = tuple(
                    tensor[i] if tensor.ndim else tensor for i in range(len(numbers))
                )
        python = python._replace(free=self.python.free, numeric=self)
        return self.model_copy(update=settings | {"python": python})


def vector(values: Any) -> Tensor:
    """A setting's numbers or variables, as one tensor of doubles."""
    if not holds_tensor(values):
        return pt.as_tensor(np.array(values, float))
    return pt.stack([v if holds_tensor(v) else np.float64(v) for v in values])


def log_shares(weights: Any, count: int) -> Tensor:
    """Relative weights, which are equal by default, as log probabilities."""
    shares = vector(weights or [1.0] * count)
    return pt.log(shares / shares.sum())


def check_weights(name: str, weights: tuple[float, ...] | None, count: int, of: str) -> None:
    """Refuse a list that does not have one value for each of something."""
    if weights is not None and len(weights) != count:
        raise ValueError(f"{name} has {len(weights)} values, but there are {count} {of}")


def log_total(terms: Tensor) -> Tensor:
    """log Σ exp over the last axis. PyTensor's own is stable only once it has been compiled."""
    top = pt.maximum(disconnected_grad(terms).max(axis=-1), np.float64(-1e300))
    return top + pt.log(pt.exp(terms - top[..., None]).sum(axis=-1))
