"""Find every instance of the object in a scene."""

from dataclasses import dataclass, field, replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.mining import carry, tiles, zoom
from partgraph.core.mining.locate import UPRIGHT, Placement, Pose, locate
from partgraph.core.mining.model import Model, View
from partgraph.core.mining.objectness import objectness
from partgraph.core.scene import Scene

MOST = 12
"""Instances in one image."""

SMALL = 9.0
"""An object under this many tiles across has too few for its parts, and needs a second look."""

LOOKS = 4
"""Second looks at one image. Each takes about a quarter of the first look's time."""

FAINT = 0.65
"""A region is a candidate if its objectness reaches this share of the image's highest."""

PLAUSIBLE = 0.55
"""Below this objectness, a region is matched only when the image has no better one."""

CORE = 0.85
"""At this height on the objectness map, instances that touch come apart."""

GEOMETRY = 0.3
"""The share of the parts' box in the final one; the rest is the outline's. The parts tell
neighbouring objects apart, and the outline follows changes of viewpoint."""

TURN_GAIN = 0.08
"""The strength that a look at the turned image must add. Less turns weak matches by chance."""

SAME = 0.5
"""Two boxes are one instance if they share this much of the smaller."""


@dataclass(frozen=True)
class Instance:
    """One candidate object.

    Attributes:
        graph: Where it was matched: the scene's graph, or a second look.
        box: In the graph's coordinates.
        strength: The evidence for it; `Model.calibration` turns this into a score.
        frame: From the graph's coordinates to the image's.
    """

    graph: Graph
    placement: Placement
    box: Box
    strength: float
    frame: Array = field(default_factory=lambda: np.eye(2, 3))

    @property
    def image_box(self) -> Box:
        """The box in the image's coordinates."""
        return carry.carry_box(self.frame, self.box)


def best_instance(
    model: Model, graph: Graph, free: Array | None = None, rotate: bool = False
) -> Instance:
    """The best match among the `free` nodes, with its box."""
    found = locate(model, graph, free, rotate)
    box = boxes.clipped(found.box, graph.size)
    nodes = found.match.assignment[found.match.found]
    if model.objectness is None or not len(nodes):
        agreement = found.trust.mean() if graph.has_positions else 1.0
        return Instance(graph, found, box, found.quality * float(np.sqrt(agreement)))
    scores = objectness(model.objectness, graph.attributes())
    if free is not None:
        scores = np.where(free, scores, np.minimum(scores, 0.2))
    outlined = _fitted(model.views[found.view], tiles.outline(graph, scores, nodes).box)
    x, y, width, height = GEOMETRY * np.array(box) + (1 - GEOMETRY) * np.array(outlined)
    return Instance(graph, found, (x, y, width, height), found.quality)


def _fitted(view: View, outline: Box) -> Box:
    """An outline, drawn as tightly or loosely as the user drew the example's box."""
    half = np.multiply(outline[2:], view.looseness) / 2
    return boxes.from_corners(boxes.centre(outline) - half, boxes.centre(outline) + half)


def instances(model: Model, scene: Scene, least: float = 0.0) -> list[Instance]:
    """Distinct candidates, strongest first. The search may stop at one weaker than `least`."""
    if not len(scene.graph):
        return []
    if model.objectness is None:
        found = _one_by_one(model, scene.graph, least)
    else:
        found = _by_region(model, scene, objectness(model.objectness, scene.graph.attributes()))
    kept: list[Instance] = []
    for each in sorted(found, key=lambda each: -each.strength):
        if not scene.graph.has_positions or not any(_same(each, other) for other in kept):
            kept.append(each)
    return kept[:MOST]


def _same(first: Instance, second: Instance) -> bool:
    one, other = first.image_box, second.image_box
    return boxes.intersection(one, other) >= SAME * min(boxes.area(one), boxes.area(other))


def remaining(found: Instance) -> Array:
    """(n,) the nodes that an instance leaves to others."""
    graph, match = found.graph, found.placement.match
    free = ~(boxes.contains(found.box, graph.points) & graph.has_positions)
    free[match.assignment[match.found]] = False
    return np.asarray(free)


def _one_by_one(model: Model, graph: Graph, least: float) -> list[Instance]:
    """Match again among the nodes that are left, while that finds something."""
    found = [best_instance(model, graph)]
    free = remaining(found[0])
    while len(found) < MOST and found[-1].strength > least and free.any():
        found.append(best_instance(model, graph, free))
        free &= remaining(found[-1])
    return found[:1] + [each for each in found[1:] if each.strength > least]


def _candidates(graph: Graph, scores: Array) -> list[tiles.Region]:
    """Regions of high objectness, and the cores of those that may hold more than one object."""
    top = min(1.0, float(scores.max()))
    found = []
    for region in tiles.regions(graph, scores, tiles.height(scores, top, FAINT)):
        own = np.where(region.nodes, scores, np.minimum(scores, 0))
        whole = tiles.outline(graph, own, np.array([own.argmax()]))
        peak = float(np.quantile(scores[whole.nodes], 0.95))
        cores = tiles.regions(graph, own, tiles.height(scores, peak, CORE))
        largest = max((core.nodes.sum() for core in cores), default=0)
        cores = [core for core in cores if core.nodes.sum() >= 0.25 * largest]
        found.append(whole)
        if len(cores) > 1 or largest < 0.15 * whole.nodes.sum():
            for core in cores:  # Each gets back the rim that the higher level cut off.
                rim = 0.1 * np.sqrt(boxes.area(core.box)) + 0.3 * tiles.cell_size(graph)
                found.append(replace(core, box=boxes.padded(core.box, rim)))
    return sorted(found, key=lambda region: -np.sort(scores[region.nodes])[-3:].sum())[: 2 * MOST]


def _by_region(model: Model, scene: Scene, scores: Array) -> list[Instance]:
    """One instance in each candidate region, from a second look if the region is small."""
    graph, cell, rotate = scene.graph, tiles.cell_size(scene.graph), model.looking.rotate
    looks = LOOKS if scene.picture and model.looking.zoom else 0
    found: list[Instance] = []
    for region in _candidates(graph, scores):
        plausible = scores[region.nodes].max() >= PLAUSIBLE
        if found and not plausible:
            continue
        reach = model.views[0].reach(region.box)
        small = np.sqrt(boxes.area(reach)) < SMALL * cell
        each = None
        if small and plausible and looks:
            looks -= 1
            each = _second_look(model, scene, zoom.window(reach, graph.size), UPRIGHT, rotate)
        if each is None:
            near = boxes.contains(boxes.padded(reach, 0.15 * max(reach[2:]) + cell), graph.points)
            each = best_instance(model, graph, near, rotate and not small)
            each = replace(each, box=region.box) if small else each
        if rotate and plausible and looks and not found:
            each = _set_upright(model, scene, each)
        found.append(each)
    return found


def _second_look(
    model: Model, scene: Scene, region: Box, pose: Pose, rotate: bool = False
) -> Instance | None:
    graph, frame = zoom.look(scene, region, pose.transform)
    return replace(best_instance(model, graph, None, rotate), frame=frame) if len(graph) else None


def _set_upright(model: Model, scene: Scene, found: Instance) -> Instance:
    """Look at a turned or doubtful instance in a turned image, since tiles match best upright."""
    degrees, box = found.placement.pose.degrees, found.image_box
    if not degrees and found.strength > model.calibration[0]:
        return found
    best, side = found, max(box[2:])
    for turn in (degrees, degrees + 180) if degrees else (90, -90, 180):
        pose = Pose(degrees=turn)
        middle = carry.apply(carry.invert(pose.transform), boxes.centre(box))
        region = zoom.window(boxes.square(middle, 0.8 * side))
        turned = _second_look(model, scene, region, pose)
        if turned and _same(turned, found) and turned.strength > best.strength + TURN_GAIN:
            best = turned
    return best
