"""From the user's mark on one image to the nodes that become the first parts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.matching import squared_distances
from partgraph.core.model import Prototype
from partgraph.core.pattern import Pattern

MIN_NODES = 2
"""A template needs a pair of nodes to have any pairwise attribute."""


class MarkError(InputError):
    """A mark makes no template. `image` is the mark's, for a caller that knows the file's name."""

    def __init__(self, reason: str, image: str) -> None:
        super().__init__(reason, image)
        self.reason, self.image = reason, image

    def __str__(self) -> str:
        return self.reason


class FeaturelessMark(MarkError):
    """The mark is sound, but too few nodes lie on it."""


def checked(
    mark: Annotation, graph: Graph, covered: Callable[[Annotation, Graph], Array]
) -> Annotation:
    """The mark, or an error that says why the nodes that it has `covered` make no template."""
    if len(graph) < MIN_NODES:
        reason = "The template holds no features; choose another image or other features."
        raise FeaturelessMark(reason, mark.image)
    if mark.box is not None and not min(mark.box[2:]) > 0:
        width, height = graph.size
        reason = f"The box lies outside the template, which is {width}x{height} pixels."
        raise MarkError(reason, mark.image)
    if mark.points is not None:
        mark = replace(mark, points=np.asarray(mark.points, float).reshape(-1, 2))
    if mark.nodes is not None and not np.isin(mark.nodes, np.arange(len(graph))).all():
        raise MarkError(f"The template has only {len(graph)} nodes, counted from 0.", mark.image)
    if len(covered(mark, graph)) < MIN_NODES:
        reason = "The box holds no features; draw it larger, or choose other features."
        if mark.box is None:
            reason = "The marks fix no object; give a box, or three or more points apart."
        raise FeaturelessMark(reason, mark.image)
    return mark


def is_box(mark: Annotation) -> bool:
    """Whether the mark leaves it to the miner to choose nodes within a box."""
    return mark.box is not None and mark.nodes is None


def marked_nodes(mark: Annotation, graph: Graph) -> Array:
    """The nodes that the user named, those in the box, or the nearest one to each point."""
    if mark.nodes is not None:
        return np.unique(mark.nodes)
    if mark.box is not None:
        return np.flatnonzero(boxes.contains(mark.box, graph.points))
    points = np.empty((0, 2)) if mark.points is None else mark.points
    points = points[np.isfinite(points).all(axis=1)]
    return np.unique(np.square(points[:, None] - graph.points).sum(axis=2).argmin(axis=1))


def spread_nodes(graph: Graph, nodes: Array, merit: Array, count: int) -> Array:
    """Up to `count` of `nodes`, spread over the object."""
    return np.sort(nodes[transforms.spread(graph.points[nodes], merit, count)])


def distinctness(graph: Graph, inside: Array) -> Array:
    """How unlike the rest of the image each node of the mask `inside` is."""
    if np.count_nonzero(~inside) < 20 or not front_end(graph.schema.front_end).distinctive:
        return np.ones(np.count_nonzero(inside))
    attributes = graph.attributes()
    distances = squared_distances(graph.schema, attributes[inside], attributes[~inside])
    return np.asarray(np.partition(distances, 2, axis=1)[:, :3].mean(axis=1))


def prototype_of(mark: Annotation, graph: Graph, nodes: Array, box: Box) -> Prototype:
    """The subgraph on `nodes`, as yet with no dummy and no threshold."""
    pattern, layout = Pattern.of(graph, nodes, np.inf, np.inf), graph.points[nodes]
    return Prototype(
        pattern, mark, nodes, layout.astype(np.float64), np.inf, box, points=mark.points
    )
