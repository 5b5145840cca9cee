"""COCO data sets: `detections.json`, and other people's truth."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.boxes import extent
from partgraph.core.detected import Detection
from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.labels import (
    LabelledImage,
    Labels,
    Marked,
    Sheet,
    keypoints,
    labelled_object,
    named_points,
    point_labels,
)
from partgraph.data.files.text import read_json, to_number

DECIMALS = 2
"""Of a pixel."""


def write_coco(labels: Labels, description: str = "Model-labelled by partgraph") -> bytes:
    """A COCO data set with one category, in ASCII.

    A byte of a file name that is not UTF-8 is written as `\\udcNN`, as Python spells it.
    """
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(labels.images, 1):
        width, height = map(int, image.size)
        entry = {"id": number, "file_name": image.name, "width": width, "height": height}
        if image.frame is not None:
            entry |= {"frame": int(image.frame), "time": round(float(image.time or 0), 6)}
        if image.best_score is not None:
            entry["best_score"] = round(float(image.best_score), 6)
        images.append(entry)
        for detection in image.detections:
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": 1}
            annotations.append(ids | _annotation(detection))
    category = {
        "id": 1,
        "name": labels.category,
        "supercategory": labels.category,
        "keypoints": labels.keypoint_names,
        "skeleton": [],
        "part_count": labels.part_count,
    }
    document = {
        "info": {"description": description},
        "licenses": [],
        "categories": [category],
        "images": images,
        "annotations": annotations,
    }
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode() + b"\n"


def _annotation(detection: Detection) -> dict[str, Any]:
    box = [round(float(value), DECIMALS) for value in detection.box]
    rows = keypoints(detection)
    rows[(rows[:, 2] == 0) | np.isnan(rows).any(axis=1)] = 0
    flat, flags = rows.round(DECIMALS).ravel().tolist(), rows[:, 2].astype(int).tolist()
    flat[2::3] = flags
    entry = {
        "bbox": box,
        "area": round(box[2] * box[3], DECIMALS),
        "iscrowd": 0,
        "score": round(float(detection.score), 6),
        "keypoints": flat,
        "num_keypoints": len(flags) - flags.count(0),
        "mirrored": bool(detection.mirrored),
        "nodes": np.asarray(detection.nodes).tolist(),
    }
    if np.isfinite(detection.energy):
        entry["energy"] = float(f"{detection.energy:.6g}")
    return entry


def read_coco(content: bytes, name: str) -> Labels:
    """The objects of all categories in a COCO file. Those with no score get 1."""
    sets = coco_categories(read_json(content, name), name)
    used = [labels for labels in sets if any(image.detections for image in labels.images)] or sets
    if len(used) == 1:
        return used[0]
    images = [
        replace(same[0], detections=tuple(one for image in same for one in image.detections))
        for same in zip(*(labels.images for labels in used), strict=True)
    ]
    return replace(used[0], images=images)


def coco_categories(document: Any, name: str) -> list[Labels]:
    """One labelled set for each category of a parsed COCO file. Crowds are left out."""
    place = "the file"
    try:
        blanks = {}
        listed, annotations = document["images"], document["annotations"]
        for number, entry in enumerate(listed, 1):
            place = f"image {number}"
            if str(entry["id"]) in blanks:
                raise ValueError(f"an earlier image also has the id {entry['id']}")
            blanks[str(entry["id"])] = _image(entry)
        place = "a category"
        kinds = {str(entry["id"]): entry for entry in document.get("categories") or []}
        found: dict[str, dict[str, list[Detection]]] = {}
        for number, entry in enumerate(annotations, 1):
            place = f"annotation {number}"
            image, kind = str(entry["image_id"]), str(entry.get("category_id", 1))
            if image not in blanks:
                raise ValueError(f"no image has the id {image}")
            if not int(entry.get("iscrowd") or 0):
                detection = _detection(entry, int(kinds.get(kind, {}).get("part_count", 0)))
                found.setdefault(kind, {}).setdefault(image, []).append(detection)
        place = "a category"
        return [
            _labels(kinds.get(kind, {}), blanks, found.get(kind, {}))
            for kind in list(found or kinds) or [""]
        ]
    except KeyError as error:
        raise UnreadableFile(name, f"{place} has no {error}, which COCO requires") from None
    except ValueError as error:
        raise UnreadableFile(name, f"{place}: {error}") from None
    except (TypeError, AttributeError):
        raise UnreadableFile(name, f"{place} is not laid out as COCO requires") from None


def coco_sheets(document: Any, name: str) -> list[Sheet]:
    """A parsed COCO file as annotations, with the user's points but not the mined parts."""
    sets = coco_categories(document, name)
    sheets = []
    for same in zip(*(labels.images for labels in sets), strict=True):
        objects = [
            Marked(labels.category, one.box, named_points(one.points, labels.point_names))
            for labels, image in zip(sets, same, strict=True)
            for one in image.detections
        ]
        sheets.append(Sheet("COCO", name, (same[0].name,), objects, same[0].size))
    return sheets


def _image(entry: dict[str, Any]) -> LabelledImage:
    width, height = (int(to_number(entry.get(side) or 0)) for side in ("width", "height"))
    extras = entry.get("frame"), entry.get("time"), entry.get("best_score")
    return LabelledImage(str(entry["file_name"]), (width, height), (), *extras)


def _detection(entry: dict[str, Any], part_count: int) -> Detection:
    rows = _numbers(entry.get("keypoints") or [], "keypoints", 3).reshape(-1, 3)
    split = max(0, len(rows) - part_count)
    return replace(
        labelled_object(_box(entry), rows[:split], to_number(entry.get("score", 1))),
        parts=rows[split:],
        nodes=np.array(entry.get("nodes", []), int),
        energy=to_number(entry.get("energy", 0)),
        mirrored=entry.get("mirrored") is True,
    )


def _box(entry: dict[str, Any]) -> Box:
    """`bbox`, or else the outline's extent, or else an empty box."""
    if entry.get("bbox"):
        values = _numbers(entry["bbox"], "bbox", 4)
        if len(values) != 4:
            raise ValueError("bbox must be x, y, width and height")
        x, y, width, height = values.tolist()
        return min(x, x + width), min(y, y + height), abs(width), abs(height)
    outline = entry.get("segmentation")
    if outline and isinstance(outline, list):
        from_all = [_numbers(polygon, "segmentation", 2) for polygon in outline]
        return extent(np.concatenate(from_all).reshape(-1, 2))
    return 0.0, 0.0, 0.0, 0.0


def _numbers(values: Any, field: str, group: int) -> Array:
    try:
        numbers = np.array(values, np.float64).ravel()
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if len(numbers) % group or not np.isfinite(numbers).all():
        raise ValueError(f"{field} must be numbers, {group} at a time, not {values!r:.60}")
    return numbers


def _labels(
    kind: dict[str, Any], blanks: dict[str, LabelledImage], found: dict[str, list[Detection]]
) -> Labels:
    part_count = int(kind.get("part_count", 0))
    names = [str(name) for name in kind.get("keypoints") or []]
    names = names[: len(names) - part_count]
    most = max((len(one.points) for objects in found.values() for one in objects), default=0)
    names = point_labels(names, max(len(names), most))
    images = [replace(image, detections=tuple(found.get(key, ()))) for key, image in blanks.items()]
    return Labels(images, tuple(names), part_count, str(kind.get("name", "object")).strip())
