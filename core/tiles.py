"""Sums of a grid of tokens over boxes, from its integral image."""

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.graph import Graph


def grid_shape(graph: Graph) -> tuple[int, int]:
    """The rows and columns of a graph whose nodes tile its image in reading order."""
    columns = int(np.count_nonzero(graph.geometry[1] == graph.geometry[1, 0]))
    return len(graph) // columns, columns


class TileSums:
    """Each box costs the same, whatever its size. A tile counts by the share that a box covers.

    Attributes:
        tile: The width and height of a tile, in pixels.
    """

    def __init__(self, graph: Graph) -> None:
        rows, columns = grid_shape(graph)
        self.graph, self._shape = graph, np.array([columns, rows])
        self.tile = graph.size / self._shape
        values = np.column_stack([graph.attributes(), graph.geometry[2]])
        self._mean = values.mean(axis=0)  # Left in, it would cost the large sums their precision.
        integral = (values - self._mean).reshape(rows, columns, -1).cumsum(0).cumsum(1)
        self._integral = np.pad(integral, ((1, 0), (1, 0), (0, 0))).reshape(-1, values.shape[1])

    def means(self, centres: Array, sides: Array) -> tuple[Array, Array]:
        """For boxes of (n, 2) centres and sides in pixels, cut to the image.

        Returns:
            (n, D + 1) the mean attributes and then the mean saliency, and (n, 1) areas in tiles.
        """
        from scipy.sparse import csr_array

        low = np.clip((centres - sides / 2) / self.tile, 0, self._shape - 0.01)
        high = np.clip((centres + sides / 2) / self.tile, low + 0.01, self._shape)
        ends = np.stack([low, high], axis=2)
        cells = np.minimum(ends.astype(int), self._shape[:, None] - 1)
        steps = np.concatenate([cells, cells + 1], axis=2)
        shares = np.concatenate([1 - (ends - cells), ends - cells], axis=2) * (-1, 1, -1, 1)
        areas = (high - low).prod(axis=1, keepdims=True).astype(np.float32)
        weights = (shares[:, 1, :, None] * shares[:, 0, None]).reshape(-1, 16) / areas
        indices = steps[:, 1, :, None] * (self._shape[0] + 1) + steps[:, 0, None]
        entries = weights.astype(np.float32).ravel(), indices.ravel(), np.arange(len(low) + 1) * 16
        corners = csr_array(entries, shape=(len(low), len(self._integral)))
        return corners @ self._integral + self._mean, areas
