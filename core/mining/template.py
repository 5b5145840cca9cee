"""From the user's marks on one image to the nodes that become the first parts."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.core.mining import carry, tiles
from partgraph.core.mining.figure import figure, sure_tiles
from partgraph.core.mining.growth import distinctness
from partgraph.core.mining.model import layout_box
from partgraph.core.mining.objectness import objectness
from partgraph.core.scene import Example, Scene

FEWEST_NODES = 2
"""A template needs a pair of nodes to have any pairwise attribute."""

FRAGMENT = 0.6
"""A box that holds no more than this share of its figure shows only a fragment."""


def checked(example: Example, graph: Graph) -> Example:
    """The example with its box cut to the image, or an error that says what is wrong with it."""
    if len(graph) < FEWEST_NODES:
        raise InputError("The template holds no features; choose another image or other features.")
    if example.box is not None:
        box = boxes.clipped(example.box, graph.size) if graph.has_positions else example.box
        if not min(box[2:]) > 0:
            width, height = graph.size
            raise InputError(
                f"The box lies outside the template, which is {width}x{height} pixels."
            )
        example = replace(example, box=box)
    if example.points is not None:
        example = replace(example, points=np.asarray(example.points, float).reshape(-1, 2))
    if example.nodes is not None and not np.isin(example.nodes, np.arange(len(graph))).all():
        raise InputError(f"The template has only {len(graph)} nodes, counted from 0.")
    if len(_marked_nodes(example, graph)) < FEWEST_NODES:
        if example.box is None:
            raise InputError("The marks fix no object; give a box, or three or more points apart.")
        raise InputError("The box holds no features; draw it larger, or choose other features.")
    return example


def _marked_nodes(example: Example, graph: Graph) -> Array:
    """The nodes that the user named, those in the box, or the nearest one to each point."""
    if example.nodes is not None:
        return np.unique(example.nodes)
    if example.box is not None:
        inside = boxes.contains(example.box, graph.points)
        if tiles.is_grid(graph) and inside.sum() < 4:  # A tiny box still touches some tiles.
            inside = boxes.contains(boxes.padded(example.box, tiles.cell_size(graph)), graph.points)
        return np.flatnonzero(inside)
    points = np.empty((0, 2)) if example.points is None else example.points
    points = points[np.isfinite(points).all(axis=1)]
    return np.unique(np.square(points[:, None] - graph.points).sum(axis=2).argmin(axis=1))


def marked_box(example: Example, graph: Graph, tiled: bool) -> Box:
    """The user's box or, without one, the extent of the marked nodes or of their whole figure."""
    if example.box is not None:
        return example.box
    nodes = _marked_nodes(example, graph)
    if not tiled:
        return layout_box(graph.points[nodes])
    whole = np.vstack([graph.points[nodes], graph.points[figure(graph, nodes).nodes]])
    return boxes.extent(whole, 1)


def _object_tiles(example: Example, graph: Graph, weights: Array) -> Array:
    """The marked tiles, without the background that a box takes in."""
    nodes = _marked_nodes(example, graph)
    if example.box is None or len(nodes) <= 8:
        return nodes
    scores = objectness(weights, graph.attributes(nodes))
    return np.asarray(nodes[scores >= min(0.5, np.median(scores))])


def room_to_grow(example: Example, scene: Scene, weights: Array) -> tiles.Region:
    """The example's tiles that may become parts.

    A box round a whole object says where the object ends. From a fragment the pattern grows over
    the figure that it belongs to, keeping to tiles that surely lie on it.
    """
    graph, marked = scene.graph, _object_tiles(example, scene.graph, weights)
    saliency = tiles.saliency(graph)[marked]
    whole = figure(graph, marked[saliency >= np.median(saliency)] if len(marked) > 8 else marked)
    sure = sure_tiles(graph, whole, scene.picture() if scene.picture else None)
    if example.box and boxes.contains(example.box, graph.points[sure]).mean() > FRAGMENT:
        return tiles.Region(example.box, np.isin(np.arange(len(graph)), marked))
    return replace(whole, nodes=sure)


def template_nodes(
    example: Example, graph: Graph, weights: Array | None, room: tiles.Region | None, count: int
) -> Array:
    """Up to `count` marked nodes, spread over the object."""
    nodes = _marked_nodes(example, graph)
    if example.box is None or example.nodes is not None:
        return nodes
    if weights is not None and room is not None:
        nodes = _object_tiles(example, graph, weights)
        nodes = nodes[room.nodes[nodes]] if room.nodes[nodes].sum() >= 4 else nodes
        merit = np.ones(len(nodes))
    else:
        merit = distinctness(graph, np.isin(np.arange(len(graph)), nodes)) ** 2
    return np.sort(nodes[carry.spread(graph.points[nodes], merit, count)])
