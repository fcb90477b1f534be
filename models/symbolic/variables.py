"""PyMC variables among a model's settings: finding them, and giving them values."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import clone_replace
from pytensor.tensor.random.type import RandomType

from ..arrays import Array
from .interpreter import Tensor, value_of


def holds_tensor(value: Any) -> bool:
    """Whether a setting is a PyTensor variable, or a list with one in it."""
    return any(
        isinstance(v, Variable) for v in (value if type(value) in (list, tuple) else [value])
    )


def _is_random(variable: Tensor) -> bool:
    inputs = variable.owner.inputs if variable.owner else []
    return any(isinstance(one.type, RandomType) for one in inputs)


def roots(expressions: Iterable[Tensor]) -> list[Tensor]:
    """The random variables, data and inputs on which some expressions depend, in a fixed order."""
    todo, seen, found = list(expressions)[::-1], set(), []
    while todo:
        if (variable := todo.pop()) in seen or isinstance(variable, Constant):
            continue
        seen.add(variable)
        if variable.owner is None or _is_random(variable):
            found.append(variable)
        else:
            todo += variable.owner.inputs[::-1]
    return found


def starting_values(variables: Iterable[Tensor]) -> dict[Tensor, Array]:
    """Where a sampler would start each of some `roots`: at its `initval`, or amid its prior."""
    return {variable: _start(variable) for variable in variables}


def _start(variable: Tensor) -> Array:
    if isinstance(variable, SharedVariable):
        return variable.get_value()
    if variable.owner is None:
        raise ValueError(f"'{variable}' has no value: use a PyMC variable, pm.Data or a number")
    import pymc as pm
    from pymc.distributions.distribution import support_point

    model = pm.Model.get_context(error_if_none=False)
    chosen = model.rvs_to_initial_values.get(variable) if model is not None else None
    point = support_point(variable)
    middle = value_of(point, starting_values(roots([point])))
    return middle if chosen is None or isinstance(chosen, str | Variable) else chosen + 0 * middle


def replaced(expression: Tensor, replacements: Mapping[Tensor, Any]) -> Tensor:
    """An expression with some of its `roots` replaced, by other expressions or by numbers."""
    used = {
        root: new
        if isinstance(new, Variable)
        else root.type.filter_variable(np.array(new, root.dtype))
        for root in roots([expression])
        if (new := replacements.get(root)) is not None
    }
    return clone_replace(expression, used) if used else expression
