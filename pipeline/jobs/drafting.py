"""A draft of the labels: the classifier's boxes, ready long before the patterns are mined."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from partgraph.core.annotation import AnnotationSet
from partgraph.core.classifier import Classifier
from partgraph.core.detected import Detection
from partgraph.core.detection.classify import Classified
from partgraph.core.detection.marks import unmatched
from partgraph.core.detection.objects import objects
from partgraph.core.model import Model
from partgraph.core.scene import Scene
from partgraph.core.tiles import TileSums
from partgraph.data.annotations.labels import Category, Labels
from partgraph.pipeline.jobs.extraction import Extraction
from partgraph.stages.detect import ImageDetections
from partgraph.stages.labels import ReviewQueue, finalise

MAX_IMAGES = 2000
"""A draft is neither cached nor resumed, and of more images it would hold up the run."""

Show = Callable[[Labels, float, dict[str, str]], None]
"""Takes the labels, their least score, and the review order as a reason for each image's name."""


def show_draft(
    show: Show,
    extraction: Extraction,
    marks: AnnotationSet,
    min_score: float | None,
    classified: Classified,
) -> None:
    """Call `show`, unless only the patterns can find some class, or must place its points."""
    inputs, names, blank = extraction.graphs.inputs, marks.categories, Model(())
    plain = all(one.points is None and one.box for one in marks.objects)
    if not (names and plain and all(classified.classes) and classified.classifier):
        return
    items = [item for item in inputs.items if item.digest in extraction.graphs.packs()]
    if len(items) > MAX_IMAGES:
        return
    find = partial(_boxes, classified.classifier, names)
    found, said = extraction.scenes(items).map(find, range(len(items))), marks.by_image()
    threshold = blank.threshold if min_score is None else min_score
    images, review = [], ReviewQueue()
    for item, own in zip(items, found, strict=True):
        image, doubts, reason = finalise(item, own, said.get(item.digest), blank, names, threshold)
        images.append(image)
        review.append(doubts, reason)
    reasons = review.reasons(items, np.arange(len(items)), marks.complete)
    show(Labels(images, tuple(map(Category, names))), threshold, reasons)


def _boxes(classifier: Classifier, names: Sequence[str], scene: Scene) -> ImageDetections:
    found: list[Detection] = []
    if len(scene.graph) and scene.proposals:
        each = objects(classifier, scene.proposals, TileSums(scene.graph), scene.keypoints)
        found = [unmatched(names[index], box, score) for box, index, score in each]
    return ImageDetections(scene.graph.size, tuple(found))
