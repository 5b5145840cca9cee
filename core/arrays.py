"""Array aliases, and the decorator that compiles kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[float, float, float, float]
"""x, y, width, height, in pixels."""

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence except "no infinities" and "no NaN": kernels use infinite costs.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile `function` with Numba on first use: serial, free of the GIL, cached on disk.

    A kernel calls only kernels of its own file, because Numba's cache does not notice when a
    callee in another file changes.
    """
    import numba

    options = {"cache": True, "nogil": True, "fastmath": FAST_MATH, "error_model": "numpy"}
    return cast(Function, numba.njit(**options)(function))
