"""What the paper's matcher knows of each node, and the similarities of Eq. 6 (section 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape import structure
from partgraph.core.shape.figure import CENTRE, RADIUS
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.nodes import (
    ANISOTROPY,
    BLUE,
    GREEN,
    LENGTH,
    MAX_NODES,
    POLARITY,
    RED,
    STRENGTH,
    WIDTH,
    X,
    Y,
)

BINS = 8
RANGES = ((0, 4), (0, np.pi), (0, np.pi), (-3, 3))
"""Of the histograms of `structure.RELATIONS`. The two angles are circular."""
EMD_UNIT = 1 / BINS
"""The work of moving a whole histogram by one bin."""
CONTENT_WEIGHTS = np.array([0.5, 0.7, 0.5, 0.7, 0.5, 2, 6, 6, 1.3], np.float32)
"""Polarity, anisotropy, log length, width and strength, three of colour, distance off centre."""


@dataclass(frozen=True)
class Signatures:
    """Nodes as columns, `MAX_NODES` a graph, the unused ones zero.

    Attributes:
        contents: (9, N) weighted node contents.
        geometry: (4 x BINS, N) cumulative histograms of the relations to siblings.
        topology: (MAX_NODES, N) topological signature vectors.
    """

    contents: Array
    geometry: Array
    topology: Array

    @classmethod
    def of(cls, graphs: Sequence[BlobGraph]) -> "Signatures":
        """The signatures of these graphs, side by side."""
        heights = len(CONTENT_WEIGHTS), len(RANGES) * BINS, MAX_NODES
        tables = [np.zeros((height, len(graphs) * MAX_NODES), np.float32) for height in heights]
        for index, graph in enumerate(graphs):
            topology = structure.topological_signatures(graph.edges)[:-1, :-1]
            blocks = node_contents(graph.nodes), geometric_signatures(graph), topology
            for table, block in zip(tables, blocks, strict=True):
                table[: block.shape[1], index * MAX_NODES :][:, : len(graph)] = block.T
        return cls(*tables)


def node_contents(nodes: Array) -> Array:
    """(n, 9) what each feature is like in itself. Sizes are relative to the figure's."""
    red, green, blue = nodes[:, RED], nodes[:, GREEN], nodes[:, BLUE]
    colours = (red + green + blue) / 3, red - green, (red + green) / 2 - blue
    logs = np.log(nodes[:, [LENGTH, WIDTH, STRENGTH]])
    offset = np.hypot(nodes[:, X] - CENTRE, nodes[:, Y] - CENTRE) / RADIUS
    columns = nodes[:, [POLARITY, ANISOTROPY]], logs, *colours, offset
    return np.asarray(np.column_stack(columns) * CONTENT_WEIGHTS)


def geometric_signatures(graph: BlobGraph) -> Array:
    """(n, 4 x BINS) each node's cumulative histograms, of unit mass; flat with no siblings."""
    values = structure.relations(graph.nodes, graph.edges)
    siblings = structure.siblings(graph.edges)[:-1, :-1]
    low, high = np.transpose(RANGES)[..., None, None]
    positions = (values - low) / (high - low) * BINS
    positions[[0, 3]] = np.clip(positions[[0, 3]], 0.5, BINS - 0.5)
    # Each value is shared between its two nearest bins.
    offsets = np.abs(positions[..., None] - (np.arange(BINS) + 0.5))
    shares = np.maximum(1 - np.minimum(offsets, BINS - offsets), 0)
    histograms = np.einsum("ruvb,uv->urb", shares, siblings.astype(float)) + 1e-9
    cumulative = histograms.cumsum(axis=-1)
    return np.asarray((cumulative / cumulative[..., -1:]).reshape(len(graph), len(RANGES) * BINS))


def content_similarity(ours: Signatures, count: int, theirs: Signatures, span: slice) -> Array:
    """(count, columns) from 0 to 1, between our first `count` nodes and their `span`."""
    return np.asarray(np.exp(-distances(ours.contents[:, :count], theirs.contents[:, span])))


def geometric_similarity(ours: Signatures, count: int, theirs: Signatures, span: slice) -> Array:
    """The paper's sigma: e to the minus the sum of the four Earth Mover's Distances."""
    other = np.ascontiguousarray(theirs.geometry[:, span])
    work = np.zeros((count, other.shape[1]), np.float32)
    _earth_movers(ours.geometry, other, np.empty((BINS, other.shape[1]), np.float32), work)
    return np.asarray(np.exp(np.float32(-EMD_UNIT) * work))


def topological_similarity(ours: Signatures, count: int, theirs: Signatures, span: slice) -> Array:
    """1 - |a - b| / max(|a|, |b|), at least 0; two leaves have 1."""
    a, b = ours.topology[:, :count], theirs.topology[:, span]
    longer = np.maximum.outer(np.linalg.norm(a, axis=0) + 1e-9, np.linalg.norm(b, axis=0))
    return np.asarray(np.maximum(1 - distances(a, b) / longer, 0))


def distances(ours: Array, theirs: Array) -> Array:
    """Euclidean distances between the columns of two float32 tables; exactly 0 for equal ones."""
    squares = np.zeros((ours.shape[1], theirs.shape[1]), np.float32)
    _squared_distances(np.ascontiguousarray(ours), np.ascontiguousarray(theirs), squares)
    return np.asarray(np.sqrt(squares, out=squares))


@kernel
def _squared_distances(ours: Array, theirs: Array, squares: Array) -> None:
    for node in range(len(squares)):
        for row in range(len(ours)):
            value = ours[row, node]
            for i in range(squares.shape[1]):
                squares[node, i] += (value - theirs[row, i]) * (value - theirs[row, i])


@kernel
def _earth_movers(ours: Array, theirs: Array, gaps: Array, work: Array) -> None:
    """On a line, the area between cumulative histograms; on a circle, less their median gap."""
    for node in range(len(work)):
        total = work[node]
        for relation in range(4):
            for b in range(BINS):
                value, row = ours[relation * BINS + b, node], theirs[relation * BINS + b]
                for i in range(len(total)):
                    gaps[b, i] = value - row[i]
            if relation in (0, 3):
                for b in range(BINS):
                    for i in range(len(total)):
                        total[i] += abs(gaps[b, i])
                continue
            for i in range(len(total)):
                low = _sorted(gaps[0, i], gaps[1, i], gaps[2, i], gaps[3, i])
                high = _sorted(gaps[4, i], gaps[5, i], gaps[6, i], gaps[7, i])
                # Opposed like this, each pair has one value on either side of the median.
                total[i] += abs(low[0] - high[3]) + abs(low[1] - high[2])
                total[i] += abs(low[2] - high[1]) + abs(low[3] - high[0])


@kernel
def _sorted(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    return a, min(b, c), max(b, c), d
