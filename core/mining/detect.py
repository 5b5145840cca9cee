"""Apply a model to one scene."""

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE, Detection
from partgraph.core.mining import carry, surface, tiles
from partgraph.core.mining.instances import Instance, instances
from partgraph.core.mining.model import Model
from partgraph.core.mining.objectness import objectness
from partgraph.core.pattern import DUMMY
from partgraph.core.scene import Scene


def detect(model: Model, scene: Scene) -> list[Detection]:
    """The candidates for the object, best first; none only if the scene has no nodes.

    Those that score at least `model.threshold` are the ones to keep.
    """
    found = instances(model, scene, least=model.calibration[0])
    return [_detection(model, scene, each) for each in found]


def _detection(model: Model, scene: Scene, found: Instance) -> Detection:
    placement, size = found.placement, scene.graph.size
    matched = placement.match.found
    taken = placement.match.assignment[matched]
    places = found.graph.points[taken]
    if model.objectness is not None:
        wanted = model.views[placement.view].pattern.unary[matched]
        places = tiles.between_tiles(found.graph, taken, wanted)
    places = carry.apply(found.frame, places)
    rows = sum(len(view.pattern) for view in model.views[: placement.view]) + np.flatnonzero(
        matched
    )
    parts, nodes = np.zeros((model.part_count, 3)), np.full(model.part_count, DUMMY)
    parts[rows] = np.column_stack([places, np.full(len(rows), VISIBLE)])
    nodes[rows] = taken
    if found.graph is not scene.graph:  # A second look has nodes of its own.
        nodes[rows] = np.square(places[:, None] - scene.graph.points).sum(axis=2).argmin(axis=1)

    places, covered = _points(model, found)
    places = carry.apply(found.frame, places)
    covered |= ~boxes.contains(boxes.padded((0, 0, *size), 0.01 * max(size)), places)
    points = np.column_stack([np.clip(places, 0, size), np.where(covered, HIDDEN, VISIBLE)])
    points[np.isnan(places).any(axis=1)] = 0, 0, UNLABELLED
    return Detection(
        box=boxes.clipped(found.image_box, size),
        score=model.score(found.strength),
        points=points,
        parts=parts,
        nodes=nodes,
        energy=placement.match.energy / len(matched),
        mirrored=placement.pose.mirrored != bool(np.linalg.det(found.frame[:, :2]) < 0),
    )


def _points(model: Model, found: Instance) -> tuple[Array, Array]:
    """The user's points in the instance's graph, and whether something covers each."""
    placement, graph = found.placement, found.graph
    view, matched = model.views[placement.view], placement.match.found
    points = view.example.points
    if points is None or not len(points):
        return np.full((model.point_count, 2), np.nan), np.zeros(model.point_count, bool)
    if view.surface is not None and model.objectness is not None:
        scores = objectness(model.objectness, graph.attributes())
        pose = placement.pose.transform
        warp = surface.align(view.surface, graph, scores, found.box, placement.transform, pose)
        if warp:
            return warp(points), surface.hidden(view.surface, points, graph, scores, found.box)
    target = graph.points[placement.match.assignment[matched]]
    source, trust = view.layout[matched], placement.trust[matched]
    nearest = np.argsort(np.square(points[:, None] - view.layout).sum(axis=2), axis=1)[:, :3]
    covered = matched[nearest].sum(axis=1) == 0
    return carry.carry_points(placement.transform, points, source, target, trust), covered
