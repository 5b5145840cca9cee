"""The versions of what a result depends on."""

import platform
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass


_PACKAGES = ("partgraph", "numpy", "numba", "onnxruntime", "pillow", "luigi", "dask", "zarr")


@cache
def versions() -> dict[str, str]:
    """Of Python and the main packages, none of which this imports."""
    return {name: version(name) for name in _PACKAGES} | {"python": platform.python_version()}
