"""Pieces: a model's elementwise formulas, each written once as a PyTensor expression.

The PyMC graphs are built from them, and the fast solver runs and differentiates the same ones.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph

from ..arrays import Array
from .interpreter import Tensor, compile_graph
from .variables import replaced, roots, starting_values

Piece = Callable[..., Tensor]
"""An elementwise function from PyTensor variables to a PyTensor expression."""


@dataclass(frozen=True, eq=False)
class Traced:
    """A user's piece as it was when traced, so that no cache can outlive a redefinition."""

    inputs: tuple[Tensor, ...]
    output: Tensor

    @classmethod
    def of(cls, name: str, piece: Piece, arguments: Sequence[str], form: str = "") -> Traced:
        """Trace a function on scalars, and refuse it with the cause if that fails."""
        inputs = tuple(map(pt.dscalar, arguments))
        form = form or f"a function of ({', '.join(arguments)}) written with pytensor.tensor"
        try:
            output = pt.as_tensor(piece(*inputs))
        except Exception as error:
            raise ValueError(f"the {name} must be {form}; tracing it raised {error!r}") from error
        if output.ndim != 0 or not output.dtype.startswith("float"):
            raise ValueError(
                f"the {name} must be {form}, with one real value for each input; "
                "if it uses a variable that has a shape, index it"
            )
        return cls(inputs, output)

    @classmethod
    def of_density(cls, distribution: Any) -> Traced:
        """The log density of a PyMC distribution for the period."""
        import pymc as pm

        form = "one PyMC distribution, such as pm.LogNormal.dist(-5, 1)"
        return cls.of("period", partial(pm.logp, distribution, warn_rvs=False), ["period_s"], form)

    def __call__(self, *arguments: Tensor) -> Tensor:
        values = [pt.as_tensor(argument).astype("float64") for argument in arguments]
        result = vectorize_graph(self.output, dict(zip(self.inputs, values, strict=True)))
        return result + sum(map(pt.zeros_like, values))

    @cached_property
    def variables(self) -> list[Tensor]:
        """The PyMC variables that it uses."""
        return [root for root in roots([self.output]) if root not in self.inputs]

    def given(self, values: Mapping[Tensor, Any] | None = None) -> Traced:
        """With its variables replaced: by default, with their starting values."""
        values = starting_values(self.variables) if values is None else values
        return Traced(self.inputs, replaced(self.output, values)) if self.variables else self


def require(holds: Array, name: str, rule: str, **points: Array) -> None:
    """Refuse a piece that breaks a rule, and say where it first does."""
    if not holds.all():
        first = np.argmin(holds)
        at = ", ".join(
            f"{k} = {np.broadcast_to(v, holds.shape).flat[first]:g}" for k, v in points.items()
        )
        raise ValueError(f"the {name} must be {rule}, and is not at {at}")


@lru_cache(maxsize=16)
def slope_of(piece: Piece, argument: int) -> Piece:
    """The derivative of an elementwise piece in an argument, which must have the full shape."""
    return lambda *inputs: pytensor.grad(piece(*inputs).sum(), inputs[argument])


@lru_cache(maxsize=128)
def _compiled(piece: Piece, patterns: tuple[tuple[bool, ...], ...]) -> Callable[..., Array]:
    """For arguments that have one value along the marked axes, whose terms are then worked out once."""
    inputs = [pt.tensor(dtype="float64", shape=[1 if one else None for one in p]) for p in patterns]
    return compile_graph(inputs, piece(*inputs))


def evaluate(piece: Piece, *arguments: Array | float) -> Array:
    """Apply an elementwise piece to arrays, with broadcasting."""
    shape = np.broadcast(*arguments).shape
    arrays = [np.array(argument, float, ndmin=max(len(shape), 1)) for argument in arguments]
    run = _compiled(piece, tuple(tuple(size == 1 for size in array.shape) for array in arrays))
    return (np.zeros(shape) + run(*arrays)).reshape(shape)
