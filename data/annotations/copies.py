"""Whether an image is a copy of the one that a label was drawn on, though its bytes differ."""

import contextlib
import functools
from dataclasses import dataclass

import numpy as np
from PIL import Image

from partgraph.core import duplicates
from partgraph.core.arrays import Array
from partgraph.core.errors import UnreadableFile
from partgraph.core.picture import Picture
from partgraph.data.files.text import read_file
from partgraph.data.inputs.images import decode_image
from partgraph.data.inputs.items import content_digest

MIN_CELLS, MAX_CELLS, CELL_PIXELS = 32, 128, 6
"""The cells along each side of a comparison, and the pixels along a cell where that allows it.
Finer cells would see recompression; coarser ones miss a small object that has moved."""

RESIZED_CELLS = 8
"""For images of different sizes, since a careless resizing loses or doubles thin lines."""

MAX_DIFFERENCE = 16
"""Grey levels by which any cell of two copies may differ."""

DECODED_SIDE = MAX_CELLS * CELL_PIXELS


@dataclass(frozen=True)
class Thumbnail:
    """A picture in grey, and its own width and height."""

    grey: Image.Image
    size: tuple[int, int]

    @classmethod
    def of(cls, picture: Picture) -> "Thumbnail":
        """From a picture that was decoded to `DECODED_SIDE`."""
        return cls(_square(Image.fromarray(picture.pixels).convert("L"), MAX_CELLS), picture.size)

    def matches(self, other: "Thumbnail") -> bool:
        """Whether both show one picture."""
        cells = min(max(min(self.size) // CELL_PIXELS, MIN_CELLS), MAX_CELLS)
        cells = cells if self.size == other.size else RESIZED_CELLS
        ours, theirs = (np.asarray(_square(one.grey, cells), np.int16) for one in (self, other))
        return bool(np.abs(ours - theirs).max() <= MAX_DIFFERENCE)


class Original:
    """The image that a label was drawn on, outside the input. If unreadable, it proves nothing."""

    def __init__(self, location: str) -> None:
        self._location, self._content = location, b""
        with contextlib.suppress(UnreadableFile):
            self._content = read_file(location)
        self.digest = content_digest([self._content])

    @functools.cached_property
    def thumbnail(self) -> Thumbnail:
        """Raises `UnreadableFile` if it is no image."""
        return Thumbnail.of(decode_image(self._content, self._location, DECODED_SIDE))


def image_signature(content: bytes, name: str, size: tuple[int, int]) -> Array:
    """What near-duplicates are found by, for an image file of this width and height."""
    import cv2

    side, grey = 3 * duplicates.SIDE // 2, None
    if content.startswith(b"\xff\xd8") and min(size) >= 2 * side:
        # OpenCV reads a JPEG file's grey alone, in half the time.
        factor = max(factor for factor in (2, 4, 8) if min(size) >= factor * side)
        flag = getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{factor}")
        grey = cv2.imdecode(np.frombuffer(content, np.uint8), flag)
    if grey is None:
        grey = cv2.cvtColor(decode_image(content, name, 2 * side).pixels, cv2.COLOR_RGB2GRAY)
    square = duplicates.SIDE, duplicates.SIDE
    return duplicates.signature(cv2.resize(grey, square, interpolation=cv2.INTER_AREA))


def _square(image: Image.Image, side: int) -> Image.Image:
    return image.resize((side, side), Image.Resampling.BILINEAR)
