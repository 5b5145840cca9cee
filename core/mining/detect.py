"""Apply a model to one scene."""

import numpy as np

from partgraph.core import boxes
from partgraph.core.detection import VISIBLE, Detection
from partgraph.core.mining import carry
from partgraph.core.mining.locate import locate
from partgraph.core.mining.model import Model
from partgraph.core.scene import Scene


def detect(model: Model, scene: Scene) -> list[Detection]:
    """The instances of the object, best first."""
    graph = scene.graph
    if not len(graph):
        return []
    found = locate(model, graph)
    view, matched = model.views[found.view], found.match.found
    target = graph.points[found.match.assignment[matched]]
    points = np.empty((0, 3))
    if view.example.points is not None and matched.any():
        xy = carry.carry_points(
            found.transform, view.example.points, view.layout[matched], target, found.trust[matched]
        )
        points = np.column_stack([xy, np.full(len(xy), VISIBLE)])
    first = sum(len(other.pattern) for other in model.views[: found.view])
    parts, nodes = np.zeros((model.part_count, 3)), np.full(model.part_count, -1)
    parts[first + np.flatnonzero(matched)] = np.column_stack(
        [target, np.full(len(target), VISIBLE)]
    )
    nodes[first : first + len(matched)] = found.match.assignment
    middle, width = model.calibration
    score = float(1 / (1 + np.exp(np.clip((middle - found.quality) / width, -30, 30))))
    box = boxes.clipped(found.box, graph.size)
    energy = found.match.energy / len(matched)
    return [Detection(box, score, points, parts, nodes, energy, found.pose.mirrored)]
