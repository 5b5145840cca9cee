from dataclasses import replace

import numpy as np
import pytest
from masking import blank_image, ellipse, iou, upper_half
from PIL import Image, ImageDraw
from skimage import data

from partgraph.core import boxes
from partgraph.core.errors import InputError
from partgraph.core.mask import Mask
from partgraph.core.picture import Picture
from partgraph.core.segmentation import views
from partgraph.core.segmentation.answers import EncodedImage, cleaned, sampled
from partgraph.core.segmentation.style import MaskStyle, fit_style, mask_in, style_example
from partgraph.core.segmentation.views import Window, window_for
from partgraph.data.weights import load_segmenter


def test_an_object_is_whole_in_its_window_and_objects_share_windows():
    random, size, seen = np.random.default_rng(0), (4000, 2250), set()
    for _ in range(400):
        sides = random.uniform(0.7, 1.4, 2) * 2 ** random.uniform(5, 10)
        box = (*random.uniform(0, size - sides), *sides)
        window = window_for(box, size)
        assert boxes.intersection(box, window.box) == pytest.approx(boxes.area(box))
        assert boxes.intersection(window.box, (0, 0, *size)) == boxes.area(window.box)
        shown = views.SIDE * (boxes.area(box) / boxes.area(window.box)) ** 0.5
        assert views.MIN_OBJECT <= shown < (np.inf if window.scale == 1 else 3 * views.MIN_OBJECT)
        seen.add(window)
    assert {one.scale for one in seen} == {1, 2, 4, 8, 16}
    assert sum(one.scale == 4 for one in seen) <= 4 * 2


def test_sampling_agrees_with_resizing():
    logits = np.random.default_rng(1).standard_normal((12, 16), np.float32)
    whole = np.asarray(Image.fromarray(logits).resize((90, 50), Image.Resampling.BILINEAR))
    found = sampled(logits, Window((100, 20, 90, 50)), (103, 20, 87, 41), step=2)
    assert found == pytest.approx(whole[:41:2, 3::2], abs=1e-4)


def test_specks_and_pinholes_go_and_real_pieces_and_holes_stay():
    pixels = np.zeros((60, 60), bool)
    pixels[:40, :40] = pixels[45:55, 45:55] = True
    pixels[10:20, 10:20] = pixels[0, 30] = False
    noisy = pixels.copy()
    noisy[30, 30], noisy[58, 2] = False, True
    assert np.array_equal(cleaned(noisy), pixels)


@pytest.mark.parametrize("box", [(300, 200, 900, 500), (1500, 900, 60, 50)])
def test_a_mask_lies_on_its_object_whether_large_or_small(box):
    size = 1600, 1000
    assert iou(mask_in(blank_image(size), box, MaskStyle()), ellipse(box, size)) > 0.9


def test_each_box_in_the_image_gets_a_mask_even_where_the_network_sees_nothing():
    image = blank_image((200, 150))
    assert mask_in(image, (20, 30, 40, 40), MaskStyle(bias=-100)).area > 0
    assert mask_in(image, (199.5, 10, 0.3, 0.3), MaskStyle()).area > 0
    assert mask_in(image, (300, 30, 40, 40), MaskStyle()) is None


@pytest.mark.parametrize("shape", [ellipse, upper_half])
def test_one_mask_teaches_which_answer_is_meant(shape):
    size, marked, other = (200, 150), (20, 30, 80, 60), (110, 10, 60, 120)
    image = blank_image(size)
    style = fit_style([style_example(image, marked, Mask.of(shape(marked, size)))])
    assert iou(mask_in(image, other, style), shape(other, size)) > 0.9


def test_the_real_network_outlines_a_planted_shape_from_its_rounded_encoding(monkeypatch):
    try:
        network = load_segmenter()
    except InputError as error:
        pytest.skip(str(error))
    monkeypatch.setattr(views, "SIDE", 256)
    shape = Image.new("1", (600, 400))
    ImageDraw.Draw(shape).polygon([(330, 60), (560, 120), (450, 200), (520, 340), (300, 300)], 1)
    true = np.asarray(shape)
    pixels = np.where(true[..., None], np.uint8([30, 60, 200]), data.grass()[:400, :1, None])
    picture = replace(Picture.of(pixels[::2, ::2].copy()), size=shape.size)
    image = EncodedImage(
        shape.size, lambda: network, lambda one: views.encode(network, picture, one).restored()
    )
    assert iou(mask_in(image, Mask.of(true).box, MaskStyle()), true) > 0.95
