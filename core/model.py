"""What mining produces, and all that detection needs. docs/formats.md has the stored form."""

from dataclasses import dataclass, field, replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.classifier import Classifier
from partgraph.core.graph import Schema
from partgraph.core.pattern import Pattern
from partgraph.core.point_model import PointModel
from partgraph.core.tuning import SearchSettings


@dataclass(frozen=True)
class Region:
    """Connected tiles: their box, and (n,) whether each node is one of them."""

    box: Box
    nodes: Array


@dataclass(frozen=True)
class Surface:
    """An object's tiles: (k, 2) positions, (k,) objectness from 0 to 1, (k, D) attributes."""

    points: Array
    presence: Array
    attributes: Array


@dataclass(frozen=True)
class Prototype:
    """One pattern, and where it lies on the example that it grew from.

    The miner reads none of the last four fields, which belong to detection.

    Attributes:
        nodes: (m,) each part's node in the example's graph, or the dummy.
        layout: (m, 2) each part's position in the example's pixels.
        tau: The threshold of Definition 2c.
        box: The user's box or, without one, the object's extent in the example.
        growth_mask: The example's tiles that may become parts.
        box_padding: The sides of the user's box over those of the outline that objectness draws.
        surface: For carrying the user's points.
        points: (k, 2) where those lie on the example, by all the marks that have them.
    """

    pattern: Pattern
    example: Annotation
    nodes: Array
    layout: Array
    tau: float
    box: Box
    growth_mask: Region | None = None
    box_padding: tuple[float, float] = (1.0, 1.0)
    surface: Surface | None = None
    points: Array | None = None

    def reach(self, box: Box) -> Box:
        """What the parts and the box cover together, if the box lies at `box`, mirrored or not."""
        corners = np.vstack([self.layout, *boxes.corners(self.box)])
        half = np.abs(corners - boxes.centre(self.box)).max(axis=0) / self.box[2:] * box[2:]
        return boxes.from_corners(boxes.centre(box) - half, boxes.centre(box) + half)

    def take(self, parts: Array) -> "Prototype":
        """The prototype with only the parts of these indices."""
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
class ClassModel:
    """One mined class.

    Attributes:
        prototypes: One for each of the first few examples. Parts are numbered through them all.
        extra_examples: Those beyond the prototypes' own. The patterns learn from them.
        objectness: (D + 1,) a linear score of whether a tile is in the object's box.
        calibration: The strength that scores 0.5, and the rise that multiplies the odds by e.
        point_model: Places the user's points on a second look. Without it, the patterns do.
    """

    prototypes: tuple[Prototype, ...]
    extra_examples: tuple[Annotation, ...] = ()
    settings: SearchSettings = field(default_factory=SearchSettings)
    objectness: Array | None = None
    calibration: tuple[float, float] = (0.0, 1.0)
    history: tuple[Step, ...] = ()
    converged: bool = False
    point_model: PointModel | None = None

    def named(self, name: str, point_names: tuple[str, ...]) -> "ClassModel":
        """The class under the user's names, which its examples then carry too."""
        marks = [replace(one, category=name, point_names=point_names) for one in self.examples]
        both = zip(self.prototypes, marks, strict=False)
        prototypes = tuple(replace(prototype, example=mark) for prototype, mark in both)
        return replace(self, prototypes=prototypes, extra_examples=tuple(marks[len(prototypes) :]))

    @property
    def name(self) -> str:
        """The user's name for the class."""
        return self.prototypes[0].example.category

    @property
    def point_names(self) -> tuple[str, ...]:
        """The names of the user's points."""
        return self.prototypes[0].example.point_names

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
        return self.prototypes[0].pattern

    @property
    def tau(self) -> float:
        """The first pattern's threshold."""
        return self.prototypes[0].tau

    @property
    def examples(self) -> tuple[Annotation, ...]:
        """The marks that it learns from, the user's or the miner's own."""
        return tuple(one.example for one in self.prototypes) + self.extra_examples

    @property
    def part_count(self) -> int:
        """The number of parts in all patterns."""
        return sum(len(one.pattern) for one in self.prototypes)

    @property
    def layout(self) -> Array:
        """(m, 2) the first pattern's parts, in pixels of the first example."""
        return np.asarray(self.prototypes[0].layout)


@dataclass(frozen=True)
class Model:
    """The mined classes of one run.

    Attributes:
        threshold: The least score that gives a label by default.
        classifier: Finds the objects of the classes whose patterns are matched in candidates.
        object_size: In pixels. The networks look in windows at an image that is large beside it.
        resolution: Of those looks, as `Mining` has it.
    """

    classes: tuple[ClassModel, ...]
    threshold: float = 0.5
    classifier: Classifier | None = None
    object_size: float | None = None
    resolution: float = 1.0

    @property
    def needs_keypoints(self) -> bool:
        """Whether it tells some classes apart by their prints."""
        return bool(self.classifier and self.classifier.namer)

    @property
    def schema(self) -> Schema:
        """The attributes, with the first class's weights."""
        return self.classes[0].pattern.schema


def layout_box(layout: Array) -> Box:
    """The extent of a pattern's parts, with a margin for their own size."""
    return boxes.extent(layout, 0.05 * float(np.ptp(layout, axis=0).max()) + 1)
