"""Run small PyTensor graphs on NumPy.

Compiling a piece would take seconds, and PyTensor's own Python mode takes twenty times as long a
call as this, all of it holding the interpreter's lock.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.traversal import io_toposort
from pytensor.scalar.math import Softplus
from pytensor.tensor.elemwise import Elemwise


def _step(node: Apply) -> Callable[..., Any]:
    """A function from a node's inputs to its outputs: the NumPy ufunc, if that is all it is."""
    scalar = node.op.scalar_op if isinstance(node.op, Elemwise) else None
    if isinstance(scalar, Softplus):
        return lambda value: [np.logaddexp(0.0, value)]
    ufunc = getattr(np, (getattr(scalar, "nfunc_spec", None) or [""])[0], None)
    if isinstance(ufunc, np.ufunc) and node.outputs[0].dtype == "float64":
        apply = partial(ufunc, dtype=float)
        if ufunc.nin == 2:
            return lambda *values: [reduce(apply, values)]
        return lambda value: [apply(value)]
    node.op.prepare_node(node, None, None, "py")

    def perform(*values: Any) -> list[Any]:
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        node.op.perform(
            node, [np.asarray(v) if isinstance(v, np.generic) else v for v in values], storage
        )
        return [cell[0] for cell in storage]

    return perform


def compile_graph(inputs: list[Any], outputs: Any) -> Callable[..., Any]:
    """A function of the inputs' values, which gives one array or a list, as `outputs` is."""
    wanted = outputs if isinstance(outputs, list) else [outputs]
    nodes = io_toposort(inputs, wanted)
    used = [*wanted, *(variable for node in nodes for variable in node.inputs)]
    fixed = {variable: variable.data for variable in used if isinstance(variable, Constant)}
    shared = [v for v in used if isinstance(v, SharedVariable) and v not in inputs]
    fixed |= {variable: variable.get_value() for variable in shared}  # a PyMC model's dims
    steps = []
    for node in nodes:
        if all(variable in fixed for variable in node.inputs):
            fixed.update(
                zip(node.outputs, _step(node)(*(fixed[v] for v in node.inputs)), strict=True)
            )
        else:
            steps.append((_step(node), node.inputs, node.outputs))

    def run(*arguments: Any) -> Any:
        values = dict(fixed)
        for variable, value in zip(inputs, arguments, strict=True):
            is_random = isinstance(value, np.random.Generator)
            values[variable] = value if is_random else np.asarray(value, variable.dtype)
        for step, takes, gives in steps:
            values.update(zip(gives, step(*[values[variable] for variable in takes]), strict=True))
        results = [values[variable] for variable in wanted]
        return results if isinstance(outputs, list) else results[0]

    return run
