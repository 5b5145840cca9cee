"""The text of a COCO data set, in pieces that can be made apart and joined without parsing."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from partgraph.core.detected import Detection
from partgraph.data.annotations.labels import Category, LabelledImage, keypoints
from partgraph.data.annotations.masks import write_segmentation

DECIMALS = 2
"""Of a pixel."""

DESCRIPTION = "Model-labelled by partgraph"


def annotation_lines(image: LabelledImage, categories: Sequence[Category]) -> bytes:
    """A line for each object: its annotation, from the field after `id` and `image_id`."""
    ids = {one.name: number for number, one in enumerate(categories, 1)}
    entries = ({"category_id": ids[one.category]} | _annotation(one) for one in image.detections)
    return b"\n".join(_compact(entry)[1:] for entry in entries)


def pieces(
    categories: Sequence[Category],
    batches: Iterable[Sequence[LabelledImage]],
    lines: Iterable[tuple[int, bytes]],
    description: str = DESCRIPTION,
) -> Iterator[bytes]:
    """The whole document.

    Args:
        batches: The images, whose detections are not read.
        lines: Images' indices in rising order, each with its `annotation_lines`.
    """
    classes = [_category(number, one) for number, one in enumerate(categories, 1)]
    head = {"info": {"description": description}, "licenses": [], "categories": classes}
    yield _compact(head)[:-1] + b',"images":['
    ids = count(1)
    for number, batch in enumerate(batches):
        yield b"," * bool(number) + _compact([_image(next(ids), one) for one in batch])[1:-1]
    yield b'],"annotations":['
    each = ((index + 1, line) for index, own in lines for line in own.splitlines())
    for number, (image, line) in enumerate(each, 1):
        yield b'%s{"id":%d,"image_id":%d,%s' % (b"," * (number > 1), number, image, line)
    yield b"]}\n"


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def _category(number: int, category: Category) -> dict[str, Any]:
    return {
        "id": number,
        "name": category.name,
        "supercategory": category.name,
        "keypoints": category.keypoint_names,
        "skeleton": [],
        "part_count": category.part_count,
    }


def _image(number: int, image: LabelledImage) -> dict[str, Any]:
    width, height = map(int, image.size)
    entry = {"id": number, "file_name": image.name, "width": width, "height": height}
    if image.frame is not None:
        entry |= {"frame": int(image.frame), "time": round(float(image.time or 0), 6)}
    if image.best_score is not None:
        entry["best_score"] = round(float(image.best_score), 6)
    return entry


def _annotation(detection: Detection) -> dict[str, Any]:
    box = [round(float(value), DECIMALS) for value in detection.box]
    rows = keypoints(detection)
    scores = detection.keypoint_scores  # A scored point that is in doubt keeps its position.
    rows[(rows[:, 2] == 0) & (scores is None) | np.isnan(rows).any(axis=1)] = 0
    flat, flags = rows.round(DECIMALS).ravel().tolist(), rows[:, 2].astype(int).tolist()
    flat[2::3] = flags
    entry = {
        "bbox": box,
        "area": detection.mask.area if detection.mask else round(box[2] * box[3], DECIMALS),
        "iscrowd": 0,
        "score": round(float(detection.score), 6),
        "source": detection.source,
        "segmentation": write_segmentation(detection.mask),
        "keypoints": flat,
        "num_keypoints": len(flags) - flags.count(0),
        "mirrored": bool(detection.mirrored),
        "nodes": np.asarray(detection.nodes).tolist(),
    }
    if scores is not None:
        entry["keypoint_scores"] = [round(score, 3) or 0 for score in scores.tolist()]
    if np.isfinite(detection.energy):
        entry["energy"] = float(f"{detection.energy:.6g}")
    return entry
