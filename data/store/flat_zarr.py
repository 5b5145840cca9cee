"""Zarr groups of flat arrays of numbers, one chunk each, handled without the Zarr library.

The library takes milliseconds an array, and a run passes thousands through the cache. Only the
cache's own sealed files are read here; a model, which may come from anywhere, goes through Zarr.
"""

import json
from collections.abc import Mapping
from typing import Any

import imagecodecs
import numpy as np

from partgraph.core.arrays import Array
from partgraph.data.store.trees import Arrays

METADATA = "zarr.json"
_CHUNK = "c/0"

_BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
_ZSTD = {"name": "zstd", "configuration": {"level": 1, "checksum": False}}

_UNCOMPRESSED = np.float16, np.float32
"""These hold the networks' features, which would shrink by only a tenth."""


def encode(arrays: Arrays) -> dict[str, bytes]:
    """The files of a Zarr group, by name."""
    files = {METADATA: _metadata("group", attributes={"arrays": sorted(arrays)})}
    for name, array in arrays.items():
        compressed = array.dtype not in _UNCOMPRESSED
        files[f"{name}/{METADATA}"] = _metadata(
            "array",
            shape=[array.size],
            data_type=array.dtype.name,
            chunk_grid={"name": "regular", "configuration": {"chunk_shape": [max(array.size, 1)]}},
            chunk_key_encoding={"name": "default"},
            fill_value=[0, 0] if array.dtype.kind == "c" else array.dtype.type(0).item(),
            codecs=[_BYTES, _ZSTD] if compressed else [_BYTES],
        )
        if array.size:
            chunk = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
            files[f"{name}/{_CHUNK}"] = (
                bytes(imagecodecs.zstd_encode(chunk, level=1)) if compressed else chunk
            )
    return files


def decode(files: Mapping[str, memoryview]) -> Arrays:
    """Undo `encode`. The arrays may share the files' memory."""
    names = json.loads(bytes(files[METADATA]))["attributes"]["arrays"]
    return {
        name: _array(json.loads(bytes(files[f"{name}/{METADATA}"])), files.get(f"{name}/{_CHUNK}"))
        for name in names
    }


def _metadata(kind: str, **fields: Any) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": kind, **fields}).encode()


def _array(metadata: Mapping[str, Any], chunk: memoryview | None) -> Array:
    dtype = np.dtype(metadata["data_type"])
    if chunk is None:
        return np.zeros(metadata["shape"], dtype)
    compressed = metadata["codecs"][-1]["name"] == _ZSTD["name"]
    content = imagecodecs.zstd_decode(bytes(chunk)) if compressed else chunk
    return np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype, copy=False)
