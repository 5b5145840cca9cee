"""Image files, as cameras and editors save them, to upright 8-bit RGB."""

import functools
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.data.files.names import has_suffix

VERSION = 1
"""Part of extraction's cache key. Raise it when a file decodes to other pixels."""

MAX_PIXELS = 256_000_000
"""Above the 200 megapixels of the largest phone cameras."""

MAX_FILE_BYTES = 1 << 30
WORKING_SIDE = 1600
"""The longest side that pictures keep: enough for a second look at a small object."""

LIGHT = 220
"""Artwork lighter than this on average would vanish on white, so it is laid on black."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"}
    | {".hif", ".bmp", ".gif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
)
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_OVER_THE_LIMIT = f"over the limit of {MAX_PIXELS // 1_000_000} megapixels"
_PNG_BITS = 24  # Where a PNG file states its bits a channel.
_DEEP_GREY = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def is_image_name(name: str) -> bool:
    """Whether this path within a folder is an image, and not a system's stray file."""
    return has_suffix(name, SUFFIXES)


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


def fit(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """`size`, shrunk in proportion until neither side is over `max_side`."""
    scale = min(1.0, max_side / max(size)) if max_side else 1.0
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def decode_image(content: bytes, name: str, max_side: int | None = WORKING_SIDE) -> Picture:
    """The image as a viewer shows it, no longer than `max_side`.

    A large JPEG is decoded straight to a half, a quarter or an eighth of its size.
    """
    with _opened(content, name) as image:
        turn, size = _turn(image), _upright_size(image)
        target = fit(image.size, max_side)
        drafted = image.draft(None, target) if image.format in ("JPEG", "MPO") else None
        image.load()
        deep = _deep_colour(image, content)
        rgb = _resize(_to_rgb(deep or image), target, drafted[1] if drafted else None)
        return Picture(np.array(rgb if turn is None else rgb.transpose(turn)), size)


def image_size(content: bytes, name: str) -> tuple[int, int]:
    """The upright width and height."""
    with _opened(content, name) as image:
        return _upright_size(image)


def is_plain(content: bytes, name: str) -> bool:
    """Whether every tool reads this file as we do: an upright, opaque, 8-bit JPEG or PNG."""
    with _opened(content, name) as image:
        suffixes = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}.get(image.format or "", ())
        deep = image.format == "PNG" and content[_PNG_BITS] > 8
        odd = deep or image.mode not in ("RGB", "L") or image.has_transparency_data
        return name.lower().endswith(suffixes) and not odd and _turn(image) is None


def decode_samples(content: bytes, name: str) -> Array:
    """The upright stored values, unscaled: for images that hold measurements."""
    with _opened(content, name) as image:
        return np.array(_upright(image))


def decode_mask(content: bytes, name: str, size: tuple[int, int] | None = None) -> Array:
    """(height, width) bool: what is opaque if anything is transparent, or else what is not black.

    Args:
        size: The width and height that the mask must have.
    """
    with _opened(content, name) as image:
        found = _upright_size(image)
        if size is not None and found != tuple(size):
            raise UnreadableFile(
                name,
                f"the mask is {found[0]} x {found[1]}, but its image is {size[0]} x {size[1]}",
            )
        upright = _upright(image)
        if image.mode in _DEEP_GREY:
            return np.asarray(np.asarray(upright) > 0)
        if image.has_transparency_data:
            opaque = np.asarray(upright.convert("RGBA").getchannel("A")) > 127
            if not opaque.all():
                return np.asarray(opaque)
        grey = image.mode in ("1", "L")
        level = np.asarray(upright.convert("L" if grey else "RGB"))
        level = level if grey else level.max(axis=2)
        # JPEG scatters faint specks round every edge.
        return np.asarray(level > (level.max() // 2 if image.format == "JPEG" else 0))


def as_picture(array: Any, max_side: int | None = WORKING_SIDE) -> Picture:
    """A grey, RGB or RGBA array of any number type, or a Pillow image, as a picture."""
    if isinstance(array, Picture):
        return array
    if isinstance(array, Image.Image):
        image = _upright(array)
    else:
        samples = np.asarray(array)
        shaped = samples.ndim == 2 or (samples.ndim == 3 and samples.shape[2] <= 4)
        if not shaped or not samples.size or samples.dtype.kind not in "buif":
            raise InputError(
                "An image must be numbers of shape (height, width) or (height, width, channels), "
                f"with at most 4 channels, not {samples.dtype} of shape {samples.shape}."
            )
        check_pixels((samples.shape[1], samples.shape[0]), "the array")
        image = _from_samples(samples)
    return Picture(np.array(_resize(_to_rgb(image), fit(image.size, max_side))), image.size)


def encode_jpeg(pixels: Array, quality: int = 85) -> bytes:
    """RGB or grey pixels as a JPEG file with no metadata."""
    return _encode(pixels, "JPEG", quality=quality)


def encode_png(pixels: Array) -> bytes:
    """Pixels as a PNG file."""
    return _encode(pixels, "PNG", compress_level=3)


def _encode(pixels: Array, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


@contextmanager
def _opened(content: bytes, name: str) -> Iterator[ImageFile.ImageFile]:
    """The image with only its header read. Any decoder's failure inside names the file."""
    if not content:
        raise UnreadableFile(name, "the file is empty")
    check_file_size(len(content), name)
    if content[4:8] == b"ftyp":
        _register_heif()
    try:
        with _OUR_LIMIT:
            formats = _FORMATS + ("HEIF",) * ("HEIF" in Image.OPEN)
            image = Image.open(io.BytesIO(content), formats=formats)
            check_pixels(image.size, name)
            yield image
    except (UnreadableFile, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableFile(name, f"the image is {_OVER_THE_LIMIT}") from error
    except Image.UnidentifiedImageError as error:
        reason = "the file is damaged, or not an image in a supported format"
        raise UnreadableFile(name, reason) from error
    except Exception as error:  # Decoders raise many types for damaged bytes.
        detail = " ".join(str(error).partition(" (")[0].split())
        raise UnreadableFile(name, f"the image is truncated or damaged ({detail})") from error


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


def _turn(image: Image.Image) -> Image.Transpose | None:
    if image.format == "TIFF":  # Pillow and OpenCV turn these as they load them.
        return None
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError):  # Viewers show a picture whose EXIF is garbled as stored.
        return None


def _upright(image: Image.Image) -> Image.Image:
    turn = _turn(image)
    image.load()
    return image if turn is None else image.transpose(turn)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    sideways = _turn(image) in [_UPRIGHT[orientation] for orientation in (5, 6, 7, 8)]
    return (image.height, image.width) if sideways else image.size


def _deep_colour(image: Image.Image, content: bytes) -> Image.Image | None:
    """Colour of over 8 bits a channel. Pillow keeps only the high byte: 4 bits of 12-bit data."""
    bits = 8
    if image.format == "PNG":
        bits = content[_PNG_BITS]
    elif image.format == "TIFF":
        bits = np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    if bits <= 8 or image.mode not in ("RGB", "RGBA"):
        return None
    import cv2

    samples = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    return (
        None if samples is None else _from_samples(samples[..., [2, 1, 0, 3][: samples.shape[2]]])
    )


def _from_samples(samples: Array) -> Image.Image:
    samples = np.atleast_3d(samples)
    if samples.dtype != np.uint8:
        colours = 3 if samples.shape[2] >= 3 else 1
        parts = samples[..., :colours], samples[..., colours:]
        samples = np.dstack([_to_bytes(part) for part in parts if part.size])
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def _to_bytes(samples: Array) -> Array:
    """Scale by the narrowest usual range that holds the values: 12 bits in 16 stay bright."""
    if samples.dtype.kind == "b":
        return samples.astype(np.uint8) * np.uint8(255)
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples.astype(np.float32), nan=0, posinf=0, neginf=0)
    low, high = float(samples.min()), float(samples.max())
    if samples.dtype.kind == "f":
        for top in (1, 255):
            if -0.1 * top <= low and high <= 1.1 * top:  # Resampling overshoots a little.
                return np.asarray(np.rint(samples * (255 / top)).clip(0, 255), np.uint8)
    elif low >= 0:
        for bits in (8, 10, 12, 14, 16):
            if high < 1 << bits:
                return (samples >> (bits - 8)).astype(np.uint8)
    stretched = (samples.astype(np.float32) - low) * (255 / max(high - low, 1e-12))
    return np.asarray(np.rint(stretched), np.uint8)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode in _DEEP_GREY:
        image = _from_samples(np.asarray(image))
    if image.has_transparency_data:
        return _flatten(image.convert("RGBA"))
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _from_inks(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _flatten(image: Image.Image) -> Image.Image:
    alpha = image.getchannel("A")
    counts = np.array(image.convert("L").histogram(alpha))
    light = counts @ np.arange(256) > LIGHT * counts.sum()
    flat = Image.new("RGB", image.size, "black" if light else "white")
    flat.paste(image, mask=alpha)
    return flat


def _from_inks(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    try:
        profile, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, profile, screen, outputMode="RGB") or image
    except ImageCms.PyCMSError:
        return image.convert("RGB")


def _resize(
    image: Image.Image,
    size: tuple[int, int],
    region: tuple[float, float, float, float] | None = None,
) -> Image.Image:
    if image.size == size:
        return image
    return image.resize(size, Image.Resampling.HAMMING, region, reducing_gap=2)
