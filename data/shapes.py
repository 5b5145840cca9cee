"""An image as recognition keeps it: its blob graph, and a small picture to draw that on."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from partgraph.core.arrays import Array
from partgraph.core.picture import Picture
from partgraph.core.shape.figure import SIDE
from partgraph.core.shape.graph import BlobGraph, blob_graph
from partgraph.data.images import encode_jpeg

PREVIEW_SIDE = 128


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

    @classmethod
    def of(cls, picture: Picture, mask: Array | None, band_weights: tuple[float, ...]) -> "Shape":
        """Describe the object in `picture`."""
        graph = blob_graph(picture, mask, band_weights)
        image = Image.fromarray(picture.pixels)
        if len(graph):
            x, y, zoom = graph.figure.frame
            box = np.array([x, y, x, y]) + np.array([-1, -1, 1, 1]) * zoom * SIDE / 2
            left, top, right, bottom = (box * image.width / picture.size[0]).round().tolist()
            image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
        image = image.resize((PREVIEW_SIDE, PREVIEW_SIDE), Image.Resampling.BILINEAR)
        return cls(graph, np.frombuffer(encode_jpeg(np.asarray(image), 75), np.uint8))

    @property
    def portrait(self) -> Portrait:
        """How to draw it."""
        return Portrait(self.preview, self.graph.nodes)
