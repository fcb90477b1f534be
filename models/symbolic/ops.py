"""PyTensor Ops over the numerical kernels."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, Protocol

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from ..arrays import Array
from .interpreter import Tensor


class KernelOp(Op):
    """An Op on doubles whose work is already compiled, so that calling back into Python costs little.

    Subclasses must list all their state in `__props__`, or PyTensor merges unequal Ops.
    """

    def output_ndims(self, *inputs: Tensor) -> list[int]:
        """How many dimensions each output has."""
        raise NotImplementedError

    def evaluate(self, *inputs: Array) -> Sequence[Any]:
        """The outputs."""
        raise NotImplementedError

    def make_node(self, *inputs: Tensor) -> Apply:
        _allow_numba()
        tensors = [pt.as_tensor(value).astype("float64") for value in inputs]
        shapes = [(None,) * ndim for ndim in self.output_ndims(*tensors)]
        return Apply(self, tensors, [pt.tensor(dtype="float64", shape=shape) for shape in shapes])

    def perform(self, node: Apply, inputs: Sequence[Array], outputs: list[list[Any]]) -> None:
        for output, value in zip(outputs, self.evaluate(*inputs), strict=True):
            output[0] = np.asarray(value, dtype=float)


@cache
def _allow_numba() -> None:
    """Let PyTensor's numba back end, which takes a moment to import, call back with no warning."""
    from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify

    @numba_funcify.register(KernelOp)
    def call_back(op: KernelOp, node: Apply, **options: Any) -> Callable[..., Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Numba will use object mode")
            return generate_fallback_impl(op, node, **options)


class Linear(Protocol):
    """A linear map with its transpose, and the dimensions of what it takes and gives."""

    ndims: ClassVar[tuple[int, int]]

    def forward(self, values: Array, /) -> Array: ...
    def adjoint(self, values: Array, /) -> Array: ...


class Filter(KernelOp):
    """A linear filter, or its adjoint. Channels are the last axis."""

    __props__ = ("filter", "transposed")

    def __init__(self, filter: Linear, transposed: bool = False) -> None:
        self.filter, self.transposed = filter, transposed

    def output_ndims(self, *inputs: Tensor) -> list[int]:
        takes, gives = self.filter.ndims[:: -1 if self.transposed else 1]
        if inputs[0].ndim != takes:
            raise TypeError(
                f"the filter's input must have {takes} dimensions, not {inputs[0].ndim}"
            )
        return [gives]

    def evaluate(self, *inputs: Array) -> list[Array]:
        return [(self.filter.adjoint if self.transposed else self.filter.forward)(inputs[0])]

    def pullback(self, inputs: Any, outputs: Any, cotangents: list[Tensor]) -> list[Tensor]:
        return [Filter(self.filter, not self.transposed)(cotangents[0])]


class ValueAndGradients(KernelOp):
    """A scalar function whose `evaluate` gives its value, then its gradients in its first inputs.

    If it is `batched`, every input and output has a first axis along which the function is repeated.
    """

    default_output = 0
    varying: int | None = None
    """How many inputs have gradients: by default all."""
    batched = False

    def output_ndims(self, *inputs: Tensor) -> list[int]:
        return [int(self.batched), *(tensor.ndim for tensor in inputs[: self.varying])]

    def pullback(
        self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]
    ) -> list[Tensor]:
        second_order = not all(isinstance(c.type, DisconnectedType) for c in cotangents[1:])
        known = [
            pt.shape_padright(cotangents[0], gradient.ndim - self.batched) * gradient
            for gradient in ([] if second_order else outputs[1:])
        ]
        return known + [
            grad_not_implemented(self, i, inputs[i]) for i in range(len(known), len(inputs))
        ]


class LogDensity(ValueAndGradients):
    """A log density, from a function that returns it with its gradient in the first argument."""

    __props__ = ("function",)
    varying = 1

    def __init__(self, function: Callable[..., tuple[float, Array]]) -> None:
        self.function = function

    def evaluate(self, *inputs: Array) -> tuple[float, Array]:
        return self.function(*inputs)


class Differentiable(KernelOp):
    """An array function, given with the pullback of its inputs, its output and a cotangent."""

    __props__ = ("forward", "backward", "ndim")

    def __init__(
        self, forward: Callable[..., Array], backward: Callable[..., Any], ndim: int
    ) -> None:
        self.forward, self.backward, self.ndim = forward, backward, ndim

    def output_ndims(self, *inputs: Tensor) -> list[int]:
        return [self.ndim]

    def evaluate(self, *inputs: Array) -> list[Array]:
        return [self.forward(*inputs)]

    def pullback(
        self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]
    ) -> list[Tensor]:
        return _Pullback(self.backward)(*inputs, *outputs, *cotangents, return_list=True)


class _Pullback(KernelOp):
    __props__ = ("function",)

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def output_ndims(self, *inputs: Tensor) -> list[int]:
        return [tensor.ndim for tensor in inputs[:-2]]

    def evaluate(self, *inputs: Array) -> Sequence[Array]:
        return self.function(*inputs)
