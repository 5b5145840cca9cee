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

    def overlaps(self, other: Box, share: float) -> bool:
        """Whether it has this share of the smaller box in common with a box in the image."""
        own = self.image_box
        return boxes.intersection(own, other) >= share * min(boxes.area(own), boxes.area(other))
