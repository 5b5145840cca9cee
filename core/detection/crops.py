"""Each candidate as a small graph in its own frame, and the search for patterns in such graphs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box, lengths
from partgraph.core.detection.image_search import grid_poses
from partgraph.core.detection.region_search import RegionSearch
from partgraph.core.graph import Graph
from partgraph.core.mining.search import Placement
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel, Prototype, Region
from partgraph.core.scene import Scene
from partgraph.core.tiles import TileSums
from partgraph.core.transforms import UPRIGHT, Pose

CONTEXT = 0.2
"""A crop's margin, as a share of its box's size. Objectness learns from it where objects end."""

CELL = 14
"""The side of a tile in a crop's own coordinates."""

TILES, TILES_FOR_POINTS = (49, 144), (144, 400)
"""The fewest and the most in a crop. Time is in proportion, and points need the finer grid."""

SHARP_TILES = range(100, 1025)
"""The numbers of an image's own tiles that can serve as a crop."""


@dataclass(frozen=True)
class Crop:
    """A box and its margin, as tiles.

    Attributes:
        graph: Row 3 of its geometry says whether each tile may hold a part.
        frame: From the graph's coordinates to the image's.
    """

    graph: Graph
    frame: Array

    def tokens(self) -> Array:
        """(k, D) those of the tiles in the box."""
        return self.graph.attributes(np.flatnonzero(_inside(self.graph)))


def tile_count(tiles: TileSums, example: Annotation) -> int:
    """The tiles that suit the crops of a class: as many as its example has."""
    assert example.box is not None
    count = boxes.area(_region(example.box, tiles)) / tiles.tile.prod()
    return int(np.clip(count, *(TILES if example.points is None else TILES_FOR_POINTS)))


def crop(tiles: TileSums, box: Box, count: int, sharp: bool = False) -> Crop:
    """A box as about `count` tiles, resampled from the image's own. No network runs.

    Args:
        sharp: Take the image's tiles as they are, where it has enough. Resampling blurs points.
    """
    region = _region(box, tiles)
    sides = np.array(region[2:])
    cells = np.rint(sides * np.sqrt(count / boxes.area(region))).clip(3, count // 3).astype(int)
    low, high = np.rint(np.divide(boxes.corners(region), tiles.tile))
    if sharp and int((high - low).prod()) in SHARP_TILES and (high - low).min() >= 3:
        region = boxes.from_corners(low * tiles.tile, high * tiles.tile)
        sides, cells = np.array(region[2:]), (high - low).astype(int)
    across, down = sides / cells / CELL
    frame = np.array([[across, 0, region[0]], [0, down, region[1]]])
    points = _centres(*cells.tolist())
    centres = transforms.apply(frame, points)
    values, _ = tiles.means(centres, np.maximum(sides / cells, tiles.tile))
    tokens = values[:, :-1] / lengths(values[:, :-1])[:, None]
    inside = (np.abs(centres - boxes.centre(box)) <= (box[2:] + sides / cells) / 2).all(axis=1)
    saliency = values[:, -1] / values[:, -1].mean()
    geometry = np.array([*points.T, saliency, inside], np.float32)
    size = int(cells[0] * CELL), int(cells[1] * CELL)
    return Crop(Graph(tiles.graph.schema, tokens, geometry, size), frame)


@lru_cache(maxsize=256)
def _centres(columns: int, rows: int) -> Array:
    """(n, 2) of a crop's tiles, in reading order."""
    return np.asarray((np.indices((rows, columns)).reshape(2, -1)[::-1].T + 0.5) * CELL)


def _region(box: Box, tiles: TileSums) -> Box:
    inside = boxes.clipped(box, tiles.graph.size)
    margin = max(CONTEXT * np.sqrt(boxes.area(inside)), 1)
    return boxes.clipped(boxes.padded(inside, margin), tiles.graph.size)


def moved_mark(mark: Annotation, transform: Array) -> Annotation:
    """A mark in other coordinates."""
    points = None if mark.points is None else transforms.apply(transform, mark.points)
    return replace(mark, box=mark.box and transforms.carry_box(transform, mark.box), points=points)


def moved_prototype(prototype: Prototype, frame: Array, example: Annotation) -> Prototype:
    """A prototype that was mined in a crop, on its `example` in the image."""
    surface = prototype.surface
    if surface is not None:
        surface = replace(
            surface, points=transforms.apply(frame, surface.points).astype(np.float32)
        )
    return replace(
        prototype,
        example=example,
        layout=transforms.apply(frame, prototype.layout),
        box=transforms.carry_box(frame, prototype.box),
        growth_mask=None,
        surface=surface,
        points=None if prototype.points is None else transforms.apply(frame, prototype.points),
    )


class CropSearch(RegionSearch):
    """The object is known to fill the crop, so parts stay off its neighbours."""

    def growth_region(self, scene: Scene, marked: Array, box: Box | None) -> Region:
        assert box is not None
        return Region(box, np.isin(np.arange(len(scene.graph)), marked))

    def growth_masks(
        self,
        prototype: Prototype,
        graphs: Sequence[Graph],
        carriers: Sequence[Array],
        settings: Mining,
        /,
    ) -> list[Array]:
        masks = super().growth_masks(prototype, graphs, carriers, settings)
        return [mask & _inside(graph) for mask, graph in zip(masks, graphs, strict=True)]

    def locate(
        self, model: ClassModel, graph: Graph, free: Array | None = None, rotate: bool = False
    ) -> Placement:
        """Always among the tiles in the box. Crops are small enough to turn while mining too."""
        return super().locate(model, graph, _inside(graph), model.settings.rotate)

    def choices(
        self, model: ClassModel, graph: Graph, costs: Sequence[Array], rotate: bool
    ) -> list[tuple[int, Pose]]:
        """Without points to place: the likeliest prototype, upright or as its parts suggest."""
        if model.point_count:
            return super().choices(model, graph, costs, rotate)
        index = 0
        if len(costs) > 1:
            index = int(np.argmin([cost.min(axis=1).sum() / len(cost) for cost in costs]))
        layout, found = model.prototypes[index].layout, graph.points[costs[index].argmin(axis=1)]
        agreement = (found - found.sum(axis=0) / len(found)).T @ layout
        poses, linear = grid_poses(model.settings.mirror, rotate)
        pose = poses[(linear @ agreement.ravel()).argmax()]
        return [(index, each) for each in dict.fromkeys([UPRIGHT, pose])]


def _inside(graph: Graph) -> Array:
    return np.asarray(graph.geometry[3] > 0)
