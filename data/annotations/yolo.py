"""YOLO labels: a text file for each image, with a line for each object, in shares of its size."""

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.boxes import extent
from partgraph.data.annotations.labels import LabelledImage, Labels, padded_rows
from partgraph.data.annotations.marked import (
    ImageAnnotations,
    faults_in,
    marked_object,
    named_points,
    point_labels,
)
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
    if len(rest) > 1 and (shape := _point_shape(rest, description)):
        rows = _points(rest, *shape)
        shares = np.concatenate([shares, rows[rows[:, 2] > 0, :2].ravel()])
    elif len(rest) > 1:
        shares = values[1 : 1 + (len(values) - 1) // 2 * 2]
        box = extent(shares.reshape(-1, 2))
    if shares.min() < -_SLACK or shares.max() > 1 + _SLACK:
        raise ValueError("YOLO's coordinates are shares of the image's size, from 0 to 1")
    names = description.point_names.get(kind, [])
    points = named_points(_without_padding(rows, names), names)
    return marked_object(description.classes.get(kind) or f"class {kind}", box, points)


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


def _without_padding(rows: Array, names: list[str]) -> Array:
    """All classes have one shape, so one with fewer named points ends in empty, unnamed ones."""
    numbered = point_labels((), len(rows))
    named = [n for n, label in enumerate(point_labels(names, len(rows))) if label != numbered[n]]
    return rows[: max(*named, *np.flatnonzero(rows[:, 2]), 0) + 1] if named else rows


def write_yolo(image: LabelledImage, labels: Labels, pose: bool) -> bytes:
    """The label file for one image. YOLO allows nothing outside it, so that is cut off."""
    lines, count = [], _most_points(labels)
    for detection in image.detections:
        x, y, width, height = detection.box
        corners = np.divide([(x, y), (x + width, y + height)], image.size).clip(0, 1)
        words = [f"{value:.6f}" for value in (*corners.mean(axis=0), *(corners[1] - corners[0]))]
        for x, y, flag in padded_rows(detection.points, count) / (*image.size, 1) if pose else ():
            inside = flag and 0 <= x <= 1 and 0 <= y <= 1
            words.append(f"{x:.6f} {y:.6f} {flag:.0f}" if inside else "0 0 0")
        lines.append(" ".join([str(labels.class_index[detection.category]), *words]) + "\n")
    return "".join(lines).encode()


def write_description(labels: Labels, pose: bool) -> bytes:
    """`data.yaml` for Ultralytics, for a set that is not yet split."""
    import yaml

    folder = "images/train"
    document: dict[str, object] = {
        "train": folder,
        "val": folder,
        "names": {number: printable(name) for name, number in labels.class_index.items()},
    }
    if pose and (count := _most_points(labels)):
        document["kpt_shape"] = [count, 3]
        document["kpt_names"] = {
            number: [printable(name) for name in point_labels(category.point_names, count)]
            for number, category in enumerate(labels.categories)
        }
    return str(yaml.safe_dump(document, allow_unicode=True, sort_keys=False)).encode()


def _most_points(labels: Labels) -> int:
    """YOLO has one keypoint shape for all classes, so those with fewer points are padded."""
    return max(len(category.point_names) for category in labels.categories)
