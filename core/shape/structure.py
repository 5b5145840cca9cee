"""The DAG over blobs and ridges, and its relations (Shokoufandeh et al., 3.2 and 4.1 to 4.3).

Matrices here have a last row and column for the virtual root.
"""

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.nodes import ANGLE, SIGMA, X, Y, radii, reach

FINER = 1.25
"""A child's scale is smaller by this factor, so that noise seldom swaps a parent and a child."""
RELATIONS = ("distance", "orientation", "bearing", "scale ratio")


def hierarchy(nodes: Array) -> Array:
    """(n + 1, n + 1) A: whether the column's node is finer than the row's and overlaps it."""
    count = len(nodes)
    edges = np.zeros((count + 1, count + 1), bool)
    finer = nodes[:, SIGMA, None] > FINER * nodes[:, SIGMA]
    edges[:count, :count] = finer & (separations(nodes) == 0)
    edges[count, :count] = ~edges[:count, :count].any(axis=0)
    return edges


def separations(nodes: Array) -> Array:
    """(n, n) gap between support regions along the line of their centres; 0 if they overlap."""
    distances = np.hypot(nodes[:, X] - nodes[:, X, None], nodes[:, Y] - nodes[:, Y, None])
    extents = distances / (reach(nodes, nodes) + 1e-9)
    return np.asarray(np.maximum(distances - extents - extents.T, 0))


def closure(edges: Array) -> Array:
    """T: whether the row's node is an ancestor of the column's."""
    ancestors = edges
    while ((longer := ancestors | (ancestors @ ancestors)) != ancestors).any():
        ancestors = longer
    return ancestors


def siblings(edges: Array) -> Array:
    """Whether two nodes share a parent and have no edge between them."""
    return np.asarray((edges.T @ edges) & ~edges & ~edges.T & ~np.eye(len(edges), dtype=bool))


def sibling_descendants(edges: Array) -> Array:
    """S of Eq. 7: whether a parent of the column's node is an ancestor of the row's."""
    return np.asarray(closure(edges).T @ edges)


def cumulative_masses(edges: Array) -> Array:
    """Eq. 9: how wide and deep the subgraph at each node is, from 0 to 1."""
    subgraphs = closure(edges) + np.eye(len(edges))
    masses = subgraphs @ subgraphs.sum(axis=1)
    return np.asarray(masses / masses.max())


def topological_signatures(edges: Array) -> Array:
    """Each node's TSV: its children's eigenvalue sums, in falling order and padded with zeros."""
    subgraphs = closure(edges) | np.eye(len(edges), dtype=bool)
    antisymmetric = edges.astype(float) - edges.T
    sums = np.zeros(len(edges))
    for node in np.flatnonzero(edges[:-1].any(axis=1)):
        block = antisymmetric[np.ix_(subgraphs[node], subgraphs[node])]
        # An antisymmetric matrix's singular values are its eigenvalues' magnitudes.
        sums[node] = np.linalg.svd(block, compute_uv=False)[: edges[node].sum()].sum()
    return np.asarray(-np.sort(-(edges * sums), axis=1))


def relations(nodes: Array, edges: Array) -> Array:
    """(4, n, n) `RELATIONS` from the row's node to the column's.

    An axis has no head or tail, so both angles run from 0 to pi. The scale ratio is the log of
    the ratio of the two t.
    """
    sizes = radii(nodes)
    gaps = separations(nodes) / np.maximum.outer(sizes, sizes)
    distance = np.where(edges[:-1, :-1], reach(nodes, nodes), gaps)
    directions = np.arctan2(nodes[:, Y] - nodes[:, Y, None], nodes[:, X] - nodes[:, X, None])
    orientation = (nodes[:, ANGLE] - nodes[:, ANGLE, None]) % np.pi
    bearing = (nodes[:, ANGLE, None] - directions) % np.pi
    ratio = 2 * np.log(nodes[:, SIGMA] / nodes[:, SIGMA, None])
    return np.array([distance, orientation, bearing, ratio])
