"""COCO data sets: `detections.json`, and other people's truth."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partgraph.core.annotation import DEFAULT_CATEGORY, Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import Detection
from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations import coco_writing, label_studio
from partgraph.data.annotations.labels import (
    Category,
    LabelledImage,
    Labels,
    padded_rows,
)
from partgraph.data.annotations.marked import (
    ImageAnnotations,
    faults_in,
    marked_object,
    named_points,
    point_labels,
)
from partgraph.data.annotations.masks import read_segmentation
from partgraph.data.annotations.shapes import turned_box
from partgraph.data.files.text import read_json, to_number


def write_coco(labels: Labels, description: str = coco_writing.DESCRIPTION) -> bytes:
    """A COCO data set with a category for each class, in ASCII.

    A byte of a file name that is not UTF-8 is written as `\\udcNN`, as Python spells it.
    """
    images, categories = list(labels.images), labels.categories
    lines = enumerate(coco_writing.annotation_lines(image, categories) for image in images)
    return b"".join(coco_writing.pieces(categories, [images], lines, description))


def read_coco(content: bytes, name: str, masks: bool = False) -> Labels:
    """All the categories and objects of a COCO file, in its order. Crowds are left out.

    An object with no `score` gets 1. One with no `source` is the model's if it has a score.

    Args:
        masks: Whether to read `segmentation` too, which takes longer than all the rest.
    """
    parsed = _parse(read_json(content, name), name, masks)
    labels = parsed.labels(list(parsed.categories))
    for number, category in enumerate(labels.categories):
        if labels.class_index[category.name] != number:
            reason = f"two categories are called {category.name!r}, but have different keypoints"
            raise UnreadableFile(name, reason)
    return labels


def coco_categories(document: Any, name: str) -> dict[int | str, Labels]:
    """A labelled set for each category that has objects, by its id, in order of first object."""
    parsed = _parse(document, name)
    return {written: parsed.labels([kind]) for kind, written in parsed.used.items()}


def coco_annotations(document: Any, name: str) -> list[ImageAnnotations]:
    """What a parsed COCO file says of each image, with the user's points but not mined parts."""
    parsed = _parse(document, name, masks=True)
    rejected = _rejected(document.get("rejected") or [], parsed, name)
    by_label_studio, said = label_studio.wrote_coco(document), []
    format = label_studio.FORMAT if by_label_studio else "COCO"
    for number, (key, image) in enumerate(parsed.images.items()):
        complete = document["images"][number].get("complete")
        if complete not in (True, False, None):
            reason = f"image {number + 1}: complete must be true or false, not {complete!r:.60}"
            raise UnreadableFile(name, reason)
        objects = [_marked(one, parsed.categories[kind]) for kind, one in parsed.objects[key]]
        if by_label_studio:
            objects = label_studio.with_points_on_boxes(objects)
        listed = ImageAnnotations(format, name, (image.name,), objects, image.size)
        listed = replace(listed, left_out=["a crowd (iscrowd is 1)"] * parsed.crowds[key])
        said.append(replace(listed, rejected=rejected.get(key, ()), complete=bool(complete)))
    return said


def _marked(one: Detection, category: Category) -> Annotation:
    rows = padded_rows(one.points, len(category.point_names))
    return marked_object(one.category, one.box, named_points(rows, category.point_names), one.mask)


@dataclass(frozen=True)
class _Parsed:
    """A COCO file by its own ids, as text.

    Attributes:
        objects: For each image, each object's category id and the object.
        used: The categories that have objects, in the order of their first objects, each with its
            id as those write it.
        crowds: How many each image has.
    """

    images: dict[str, LabelledImage]
    categories: dict[str, Category]
    objects: dict[str, list[tuple[str, Detection]]]
    used: dict[str, int | str]
    crowds: dict[str, int]

    def labels(self, kinds: Sequence[str]) -> Labels:
        """The objects of these categories, each with all the rows of its class."""
        chosen = {kind: self.categories[kind] for kind in kinds}
        images = []
        for key, image in self.images.items():
            found = (
                _filled(one, chosen[kind]) for kind, one in self.objects[key] if kind in chosen
            )
            images.append(replace(image, detections=tuple(found)))
        return Labels(images, tuple(dict.fromkeys(chosen.values())) or (Category(),))


def _reading(name: str, place: str) -> AbstractContextManager[None]:
    return faults_in(name, place, "COCO")


def _parse(document: Any, name: str, masks: bool = False) -> _Parsed:
    with _reading(name, "the file"):
        listed, annotations = list(document["images"]), list(document["annotations"])
        is_crowd = _crowd_test(document)
    images: dict[str, LabelledImage] = {}
    for number, entry in enumerate(listed, 1):
        with _reading(name, f"image {number}"):
            if str(entry["id"]) in images:
                raise ValueError(f"an earlier image also has the id {entry['id']}")
            images[str(entry["id"])] = _image(entry)
    with _reading(name, "a category"):
        categories = {str(one["id"]): _category(one) for one in document.get("categories") or []}
    objects: dict[str, list[tuple[str, Detection]]] = {key: [] for key in images}
    most_points: dict[str, int] = {}
    used: dict[str, int | str] = {}
    crowds: dict[str, int] = defaultdict(int)
    for number, entry in enumerate(annotations, 1):
        with _reading(name, f"annotation {number}"):
            image, kind = _image_id(entry, images), str(entry.get("category_id", 1))
            if is_crowd(entry):
                crowds[image] += 1
                continue
            category = categories.setdefault(kind, Category())
            detection = _detection(entry, category, images[image], masks)
            objects[image].append((kind, detection))
            used.setdefault(kind, entry.get("category_id", 1))
            most_points[kind] = max(most_points.get(kind, 0), len(detection.points))
    for kind, category in categories.items():
        count = max(len(category.point_names), most_points.get(kind, 0))
        names = tuple(point_labels(category.point_names, count))
        categories[kind] = replace(category, point_names=names)
    return _Parsed(images, categories, objects, used, crowds)


def _crowd_test(document: dict[str, Any]) -> Callable[[dict[str, Any]], bool]:
    """Tells crowds from masks of one object, which CVAT and Datumaro also give `iscrowd: 1`.

    Those tools write a blank licence, and mostly `attributes`. In other files, a mask is a crowd
    if its category has single objects too.
    """
    by_cvat = document.get("licenses") == [{"name": "", "id": 0, "url": ""}]
    entries = (entry for entry in document["annotations"] if isinstance(entry, dict))
    single = {str(one.get("category_id")) for one in entries if one.get("iscrowd") not in (1, "1")}

    def is_crowd(entry: dict[str, Any]) -> bool:
        if not int(entry.get("iscrowd") or 0):
            return False
        if not isinstance(entry.get("segmentation"), dict):
            return True
        return not (by_cvat or "attributes" in entry) and str(entry.get("category_id")) in single

    return is_crowd


def _rejected(entries: Any, parsed: _Parsed, name: str) -> dict[str, list[Annotation]]:
    """The rejected boxes, by the ids of their images."""
    if not isinstance(entries, list):
        raise UnreadableFile(name, "rejected must be a list, with an image_id and a bbox in each")
    rejected: dict[str, list[Annotation]] = {}
    for number, entry in enumerate(entries, 1):
        with _reading(name, f"rejected box {number}"):
            image, box, kind = (
                _image_id(entry, parsed.images),
                _box(entry),
                entry.get("category_id"),
            )
            if min(box[2:]) <= 0:
                raise ValueError("it needs a bbox that has an area")
            if kind is not None and str(kind) not in parsed.categories:
                raise ValueError(f"no category has the id {kind}")
            category = "" if kind is None else parsed.categories[str(kind)].name
            rejected.setdefault(image, []).append(marked_object(category, box))
    return rejected


def _image_id(entry: dict[str, Any], images: dict[str, LabelledImage]) -> str:
    if (key := str(entry["image_id"])) not in images:
        raise ValueError(f"no image has the id {key}")
    return key


def _category(entry: dict[str, Any]) -> Category:
    part_count = int(entry.get("part_count", 0))
    if part_count < 0:
        raise ValueError("part_count cannot be negative")
    names = tuple(str(name) for name in entry.get("keypoints") or [])
    name = str(entry.get("name", DEFAULT_CATEGORY)).strip()
    return Category(name, names[: max(0, len(names) - part_count)], part_count)


def _image(entry: dict[str, Any]) -> LabelledImage:
    width, height = (int(to_number(entry.get(side) or 0)) for side in ("width", "height"))
    extras = entry.get("frame"), entry.get("time"), entry.get("best_score")
    return LabelledImage(str(entry["file_name"]), (width, height), (), *extras)


def _detection(
    entry: dict[str, Any], category: Category, image: LabelledImage, masks: bool
) -> Detection:
    rows = _numbers(entry.get("keypoints") or [], "keypoints", 3).reshape(-1, 3)
    split = max(0, len(rows) - category.part_count)
    by_user = entry["source"] == "user" if "source" in entry else "score" not in entry
    attributes = entry.get("attributes")
    rotation = attributes.get("rotation") if isinstance(attributes, dict) else 0
    upright = not rotation or entry.get("segmentation")  # An outline is written as it lies.
    return Detection(
        box=_box(entry) if upright else turned_box(_box(entry), to_number(rotation), image.size),
        score=to_number(entry.get("score", 1)),
        points=rows[:split],
        parts=rows[split:],
        nodes=np.array(entry.get("nodes", []), int),
        energy=to_number(entry.get("energy", 0)),
        mirrored=entry.get("mirrored") is True,
        category=category.name,
        source="user" if by_user else "model",
        mask=read_segmentation(entry.get("segmentation"), image.size) if masks else None,
    )


def _filled(one: Detection, category: Category) -> Detection:
    points = padded_rows(one.points, len(category.point_names))
    return replace(one, points=points, parts=padded_rows(one.parts, category.part_count))


def _box(entry: dict[str, Any]) -> Box:
    """`bbox`, or else the extent of the mask, or else an empty box."""
    if entry.get("bbox"):
        values = _numbers(entry["bbox"], "bbox", 4)
        if len(values) != 4:
            raise ValueError("bbox must be x, y, width and height")
        x, y, width, height = values.tolist()
        if width or height or not entry.get("segmentation"):
            return min(x, x + width), min(y, y + height), abs(width), abs(height)
    mask = read_segmentation(entry.get("segmentation"), (0, 0))
    return mask.box if mask else (0.0, 0.0, 0.0, 0.0)


def _numbers(values: Any, field: str, group: int) -> Array:
    try:
        numbers = np.array(values, np.float64).ravel()
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if len(numbers) % group or not np.isfinite(numbers).all():
        raise ValueError(f"{field} must be numbers, {group} at a time, not {values!r:.60}")
    return numbers
