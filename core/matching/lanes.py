"""Vectors of `LANES` float32 numbers, for kernels whose loops are too short to vectorise alone.

LLVM maps them to the registers that the processor has. Memory is reached through bare pointers,
which cost a kernel no reference counts. Numba's cache does not notice a change to this file, so
touch `kernels.py` after one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from partgraph.core.features.addresses import intrinsic

LANES = 8

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _emits(signature: Any, emit: Callable[..., Any]) -> Any:
    """What an intrinsic returns, given a function of LLVM's builder and the arguments."""
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


def _at(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [one.type for one in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _smaller(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """To a contiguous array's first number. The caller must keep the array alive."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def load(_: Any, numbers: Any, index: Any) -> Any:
    """The lanes that start at `numbers[index]`."""
    return _emits(_lanes(numbers, types.intp), lambda b, p, k: b.load(_at(b, p, k), align=4))


@intrinsic
def store(_: Any, numbers: Any, index: Any, values: Any) -> Any:
    """Write lanes from `numbers[index]` on."""

    def emit(builder: Any, start: Any, offset: Any, vector: Any) -> None:
        builder.store(vector, _at(builder, start, offset), align=4)

    return _emits(types.void(numbers, types.intp, _lanes), emit)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(builder: Any, number: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    return _emits(_lanes(types.float32), emit)


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, third: Any) -> Any:
    """`first * second + third`, in one step where the processor has it."""
    name = f"llvm.fmuladd.v{LANES}f32"
    return _emits(_lanes(_lanes, _lanes, _lanes), lambda b, *three: _call(b, name, _VECTOR, *three))


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """Lane by lane."""
    return _emits(_lanes(_lanes, _lanes), _smaller)


@intrinsic
def least(_: Any, values: Any) -> Any:
    """The smallest of the lanes."""

    def emit(builder: Any, vector: Any) -> Any:
        for bit in reversed(range(LANES.bit_length() - 1)):
            partners = _INDICES([lane ^ (1 << bit) for lane in range(LANES)])
            vector = _smaller(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _emits(types.float32(_lanes), emit)


@intrinsic
def first_within(_: Any, values: Any, bounds: Any) -> Any:
    """The first lane whose value is no more than its bound, or `LANES`."""

    def emit(builder: Any, vector: Any, limits: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", vector, limits), ir.IntType(LANES))
        return builder.zext(builder.cttz(bits, cgutils.false_bit), cgutils.intp_t)

    return _emits(types.intp(_lanes, _lanes), emit)


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def lanewise(_: Any, first: Any, second: Any) -> Any:
        return _emits(_lanes(_lanes, _lanes), getattr(ir.IRBuilder, instruction))

    @overload(operation)
    def implement(first, second):  # type: ignore[no-untyped-def]  # Numba compares signatures.
        return (lambda first, second: lanewise(first, second)) if first == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
