from dataclasses import replace

import numpy as np
import pytest
from masking import StandIn, blank_image, ellipse, iou, upper_half
from PIL import Image, ImageDraw
from skimage import data

from partgraph.core import boxes
from partgraph.core.errors import InputError
from partgraph.core.mask import Mask
from partgraph.core.picture import Picture
from partgraph.core.segmentation import views
from partgraph.core.segmentation.answers import EncodedImage, cleaned, sampled
from partgraph.core.segmentation.clicks import corrected, mask_at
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
    assert {one.scale for one in seen} == {1, 2, 4, 8}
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


@pytest.mark.parametrize("box", [(300, 200, 900, 500), (1500, 900, 40, 36)])
def test_a_mask_lies_on_its_object_whether_large_or_small(box):
    size = 1600, 1000
    assert iou(mask_in(blank_image(size), box, MaskStyle()), ellipse(box, size)) > 0.85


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


def test_a_click_changes_only_the_piece_under_it():
    size, box = (200, 200), (40, 40, 120, 120)
    drawn, image = upper_half(box, size), blank_image(size)
    drawn[5:15, 5:15] = True  # The network knows nothing of this piece.
    added = corrected(image, Mask.of(drawn), box, [(100, 130, True)])
    assert iou(added, drawn | ellipse(box, size)) > 0.97 and np.asarray(added)[drawn].all()
    taken = np.asarray(corrected(image, Mask.of(drawn), box, [(100, 70, False)]))
    assert iou(drawn & ~taken, ellipse((80, 50, 40, 40), size)) > 0.9 and not taken[~drawn].any()


@pytest.mark.parametrize("on", [True, False])
def test_a_click_counts_even_if_the_network_ignores_it(on):
    size, box, network = (200, 200), (40, 40, 120, 120), StandIn()
    network.decode = lambda seen, points, labels, mask: StandIn().decode(
        seen, points[:2], labels[:2]
    )
    drawn, (x, y) = ellipse(box, size), (45, 45) if on else (100, 100)
    changed = corrected(blank_image(size, network), Mask.of(drawn), box, [(x, y, on)])
    assert np.asarray(changed)[y, x] == on and iou(changed, drawn) > 0.9


def test_one_click_finds_an_object_at_the_scale_that_the_user_sees():
    image = blank_image((1600, 1600))
    far, near = (mask_at(image, 700, 500, seen).box for seen in (1600, 200))
    assert far == pytest.approx((540, 340, 320, 320), abs=4)
    assert boxes.centre(near) == pytest.approx((700, 500), abs=2) and near[2] < far[2] / 2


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
