"""The blob graph of one image."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.picture import Picture
from partgraph.core.shape import contents, structure
from partgraph.core.shape.blobs import find_blobs
from partgraph.core.shape.figure import CENTRE, Figure, find_figure, negative
from partgraph.core.shape.nodes import ANGLE, LENGTH, WIDTH, X, Y

EVEN_BANDS = (1.0, 1.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class BlobGraph:
    """Blobs and ridges, coarsest first, with what lies under them. A blank image has none.

    Attributes:
        nodes: (n, COLUMNS), laid out as in `partgraph.core.shape.nodes`.
        parts: (n, PART_WIDTH) each node's content.
        root: The virtual root's content.
        figure: The object on the canvas to which the nodes' coordinates refer.
        size: Width and height of the original image.
    """

    nodes: Array
    parts: Array
    root: Array
    figure: Figure
    size: tuple[int, int]

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def edges(self) -> Array:
        """(n + 1, n + 1) parent-to-child adjacency; the virtual root is last."""
        return structure.hierarchy(self.nodes)

    @cached_property
    def mixing(self) -> Array:
        """From the canvas's channels to those that are compared."""
        return contents.mixing(self.figure.canvas)

    @property
    def ellipses(self) -> Array:
        """(n, 5) x, y, two half-axes and the angle in degrees, in the original image's pixels."""
        *centre, zoom = self.figure.frame
        points = (self.nodes[:, [X, Y]] - CENTRE) * zoom + centre
        axes = self.nodes[:, [LENGTH, WIDTH]] * zoom
        return np.column_stack([points, axes, np.degrees(self.nodes[:, ANGLE])])

    def negative(self) -> "BlobGraph":
        """The graph of the image's negative. The nodes are the same."""
        canvas = negative(self.figure.canvas)
        return self._repainted(
            replace(self.figure, canvas=canvas, on_light=not self.figure.on_light)
        )

    def silhouette(self) -> "BlobGraph":
        """The same nodes on a figure that is white all over."""
        canvas = self.figure.canvas[..., 3:].repeat(4, axis=-1)
        return self._repainted(replace(self.figure, canvas=canvas, on_light=False))

    def _repainted(self, figure: Figure) -> "BlobGraph":
        root = contents.root_content(figure.canvas)
        parts = contents.part_contents(figure.canvas, self.nodes)
        return replace(self, figure=figure, parts=parts, root=root)


def blob_graph(
    picture: Picture, mask: Array | None = None, band_weights: tuple[float, ...] = EVEN_BANDS
) -> BlobGraph:
    """Describe the object in `picture`.

    Args:
        mask: Non-zero on the object. Without it, the object is told from a plain backdrop.
        band_weights: The significance of features in intensity, red, green and blue.
    """
    return graph_of(find_figure(picture, mask), picture.size, band_weights)


def graph_of(figure: Figure, size: tuple[int, int], band_weights: tuple[float, ...]) -> BlobGraph:
    """Describe a figure from an image of `size`."""
    canvas = figure.canvas
    nodes = find_blobs(negative(canvas) if figure.on_light else canvas, band_weights)
    parts = contents.part_contents(canvas, nodes)
    return BlobGraph(nodes, parts, contents.root_content(canvas), figure, size)
