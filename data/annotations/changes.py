"""How one run's labels differ from another's."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.detected import Detection
from partgraph.core.detection.marks import SAME_OBJECT
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, labelled_object

NOT_OURS = ValueError, KeyError, TypeError, RecursionError

_KEPT = (
    "categories",
    "images",
    "annotations",
    "id",
    "name",
    "file_name",
    "image_id",
    "category_id",
    "bbox",
)


def count_changes(before: Labels, after: Labels) -> dict[str, int]:
    """The labels that were added, removed, reclassified and kept. Images go by their names."""
    earlier = {image.name: image.detections for image in before.images}
    same = [
        old.category == new.category
        for image in after.images
        for old, new in _paired(earlier.get(image.name, ()), image.detections)
    ]
    return {
        "added": sum(after.counts().values()) - len(same),
        "removed": sum(before.counts().values()) - len(same),
        "reclassified": same.count(False),
        "kept": same.count(True),
    }


def read_boxes(content: bytes) -> Labels:
    """The boxes and classes in our own detections.json. Another file raises one of `NOT_OURS`.

    Points and masks would take most of the memory, and are dropped as the file is parsed.
    """
    document = json.loads(content, object_hook=lambda one: {k: one[k] for k in _KEPT if k in one})
    names = {one["id"]: one["name"] for one in document["categories"]}
    blank, found = labelled_object((0, 0, 0, 0)), defaultdict(list)
    for one in document["annotations"]:
        box = boxes.of_row(np.array(one["bbox"], float))
        found[one["image_id"]].append(replace(blank, box=box, category=names[one["category_id"]]))
    images = [
        LabelledImage(one["file_name"], (0, 0), tuple(found[one["id"]]))
        for one in document["images"]
    ]
    return Labels(images, tuple(map(Category, names.values())))


def _paired(
    old: Sequence[Detection], new: Sequence[Detection]
) -> list[tuple[Detection, Detection]]:
    """As many pairs as there can be, those of one class before any other."""
    from scipy.optimize import linear_sum_assignment

    if not old or not new:
        return []
    overlaps = boxes.overlaps(*(np.array([one.box for one in side]) for side in (old, new)))
    alike = np.equal.outer(*([one.category for one in side] for side in (old, new)))
    gains = (overlaps >= SAME_OBJECT) * (1 + alike + overlaps / 2)
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return [(old[row], new[column]) for row, column in pairs if gains[row, column]]
