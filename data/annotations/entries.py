"""The annotations of `detections.json` as they are written, for exports that pass them on."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.detected import Detection
from partgraph.core.outlines import MaskWindow, bridged, fill, trace
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.marked import faults_in

FILE = "detections.json"


@dataclass(frozen=True)
class _Written(Detection):
    entry: Mapping[str, Any] = field(default_factory=dict, repr=False)


def with_entries(labels: Labels, document: Mapping[str, Any]) -> Labels:
    """The labels that were read from a COCO document, each object with its annotation."""
    entries = defaultdict(list)
    for entry in document["annotations"]:
        entries[str(entry["image_id"])].append(entry)
    images = []
    for image, listed in zip(labels.images, document["images"], strict=True):
        own = entries[str(listed["id"])]
        if len(own) != len(image.detections):
            own = [entry for entry in own if not int(entry.get("iscrowd") or 0)]
        with faults_in(FILE, f"the objects of {image.name}", "COCO"):
            pairs = zip(image.detections, own, strict=True)
            found = tuple(_Written(**vars(one), entry=entry) for one, entry in pairs)
        images.append(replace(image, detections=found))
    return replace(labels, images=images)


def entry_of(one: Detection) -> Mapping[str, Any]:
    """An object's annotation, or nothing if it did not come through `with_entries`."""
    return one.entry if isinstance(one, _Written) else {}


def has_mask(one: Detection) -> bool:
    """Whether an object has a `segmentation`."""
    return bool(entry_of(one).get("segmentation"))


def point_scores(one: Detection) -> list[float | None]:
    """The confidence in each of an object's `points`, if it has any."""
    with faults_in(FILE, _place(one, "keypoint_scores"), "COCO"):
        scores = [float(score) for score in entry_of(one).get("keypoint_scores") or ()]
    return [*scores, *[None] * len(one.points)][: len(one.points)]


def mask_of(one: Detection, size: tuple[int, int]) -> MaskWindow:
    """An object's pixels in an image of this size. Its box stands in for a mask that it lacks."""
    shape = _segmentation(one, size)
    return shape if isinstance(shape, MaskWindow) else fill(shape, size)


def polygons_of(one: Detection, size: tuple[int, int]) -> list[Array]:
    """A polygon for each piece of an object. Those that were given as polygons are unchanged."""
    shape = _segmentation(one, size)
    return (trace(shape) or [_box_polygon(one)]) if isinstance(shape, MaskWindow) else shape


def outline_of(one: Detection, size: tuple[int, int]) -> Array:
    """One polygon for all of an object, within its image."""
    pieces = polygons_of(one, size)
    given = isinstance(entry_of(one).get("segmentation"), list)
    if given and (len(pieces) > 1 or (pieces[0] != pieces[0].clip(0, size)).any()):
        pieces = trace(fill(pieces, size)) or pieces  # They may overlap, or leave the image.
    return np.asarray(bridged(pieces).clip(0, size))


def _segmentation(one: Detection, size: tuple[int, int]) -> MaskWindow | list[Array]:
    written = entry_of(one).get("segmentation") or []
    with faults_in(FILE, _place(one, "segmentation"), "COCO"):
        if isinstance(written, dict):
            return _decoded(written, size)
        polygons = [np.array(polygon, float).reshape(-1, 2) for polygon in written]
        if not all(np.isfinite(polygon).all() for polygon in polygons):
            raise ValueError("its corners must be numbers")
    return [polygon for polygon in polygons if len(polygon) > 2] or [_box_polygon(one)]


def _place(one: Detection, name: str) -> str:
    return f"the {name} of annotation {entry_of(one).get('id')}"


def _box_polygon(one: Detection) -> Array:
    (left, top), (right, bottom) = boxes.corners(one.box)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def _decoded(mask: Mapping[str, Any], size: tuple[int, int]) -> MaskWindow:
    """Only the columns that COCO's runs reach are drawn."""
    (height, width), counts = mask["size"], mask["counts"]
    if (width, height) != size:
        raise ValueError(f"it is {width} x {height}, but its image is {size[0]} x {size[1]}")
    runs = _counts(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    if (runs < 0).any() or runs.sum() != width * height:
        raise ValueError("its counts do not add up to its size")
    runs = runs[: len(runs) // 2 * 2]
    if not runs[1::2].any():
        return MaskWindow(np.zeros((0, 0), bool))
    left, runs[0] = divmod(int(runs[0]), height)
    runs = np.append(runs, -runs.sum() % height)
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height)
    top, bottom = np.flatnonzero(pixels.any(axis=0))[[0, -1]].tolist()
    return MaskWindow(np.ascontiguousarray(pixels[:, top : bottom + 1].T), left, top)


def _counts(text: str) -> Array:
    """Five bits to a character, with a sixth for "more follow"; later runs are differences."""
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes & 0x20 == 0)
    starts = np.append(0, ends[:-1] + 1)
    digits = (codes & 0x1F) - 2 * (codes & 0x10) * (codes & 0x20 == 0)
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, ends + 1 - starts))
    runs = np.add.reduceat(digits << shifts, starts)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return np.asarray(runs)


def write_coco_part(document: Mapping[str, Any], labels: Labels, files: Mapping[str, str]) -> bytes:
    """A COCO document cut down to the objects of `labels` in these images, under new file names."""
    listed = (entry for entry in document["images"] if entry["file_name"] in files)
    images = [entry | {"file_name": files[entry["file_name"]]} for entry in listed]
    objects = [entry_of(one) for i in labels.images if i.name in files for one in i.detections]
    part = {**document, "images": images, "annotations": objects}
    return json.dumps(part, separators=(",", ":")).encode() + b"\n"
