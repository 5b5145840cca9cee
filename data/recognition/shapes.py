"""An image as recognition keeps it: its blob graph, and a small picture to draw that on."""

from dataclasses import dataclass

from partgraph.core.arrays import Array
from partgraph.core.shape.graph import BlobGraph


@dataclass(frozen=True)
class Portrait:
    """All that it takes to draw a graph.

    Attributes:
        preview: The bytes of a JPEG file that shows the part of the image under the canvas.
        nodes: In canvas pixels.
    """

    preview: Array
    nodes: Array


@dataclass(frozen=True)
class Shape:
    """A blob graph with its `Portrait.preview`."""

    graph: BlobGraph
    preview: Array

    @property
    def portrait(self) -> Portrait:
        """How to draw it."""
        return Portrait(self.preview, self.graph.nodes)
