"""A draft of the labels: the classifier's boxes, ready long before the patterns are mined."""

from collections.abc import Callable, Sequence
from functools import partial

from partgraph.core.annotation import AnnotationSet
from partgraph.core.classifier import Classifier
from partgraph.core.detected import Detection
from partgraph.core.detection.classify import Classified
from partgraph.core.detection.marks import unmatched, with_marks
from partgraph.core.detection.objects import objects
from partgraph.core.model import Model
from partgraph.core.review import review_order
from partgraph.core.scene import Scene
from partgraph.core.tiles import TileSums
from partgraph.data.annotations.labels import Category, Labels
from partgraph.pipeline.jobs.extraction import Extraction
from partgraph.stages.detect import ImageDetections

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
    for k, (item, own) in enumerate(zip(items, found, strict=True)):
        if item.digest in said:
            final = with_marks(own.detections, said[item.digest], blank)
            found[k] = ImageDetections(own.size, tuple(final))
    threshold = blank.threshold if min_score is None else min_score
    images = [own.labelled(item, threshold) for item, own in zip(items, found, strict=True)]
    left = [k for k, item in enumerate(items) if item.digest not in marks.complete]
    order = review_order([found[k].detections for k in left], blank.threshold)
    reasons = {items[left[one.image]].name: one.reason for one in order}
    show(Labels(images, tuple(map(Category, names))), threshold, reasons)


def _boxes(classifier: Classifier, names: Sequence[str], scene: Scene) -> ImageDetections:
    found: list[Detection] = []
    if len(scene.graph) and scene.proposals:
        each = objects(classifier, scene.proposals, TileSums(scene.graph), scene.keypoints)
        found = [unmatched(names[index], box, score) for box, index, score in each]
    return ImageDetections(scene.graph.size, tuple(found))
