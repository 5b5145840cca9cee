"""YOLO labels: a text file for each image, with a line for each object, in shares of its size."""

from collections.abc import Callable

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.boxes import extent
from partgraph.core.detected import Detection
from partgraph.core.outlines import least_rectangle
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.marked import (
    ImageAnnotations,
    faults_in,
    marked_object,
    named_points,
    point_labels,
)
from partgraph.data.annotations.masks import polygon_mask
from partgraph.data.annotations.poses import pose_layout
from partgraph.data.annotations.shapes import outline_of
from partgraph.data.annotations.yolo_sets import Description, image_paths, image_stems
from partgraph.data.files.names import printable
from partgraph.data.files.text import read_text, to_number

_SLACK = 0.5  # A box may overhang the image this far; beyond it, the numbers must be pixels.


def yolo_annotations(content: bytes, name: str, description: Description) -> ImageAnnotations:
    """Boxes, poses or outlines, with or without a confidence after them."""
    objects = []
    for number, line in enumerate(read_text(content, name).splitlines(), 1):
        if words := line.partition("#")[0].split():
            with faults_in(name, f"line {number}", "YOLO"):
                objects.append(_object(np.array([to_number(word) for word in words]), description))
    places = tuple(f"{path}.*" for path in image_stems(name))
    return ImageAnnotations("YOLO", name, image_paths(name), objects, relative=True, places=places)


def _object(values: Array, description: Description) -> Annotation:
    if len(values) < 5 or values[0] % 1 or values[0] < 0:
        raise ValueError("a YOLO label is a class number, then the centre, width and height")
    kind, (x, y, width, height), rest = int(values[0]), values[1:5].tolist(), values[5:]
    box, rows, shares = (
        (x - width / 2, y - height / 2, width, height),
        np.zeros((0, 3)),
        values[1:5],
    )
    mask = None
    if len(rest) > 1 and (shape := _point_shape(rest, description)):
        rows = _points(rest, *shape)
        shares = np.concatenate([shares, rows[rows[:, 2] > 0, :2].ravel()])
    elif len(rest) > 1:
        shares = values[1 : 1 + (len(values) - 1) // 2 * 2]
        box = extent(corners := shares.reshape(-1, 2))
        mask = None if len(corners) == 4 else polygon_mask([corners])  # Four are a turned box.
    if shares.min() < -_SLACK or shares.max() > 1 + _SLACK:
        raise ValueError("YOLO's coordinates are shares of the image's size, from 0 to 1")
    names = description.point_names.get(kind, [])
    points = named_points(*_without_padding(rows, names))
    return marked_object(description.classes.get(kind) or f"class {kind}", box, points, mask)


def _point_shape(rest: Array, description: Description) -> tuple[int, int] | None:
    """The points among the numbers that follow a box, or None if the line is an outline."""
    if description.point_shape:
        return description.point_shape
    if len(rest) % 3 == 0 and np.isin(rest[2::3], (0, 1, 2)).all():
        # An outline can pass that test too, where it runs along the image's edge.
        rows = rest.reshape(-1, 3)
        if len(rest) % 2 or 2 in rows[:, 2] or not rows.any() or not description.classes:
            return len(rows), 3
    if not description.classes:
        raise ValueError("this could be an outline or points; put data.yaml beside the labels")
    return None


def _points(values: Array, count: int, width: int) -> Array:
    if width not in (2, 3) or len(values) - count * width not in (0, 1):
        raise ValueError(
            f"kpt_shape is [{count}, {width}], but {len(values)} numbers follow the box"
        )
    rows = values[: count * width].reshape(count, width)
    placed = rows[:, 2] >= 0.5 if width == 3 else rows.any(axis=1) & (rows >= 0).all(axis=1)
    return np.column_stack([rows[:, :2], placed])


def _without_padding(rows: Array, names: list[str]) -> tuple[Array, list[str]]:
    """All classes have one shape, so one with fewer points has empty, unnamed ones.

    Those are blank in the names, or come last and have only numbers.
    """
    labels, numbered = point_labels(names, len(rows)), point_labels((), len(rows))
    named = [n for n, label in enumerate(labels) if label != numbered[n]]
    end = max(*named, *np.flatnonzero(rows[:, 2]), 0) + 1 if named else len(rows)
    kept = [n for n in range(end) if rows[n, 2] or names[n : n + 1] != [""]]
    return rows[kept], [labels[n] for n in kept]


class YoloWriter:
    """The files of one of `FORMATS`. YOLO allows nothing outside an image, so that is cut off."""

    FORMATS = ("yolo", "yolo-pose", "yolo-seg", "yolo-obb")

    def __init__(self, format: str, labels: Labels) -> None:
        self._labels, self._pose = labels, format == "yolo-pose"
        self._layout, self.flip_idx = pose_layout(labels.categories) if self._pose else ([], None)
        shapes: dict[str, Callable[[Detection, tuple[int, int]], str]] = {
            "yolo": _box_words,
            "yolo-pose": self._pose_words,
            "yolo-seg": lambda one, size: _words(outline_of(one, size) / size),
            "yolo-obb": lambda one, size: _words(least_rectangle(outline_of(one, size)) / size),
        }
        self._shape = shapes[format]

    def labels(self, image: LabelledImage) -> bytes:
        """The label file for one image."""
        return "".join(
            f"{self._labels.class_index[one.category]} {self._shape(one, image.size)}\n"
            for one in image.detections
        ).encode()

    def description(self, split: bool) -> bytes:
        """`data.yaml` for Ultralytics, which needs a `val` even if the set is not split."""
        import yaml

        document: dict[str, object] = {
            "train": "images/train",
            "val": "images/val" if split else "images/train",
            "names": {number: printable(name) for name, number in self._labels.class_index.items()},
        }
        if self._pose and self._layout[0]:
            document["kpt_shape"] = [len(self._layout[0]), 3]
            document |= {"flip_idx": self.flip_idx} if self.flip_idx else {}
            document["kpt_names"] = {
                n: [*map(printable, own)] for n, own in enumerate(self._layout)
            }
        return str(yaml.safe_dump(document, allow_unicode=True, sort_keys=False)).encode()

    def _pose_words(self, one: Detection, size: tuple[int, int]) -> str:
        words, rows = [_box_words(one, size)], one.points.tolist()
        places = self._layout[self._labels.class_index[one.category]]
        own = dict(zip(self._labels.category_of(one).point_names, rows, strict=False))
        for x, y, flag in (own.get(name, (0, 0, 0)) for name in places):
            inside = flag and 0 <= x <= size[0] and 0 <= y <= size[1]
            words.append(f"{x / size[0]:.6f} {y / size[1]:.6f} {flag:.0f}" if inside else "0 0 0")
        return " ".join(words)


def _box_words(one: Detection, size: tuple[int, int]) -> str:
    x, y, width, height = one.box
    left, right = (min(max(side / size[0], 0), 1) for side in (x, x + width))
    top, bottom = (min(max(side / size[1], 0), 1) for side in (y, y + height))
    return (
        f"{(left + right) / 2:.6f} {(top + bottom) / 2:.6f} {right - left:.6f} {bottom - top:.6f}"
    )


def _words(corners: Array) -> str:
    return " ".join(f"{value:.6f}" for value in (corners.clip(0, 1) + 0.0).ravel().tolist())
