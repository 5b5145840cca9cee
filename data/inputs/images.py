"""Image files, as cameras and editors save them, to upright 8-bit RGB."""

import io
import re
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.data.files.names import IMAGE_SUFFIXES, has_suffix
from partgraph.data.inputs import decoders, tiff
from partgraph.data.inputs.contrast import stretch
from partgraph.data.inputs.decoders import check_pixels, opened
from partgraph.data.inputs.samples import Samples

VERSION = 1
"""Part of extraction's cache key. Raise it when ordinary files decode to other pixels."""

TIFF_RULE, PNM_RULE, XMP_RULE, CONTRAST_RULE = "tiff 1", "pnm 1", "xmp 1", "contrast 1"
"""Each is in the keys of only the files that it applies to. Raise its number when it changes."""

MAX_PIXELS = decoders.MAX_PIXELS
WORKING_SIDE = 1600
"""The longest side that pictures keep: enough for a second look at a small object."""

LIGHT = 220
"""Artwork lighter than this on average would vanish on white, so it is laid on black."""

_XMP_TURN = re.compile(rb'tiff:Orientation(="|>)[2-8]')
_XMP_PACKED = (b"iTXtXML:com.adobe.xmp\0\1", b"zTXtXML:com.adobe.xmp")
_TURNED, _SIDEWAYS = range(2, 9), range(5, 9)


def is_image_name(name: str) -> bool:
    """Whether this path within a folder is an image, and not a system's stray file."""
    return has_suffix(name, IMAGE_SUFFIXES)


def special_rules(start: bytes, whole: bool) -> tuple[str, ...]:
    """The rules, beyond those of `VERSION`, that decide the pixels of the file that starts so.

    Args:
        whole: Whether that is all of the file.
    """
    if start.startswith(tiff.SIGNATURES):
        return TIFF_RULE, CONTRAST_RULE
    rules: tuple[str, ...] = (CONTRAST_RULE,) if decoders.is_deep(start) else ()
    if rules and start.startswith(b"P"):
        rules += (PNM_RULE,)
    packed = start.startswith(decoders.PNG) and any(mark in start for mark in _XMP_PACKED)
    if not whole or ((packed or _XMP_TURN.search(start)) and not _is_turned(start)):
        rules += (XMP_RULE,)
    return rules


def _is_turned(content: bytes) -> bool:
    try:
        with opened(content, "") as file:
            return file.orientation in _TURNED
    except UnreadableFile:
        return False


def fit(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """`size`, shrunk in proportion until neither side is over `max_side`."""
    scale = min(1.0, max_side / max(size)) if max_side else 1.0
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def decode_image(content: bytes, name: str, max_side: int | None = WORKING_SIDE) -> Picture:
    """The image as a viewer shows it, no longer than `max_side`.

    A large JPEG is decoded straight to a half, a quarter or an eighth of its size.
    """
    with opened(content, name) as file:
        size, orientation = file.header.size, file.orientation
        target, region = fit(size, max_side), None
        image = file.pixels()
        if isinstance(image, Samples):
            image = image.image(stretch)
        elif file.format in ("JPEG", "MPO") and (drafted := image.draft(None, target)):
            region = drafted[1]
        image.load()
        rgb = _resize(_to_rgb(image), target, region)
        return Picture(_turned(np.asarray(rgb), orientation), _upright_size(size, orientation))


def image_size(content: bytes, name: str) -> tuple[int, int]:
    """The upright width and height."""
    with opened(content, name) as file:
        return _upright_size(file.header.size, file.orientation)


def is_plain(content: bytes, name: str) -> bool:
    """Whether every tool reads this file as we do: an upright, opaque, 8-bit JPEG or PNG."""
    with opened(content, name) as file:
        suffixes = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}.get(file.format or "", ())
        if not name.lower().endswith(suffixes) or decoders.is_deep(content):
            return False
        try:  # Tools that use Pillow obey XMP, and refuse large metadata.
            image = Image.open(io.BytesIO(content))
            turned = image.getexif().get(ExifTags.Base.Orientation) in _TURNED
        except (OSError, SyntaxError, ValueError):
            return False
        return image.mode in ("RGB", "L") and not image.has_transparency_data and not turned


def decode_samples(content: bytes, name: str) -> Array:
    """The upright stored values, unscaled: for images that hold measurements."""
    with opened(content, name) as file:
        pixels = file.pixels()
        values = np.atleast_3d(pixels.values if isinstance(pixels, Samples) else np.asarray(pixels))
        return _turned(values[..., 0] if values.shape[2] == 1 else values, file.orientation)


def decode_mask(content: bytes, name: str, size: tuple[int, int] | None = None) -> Array:
    """(height, width) bool: what is opaque if anything is transparent, or else what is not black.

    Args:
        size: The width and height that the mask must have.
    """
    with opened(content, name) as file:
        found = _upright_size(file.header.size, file.orientation)
        if size is not None and found != tuple(size):
            raise UnreadableFile(
                name,
                f"the mask is {found[0]} x {found[1]}, but its image is {size[0]} x {size[1]}",
            )
        image = file.pixels()
        if isinstance(image, Samples):
            image = image.image(lambda values, _: (values > 0) * np.uint8(255))
        return _turned(_foreground(image), file.orientation)


def _foreground(image: Image.Image) -> Array:
    if image.has_transparency_data:
        opaque = np.asarray(image.convert("RGBA").getchannel("A")) > 127
        if not opaque.all():
            return np.asarray(opaque)
    grey = image.mode in ("1", "L")
    level = np.asarray(image.convert("L" if grey else "RGB"))
    level = level if grey else level.max(axis=2)
    # JPEG scatters faint specks round every edge.
    return np.asarray(level > (level.max() // 2 if image.format == "JPEG" else 0))


def as_picture(array: Any, max_side: int | None = WORKING_SIDE) -> Picture:
    """A grey, RGB or RGBA array of any number type, or a Pillow image, as a picture."""
    if isinstance(array, Picture):
        return array
    orientation = 1
    if isinstance(array, Image.Image):
        array.load()
        image, orientation = array, decoders.exif_orientation(array)
        if image.mode in decoders.DEEP_GREY:
            image = Samples.of(np.asarray(image)).image(stretch)
    else:
        samples = np.asarray(array)
        shaped = samples.ndim == 2 or (samples.ndim == 3 and samples.shape[2] <= 4)
        if not shaped or not samples.size or samples.dtype.kind not in "buif":
            raise InputError(
                "An image must be numbers of shape (height, width) or (height, width, channels), "
                f"with at most 4 channels, not {samples.dtype} of shape {samples.shape}."
            )
        check_pixels((samples.shape[1], samples.shape[0]), "the array")
        image = Samples.of(samples).image(stretch)
    rgb = _resize(_to_rgb(image), fit(image.size, max_side))
    return Picture(_turned(np.asarray(rgb), orientation), _upright_size(image.size, orientation))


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


def _turned(values: Array, orientation: int) -> Array:
    """Stored pixels as a viewer shows them, by their EXIF orientation."""
    values = values.swapaxes(0, 1) if orientation in _SIDEWAYS else values
    values = values[::-1] if orientation in (3, 4, 7, 8) else values
    return np.array(values[:, ::-1] if orientation in (2, 3, 6, 7) else values, order="C")


def _upright_size(stored: tuple[int, int], orientation: int) -> tuple[int, int]:
    return stored[::-1] if orientation in _SIDEWAYS else stored


def _to_rgb(image: Image.Image) -> Image.Image:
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
