"""Apply a model to one scene."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE, Detection
from partgraph.core.detection import grid, verification
from partgraph.core.detection.crops import crop
from partgraph.core.detection.instance import Instance
from partgraph.core.detection.marks import unmatched
from partgraph.core.detection.objects import objects
from partgraph.core.detection.searches import search_for
from partgraph.core.model import ClassModel, Model
from partgraph.core.pattern import DUMMY
from partgraph.core.scene import Scene
from partgraph.core.tiles import TileSums


def detect(model: Model, scene: Scene) -> list[Detection]:
    """The candidates for all classes, best first; none only if the scene has no nodes.

    Those that score at least `model.threshold` are the ones to keep.
    """
    if not len(scene.graph):
        return []
    found = _classified(model, scene)
    found += [
        detection_of(one, scene, instance)
        for one in model.classes
        if not one.settings.candidate_tiles
        for instance in search_for(one).instances(one, scene, least=one.calibration[0])
    ]
    return sorted(found, key=lambda each: -each.score)


def _classified(model: Model, scene: Scene) -> list[Detection]:
    """The classifier's objects, with each class's patterns matched in them."""
    if model.classifier is None or scene.proposals is None:
        return []
    tiles, settings = TileSums(scene.graph), model.classifier.space.settings
    found = []
    each = objects(model.classifier, scene.proposals, tiles, scene.keypoints)
    for rank, (box, index, score) in enumerate(each):
        mined = model.classes[index]
        if score >= settings.min_matched or not rank:
            cropped = crop(tiles, box, mined.settings.candidate_tiles, bool(mined.point_count))
            score = verification.verified(score, mined, cropped, settings)
        if score < settings.min_matched and rank:
            found.append(unmatched(mined, box, score))
            continue
        if mined.point_count:
            look = rank < mined.settings.regions.max_looks
            instance = verification.match_closely(mined, scene, cropped, box, look)
            shift = settings.pattern_share * np.subtract(instance.image_box, box)
            box = boxes.clipped(boxes.of_row(box + shift), scene.graph.size)
        else:
            instance = verification.match(mined, cropped, box)
        found.append(replace(detection_of(mined, scene, instance), box=box, score=score))
    return found


def detection_of(model: ClassModel, scene: Scene, found: Instance) -> Detection:
    """An instance in the image's own coordinates, with its parts and the user's points."""
    search, placement, size = search_for(model), found.placement, scene.graph.size
    matched = placement.match.found
    places = transforms.apply(found.frame, search.part_positions(model, found))
    earlier = sum(len(one.pattern) for one in model.prototypes[: placement.prototype])
    rows = earlier + np.flatnonzero(matched)
    parts, nodes = np.zeros((model.part_count, 3)), np.full(model.part_count, DUMMY)
    parts[rows] = np.column_stack([places, np.full(len(rows), VISIBLE)])
    nodes[rows] = placement.match.assignment[matched]
    if found.graph is not scene.graph:  # A crop or a second look has nodes of its own.
        nodes[rows] = grid.nodes_at(scene.graph, places)

    marked = model.prototypes[placement.prototype].points
    places, covered = np.full((model.point_count, 2), np.nan), np.zeros(model.point_count, bool)
    if marked is not None and len(marked):
        places, covered = search.points(model, found, marked)
    places = transforms.apply(found.frame, places)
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
        category=model.name,
    )
