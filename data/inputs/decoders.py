"""Opening an image file with the library that reads all of it: Pillow, or one for deep values."""

import functools
import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from partgraph.core.errors import UnreadableFile
from partgraph.data.inputs import tiff
from partgraph.data.inputs.samples import Samples

MAX_PIXELS = 256_000_000
"""Above the 200 megapixels of the largest phone cameras."""

MAX_FILE_BYTES = 1 << 30
MAX_DECODED_BYTES = 4 << 30
"""For a TIFF file, whose pixels may have any number of bands."""

PNG = b"\x89PNG\r\n\x1a\n"
DEEP_GREY = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
"""Pillow's modes of more than 8 bits."""

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_OVER_THE_LIMIT = f"over the limit of {MAX_PIXELS // 1_000_000} megapixels"
_PNG_BITS = 24  # Where a PNG file states its bits a channel.
_PNG_EXIF = "Raw profile type exif"
_PNM_HEADER = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*+)++(\d++)){3}")
_JPEG2000_HEADER = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)


def check_file_size(size: int, name: str) -> None:
    """Refuse an image file of this many bytes, if it is over the limit, before it is read."""
    if size > MAX_FILE_BYTES:
        raise UnreadableFile(
            name, f"the file has {size >> 20:,} MiB, over the limit of {MAX_FILE_BYTES >> 20:,} MiB"
        )


def check_pixels(size: tuple[int, int], name: str) -> None:
    """Refuse an image of this width and height, if it is over the limit, before it is decoded."""
    if size[0] * size[1] > MAX_PIXELS:
        raise UnreadableFile(name, f"{size[0]} x {size[1]} pixels is {_OVER_THE_LIMIT}")


@dataclass(frozen=True)
class ImageFile:
    """A file whose header has been read."""

    content: bytes
    header: Image.Image | tiff.TiffPage

    @property
    def format(self) -> str | None:
        """As Pillow names it."""
        return self.header.format if isinstance(self.header, Image.Image) else "TIFF"

    @property
    def orientation(self) -> int:
        """As in EXIF."""
        header = self.header
        return exif_orientation(header) if isinstance(header, Image.Image) else header.orientation

    def pixels(self) -> Image.Image | Samples:
        """As stored: a Pillow image that is yet to be loaded, or else all the bits."""
        header = self.header
        if not isinstance(header, Image.Image):
            return header.samples()
        if header.format == "PPM" and is_deep(self.content):
            return Samples.of(_read_pnm(self.content))
        if header.mode in DEEP_GREY:
            return Samples.of(np.asarray(header))
        if header.mode in ("RGB", "RGBA", "LA") and is_deep(self.content):
            import imagecodecs  # Pillow keeps only the high byte: 4 bits of 12-bit data.

            if header.format == "PNG":
                return Samples.of(imagecodecs.png_decode(_without_metadata(self.content)))
            return Samples.of(imagecodecs.jpeg2k_decode(self.content, numthreads=1))
        return header


def is_deep(content: bytes) -> bool:
    """Whether these bytes begin a PNG, PNM or JPEG 2000 file of more than 8 bits a channel."""
    if content.startswith(PNG):
        return content[_PNG_BITS : _PNG_BITS + 1] == b"\x10"
    if content.startswith((b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")):
        found = _JPEG2000_HEADER.search(content)
        return found is not None and ord(found[1]) & 0x7F >= 8
    found = _PNM_HEADER.match(content)
    return content.startswith(b"Pf") or (found is not None and float(found[1]) > 255)


def exif_orientation(image: Image.Image) -> int:
    """Pillow would also obey XMP, which browsers, labelling tools and OpenCV do not."""
    if image.format == "TIFF":  # Pillow turns these as it loads them.
        return 1
    if image.format == "PNG" and "exif" not in image.info:  # It may follow the pixels.
        image.load()
    bare = Image.Image()
    bare.info = {key: image.info[key] for key in ("exif", _PNG_EXIF) if key in image.info}
    try:
        return int(bare.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError):  # Viewers show it as stored if EXIF is garbled.
        return 1


@contextmanager
def opened(content: bytes, name: str) -> Iterator[ImageFile]:
    """The file with only its header read. Any decoder's failure inside names the file."""
    if not content:
        raise UnreadableFile(name, "the file is empty")
    check_file_size(len(content), name)
    size = 0, 0
    try:
        with _OUR_LIMIT:
            header = _header(content, name)
            check_pixels(size := header.size, name)
            yield ImageFile(content, header)
    except UnreadableFile:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableFile(name, f"the image is {_OVER_THE_LIMIT}") from error
    except Image.UnidentifiedImageError as error:
        reason = "the file is damaged, or not an image in a supported format"
        raise UnreadableFile(name, reason) from error
    except Exception as error:  # Decoders raise many types for damaged bytes.
        if isinstance(error, MemoryError) or not _fits_in_memory(size):
            raise UnreadableFile(name, "there was not enough memory to decode it") from error
        detail = " ".join(str(error).partition(" (")[0].split())
        raise UnreadableFile(name, f"the image is truncated or damaged ({detail})") from error


def _fits_in_memory(size: tuple[int, int]) -> bool:
    """libjpeg reports a lack of memory as damage. A progressive file takes it 6 bytes a pixel."""
    try:
        np.empty((*size, 6), np.uint8)
    except MemoryError:
        return False
    return True


def _header(content: bytes, name: str) -> Image.Image | tiff.TiffPage:
    if content.startswith(tiff.SIGNATURES):
        page = tiff.TiffPage(content)
        check_pixels(page.size, name)
        if page.decoded_bytes > MAX_DECODED_BYTES:
            limit = f"{MAX_DECODED_BYTES >> 30} GiB"
            raise UnreadableFile(name, f"its decoded bands would be over the limit of {limit}")
        if page.is_supported:
            return page
    if content[4:8] == b"ftyp":
        _register_heif()
    formats = _FORMATS + ("HEIF",) * ("HEIF" in Image.OPEN)
    content = _without_metadata(content) if content.startswith(PNG) else content
    return Image.open(io.BytesIO(content), formats=formats)


def _without_metadata(png: bytes) -> bytes:
    """Pillow refuses a whole file for a large text or colour profile, and we use neither."""
    kept, start, place = [], 0, len(PNG)
    while place + 8 <= len(png):
        end = place + 12 + int.from_bytes(png[place : place + 4])
        unused = png[place + 4 : place + 8] in (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
        if unused and not png.startswith(_PNG_EXIF.encode(), place + 8):
            kept.append(png[start:place])
            start = end
        place = end
    return b"".join([*kept, png[start:]]) if kept else png


def _read_pnm(content: bytes) -> Any:
    """Pillow rescales these values, slowly, and rounds colours to 8 bits."""
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("some of its data is missing")
    return np.atleast_3d(values)[..., ::-1]


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


class _PixelLimit:
    """Puts our limit in place of Pillow's lower one, a global, while any thread is decoding."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                Image.MAX_IMAGE_PIXELS = self._before


_OUR_LIMIT = _PixelLimit()
