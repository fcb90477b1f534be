"""PyTensor Ops over the numerical kernels, for PyTensor 2 and 3 alike."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify

from .arrays import Array
from .filters import FourierSeries, Gammatone, LowPass
from .pieces import Tensor


class KernelOp(Op):
    """An Op whose work is already compiled, so that calling back into Python costs little.

    Subclasses must list all their state in `__props__`, or PyTensor merges unequal Ops.
    """

    def L_op(self, *arguments: Any) -> list[Tensor]:
        """PyTensor 2's name for `pullback`."""
        return self.pullback(*arguments)


@numba_funcify.register(KernelOp)
def _call_back(op: KernelOp, node: Apply, **options: Any) -> Callable[..., Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Numba will use object mode")
        return generate_fallback_impl(op, node, **options)


class Filter(KernelOp):
    """A linear filter, or its adjoint. Channels are the last axis."""

    __props__ = ("filter", "transposed")

    def __init__(
        self, filter: Gammatone | LowPass | FourierSeries, transposed: bool = False
    ) -> None:
        self.filter, self.transposed = filter, transposed

    def make_node(self, signal: Tensor) -> Apply:
        signal = pt.as_tensor(signal).astype("float64")
        takes, gives = self.filter.ndims[:: -1 if self.transposed else 1]
        if signal.ndim != takes:
            raise TypeError(f"the filter's input must have {takes} dimensions, not {signal.ndim}")
        return Apply(self, [signal], [pt.tensor(dtype="float64", shape=(None,) * gives)])

    def perform(self, node: Apply, inputs: Sequence[Array], outputs: list[list[Any]]) -> None:
        outputs[0][0] = (self.filter.adjoint if self.transposed else self.filter.forward)(inputs[0])

    def pullback(
        self, inputs: list[Tensor], outputs: Any, cotangents: list[Tensor]
    ) -> list[Tensor]:
        return [Filter(self.filter, not self.transposed)(cotangents[0])]


class ValueAndGradients(KernelOp):
    """A scalar function whose `evaluate` also gives the gradients in its first `varying` inputs."""

    default_output = 0
    varying = 1

    def evaluate(self, *inputs: Array) -> Sequence[Any]:
        """The value, then the gradients."""
        raise NotImplementedError

    def make_node(self, *inputs: Tensor) -> Apply:
        tensors = [pt.as_tensor(value).astype("float64") for value in inputs]
        return Apply(self, tensors, [pt.dscalar(), *(t.type() for t in tensors[: self.varying])])

    def perform(self, node: Apply, inputs: Sequence[Array], outputs: list[list[Any]]) -> None:
        for output, value in zip(outputs, self.evaluate(*inputs), strict=True):
            output[0] = np.asarray(value, dtype=float)

    def pullback(
        self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]
    ) -> list[Tensor]:
        second_order = not all(isinstance(c.type, DisconnectedType) for c in cotangents[1:])
        known = [] if second_order else [cotangents[0] * gradient for gradient in outputs[1:]]
        return known + [
            grad_not_implemented(self, i, inputs[i]) for i in range(len(known), len(inputs))
        ]


class LogDensity(ValueAndGradients):
    """A log density, from a function that returns it with its gradient in the first argument."""

    __props__ = ("function",)

    def __init__(self, function: Callable[..., tuple[float, Array]]) -> None:
        self.function = function

    def evaluate(self, *inputs: Array) -> tuple[float, Array]:
        return self.function(*inputs)
