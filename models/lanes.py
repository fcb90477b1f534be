"""Runs of neighbouring numbers that a kernel holds in the processor's vector registers.

The compiler vectorises a plain loop by itself, but only through memory. A filter's state and a sum's
partial totals are several times quicker if they stay in registers. `Lanes` add, subtract and multiply,
with each other and with numbers. Nothing checks that a run lies within its array.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

BYTES = 32
_INDEX, _FAST = ir.IntType(32), ("fast",)


class Lanes(types.Type):
    """So many floats of one precision. Only a power of two stays in vector registers."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} lanes of {dtype}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _shuffled(builder: Any, first: Any, second: Any, places: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(places)), list(places))
    return builder.shuffle_vector(first, second, mask)


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def typing(_: Any) -> Any:
        return lambda a, b: next((side for side in (a, b) if isinstance(side, Lanes)), None)

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, sides = signature.return_type, []
        for value, kind in zip(values, signature.args, strict=True):
            if kind != lanes:
                number = context.cast(builder, value, kind, lanes.dtype)
                one = builder.bitcast(number, ir.VectorType(number.type, 1))
                value = _shuffled(builder, one, one, [0] * lanes.count)
            sides.append(value)
        return getattr(builder, instruction)(*sides, flags=_FAST)

    for sides in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(operation, *sides)(lowering)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _run(context: Any, builder: Any, kind: Any, array: Any, indices: Any, count: int) -> Any:
    """A pointer to the run that starts at some indices."""
    array = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(first, ir.VectorType(first.type.pointee, count).as_pointer())


def _indices(context: Any, builder: Any, kind: Any, index: Any) -> list[Any]:
    if not isinstance(kind, types.BaseTuple):
        return [context.cast(builder, index, kind, types.intp)]
    each = zip(cgutils.unpack_tuple(builder, index), kind, strict=True)
    return [context.cast(builder, value, own, types.intp) for value, own in each]


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """The run along the last axis from an index. `count` is a constant, or lanes as long."""
    lanes = Lanes(array.dtype, count.count if isinstance(count, Lanes) else count.literal_value)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at = _indices(context, builder, index, values[1])
        return builder.load(_run(context, builder, array, values[0], at, lanes.count), align=1)

    return lanes(array, index, count), code


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """``array[index]`` without the test for a negative index, which is dear in an inner loop."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at = _indices(context, builder, index, values[1])
        one = builder.load(_run(context, builder, array, values[0], at, 1))
        return builder.extract_element(one, _INDEX(0))

    return array.dtype(array, index), code


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write a run along the last axis from an index."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        at = _indices(context, builder, index, values[1])
        builder.store(values[2], _run(context, builder, array, values[0], at, lanes.count), align=1)

    return (types.none(array, index, lanes), code) if array.dtype == lanes.dtype else None


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, registers: Any) -> Any:
    """The zeros that fill so many registers of `BYTES` each, in an array's precision."""
    lanes = Lanes(array.dtype, registers.literal_value * 8 * BYTES // array.dtype.bitwidth)
    return lanes(array, registers), lambda context, *_: context.get_constant_null(lanes)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (value,), count = values, lanes.count
        while count := count // 2:
            halves = (_shuffled(builder, value, value, range(i, i + count)) for i in (0, count))
            value = builder.fadd(*halves, flags=_FAST)
        return builder.extract_element(value, _INDEX(0))

    return lanes.dtype(lanes), code


@intrinsic
def fours(_: Any, table: Any, starts: Any, first: Any) -> Any:
    """``table[starts[first : first + 8] + k]`` for k from 0 to 3: all that eight cubics need."""
    result = types.UniTuple(Lanes(table.dtype, 8), 4)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        listed = context.make_array(starts)(context, builder, values[1]).data
        rows = []
        for lane in range(8):
            place = builder.gep(listed, [builder.add(values[2], values[2].type(lane))])
            at = _indices(context, builder, starts.dtype, builder.load(place))
            rows.append(builder.load(_run(context, builder, table, values[0], at, 4), align=1))
        # A transpose, in the steps that cost one instruction each.
        a, b, c, d = (_shuffled(builder, rows[i], rows[i + 4], range(8)) for i in range(4))
        columns = []
        for pairs in (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15):
            halves = _shuffled(builder, a, b, pairs), _shuffled(builder, c, d, pairs)
            for places in (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15):
                columns.append(_shuffled(builder, *halves, places))
        return context.make_tuple(builder, result, columns)

    return result(table, starts, types.intp), code
