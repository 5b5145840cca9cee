"""Scientific images: TIFF's layouts, contrast, and metadata that must not matter."""

import io
from unittest.mock import Mock

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin
from samples import chart, distance, saved

from partgraph.core.errors import UnreadableFile
from partgraph.data.inputs import decoders
from partgraph.data.inputs.images import (
    as_picture,
    decode_image,
    decode_mask,
    decode_samples,
    is_plain,
)
from partgraph.data.inputs.items import content_digest
from partgraph.data.inputs.listing import scan

CLEAN = chart()
GREY = CLEAN[..., 0]
DEEP = CLEAN.astype(np.uint16) * 257
BAND = np.random.default_rng(0).integers(0, 65536, GREY.shape, np.uint16)
TURN = b'<rdf:Description tiff:Orientation="6"/>'


def pixels(content):
    return decode_image(content, "x", None).pixels


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def retagged(content, tag, change):
    file = io.BytesIO(content)
    found = tifffile.TiffFile(file).pages.first.tags[tag]
    found.overwrite(change(found.value))
    return file.getvalue()


def of_few_bits(values, bits, **options):
    """The highest bits of each 16-bit value. Older releases of tifffile cannot write these."""
    rows = np.unpackbits(values[..., None].astype(">u2").view(np.uint8), axis=2)[..., :bits]
    content = tiff(np.packbits(rows.reshape(len(rows), -1), axis=1), **options)
    content = retagged(content, "BitsPerSample", lambda _: bits)
    return retagged(content, "ImageWidth", lambda _: values.shape[1])


def png_with(key, text, packed=True):
    info = PngImagePlugin.PngInfo()
    info.add_itxt(key, text, zip=packed)
    return saved(CLEAN, pnginfo=info)


def planes(samples):
    return {"samples": np.moveaxis(samples, 2, 0), "planarconfig": "separate"}


@pytest.mark.parametrize(
    "options",
    [
        planes(DEEP) | {"compression": "zlib"},
        planes(CLEAN) | {"tile": (32, 32), "compression": "lzw"},
        planes(np.dstack([DEEP, BAND, BAND])) | {"photometric": "minisblack"},
        {"samples": np.dstack([DEEP, BAND]), "extrasamples": ["unspecified"]},
        {"samples": np.dstack([CLEAN, BAND.astype(np.uint8)]), "extrasamples": ["unspecified"]},
        {"samples": np.dstack([DEEP, BAND * 0 + 65535]), "extrasamples": ["unassalpha"]},
        {"samples": CLEAN / np.float32(255), "compression": "zstd", "predictor": True},
        {"samples": CLEAN * 1e-9 - 3, "bigtiff": True, "byteorder": ">"},
        {"samples": CLEAN.astype(np.float16)},
        {"samples": CLEAN.astype(np.int16) * 9 - 1000},
        {"samples": CLEAN.astype(np.uint32) + 4_000_000_000},
        {"samples": np.stack([DEEP, DEEP[::-1]])},
        {
            "samples": np.dstack([65535 - DEEP, BAND * 0]),
            "photometric": "separated",
        },
    ],
)
def test_every_layout_of_a_colour_tiff_gives_its_picture(options):
    assert np.array_equal(pixels(tiff(**{"photometric": "rgb"} | options)), CLEAN)


@pytest.mark.parametrize("stored", [255 - GREY, 65535 - DEEP[..., 0], 1 - GREY / 255])
def test_an_inverted_tiff_is_shown_as_a_viewer_shows_it(stored):
    assert np.array_equal(pixels(tiff(stored, photometric="miniswhite"))[..., 1], GREY)


def test_tiffs_of_few_bits_palettes_and_other_colour_spaces():
    assert np.array_equal(pixels(of_few_bits(DEEP[..., 0], 4))[..., 0], (GREY >> 4) * 17)
    fax = saved(GREY > 99, "TIFF", compression="group4")
    assert np.array_equal(pixels(fax)[..., 0], (GREY > 99) * 255)
    palette = Image.fromarray(CLEAN).quantize()
    assert np.array_equal(pixels(saved(palette, "TIFF")), palette.convert("RGB"))
    assert distance(pixels(tiff(CLEAN, compression="jpeg")), CLEAN) < 3
    assert distance(pixels(saved(CLEAN, "TIFF", compression="jpeg")), CLEAN) < 3
    for mode in ("YCbCr", "LAB"):
        content = saved(Image.fromarray(CLEAN).convert(mode), "TIFF", 3, compression="tiff_lzw")
        assert distance(pixels(content), CLEAN[::-1, ::-1]) < 3


def test_declared_alpha_is_transparency():
    art = np.zeros((8, 8, 4), np.uint8)
    art[2:5, 2:5] = 100, 0, 0, 128
    straight = pixels(tiff(art, photometric="rgb", extrasamples=["unassalpha"]))
    weighted = pixels(tiff(art, photometric="rgb", extrasamples=["assocalpha"]))
    assert straight[0, 0].tolist() == weighted[0, 0].tolist() == [255, 255, 255]
    assert (straight[3, 3, 0], weighted[3, 3, 0]) == (177, 227)


def sparse():
    whole = tiff(CLEAN, compression="lzw", predictor=True, tile=(32, 96))
    return retagged(whole, "TileByteCounts", lambda counts: (counts[0], 0))


def twelve_bits():
    return of_few_bits(DEEP[..., 0], 12, compression="lzw")


def test_lzw_with_missing_tiles_or_twelve_bits():
    assert np.array_equal(pixels(sparse()), np.vstack([CLEAN[:32], CLEAN[32:] * 0]))
    assert np.array_equal(decode_samples(twelve_bits(), "x"), DEEP[..., 0] >> 4)


@pytest.mark.parametrize("whole", [lambda: tiff(DEEP, compression="lzw"), sparse, twelve_bits])
def test_damaged_lzw_does_not_crash_the_process(whole):
    content = bytearray(whole())
    start = tifffile.TiffFile(io.BytesIO(content)).pages.first.dataoffsets[0]
    content[start + 1 : start + 3] = b"\x7f\xff"  # The first code is one that no table has yet.
    with pytest.raises(UnreadableFile, match="damaged"):
        pixels(bytes(content))


def test_a_cut_or_oversized_tiff_is_named(monkeypatch):
    for options in ({}, {"compression": "lzw"}, {"tile": (16, 16), "compression": "zlib"}):
        with pytest.raises(UnreadableFile, match="truncated"):
            pixels(tiff(DEEP, **options)[:-9])
    monkeypatch.setattr(decoders, "MAX_DECODED_BYTES", DEEP.nbytes - 1)
    with pytest.raises(UnreadableFile, match="bands would be over the limit"):
        pixels(tiff(DEEP))


@pytest.mark.parametrize(
    "encode",
    [
        lambda a: cv2.imencode(".ppm", a[..., ::-1])[1].tobytes(),
        lambda a: b"P6 # twelve bits\n96 64 4095\n" + a.astype(">u2").tobytes(),
        lambda a: imagecodecs.png_encode(np.dstack([a, np.full_like(BAND, 65535)])),
        lambda a: imagecodecs.jpeg2k_encode(a, reversible=True, bitspersample=16),
    ],
)
def test_twelve_bits_of_colour_keep_their_contrast_in_every_format(encode):
    assert np.array_equal(pixels(encode(CLEAN.astype(np.uint16) * 16)), CLEAN)


@pytest.mark.parametrize(
    ("where", "value"),
    [
        (np.s_[:0], 0),
        (np.s_[30, 40], 65535),
        (np.s_[30, 40], 0),
        (np.s_[20:22, 40:42], 40_000),
        (np.s_[:, 40], np.arange(50_000, 50_064)),
        (np.s_[5::9, 5::9], np.arange(40_000, 40_011)),
        (np.s_[:20], 0),
        (np.s_[10:30, 40:60], 65535),
    ],
)
def test_thermal_values_keep_their_contrast_beside_bad_pixels_and_fill(where, value):
    thermal, good = GREY.astype(np.uint16) * 2 + 29_500, np.ones(GREY.shape, bool)
    thermal[where], good[where] = value, False
    for content in (saved(thermal), tiff(thermal.astype(np.float32))):
        assert np.array_equal(pixels(content)[..., 0][good], GREY[good])


@pytest.mark.filterwarnings("error")
def test_floats_in_any_unit_with_holes_and_images_with_nearly_nothing_in_them():
    celsius = (20 + GREY / 17).astype(np.float32)
    celsius[:9], celsius[9], celsius[10] = np.nan, np.inf, np.finfo(np.float32).min
    shown = as_picture(celsius).pixels[..., 0]
    assert np.array_equal(shown[11:], GREY[11:]) and shown[8:11, 50].tolist() == [0, 255, 0]
    for flat in (np.full((4, 4), np.nan), np.full((1, 1), 7.0)):
        assert not as_picture(flat).pixels.any()
    for side in (9, 900):
        speck = np.zeros((side, side), np.uint16)
        speck[5, 5] = 3
        assert np.array_equal(as_picture(speck).pixels[..., 0], speck * 85)


def test_measurements_and_masks_are_not_stretched():
    depth = BAND // 8
    pgm = b"P5 96 64 10000\n" + depth.astype(">u2").tobytes()
    turned = tiff(np.rot90(depth), extratags=[(274, "H", 1, 6)])
    for content in (pgm, saved(depth), turned):
        assert np.array_equal(decode_samples(content, "d"), depth)
    labels = (GREY // 100).astype(np.uint16) ** 15
    for content in (tiff(labels), imagecodecs.png_encode(np.dstack([labels] * 3))):
        assert np.array_equal(decode_mask(content, "m"), GREY >= 100)


def test_a_lack_of_memory_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(decoders.ImageFile, "pixels", Mock(side_effect=MemoryError))
    with pytest.raises(UnreadableFile, match="not enough memory"):
        pixels(saved(CLEAN))


def test_xmp_turns_nothing_and_large_metadata_damages_nothing():
    files = {
        "turn.jpg": saved(CLEAN, "JPEG", xmp=TURN),
        "turn.webp": saved(CLEAN, "WEBP", xmp=TURN),
        "turn.png": png_with("XML:com.adobe.xmp", TURN.decode(), packed=False),
        "xmp.png": png_with("XML:com.adobe.xmp", "x" * (2 << 20)),
        "text.png": png_with("workflow", "x" * (2 << 20)),
        "profile.png": saved(CLEAN, icc_profile=bytes(2 << 20)),
    }
    for name, content in files.items():
        assert distance(pixels(content), CLEAN) < 3 and not is_plain(content, name), name
    assert is_plain(png_with("Comment", "small"), "a.png")


def test_only_files_under_a_special_rule_have_it_in_their_keys(tmp_path):
    ordinary = {
        "a.jpg": saved(CLEAN, "JPEG"),
        "exif.jpg": saved(CLEAN, "JPEG", 6, xmp=TURN),
        "upright.png": png_with("XML:com.adobe.xmp", 'tiff:Orientation="1"', packed=False),
        "a.ppm": saved(CLEAN, "PPM"),
    }
    special = {
        "xmp.jpg": saved(CLEAN, "JPEG", xmp=TURN),
        "xmp.png": png_with("XML:com.adobe.xmp", TURN.decode()),
        "a.tif": tiff(CLEAN),
        "deep.png": saved(BAND),
        "deep.pgm": saved(BAND, "PPM"),
        "deep.jp2": imagecodecs.jpeg2k_encode(DEEP),
    }
    for name, content in (ordinary | special).items():
        (tmp_path / name).write_bytes(content)
    items = scan(tmp_path).items
    plain = {
        i.name for i in items if i.digest == content_digest([(tmp_path / i.name).read_bytes()])
    }
    assert plain == set(ordinary) and len(items) == len(ordinary | special)
