"""From the user's marks on one image to the nodes that become the first parts."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.core.mining import carry, tiles
from partgraph.core.mining.figure import figure, sure_tiles
from partgraph.core.mining.model import layout_box
from partgraph.core.mining.objectness import objectness
from partgraph.core.scene import Example, Scene

FEWEST_NODES = 2
"""A template needs a pair of nodes to have any pairwise attribute."""

SURE_ONLY = 1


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


def marked_region(example: Example, scene: Scene, tiled: bool) -> tuple[Box, tiles.Region | None]:
    """The object's box in the example and, if `tiled`, the tiles that may become parts."""
    graph = scene.graph
    nodes = _marked_nodes(example, graph)
    if not tiled:
        return example.box or layout_box(graph.points[nodes]), None
    whole = figure(graph, nodes)
    sure = sure_tiles(graph, whole, scene.picture() if scene.picture else None)
    covered = np.vstack([graph.points[nodes], graph.points[whole.nodes]])
    return example.box or boxes.extent(covered, 1), tiles.Region(whole.box, sure)


def template_nodes(
    example: Example, graph: Graph, weights: Array | None, room: tiles.Region | None, count: int
) -> Array:
    """Up to `count` marked nodes, spread out, without the background that a box takes in."""
    nodes = _marked_nodes(example, graph)
    if example.box is None or example.nodes is not None:
        return nodes
    if weights is not None and room is not None:
        scores = objectness(weights, graph.attributes(nodes))
        nodes = nodes[scores >= min(0.5, np.median(scores))] if len(nodes) > 8 else nodes
        if SURE_ONLY and room.nodes[nodes].sum() >= 8:
            nodes = nodes[room.nodes[nodes]]
    return np.sort(nodes[carry.spread(graph.points[nodes], np.ones(len(nodes)), count)])
