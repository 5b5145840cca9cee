"""The annotations of `detections.json` as they are written, for exports that pass them on."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from partgraph.core.detected import Detection
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.marked import faults_in

_FILE = "detections.json"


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
        with faults_in(_FILE, f"the objects of {image.name}", "COCO"):
            pairs = zip(image.detections, own, strict=True)
            found = tuple(_Written(**vars(one), entry=entry) for one, entry in pairs)
        images.append(replace(image, detections=found))
    return replace(labels, images=images)


def entry_of(one: Detection) -> Mapping[str, Any]:
    """An object's annotation, or nothing if it did not come through `with_entries`."""
    return one.entry if isinstance(one, _Written) else {}


def point_scores(one: Detection) -> list[float | None]:
    """The confidence in each of an object's `points`, if it has any."""
    with faults_in(_FILE, f"the keypoint_scores of annotation {entry_of(one).get('id')}", "COCO"):
        scores = [float(score) for score in entry_of(one).get("keypoint_scores") or ()]
    return [*scores, *[None] * len(one.points)][: len(one.points)]


def write_coco_part(document: Mapping[str, Any], labels: Labels, files: Mapping[str, str]) -> bytes:
    """A COCO document cut down to the objects of `labels` in these images, under new file names."""
    listed = (entry for entry in document["images"] if entry["file_name"] in files)
    images = [entry | {"file_name": files[entry["file_name"]]} for entry in listed]
    objects = [entry_of(one) for i in labels.images if i.name in files for one in i.detections]
    part = {**document, "images": images, "annotations": objects}
    return json.dumps(part, separators=(",", ":")).encode() + b"\n"
