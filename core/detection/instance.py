"""One candidate object, as a search finds it."""

from dataclasses import dataclass, field

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.mining.search import Placement


@dataclass(frozen=True)
class Instance:
    """A match, with its box.

    Attributes:
        graph: Where it was matched: the scene's graph, or a second look.
        box: In the graph's coordinates.
        strength: The evidence for it; `ClassModel.score` turns this into a score.
        frame: From the graph's coordinates to the image's.
    """

    graph: Graph
    placement: Placement
    box: Box
    strength: float
    frame: Array = field(default_factory=lambda: np.eye(2, 3))

    @property
    def image_box(self) -> Box:
        """The box in the image's coordinates."""
        return transforms.carry_box(self.frame, self.box)

    def overlaps(self, other: "Instance", share: float) -> bool:
        """Whether the two boxes have this share of the smaller in common."""
        one, two = self.image_box, other.image_box
        return boxes.intersection(one, two) >= share * min(boxes.area(one), boxes.area(two))
