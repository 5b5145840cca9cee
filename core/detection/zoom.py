"""A second look at one part of an image, enlarged and upright."""

from functools import partial

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array, Box
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.scene import Scene


def window(box: Box, context: float, size: tuple[int, int] | None = None) -> Box:
    """The region to look at for `box`, moved inside an image of `size` if that is given.

    Windows snap to a coarse lattice, so that a slightly different box gives the same look.
    """
    sides = np.array(box[2:]) + 2 * context * np.sqrt(boxes.area(box))
    sides = np.minimum(2 ** (np.round(3 * np.log2(np.maximum(sides, 8))) / 3), size or np.inf)
    low = np.round((boxes.centre(box) - sides / 2) / sides * 6) * sides / 6
    if size:
        low = np.clip(low, 0, size - sides)
    return boxes.from_corners(low, low + sides)


def look(
    scene: Scene, region: Box, turn: Array, count: int, large: bool = False
) -> tuple[Graph, Array]:
    """A region as about `count` tiles, and the transform from their coordinates to the image's.

    Args:
        turn: Maps the coordinates that `region` is given in to the image's.
        large: Whether the larger network looks.
    """
    import cv2

    tiling = front_end(scene.graph.schema.front_end).grid
    if tiling is None or scene.picture is None:
        raise TypeError("A second look needs an image, and nodes that tile it.")
    picture = scene.picture()
    sides = np.array(region[2:])
    cells = np.clip(np.rint(sides * np.sqrt(count / sides.prod())), 4, count // 4).astype(int)
    size = int(cells[0] * tiling.cell), int(cells[1] * tiling.cell)
    frame = transforms.compose(turn, np.column_stack([np.diag(sides / size), region[:2]]))

    pixels = picture.pixels
    shrink = max(size) / max(sides) * picture.size[0] / pixels.shape[1]
    if shrink < 0.7:  # Sampling alone would alias.
        pixels = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    sampling = frame * np.divide(pixels.shape[1::-1], picture.size)[:, None]
    sampling[:, 2] = (
        transforms.apply(sampling, np.full(2, 0.5)) - 0.5
    )  # OpenCV counts from centres.
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(pixels, sampling, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    extract = partial(tiling.graph, crop, size, scene.large_network if large else scene.network)
    return scene.looks(crop, large, extract) if scene.looks else extract(), frame
