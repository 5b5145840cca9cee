"""Score the labels of a whole folder against its truth, class by class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partgraph.core.detected import Detection
from partgraph.core.evaluation.scene_sets import SetScores, point_hits
from partgraph.core.evaluation.scenes import overall, scores_by_class
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, padded_rows
from partgraph.data.inputs.listing import Inputs
from partgraph.stages.evaluate_mining import WORST_SHOWN, draw_over_truth

VERSION = 1


def score(found: Labels, truth: Labels, threshold: float) -> SetScores:
    """The scores on the images that both have. Images, classes and points are matched by name."""
    pairs = _pairs(found, truth)
    hits = {}
    for mined in (one for one in found.categories if one.point_names):
        true = truth.categories[truth.class_index[mined.name]]
        each = (
            point_hits(_with_points_of(true, mined, ours), _of_class(true, theirs))
            for ours, theirs in pairs
        )
        hits[mined.name] = np.array([hit for image in each for hit in image], bool)
    ours, theirs = ([pair[side].detections for pair in pairs] for side in (0, 1))
    names = tuple(image.name for image, _ in pairs)
    return SetScores(names, threshold, scores_by_class(ours, theirs, threshold), hits)


def draw_worst(
    found: Labels, truth: Labels, threshold: float, inputs: Inputs
) -> list[tuple[str, Any]]:
    """Names and pictures of the images with the most false and missed objects."""

    def mistakes(pair: tuple[LabelledImage, LabelledImage]) -> int:
        scores = overall(scores_by_class([pair[0].detections], [pair[1].detections]))
        return scores.found + scores.instances - 2 * scores.hits

    pairs = _pairs(found.where(lambda one: one.score >= threshold), truth)
    drawn = []
    for ours, theirs in sorted(pairs, key=mistakes, reverse=True)[:WORST_SHOWN]:
        item, boxes = inputs.named(ours.name), [one.box for one in theirs.detections]
        for picture in draw_over_truth(item, boxes, ours.detections, found.categories):
            drawn.append((ours.name, picture))
    return drawn


def _pairs(found: Labels, truth: Labels) -> list[tuple[LabelledImage, LabelledImage]]:
    by_name = {image.name: image for image in found.images}
    return [(by_name[image.name], image) for image in truth.images if image.name in by_name]


def _of_class(category: Category, image: LabelledImage) -> list[Detection]:
    return [one for one in image.detections if one.category == category.name]


def _with_points_of(true: Category, mined: Category, image: LabelledImage) -> Sequence[Detection]:
    """The class's detections, with points in the truth's order. Unmarked ones are not placed."""
    names, count = mined.point_names, len(mined.point_names)
    rows = [names.index(name) if name in names else count for name in true.point_names]
    return [
        replace(one, points=padded_rows(one.points, count + 1)[rows])
        for one in _of_class(mined, image)
    ]
