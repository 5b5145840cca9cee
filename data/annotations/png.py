"""Masks as PNG files, in which a pixel's value is the number of its class or of its object."""

import functools
import io

import numpy as np
from PIL import Image, ImageColor

from partgraph.core.arrays import Array
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.shapes import mask_or_box
from partgraph.data.files.names import printable
from partgraph.data.report.drawing import class_colour

MAX_IN_PALETTE = 254
"""Larger numbers are written in 16 bits. In 8, most tools take 255 for "ignore"."""


def write_masks(image: LabelledImage, labels: Labels) -> tuple[bytes, bytes]:
    """The files of classes and of objects, which both count from 1.

    Where objects overlap, the user's lies on top, and then the one with the higher score.
    """
    found = image.detections
    objects = np.zeros(image.size[::-1], _kind(len(found)))
    classes = np.zeros(image.size[::-1], _kind(len(labels.categories)))
    for number, one in sorted(
        enumerate(found, 1), key=lambda p: (p[1].source == "user", p[1].score)
    ):
        mask = mask_or_box(one, image.size).window()
        mask.paint(objects, number)
        mask.paint(classes, labels.class_index[one.category] + 1)
    return _encoded(classes), _encoded(objects)


def write_class_names(labels: Labels) -> bytes:
    """A line for each value of the class masks."""
    return "".join(f"{printable(one)}\n" for one in ("background", *labels.class_index)).encode()


def _kind(count: int) -> type:
    return np.uint8 if count <= MAX_IN_PALETTE else np.uint16


@functools.cache
def _palette() -> bytes:
    colours = (ImageColor.getrgb(class_colour(number)) for number in range(255))
    return bytes(3) + b"".join(map(bytes, colours))


def _encoded(values: Array) -> bytes:
    image, file = Image.fromarray(values), io.BytesIO()
    if values.dtype == np.uint8:
        image.putpalette(_palette())
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
