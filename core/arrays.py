"""Array aliases, and the decorator that compiles kernels."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[float, float, float, float]
"""x, y, width, height, in pixels."""

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence except "no infinities" and "no NaN": kernels use infinite costs.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def unit(rows: Array) -> Array:
    """Each row at unit length, in float32."""
    rows = rows.astype(np.float32)
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-9))


def lengths(rows: Array) -> Array:
    """(n,) of (n, D) rows, without the array of squares that `np.linalg.norm` makes."""
    return np.asarray(np.sqrt(np.einsum("nd,nd->n", rows, rows)))


class _Kernel:
    """A function that Numba compiles, and is imported for, only when it is first used."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self.function, self._options = function, options
        functools.update_wrapper(self, function)

    @functools.cached_property
    def compiled(self) -> Any:
        import numba

        jit = functools.partial(numba.njit, nogil=True, fastmath=FAST_MATH, error_model="numpy")
        jit = functools.partial(jit, **self._options)
        try:
            return jit(cache=True)(self.function)
        except RuntimeError:  # Numba can write neither beside the code nor in the user's home.
            return jit()(self.function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(function: Function) -> Function:
    """Compile `function` with Numba on first use: serial, free of the GIL, cached on disk.

    A kernel calls only kernels of its own file, because Numba's cache does not notice when a
    callee in another file changes.
    """
    return cast(Function, _Kernel(function))


def inlined(function: Function) -> Function:
    """A `kernel` that becomes part of those that call it, because a call would cost more."""
    return cast(Function, _Kernel(function, forceinline=True))


def compiled(function: Callable[..., Any]) -> Any:
    """The Numba dispatcher behind a kernel."""
    return cast(_Kernel, function).compiled
