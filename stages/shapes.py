"""The extract stage of recognition: one image to its blob graph."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.core.shape.figure import SIDE
from partgraph.core.shape.graph import blob_graph
from partgraph.data.files.text import read_file
from partgraph.data.inputs.images import as_picture, decode_image, decode_mask, encode_jpeg
from partgraph.data.inputs.sources import Source
from partgraph.data.recognition.results import BLANK
from partgraph.data.recognition.shapes import Shape

if TYPE_CHECKING:
    pass


PREVIEW_SIDE = 128
MAX_SIDE = 1024
"""Images are decoded at no more than this: enough for an object a sixteenth of their size."""


@dataclass(frozen=True)
class MaskedPicture(Picture):
    """An image in memory, with its mask."""

    mask: Array | None = None

    @classmethod
    def of_both(cls, image: Any, mask: Any) -> "MaskedPicture":
        """From two arrays, Pillow images or paths. The mask may be None."""
        if isinstance(image, str | os.PathLike):
            image = decode_image(read_file(image), os.fspath(image), MAX_SIDE)
        picture = as_picture(image, MAX_SIDE)
        if isinstance(mask, str | os.PathLike):
            mask = decode_mask(read_file(mask), os.fspath(mask), picture.size)
        elif mask is not None:
            mask = np.asarray(mask)
            if mask.shape != picture.size[::-1]:
                raise InputError(
                    f"A mask must have its image's shape, {picture.size[::-1]}, not {mask.shape}."
                )
            mask = mask != 0
        return cls(picture.pixels, picture.size, mask=mask)


def read_masked(source: Source) -> tuple[Picture, Array | None]:
    """An item's picture, and its mask if it has one."""
    picture, companion = source.picture(MAX_SIDE), source.companion("mask")
    if companion is not None:
        return picture, decode_mask(*companion, picture.size)
    return picture, getattr(picture, "mask", None)


def describe(picture: Picture, mask: Array | None, band_weights: tuple[float, ...]) -> Shape:
    """Describe the object in `picture`."""
    graph = blob_graph(picture, mask, band_weights)
    image = Image.fromarray(picture.pixels)
    if len(graph):
        x, y, zoom = graph.figure.frame
        box = np.array([x, y, x, y]) + np.array([-1, -1, 1, 1]) * zoom * SIDE / 2
        left, top, right, bottom = (box * image.width / picture.size[0]).round().tolist()
        image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    image = image.resize((PREVIEW_SIDE, PREVIEW_SIDE), Image.Resampling.BILINEAR)
    return Shape(graph, np.frombuffer(encode_jpeg(np.asarray(image), 75), np.uint8))


def extract_query(band_weights: tuple[float, ...], source: Source) -> Shape:
    """The item's shape, which has no nodes if the image is blank."""
    return describe(*read_masked(source), band_weights)


def extract_view(band_weights: tuple[float, ...], source: Source) -> Shape:
    """The item's shape. A blank image is skipped."""
    shape = extract_query(band_weights, source)
    if not len(shape.graph):
        raise UnreadableFile(source.item.name, BLANK)
    return shape
