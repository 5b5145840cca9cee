"""What mining produces, and all that detection needs."""

from dataclasses import dataclass, replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Schema
from partgraph.core.mining.surface import Surface
from partgraph.core.mining.tiles import Region
from partgraph.core.pattern import Pattern
from partgraph.core.scene import Example


@dataclass(frozen=True)
class View:
    """One pattern, and where it lies on the example that it grew from.

    Attributes:
        nodes: (m,) each part's node in the example's graph, or the dummy.
        layout: (m, 2) each part's position in the example's pixels.
        tau: The threshold of Definition 2c.
        box: The user's box or, without one, the object's extent in the example.
        room: Where nodes tile the image: the example's tiles that may become parts.
        looseness: The sides of the user's box over those of the outline that objectness draws.
        surface: For carrying the user's points, where nodes tile the image.
    """

    pattern: Pattern
    example: Example
    nodes: Array
    layout: Array
    tau: float
    box: Box
    room: Region | None = None
    looseness: tuple[float, float] = (1.0, 1.0)
    surface: Surface | None = None

    def reach(self, box: Box) -> Box:
        """What the parts and the box cover together, if the box lies at `box`, mirrored or not."""
        corners = np.vstack([self.layout, *boxes.corners(self.box)])
        half = np.abs(corners - boxes.centre(self.box)).max(axis=0) / self.box[2:] * box[2:]
        return boxes.from_corners(boxes.centre(box) - half, boxes.centre(box) + half)

    def take(self, parts: Array) -> "View":
        """The view with only the parts of these indices."""
        pattern = self.pattern.take(parts)
        return replace(self, pattern=pattern, nodes=self.nodes[parts], layout=self.layout[parts])


@dataclass(frozen=True)
class Step:
    """One iteration: parts after it, parts added and deleted, mean energy a part, images used."""

    parts: int
    added: int
    deleted: int
    energy: float
    images: int


@dataclass(frozen=True)
class Looking:
    """The settings of `Mining` that detection reads."""

    solver: str = "anchored"
    mirror: bool = False
    rotate: bool = False
    zoom: bool = False


@dataclass(frozen=True)
class Model:
    """A mined object.

    Attributes:
        views: A pattern for each of the first few examples. Parts are numbered through them all.
        further: Examples beyond those that have a pattern. The patterns learn from them.
        objectness: (D + 1,) a linear score of whether a node is in the object's box, for front
            ends whose nodes tile the image.
        calibration: The strength that scores 0.5, and the rise that multiplies the odds by e.
        threshold: The least score that labels an image by default.
    """

    views: tuple[View, ...]
    further: tuple[Example, ...] = ()
    looking: Looking = Looking()
    objectness: Array | None = None
    calibration: tuple[float, float] = (0.0, 1.0)
    threshold: float = 0.5
    point_names: tuple[str, ...] = ()
    category: str = "object"
    history: tuple[Step, ...] = ()
    converged: bool = False

    def score(self, strength: float) -> float:
        """An instance's strength on the scale of 0 to 1."""
        middle, width = self.calibration
        return float(1 / (1 + np.exp(np.clip((middle - strength) / width, -30, 30))))

    @property
    def point_count(self) -> int:
        """The number of the user's points."""
        return max(0 if each.points is None else len(each.points) for each in self.examples)

    @property
    def pattern(self) -> Pattern:
        """The first example's pattern."""
        return self.views[0].pattern

    @property
    def schema(self) -> Schema:
        """The attributes and their weights."""
        return self.pattern.schema

    @property
    def tau(self) -> float:
        """The first pattern's threshold."""
        return self.views[0].tau

    @property
    def examples(self) -> tuple[Example, ...]:
        """The marks that the model learns from, the user's or the miner's own."""
        return tuple(view.example for view in self.views) + self.further

    @property
    def part_count(self) -> int:
        """The number of parts in all patterns."""
        return sum(len(view.pattern) for view in self.views)

    @property
    def layout(self) -> Array:
        """(m, 2) the first pattern's parts, in pixels of the first example."""
        return np.asarray(self.views[0].layout)


def layout_box(layout: Array) -> Box:
    """The extent of a pattern's parts, with a margin for their own size."""
    return boxes.extent(layout, 0.05 * float(np.ptp(layout, axis=0).max()) + 1)
