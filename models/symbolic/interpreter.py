"""Run small PyTensor graphs on NumPy.

Compiling a piece would take seconds, and PyTensor's own Python mode takes twenty times as long a
call as this, all of it holding the interpreter's lock.
"""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.traversal import graph_inputs, io_toposort
from pytensor.scalar.basic import Second
from pytensor.scalar.math import Softplus
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.random.type import RandomType

Tensor = Any


def _numpy(node: Apply) -> Callable[..., Any] | None:
    """The NumPy function that gives a node's one output, if that is all there is to it."""
    op, scalar = node.op, node.op.scalar_op if isinstance(node.op, Elemwise) else None
    if isinstance(op, DimShuffle) and not op.is_transpose and op.shuffle == sorted(op.shuffle):
        axes = sorted([*op.shuffle, *op.drop])
        index = [0 if axis in op.drop else slice(None) for axis in axes]
        places = tuple(None if axis == "x" else slice(None) for axis in op.new_order)
        return lambda value: np.asarray(np.asarray(value)[tuple(index)])[places]
    if getattr(node.outputs[0], "dtype", None) != "float64":
        return None
    if isinstance(op, Sum):
        return partial(np.add.reduce, axis=op.axis, dtype=float)
    if isinstance(scalar, Second):
        return lambda shape, value: np.zeros(np.shape(shape)) + value
    if isinstance(scalar, Softplus):
        return partial(np.logaddexp, 0.0)
    ufunc = getattr(np, (getattr(scalar, "nfunc_spec", None) or [""])[0], None)
    if not isinstance(ufunc, np.ufunc):
        return None
    apply = partial(ufunc, dtype=float)
    return apply if ufunc.nin == len(node.inputs) else lambda *values: reduce(apply, values)


def _performer(node: Apply) -> Callable[..., list[Any]]:
    """A function from any node's inputs to the list of its outputs."""
    node.op.prepare_node(node, None, None, "py")

    def perform(*values: Any) -> list[Any]:
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        node.op.perform(
            node, [np.asarray(v) if isinstance(v, np.generic) else v for v in values], storage
        )
        return [cell[0] for cell in storage]

    return perform


def compile_graph(
    inputs: list[Tensor], outputs: Any, given: Mapping[Tensor, Any] | None = None
) -> Callable[..., Any]:
    """A function of the inputs' values, which gives one array or a list, as `outputs` is.

    All that depends only on constants and on the `given` values is worked out now.
    """
    wanted = outputs if isinstance(outputs, list) else [outputs]
    fixed = {v: np.asarray(value, v.dtype) for v, value in (given or {}).items()}
    nodes = io_toposort([*inputs, *fixed], wanted)
    for variable in [*wanted, *(variable for node in nodes for variable in node.inputs)]:
        if isinstance(variable, Constant):
            fixed[variable] = variable.data
        elif isinstance(variable, SharedVariable) and variable not in [*inputs, *fixed]:
            fixed[variable] = variable.get_value()  # such as a PyMC model's dims
    slots = {variable: slot for slot, variable in enumerate(inputs)}
    steps = []
    for node in nodes:
        step = (single := _numpy(node)) or _performer(node)
        if all(variable in fixed for variable in node.inputs):
            made: Any = step(*(fixed[variable] for variable in node.inputs))
            fixed.update(zip(node.outputs, [made] if single else made, strict=True))
            continue
        takes = [slots.setdefault(variable, len(slots)) for variable in node.inputs]
        gives = [slots.setdefault(variable, len(slots)) for variable in node.outputs]
        steps.append((step, takes, gives[0] if single else slice(gives[0], gives[-1] + 1)))
    results = [slots.setdefault(variable, len(slots)) for variable in wanted]
    start, is_list = [fixed.get(variable) for variable in slots], isinstance(outputs, list)
    dtypes = [getattr(variable, "dtype", None) for variable in inputs]  # a Generator has none

    def run(*arguments: Any) -> Any:
        values: Any = start.copy()
        for slot, (value, dtype) in enumerate(zip(arguments, dtypes, strict=True)):
            values[slot] = np.asarray(value, dtype) if dtype else value
        for step, takes, gives in steps:
            values[gives] = step(*[values[slot] for slot in takes])
        return [values[slot] for slot in results] if is_list else values[results[0]]

    return run


def value_of(outputs: Any, given: Mapping[Tensor, Any] | None = None) -> Any:
    """The value of an expression, or of each in a list."""
    return compile_graph([], outputs, given)()


def compile_draws(inputs: list[Tensor], outputs: Any) -> Callable[..., Any]:
    """`pymc.draw` without its seconds of compiling: a function of a Generator and the inputs."""
    wanted = outputs if isinstance(outputs, list) else [outputs]
    streams = [v for v in graph_inputs(wanted, inputs) if isinstance(v.type, RandomType)]
    run = compile_graph([*inputs, *streams], outputs)
    return lambda rng, *arguments: run(*arguments, *rng.spawn(len(streams)))
