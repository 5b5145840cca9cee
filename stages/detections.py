"""The detections of a COCO file as queries: each one is an item, and is read as a crop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from partgraph.core.detected import Detection
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.core.shape.backdrop import shrink
from partgraph.data.annotations.coco import read_coco
from partgraph.data.files import locations
from partgraph.data.files.names import NameIndex
from partgraph.data.files.text import read_file
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.data.inputs.sources import Source
from partgraph.data.store.archive import digest
from partgraph.stages.shapes import MAX_SIDE, Query

MARGIN = 0.15
"""Round a box, as a share of its longer side. It shows the backdrop, and forgives a tight box."""
MIN_SHARE = 0.2
"""Of its box, that an object covers. Less would let a neighbour or a part take its place."""
MAX_SCENE_SIDE = 4096
"""Images are decoded at no more than this."""


@dataclass(frozen=True)
class Crop:
    """One detection, with the name of its image and the size that the COCO file gives that."""

    file: str
    size: tuple[int, int]
    detection: Detection


def detection_items(images: Inputs, path: str) -> tuple[Inputs, dict[str, Crop]]:
    """An item for each detection in a COCO file or an output folder, and each item's crop."""
    if not locations.is_file(path) and locations.is_file(f"{path}/detections.json"):
        path = f"{path}/detections.json"
    labels = read_coco(read_file(path), path, masks=True)
    by_name = {item.name: item for item in images.items}
    names, items, crops = NameIndex([*by_name, *images.skipped]), list[Item](), {}
    for image in (image for image in labels.images if image.detections):
        if (file := names.find(image.name)) is None:
            raise InputError(f"{path} has detections in {image.name}, which {images.title} lacks.")
        for one in image.detections if file in by_name else ():
            name, item = f"{file}, detection {len(items) + 1}", by_name[file]
            key = digest(item.digest, image.size, one.box, one.mask, one.source)
            items.append(replace(item, name=name, digest=key))
            crops[name] = Crop(file, image.size, one)
    if not items:
        raise InputError(f"{path} has no detections in readable images of {images.title}.")
    return replace(images, items=tuple(items)), crops


def read_crop(crops: Mapping[str, Crop], source: Source) -> Query:
    """The item's box with a margin, and its mask if it has one."""
    crop, scene = crops[source.item.name], source.picture(MAX_SCENE_SIDE)
    mask, drawn = None, crop.detection.mask
    for size in crop.size, drawn.size if drawn else ():
        if any(size) and size != scene.size:
            sizes = "{} x {} pixels, but its detections are for {} x {}".format(*scene.size, *size)
            raise UnreadableFile(source.item.name, f"the image has {sizes}")
    x, y, width, height = crop.detection.box
    margin, zoom = MARGIN * max(width, height), scene.pixels.shape[1] / scene.size[0]
    left, top = max(math.floor(x - margin), 0), max(math.floor(y - margin), 0)
    right = min(math.ceil(x + width + margin), scene.size[0])
    bottom = min(math.ceil(y + height + margin), scene.size[1])
    rows, columns = (
        slice(round(a * zoom), round(max(b, 0) * zoom)) for a, b in ((top, bottom), (left, right))
    )
    pixels = np.ascontiguousarray(scene.pixels[rows, columns])
    if not (pixels.size and width * height):
        raise UnreadableFile(source.item.name, "its box is empty, or lies outside the image")
    picture = Picture(shrink(pixels, MAX_SIDE), (right - left, bottom - top))
    if drawn is not None and not drawn.is_box:
        mask = np.asarray(replace(drawn, size=scene.size))[top:bottom, left:right]
    min_area = MIN_SHARE * min(width * height / math.prod(picture.size), 1)
    return Query(picture, mask, crop.detection.source == "model", (left, top), min_area)
