"""Depth maps and camera files, for RGB-D input."""

import io
from dataclasses import replace
from typing import Any

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Camera, Picture
from partgraph.data.files.names import has_suffix
from partgraph.data.files.text import read_json, to_number
from partgraph.data.inputs.decoders import check_pixels
from partgraph.data.inputs.images import decode_samples

SUFFIXES = frozenset({".png", ".tif", ".tiff", ".pgm", ".npy"})
UNITS = {"mm": 0.001, "cm": 0.01, "m": 1.0}
FARTHEST = 200.0
"""Metres. A typical depth beyond this means that the values are in another unit."""

Unit = str | float | None
"""A key of `UNITS`, or metres a count. None is mm for whole numbers, and m for floats."""

_INTRINSICS = ("fx", "fy", "cx", "cy")
_MATRICES = ("k", "camera_matrix", "intrinsic_matrix", "intrinsics", "cam_k")


def is_depth_name(name: str) -> bool:
    """Whether this path within a folder can be a depth map."""
    return has_suffix(name, SUFFIXES)


def read_camera(content: bytes, name: str) -> tuple[Camera, Unit]:
    """The intrinsics in a JSON file, and its `depth_unit` if it states one."""
    document = read_json(content, name)
    document = document if isinstance(document, dict) else {"k": document}
    fields = {key.strip().lower(): value for key, value in document.items()}
    for ours, realsense in (("cx", "ppx"), ("cy", "ppy")):
        if realsense in fields:
            fields.setdefault(ours, fields[realsense])
    matrix = next((key for key in _MATRICES if key in fields), None)
    if matrix and "fx" not in fields:
        fields |= _from_matrix(fields[matrix], name)
    values = []
    for key in _INTRINSICS:
        if key not in fields:
            raise UnreadableFile(name, f"there is no '{key}'; give fx, fy, cx and cy in pixels")
        try:
            values.append(to_number(fields[key]))
        except ValueError as error:
            raise UnreadableFile(name, f"{key}: {error}") from None
    if min(values[:2]) <= 0:
        raise UnreadableFile(name, "the focal lengths fx and fy must be above 0")
    unit = fields.get("depth_unit")
    try:
        return Camera(*values), None if unit is None else metres_per_count(unit)
    except InputError as error:
        raise UnreadableFile(name, str(error)) from None


def _from_matrix(value: Any, name: str) -> dict[str, Any]:
    if isinstance(value, dict):
        value = value.get("data", value)
    if isinstance(value, dict):
        return value
    try:
        matrix = np.array(value, float).reshape(3, 3)
    except (TypeError, ValueError):
        raise UnreadableFile(name, "the camera matrix must be 3 x 3 numbers") from None
    if matrix[2, :2].any():  # Open3D lists the matrix by columns.
        matrix = matrix.T
    return {"fx": matrix[0, 0], "fy": matrix[1, 1], "cx": matrix[0, 2], "cy": matrix[1, 2]}


def metres_per_count(unit: str | float) -> float:
    """What a depth value of 1 stands for."""
    try:
        scale = UNITS.get(str(unit).strip().lower()) or to_number(unit)
    except ValueError:
        scale = 0.0
    if not 0 < scale <= 1:
        raise InputError(
            f"The depth unit must be mm, cm, m or metres a count (such as 0.0002), not {unit!r}."
        )
    return scale


def as_depth(array: Any, unit: Unit = None, name: str = "depth") -> Array:
    """(height, width) float32 metres, with NaN wherever the sensor gave no reading."""
    values = np.asarray(array)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim != 2 or values.dtype.kind not in "uif" or values.dtype.itemsize == 1:
        raise UnreadableFile(
            name,
            "depth must be one channel of 16-bit or floating-point values, "
            f"not {values.dtype} of shape {values.shape}",
        )
    whole = values.dtype.kind != "f"
    scale = metres_per_count(("mm" if whole else "m") if unit is None else unit)
    holes = ~np.isfinite(values) | (values <= 0)
    if whole:
        holes |= values == 65535  # A saturated reading.
    metres = np.where(holes, np.nan, values * scale).astype(np.float32)
    if unit is None and not holes.all() and (typical := np.median(metres[~holes])) > FARTHEST:
        raise UnreadableFile(
            name, f"a typical depth would be {typical:,.0f} m; state depth_unit in the camera file"
        )
    return metres


def with_depth(
    picture: Picture, content: bytes, name: str, camera: Camera, unit: Unit = None
) -> Picture:
    """`picture` with the depth map in this file."""
    npy = content.startswith(b"\x93NUMPY")
    values = _read_npy(content, name) if npy else decode_samples(content, name)
    return attach_depth(picture, as_depth(values, unit, name), camera, name)


def attach_depth(picture: Picture, depth: Array, camera: Camera, name: str = "depth") -> Picture:
    """`picture` with a map from `as_depth`, which must be of its size."""
    (width, height), (rows, columns) = picture.size, depth.shape
    if (columns, rows) != (width, height):
        raise UnreadableFile(
            name, f"the depth map is {columns} x {rows}, but its image is {width} x {height}"
        )
    return replace(picture, depth=depth, camera=camera)


def _read_npy(content: bytes, name: str) -> Array:
    file, npy = io.BytesIO(content), np.lib.format
    try:
        old = npy.read_magic(file) == (1, 0)
        shape, _, _ = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        check_pixels((shape[0], int(np.prod(shape[1:]))), name)
        return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))
    except UnreadableFile:
        raise
    except (ValueError, EOFError, IndexError) as error:
        raise UnreadableFile(name, f"this is not a whole array of numbers ({error})") from None
