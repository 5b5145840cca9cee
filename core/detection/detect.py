"""Apply a model to one scene."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Box
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE, Detection
from partgraph.core.detection import grid, zoom
from partgraph.core.detection.crops import CropSearch, crop
from partgraph.core.detection.instance import Instance
from partgraph.core.detection.marks import unmatched
from partgraph.core.detection.objects import objects
from partgraph.core.detection.region_search import RegionSearch
from partgraph.core.detection.searches import search_for
from partgraph.core.model import ClassModel, Model
from partgraph.core.pattern import DUMMY
from partgraph.core.scene import Scene
from partgraph.core.tiles import TileSums
from partgraph.core.transforms import UPRIGHT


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
    for rank, (box, index, score) in enumerate(objects(model.classifier, scene.proposals, tiles)):
        mined = model.classes[index]
        if rank and score < settings.min_matched:
            found.append(unmatched(mined, box, score))
        else:
            instance = _match(mined, scene, tiles, box, rank < mined.settings.regions.max_looks)
            found.append(replace(detection_of(mined, scene, instance), box=box, score=score))
    return found


def _match(model: ClassModel, scene: Scene, tiles: TileSums, box: Box, look: bool) -> Instance:
    """The class's best pattern in a box. For points, a small or turned object gets a `look`."""
    settings, search = model.settings, RegionSearch()
    look = bool(look and model.point_count and settings.zoom and scene.picture)
    found = None
    if look and boxes.area(box) < settings.regions.min_tiles**2 * tiles.tile.prod():
        window = zoom.window(box, settings.regions.look_context, scene.graph.size)
        found = search.second_look(model, scene, window, UPRIGHT, settings.rotate)
    if found is None or not found.overlaps(box, settings.max_overlap):
        cropped = crop(tiles, box, settings.candidate_tiles)
        placed = CropSearch().locate(model, cropped.graph, None, settings.rotate)
        own = transforms.carry_box(transforms.invert(cropped.frame), box)
        found = Instance(cropped.graph, placed, own, placed.quality, cropped.frame)
    return search.set_upright(model, scene, found) if look and settings.rotate else found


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

    marked = model.prototypes[placement.prototype].example.points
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
