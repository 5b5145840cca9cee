"""The versions of what a result depends on."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version

COMPUTING = (
    *("partgraph", "dask", "zarr", "numpy", "scipy", "numba", "onnxruntime"),
    *("pillow", "pillow-heif", "av", "tifffile", "imagecodecs"),
)
"""The packages whose work on a worker can show in a result, down to the decoding of pixels."""


@cache
def versions() -> dict[str, str]:
    """Of Python and the main packages, none of which this imports."""
    packages = {name: installed(name) for name in (*COMPUTING, "luigi")}
    return packages | {"python": platform.python_version()}


def installed(package: str) -> str:
    """A package's version, or "none"."""
    try:
        return version(package)
    except PackageNotFoundError:
        return "none"
