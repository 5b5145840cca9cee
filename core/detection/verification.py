"""Match a class's patterns in a box that the classifier found: to check it, and to place parts."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Box, lengths
from partgraph.core.detection import zoom
from partgraph.core.detection.crops import Crop, CropSearch
from partgraph.core.detection.instance import Instance
from partgraph.core.detection.region_search import RegionSearch
from partgraph.core.model import ClassModel
from partgraph.core.scene import Scene
from partgraph.core.transforms import UPRIGHT
from partgraph.core.tuning import CandidateSettings


def verified(score: float, model: ClassModel, cropped: Crop, settings: CandidateSettings) -> float:
    """The score, lowered as far as the box lacks the class's parts.

    The classifier knows only what tells the class from the rest of its own folder. Where that was
    the only clear object, it takes any clear object for one.
    """
    tokens = cropped.tokens()
    likeness = max(
        ((parts @ tokens.T).max(axis=1) / lengths(parts)).mean()
        for parts in (one.pattern.unary for one in model.prototypes)
    )
    odds = np.interp(likeness, settings.part_likeness, (0.1, 1)) ** settings.score_power
    return float(odds * score / (odds * score + 1 - score))


def match(model: ClassModel, cropped: Crop, box: Box) -> Instance:
    """The best pattern and pose in the crop of a box."""
    placed = CropSearch().locate(model, cropped.graph)
    own = transforms.carry_box(transforms.invert(cropped.frame), box)
    return Instance(cropped.graph, placed, own, placed.quality, cropped.frame)


def match_closely(model: ClassModel, scene: Scene, cropped: Crop, box: Box, look: bool) -> Instance:
    """`match` for a class with points, with the box that the pattern itself suggests.

    Args:
        look: Whether the network may look again, if the object is small or turned.
    """
    settings, search = model.settings, RegionSearch()
    found = replace(CropSearch().best_instance(model, cropped.graph), frame=cropped.frame)
    if look and settings.zoom and scene.picture:
        tiles = boxes.area(box) * len(scene.graph) / np.prod(scene.graph.size)
        if tiles < settings.regions.min_tiles**2:
            window = zoom.window(box, settings.regions.look_context, scene.graph.size)
            closer = search.second_look(model, scene, window, UPRIGHT, settings.rotate)
            found = closer if closer and closer.overlaps(box, settings.max_overlap) else found
        if settings.rotate:
            found = search.set_upright(model, scene, found)
    return found
