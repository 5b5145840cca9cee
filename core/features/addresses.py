"""Call a front end's `relate` kernel by its address, so that one compiled caller serves them all.

Numba's own first-class functions do this too, but look the address up in Python at every call,
which takes as long as matching a crop.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import extending, types

from partgraph.core.arrays import Array, compiled, kernel

intrinsic: Any = extending.intrinsic
"""Without Numba's annotation, which would have callers pass the typing context."""

_MATRIX = types.float32[:, ::1]
_RELATE = types.none(_MATRIX, types.int64, _MATRIX)


@cache
def address_of(relate: Callable[[Array, int, Array], None]) -> int:
    """By Numba's wrapper address protocol. The kernel keeps its code for the process's life."""
    result = compiled(relate).get_compile_result(_RELATE)
    return int(types.CompileResultWAP(result).__wrapper_address__())


@intrinsic
def relate_at(_: Any, address: Any, geometry: Any, node: Any, out: Any) -> Any:
    """In a kernel: `relate(geometry, node, out)`, given its `address_of`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        start, *given = arguments
        kind = ir.FunctionType(context.get_value_type(types.none), [one.type for one in given])
        return builder.call(builder.inttoptr(start, kind.as_pointer()), given)

    return types.none(types.intp, *_RELATE.args), generate


@kernel
def relate_each(address: int, geometry: Array, nodes: Array, rows: Array) -> None:
    """Fill (k, Q, n) `rows` with the pairwise attributes from each of `nodes`."""
    for k in range(len(nodes)):
        relate_at(address, geometry, nodes[k], rows[k])
