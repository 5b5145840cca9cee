"""Sums of a grid of tokens over boxes, from its integral image."""

import numpy as np

from partgraph.core.arrays import Array, kernel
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
        self.graph, self.tile = graph, np.divide(graph.size, (columns, rows))
        values = np.column_stack([graph.attributes(), graph.geometry[2]])
        self._mean = values.mean(axis=0)  # Left in, it would cost the large sums their precision.
        values -= self._mean
        self._integral = np.zeros((rows + 1, columns + 1, values.shape[1]), np.float32)
        _integrate(values.reshape(rows, columns, -1), self._integral)

    def means(self, centres: Array, sides: Array) -> tuple[Array, Array]:
        """For boxes of (n, 2) centres and sides in pixels, cut to the image.

        Returns:
            (n, D + 1) the mean attributes and then the mean saliency, and (n, 1) areas in tiles.
        """
        spans = np.empty((len(centres), 2, 2))
        spans[:, 0], spans[:, 1] = centres - sides / 2, centres + sides / 2
        spans /= self.tile
        return _means(self._integral, self._mean, spans)


@kernel
def _integrate(values: Array, out: Array) -> None:
    for y in range(values.shape[0]):
        along = np.zeros(values.shape[2], np.float32)
        for x in range(values.shape[1]):
            for d in range(values.shape[2]):
                along[d] += values[y, x, d]
                out[y + 1, x + 1, d] = out[y, x + 1, d] + along[d]


@kernel
def _means(integral: Array, mean: Array, corners: Array) -> tuple[Array, Array]:
    """Each of a box's four corners is interpolated between four entries of the integral image.

    The `corners` (n, 2, 2), in tiles, are cut to the image in place.
    """
    out = np.empty((len(corners), len(mean)), np.float32)
    areas = np.empty((len(corners), 1), np.float32)
    for k in range(len(corners)):
        area = 1.0
        for axis in range(2):
            end = integral.shape[1 - axis] - 1
            low = corners[k, 0, axis] = min(max(corners[k, 0, axis], 0), end - 0.01)
            corners[k, 1, axis] = min(max(corners[k, 1, axis], low + 0.01), end)
            area *= corners[k, 1, axis] - low
        areas[k, 0] = area
        for d in range(len(mean)):
            out[k, d] = mean[d]
        for term in range(16):
            right, lower, next_x, next_y = term & 1, term >> 1 & 1, term >> 2 & 1, term >> 3
            x, y = corners[k, right, 0], corners[k, lower, 1]
            column = min(int(x), integral.shape[1] - 2) + next_x
            row = min(int(y), integral.shape[0] - 2) + next_y
            share = (1 - abs(x - column)) * (1 - abs(y - row)) / area
            weight = np.float32(share if right == lower else -share)
            for d in range(len(mean)):
                out[k, d] += weight * integral[row, column, d]
    return out, areas
