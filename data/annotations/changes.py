"""How one run's labels differ from another's."""

from collections.abc import Sequence

import numpy as np

from partgraph.core import boxes
from partgraph.core.detected import Detection
from partgraph.core.detection.marks import SAME_OBJECT
from partgraph.data.annotations.labels import Labels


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
