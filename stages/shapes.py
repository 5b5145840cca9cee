"""The extract stage of recognition: one image, or one detection in it, to its blob graph."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.core.shape.figure import SIDE
from partgraph.core.shape.graph import BlobGraph, blob_graph
from partgraph.core.shape.regions import MIN_AREA
from partgraph.data.files.text import read_file
from partgraph.data.inputs.images import as_picture, decode_image, decode_mask, encode_jpeg
from partgraph.data.inputs.sources import Source
from partgraph.data.recognition.results import BLANK
from partgraph.data.recognition.shapes import Shape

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


@dataclass(frozen=True)
class Query:
    """The pixels in which to find one object.

    Attributes:
        mask: Non-zero on the object.
        guessed: Whether the mask is a model's, so that a figure which fits better may replace it.
        origin: Where the picture's corner lies in the whole image.
        min_area: The least share of the picture that the object may cover.
    """

    picture: Picture
    mask: Array | None = None
    guessed: bool = False
    origin: tuple[float, float] = (0, 0)
    min_area: float = MIN_AREA

    @classmethod
    def read(cls, source: Source) -> "Query":
        """An item's whole picture, and its mask if it has one."""
        picture, companion = source.picture(MAX_SIDE), source.companion("mask")
        if companion is not None:
            return cls(picture, decode_mask(*companion, picture.size))
        return cls(picture, getattr(picture, "mask", None))

    def describe(self, band_weights: tuple[float, ...]) -> Shape:
        """The object under the mask, or else what differs from the picture's border."""
        return self.shape_of(blob_graph(self.picture, self.mask, band_weights))

    def shape_of(self, graph: BlobGraph) -> Shape:
        """A graph of this picture, with its preview, in the coordinates of the whole image."""
        image = Image.fromarray(self.picture.pixels)
        if len(graph):
            x, y, zoom = graph.figure.frame
            box = np.array([x, y, x, y]) + np.array([-1, -1, 1, 1]) * zoom * SIDE / 2
            left, top, right, bottom = (box * image.width / self.picture.size[0]).round().tolist()
            image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
        image = image.resize((PREVIEW_SIDE, PREVIEW_SIDE), Image.Resampling.BILINEAR)
        figure = replace(graph.figure, frame=np.add(graph.figure.frame, (*self.origin, 0)))
        preview = np.frombuffer(encode_jpeg(np.asarray(image), 75), np.uint8)
        return Shape(replace(graph, figure=figure), preview)


Reader = Callable[[Source], Query]


def extract_query(read: Reader, band_weights: tuple[float, ...], source: Source) -> Shape:
    """The item's shape, which has no nodes if the image is blank."""
    return read(source).describe(band_weights)


def extract_view(band_weights: tuple[float, ...], source: Source) -> Shape:
    """The item's shape. A blank image is skipped."""
    shape = Query.read(source).describe(band_weights)
    if not len(shape.graph):
        raise UnreadableFile(source.item.name, BLANK)
    return shape
