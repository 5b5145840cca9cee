"""Apply a model to one scene."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE, Detection
from partgraph.core.detection import grid, verification
from partgraph.core.detection.crops import crop
from partgraph.core.detection.instance import Instance
from partgraph.core.detection.marks import unmatched
from partgraph.core.detection.objects import objects
from partgraph.core.detection.point_fitting import in_image, with_points
from partgraph.core.detection.searches import search_for
from partgraph.core.model import ClassModel, Model
from partgraph.core.pattern import DUMMY
from partgraph.core.scene import Scene
from partgraph.core.tiles import TileSums

MAX_POINT_LOOKS, MIN_LOOK_SCORE = 32, 0.25
"""The objects of one image whose points get a second look, and their least score, the best's apart.
Each takes about as long as the first look at the whole image."""


def detect(model: Model, scene: Scene) -> list[Detection]:
    """The candidates for all classes, best first; none only if the scene has no nodes.

    Those that score at least `model.threshold` are the ones to keep.
    """
    found = find_objects(model, scene)
    classes = {one.name: one for one in model.classes if one.point_model and scene.picture}
    ranks = [k for k, one in enumerate(found) if one.category in classes]
    for rank in ranks[:MAX_POINT_LOOKS]:
        if not rank or found[rank].score >= MIN_LOOK_SCORE:
            found[rank] = with_points(classes[found[rank].category], scene, found[rank])
    return found


def find_objects(model: Model, scene: Scene) -> list[Detection]:
    """`detect`, with points only as the patterns place them."""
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
            look = rank < mined.settings.regions.max_looks and not mined.point_model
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

    scores = np.zeros(model.point_count + model.part_count)
    scores[model.point_count + rows] = placement.trust[matched]

    marked = model.prototypes[placement.prototype].points
    places, covered = np.full((model.point_count, 2), np.nan), np.zeros(model.point_count, bool)
    if marked is not None and len(marked):
        places, covered = search.points(model, found, marked)
        layout = model.prototypes[placement.prototype].layout
        scores[: len(marked)] = _local_trust(marked, layout, placement.trust)
    places = transforms.apply(found.frame, places)
    covered |= ~in_image(places, size)
    scores[: len(covered)][covered] = 0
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
        keypoint_scores=scores,
    )


def _local_trust(points: Array, layout: Array, trust: Array) -> Array:
    """The mean trust in the three parts nearest to each point."""
    nearest = np.argsort(np.square(points[:, None] - layout).sum(axis=2), axis=1)[:, :3]
    return np.asarray(trust[nearest].mean(axis=1))
