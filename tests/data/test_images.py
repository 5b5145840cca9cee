import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps
from samples import chart, distance, saved

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.data.inputs import decoders, images
from partgraph.data.inputs.images import as_picture, decode_image, decode_mask, image_size

CLEAN = chart()
GREY = CLEAN[..., 0]
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def pixels(content, max_side=None):
    return decode_image(content, "x", max_side).pixels


def tiff(samples, orientation=1):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, extratags=[(274, "H", 1, orientation)])
    return file.getvalue()


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG", "WEBP", "AVIF", "HEIF"])
def test_turned_files_come_out_upright(kind, orientation):
    pillow_heif.register_heif_opener()
    content = saved(STORED[orientation](CLEAN), kind, orientation)
    picture = decode_image(content, "x")
    assert picture.size == image_size(content, "x") == (96, 64)
    assert distance(picture.pixels, CLEAN) < 3


@pytest.mark.parametrize("orientation", STORED)
def test_turned_deep_and_compressed_tiffs(orientation):
    stored = STORED[orientation](CLEAN)
    assert np.array_equal(pixels(tiff(stored.astype(np.uint16) * 16, orientation)), CLEAN)
    assert np.array_equal(pixels(saved(stored, "TIFF", orientation, compression="tiff_lzw")), CLEAN)


@pytest.mark.parametrize("factor", [1, 4, 16, 64, 257])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_deep_files_match_their_eight_bit_form(suffix, factor):
    for clean, expected in ((CLEAN[..., ::-1], CLEAN), (GREY, np.dstack([GREY] * 3))):
        content = cv2.imencode(suffix, clean.astype(np.uint16) * factor)[1].tobytes()
        assert np.array_equal(pixels(content), expected)


@pytest.mark.parametrize(
    "mode, kind", [("L", "JPEG"), ("P", "PNG"), ("P", "GIF"), ("CMYK", "JPEG"), ("CMYK", "TIFF")]
)
def test_colour_modes(mode, kind):
    image = Image.fromarray(CLEAN).convert(mode, palette=Image.Palette.ADAPTIVE)
    expected = np.asarray(image.convert("RGB")) if mode == "L" else CLEAN
    assert distance(pixels(saved(image, kind)), expected) < 5


@pytest.mark.parametrize("ink, backdrop", [(0, 255), (255, 0)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_artwork_on_transparency_stays_visible(mode, ink, backdrop):
    art = np.full((8, 8, 4), ink, np.uint8)
    art[..., 3] = 0
    art[2:5, 2:5, 3] = 255
    flat = pixels(saved(Image.fromarray(art).convert(mode)))
    assert (flat[3, 3] == ink).all() and (flat[0, 0] == backdrop).all()


def test_a_large_jpeg_is_decoded_small_with_its_geometry_kept(monkeypatch):
    large = np.zeros((1501, 2003, 3), np.uint8)
    large[1200:1400, 1700:1900] = 255
    decoded, resize = [], images._resize
    monkeypatch.setattr(images, "_resize", lambda *a: decoded.append(a[0].size) or resize(*a))
    picture = decode_image(saved(np.rot90(large), "JPEG", 6), "x", 200)
    assert decoded == [(188, 251)]
    assert picture.size == (2003, 1501) and picture.pixels.shape == (150, 200, 3)
    weights = picture.pixels[..., 0].astype(float)
    rows, columns = np.indices(weights.shape) + 0.5
    assert np.average(columns, weights=weights) * 2003 / 200 == pytest.approx(1800, abs=1)
    assert np.average(rows, weights=weights) * 1501 / 150 == pytest.approx(1300, abs=1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF"])
@pytest.mark.filterwarnings("ignore")
def test_truncated_files_are_named(kind):
    pillow_heif.register_heif_opener()
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    content = saved(noise, kind)
    for length in (0, 3, 30, len(content) // 2, len(content) * 9 // 10):
        with pytest.raises(UnreadableFile, match=r"^cut\.img: "):
            decode_image(content[:length], "cut.img")


def test_limits_are_checked_before_decoding():
    content = bytearray(saved(GREY))
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(UnreadableFile, match="over the limit of 256 megapixels"):
        decode_image(bytes(content), "huge.png")
    with pytest.raises(UnreadableFile, match="over the limit"):
        decoders.check_file_size(decoders.MAX_FILE_BYTES + 1, "huge.tif")


def test_the_largest_phone_photographs_are_within_the_limit():
    content = bytearray(saved(GREY, "JPEG"))
    start = content.index(b"\xff\xc0") + 5
    content[start : start + 4] = struct.pack(">HH", 12_240, 16_320)
    pillows_own = Image.MAX_IMAGE_PIXELS
    assert image_size(bytes(content), "x") == (16_320, 12_240)
    assert Image.MAX_IMAGE_PIXELS == pillows_own < decoders.MAX_PIXELS


def test_garbled_exif_is_passed_over():
    assert distance(pixels(saved(CLEAN, "JPEG", exif=b"Exif\0\0garbage!")), CLEAN) < 3


def test_image_names():
    for name in ["a.JPG", "sub dir/é 猫.heic", "caf\udce9.png", "a.b.webp"]:
        assert images.is_image_name(name)
    for name in [".DS_Store", "sub/._a.jpg", "notes.txt", "__MACOSX/a.jpg", ".trash/a.jpg", "jpg"]:
        assert not images.is_image_name(name)


def test_arrays_of_any_type_give_the_same_picture():
    opaque = np.dstack([CLEAN, np.full_like(GREY, 255)])
    same = [CLEAN / 255, CLEAN.astype(np.float32), CLEAN.astype(int), opaque, opaque / 255]
    for array in [*same, CLEAN.astype(np.uint16) * 257, Image.fromarray(CLEAN)]:
        assert np.array_equal(as_picture(array).pixels, CLEAN)
    assert np.array_equal(as_picture(GREY > 99).pixels[..., 1], (GREY > 99) * 255)
    assert as_picture(CLEAN, 48).size == (96, 64)
    for wrong in (CLEAN.transpose(2, 0, 1), np.zeros((0, 4)), "a.jpg"):
        with pytest.raises(InputError, match="shape"):
            as_picture(wrong)


def test_masks_as_tools_save_them():
    mask = np.zeros((40, 50), bool)
    mask[5:22, 9:30] = True
    ones = mask.astype(np.uint8)
    palette = Image.fromarray(ones).convert("P")
    palette.putpalette([0, 0, 0, 0, 0, 128])
    files = [
        *(saved(form) for form in (mask, ones, ones * 255, ones.astype(np.uint16) * 300, palette)),
        saved(ImageOps.colorize(Image.fromarray(ones * 255), "black", "red")),
        saved(np.dstack([ones * 0, ones * 255])),
        saved(ones * 255, "JPEG"),
        saved(np.rot90(ones), "PNG", 6),
    ]
    for content in files:
        assert np.array_equal(decode_mask(content, "m", (50, 40)), mask)
    with pytest.raises(UnreadableFile, match="m: the mask is 50 x 40, but its image is 9 x 9"):
        decode_mask(files[0], "m", (9, 9))
