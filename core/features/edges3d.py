"""Line segments lifted into space by a depth map (Zhang et al., 5.1.2)."""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.errors import InputError
from partgraph.core.features.base import FrontEnd, Network, Published
from partgraph.core.features.common import STEP, quantise, working_grey
from partgraph.core.features.edges import MAX_NODES, WORKING_SIDE
from partgraph.core.features.segments import (
    HOG_SWAP,
    HOG_WIDTH,
    find_segments,
    terminal_histograms,
)
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.picture import Camera, Picture

# Depth is read this many working pixels to each side of a segment. More bridges the misalignment
# of colour and depth; less keeps clear of other objects.
REACH = 3
# A larger relative step in depth from one pixel to the next is an occluding edge, not a slope.
JUMP = 0.02
# Depth samples along a segment, and how many of them must miss the holes.
SAMPLES, MIN_SAMPLES = 8, 4

SCHEMA = Schema(
    "edges3d",
    unary=(Attribute("terminal histograms", HOG_WIDTH, 2.0), Attribute("log length", 1, 0.8)),
    pairwise=(
        Attribute("angle", 2, 1.5),
        Attribute("centreline length", 1, 1000.0),
        Attribute("centreline direction", 3, 3.0),
    ),
    swap=(*HOG_SWAP, HOG_WIDTH),
)
PUBLISHED = Published((0.2, 0.1, 1.0, 1.0, 1.0), 0.4, 0.2, tau=0.25)


def extract(picture: Picture, network: Network | None = None) -> Graph:
    """The longest line segments that have depth.

    Geometry rows: x and y of the middle in the image, then in space the middle (metres) and the
    unit direction.
    """
    if picture.depth is None or picture.camera is None:
        raise InputError("The edges3d features need depth and intrinsics: --depth and --camera.")
    grey, zoom = working_grey(picture, WORKING_SIDE)
    ends = find_segments(grey, MAX_NODES)
    in_image = (ends + 0.5) * zoom
    in_space = lift(in_image, picture.depth, picture.camera, REACH * zoom.max())
    known = np.isfinite(in_space).all((1, 2))
    ends, in_image, in_space = ends[known], in_image[known], in_space[known]

    span = in_space[:, 1] - in_space[:, 0]
    length = np.linalg.norm(span, axis=1)
    rows = [*in_image.mean(1).T, *in_space.mean(1).T, *(span.T / length)]
    unary = quantise(np.column_stack([terminal_histograms(grey, ends), np.log(length)]), np.int16)
    return Graph(SCHEMA, unary, np.array(rows, np.float32), picture.size, STEP)


def lift(ends: Array, depth: Array, camera: Camera, reach: float) -> Array:
    """(n, 2, 3) ends in the camera's frame of (n, 2, 2) ends in pixels; NaN if depth is missing.

    An occluding edge belongs to the nearer surface, which is sought within `reach` pixels across
    the segment. Inverse depth is linear along the image of a straight line, and a Theil-Sen fit
    of it ignores holes and stray samples.
    """
    span = ends[:, 1] - ends[:, 0]
    normal = span[:, ::-1] * (-1, 1) / np.linalg.norm(span, axis=1, keepdims=True)
    along = (np.arange(SAMPLES) + 0.5) / SAMPLES
    across = np.linspace(-reach, reach, 2 * REACH + 1)
    spots = ends[:, :1] + along[:, None] * span[:, None]
    spots = spots[:, :, None] + across[:, None] * normal[:, None, None]
    column, row = np.moveaxis(np.clip(spots, 0, np.subtract(depth.shape[::-1], 1)), -1, 0)
    nearest = _near_side(depth[row.astype(int), column.astype(int)])

    enough = np.isfinite(nearest).sum(1) >= MIN_SAMPLES
    inverse = 1 / nearest[enough]
    i, j = np.triu_indices(SAMPLES, 1)
    slope = np.nanmedian((inverse[:, j] - inverse[:, i]) / (along[j] - along[i]), axis=1)
    first = np.nanmedian(inverse - slope[:, None] * along, axis=1)
    fitted = np.full((len(ends), 2), np.nan)
    fitted[enough] = np.column_stack([first, first + slope])
    fitted[fitted <= 0] = np.nan

    rays = (ends - 0.5 - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    return np.asarray(np.dstack([rays, np.ones(fitted.shape)]) / fitted[..., None])


def _near_side(profiles: Array) -> Array:
    """In each profile across a segment, the depth of its nearest surface closest to the middle."""
    smooth = np.abs(np.diff(profiles, prepend=np.nan)) <= JUMP * profiles
    surfaces = np.cumsum(~smooth, axis=-1)
    nearest = np.nan_to_num(profiles, nan=np.inf).argmin(-1, keepdims=True)
    on_it = surfaces == np.take_along_axis(surfaces, nearest, -1)
    chosen = np.where(on_it, np.abs(np.arange(-REACH, REACH + 1)), np.inf).argmin(-1, keepdims=True)
    return np.take_along_axis(profiles, chosen, -1)[..., 0]


@kernel
def relate(geometry: Array, a: int, out: Array) -> None:
    """The angle, and the centreline's length and local direction, from node `a`.

    The local frame is the two segments' directions and their cross product, which is left
    unnormalised so that it fades for parallel segments. Segments have no head, so signs go.
    """
    n = geometry.shape[1]
    x, y, z = geometry[2, a], geometry[3, a], geometry[4, a]
    u, v, w = geometry[5, a], geometry[6, a], geometry[7, a]
    for b in range(n):
        cos = abs(u * geometry[5, b] + v * geometry[6, b] + w * geometry[7, b])
        out[0, b] = cos
        out[1, b] = np.sqrt(max(np.float32(1) - cos * cos, np.float32(0)))
    for b in range(n):
        dx, dy, dz = geometry[2, b] - x, geometry[3, b] - y, geometry[4, b] - z
        length = np.sqrt(dx * dx + dy * dy + dz * dz + np.float32(1e-8))
        out[2, b] = length
        out[3, b] = abs(dx * u + dy * v + dz * w) / length
    for b in range(n):
        dx, dy, dz = geometry[2, b] - x, geometry[3, b] - y, geometry[4, b] - z
        p, q, r = geometry[5, b], geometry[6, b], geometry[7, b]
        inverse = np.float32(1) / out[2, b]
        out[4, b] = abs(dx * p + dy * q + dz * r) * inverse
        volume = dx * (v * r - w * q) + dy * (w * p - u * r) + dz * (u * q - v * p)
        out[5, b] = abs(volume) * inverse


FRONT_END = FrontEnd(extract, relate, version=4, needs_depth=True, published=PUBLISHED)
