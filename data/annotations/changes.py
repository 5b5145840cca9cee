"""How one run's labels differ from another's."""

from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.detection.marks import SAME_OBJECT
from partgraph.core.ragged import Ragged
from partgraph.data.annotations.encoded import EncodedImages
from partgraph.data.annotations.labels import Labels


@dataclass(frozen=True)
class LabelBoxes:
    """What a comparison needs of a run.

    Attributes:
        names: Of the images that have objects.
        objects: For each of those, rows of x, y, width, height and an index into `classes`.
    """

    classes: tuple[str, ...]
    names: list[str]
    objects: Ragged

    @classmethod
    def of(cls, labels: Labels) -> "LabelBoxes":
        """Without the scores and points."""
        columns = EncodedImages.of(labels).columns
        rows, counts = columns.objects.rows, columns.objects.counts
        names = [columns.names[number] for number in np.flatnonzero(counts).tolist()]
        objects = Ragged(np.column_stack([rows["box"], rows["category"]]), counts[counts > 0])
        return cls(tuple(one.name for one in columns.categories), names, objects)


def count_changes(before: LabelBoxes, after: LabelBoxes) -> dict[str, int]:
    """The labels that were added, removed, reclassified and kept. Images go by their names."""
    numbers = {name: number for number, name in enumerate(before.names)}
    earlier = np.array([numbers.get(name, -1) for name in after.names], np.int64)
    shared = np.flatnonzero(earlier >= 0)
    old, new = before.objects.take(earlier[shared]), after.objects.take(shared)
    indices = [after.classes.index(one) if one in after.classes else -1 for one in before.classes]
    old.rows[:, 4] = np.array(indices)[old.rows[:, 4].astype(int)]
    unchanged = _unchanged(old, new)
    changed = np.flatnonzero(~unchanged).tolist()
    same = [one for k in changed for one in _same_class(old[k], new[k])]
    paired = int(new.counts[unchanged].sum()) + len(same)
    return {
        "added": len(after.objects.rows) - paired,
        "removed": len(before.objects.rows) - paired,
        "reclassified": same.count(False),
        "kept": paired - same.count(False),
    }


def _unchanged(old: Ragged, new: Ragged) -> Array:
    """Whether each image has the very same rows, as nearly all have after a small change."""
    unchanged = np.asarray(old.counts == new.counts)
    alike = np.flatnonzero(unchanged)
    old, new = old.take(alike), new.take(alike)
    unchanged[alike[old.groups[(old.rows != new.rows).any(axis=1)]]] = False
    return unchanged


def _same_class(old: Array, new: Array) -> list[bool]:
    """For each of as many pairs as there can be. Those of one class come before any other."""
    from scipy.optimize import linear_sum_assignment

    overlaps, alike = boxes.overlaps(old[:, :4], new[:, :4]), old[:, 4:] == new[:, 4]
    gains = (overlaps >= SAME_OBJECT) * (1 + alike + overlaps / 2)
    pairs = linear_sum_assignment(gains, maximize=True)
    return list(alike[pairs][gains[pairs] > 0].tolist())
