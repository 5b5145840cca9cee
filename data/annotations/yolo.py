"""YOLO labels: a text file for each image, with a line for each object, in shares of its size."""

from dataclasses import dataclass, field

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.boxes import extent
from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.labels import LabelledImage, Labels, padded_rows
from partgraph.data.annotations.marked import (
    ImageAnnotations,
    marked_object,
    named_points,
    point_labels,
)
from partgraph.data.files import locations
from partgraph.data.files.names import base_name, printable, stem
from partgraph.data.files.text import read_file, read_text, to_number

DESCRIPTIONS = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names")
"""Files that name the classes."""

_SLACK = 0.5  # A box may overhang the image this far; beyond it, the numbers must be pixels.


@dataclass(frozen=True)
class Description:
    """What a data set says about its labels, by class number.

    Attributes:
        point_shape: The number of points, and of values for each; (0, 0) if stated to have none.
    """

    classes: dict[int, str] = field(default_factory=dict)
    point_shape: tuple[int, int] | None = None
    point_names: dict[int, list[str]] = field(default_factory=dict)


def find_description(folder: str) -> Description:
    """The description beside the labels in `folder`, or up to two levels above `labels`."""
    parts = folder.split("/")
    top = len(parts) - parts[::-1].index("labels") - 2 if "labels" in parts else len(parts)
    for depth in range(len(parts), max(top, 1) - 1, -1):
        for file in DESCRIPTIONS:
            path = "/".join([*parts[:depth], file])
            if locations.is_file(path):
                return read_description(path)
    return Description()


def read_description(name: str) -> Description:
    """The description in a YAML file, or in a list of classes."""
    text = read_text(read_file(name), name)
    if not name.lower().endswith((".yaml", ".yml")):
        return Description(dict(enumerate(line.strip() for line in text.splitlines())))
    import yaml

    try:
        document = yaml.load(text, yaml.BaseLoader)  # Plain strings: a class may be called "no".
        names = document.get("names") or {}
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        classes = {int(number): str(label).strip() for number, label in pairs}
        count, width = map(int, document.get("kpt_shape") or (0, 0))
        numbers = {label: number for number, label in classes.items()}
        numbers |= {str(number): number for number in classes}  # Class 0 may be called "1".
        point_names = {
            int(numbers.get(kind, kind)): [str(label) for label in labels]
            for kind, labels in (document.get("kpt_names") or {}).items()
        }
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "").split())
        raise UnreadableFile(name, f"this is not valid YAML: {reason}") from None
    except (AttributeError, TypeError, ValueError):
        raise UnreadableFile(name, "names, kpt_shape or kpt_names is not as YOLO has it") from None
    return Description(classes, (count, width), point_names)


def image_paths(name: str) -> tuple[str, ...]:
    """Where the image of this label file may be, without its suffix."""
    before, labels, after = name.rpartition("/labels/")
    twin = f"{before}/images/{after}" if labels else name
    return stem(twin), stem(name), base_name(stem(name))


def yolo_annotations(content: bytes, name: str, description: Description) -> ImageAnnotations:
    """Boxes, poses or outlines, with or without a confidence after them."""
    objects = []
    for number, line in enumerate(read_text(content, name).splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                objects.append(_object(np.array([to_number(word) for word in words]), description))
            except ValueError as error:
                raise UnreadableFile(name, f"line {number}: {error}") from None
    return ImageAnnotations("YOLO", name, image_paths(name), objects, relative=True)


def _object(values: Array, description: Description) -> Annotation:
    if len(values) < 5 or values[0] % 1:
        raise ValueError("a YOLO label is a class number, then the centre, width and height")
    kind, (x, y, width, height), rest = int(values[0]), values[1:5].tolist(), values[5:]
    box, rows = (x - width / 2, y - height / 2, width, height), np.zeros((0, 3))
    shape = description.point_shape
    if shape is None and len(rest) > 1:
        if len(rest) % 3 or not np.isin(rest[2::3], (0, 1, 2)).all():
            raise ValueError("this could be an outline or points; put data.yaml beside the labels")
        shape = len(rest) // 3, 3
    if len(rest) > 1 and shape and shape[0]:
        rows = _points(rest, *shape)
    elif len(rest) > 1:
        box = extent(values[1 : 1 + (len(values) - 1) // 2 * 2].reshape(-1, 2))
    shares = np.concatenate([values[1:5], rows[rows[:, 2] > 0, :2].ravel()])
    if shares.min() < -_SLACK or shares.max() > 1 + _SLACK:
        raise ValueError("YOLO's coordinates are shares of the image's size, from 0 to 1")
    points = named_points(rows, description.point_names.get(kind, []))
    return marked_object(description.classes.get(kind) or f"class {kind}", box, points)


def _points(values: Array, count: int, width: int) -> Array:
    if width not in (2, 3) or len(values) - count * width not in (0, 1):
        raise ValueError(
            f"kpt_shape is [{count}, {width}], but {len(values)} numbers follow the box"
        )
    rows = values[: count * width].reshape(count, width)
    placed = rows[:, 2] >= 0.5 if width == 3 else (rows > 0).any(axis=1)
    return np.column_stack([rows[:, :2], placed])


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
