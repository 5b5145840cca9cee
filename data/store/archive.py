"""Values as Zarr groups: zipped and sealed for the cache, as folders for models and indexes.

A group holds one flat array for each field of arrays, and `tree`, the JSON text that describes
the rest. Zarr reads a missing chunk as zeros and misses a flipped bit, so each form has a digest.
"""

import io
import json
import struct
import zipfile
from typing import Any

import numpy as np
import xxhash

from partgraph.data.store import flat_zarr
from partgraph.data.store.trees import Arrays, flatten, structure, unflatten

_DIGEST_LENGTH = 32
METADATA = flat_zarr.METADATA
_TREE = "tree"
_LOCAL_HEADER = struct.Struct("<26xHH")
"""Of a zip's member. It ends in the lengths of the name and the extra field, which follow it."""


def digest(*values: object) -> str:
    """32 hexadecimal digits that depend on the content of `values` alone."""
    return digest_of(arrays_of(values))


def to_zip(value: object) -> bytes:
    """A zipped Zarr group, whose comment is the digest of all the bytes before it.

    None is a zip with no members, which can be told from its bytes alone.
    """
    files = {} if value is None else flat_zarr.encode(arrays_of(value))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content)
        archive.comment = bytes(_DIGEST_LENGTH)
    body = buffer.getvalue()[:-_DIGEST_LENGTH]
    return body + xxhash.xxh3_128_hexdigest(body).encode()


def is_intact(content: bytes) -> bool:
    """Whether these are the very bytes that `to_zip` made."""
    body = memoryview(content)[:-_DIGEST_LENGTH]
    return content[-_DIGEST_LENGTH:] == xxhash.xxh3_128_hexdigest(body).encode()


def from_zip(content: bytes, hint: Any) -> Any:
    """The value in an intact archive."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {one.filename: _member(content, one) for one in archive.infolist()}
    return structure(plain_of(flat_zarr.decode(files)), hint) if files else None


def _member(content: bytes, member: zipfile.ZipInfo) -> memoryview:
    """A stored member in place. `ZipFile.read` would copy it, and check what the seal has."""
    lengths = _LOCAL_HEADER.unpack_from(content, member.header_offset)
    start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
    return memoryview(content)[start : start + member.file_size]


def arrays_of(value: object) -> Arrays:
    """The flat arrays of a value, and its JSON text as one more."""
    tree, arrays = flatten(value)
    text = json.dumps(tree, separators=(",", ":")).encode()
    return arrays | {_TREE: np.frombuffer(text, np.uint8)}


def plain_of(arrays: Arrays) -> Any:
    """Undo `arrays_of`, as dictionaries, tuples and arrays."""
    return unflatten(json.loads(arrays[_TREE].tobytes()), arrays)


def digest_of(arrays: Arrays) -> str:
    """Of their names, types and bytes."""
    hasher = xxhash.xxh3_128()
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name} {array.dtype.name} {array.size}".encode())
        hasher.update(array.view(np.uint8).data)
    return hasher.hexdigest()


def to_zarr(arrays: Arrays, attributes: dict[str, Any]) -> dict[str, bytes]:
    """The files of a portable Zarr group, by name."""
    import zarr

    files: dict[str, Any] = {}
    store = zarr.storage.MemoryStore(files)
    zarr.create_group(store, zarr_format=3, attributes=attributes | {"arrays": sorted(arrays)})
    for name, array in arrays.items():
        zarr.create_array(store, name=name, data=array, chunks=(max(array.size, 1),), zarr_format=3)
    return {name: buffer.to_bytes() for name, buffer in files.items()}


def from_zarr(files: dict[str, bytes]) -> Arrays:
    """Undo `to_zarr`."""
    import zarr
    from zarr.buffer import default_buffer_prototype

    buffer = default_buffer_prototype().buffer
    buffers = {name: buffer.from_bytes(content) for name, content in files.items()}
    store = zarr.storage.MemoryStore(buffers, read_only=True)
    names = json.loads(files[METADATA])["attributes"]["arrays"]
    return {
        name: np.asarray(zarr.open_array(store, path=name, mode="r", zarr_format=3)[...])
        for name in names
    }
