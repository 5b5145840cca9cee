"""Windows: where they lie, the scale that marks ask for, and both networks' results in them."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from synthetic import colour_network, colour_proposer

from partgraph.core import boxes, proposals, windows
from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.core.features import patches
from partgraph.core.picture import Picture


@pytest.mark.parametrize("count", [1, 2, 3, 8])
@pytest.mark.parametrize("length", [37, 640, 4001])
def test_windows_cover_a_side_and_hold_small_objects_whole(length, count):
    spans = windows.spans(length, count)
    assert len(spans) == count and (spans[0, 0], spans[-1, 1]) == (0, length)
    assert np.ptp(spans[:, 1] - spans[:, 0]) <= 1
    for (_, end), (start, _) in pairwise(spans):
        assert end - start >= windows.OVERLAP * length / count - 1


def test_windows_are_nearly_square():
    assert windows.counts(np.array([4000, 2000]), 4).tolist() == [4, 2]
    assert windows.counts(np.array([10, 4000]), 4).tolist() == [1, 4]


def scale(side, **classes):
    """For square marks of these sizes, on one image."""
    marks = [
        Annotation("0", size and (0, 0, size, size), category=name)
        for name, sizes in classes.items()
        for size in sizes
    ]
    size = windows.object_size(AnnotationSet(tuple(marks)))
    return windows.scale_for((side, side // 2), size) if size else 1


def test_the_scale_grows_as_the_marks_shrink():
    scales = [scale(4000, car=[size]) for size in (2000, 400, 60, 30, 12, 1)]
    assert scales == sorted(scales) and scales[:2] == [1, 1] and 1 < scales[2] < scales[3]
    assert scales[-1] == windows.MAX_SCALE


def test_the_scale_follows_the_usual_mark_of_the_smallest_class():
    assert scale(4000, ship=[900], car=[40]) == scale(4000, car=[40]) > 1
    assert scale(4000, ship=[900, 800, 5]) == 1


def test_each_image_gets_the_scale_that_its_own_size_needs():
    assert [scale(side, car=[30]) for side in (700, 1800, 3600)] == [1, 3, 6]


def test_a_small_image_and_marks_without_boxes_need_no_windows():
    assert scale(windows.MIN_WINDOW, car=[1]) == scale(4000, car=[None]) == scale(4000) == 1


@pytest.mark.parametrize(("size", "scale"), [((500, 300), 2), ((130, 700), 3), ((900, 9), 2)])
def test_stitched_tiles_equal_those_of_one_look(size, scale):
    def local(pixels):
        looks.append(pixels.shape)
        return colour_network(pixels)[0], pixels[7::14, 7::14, 0] / 128

    looks, pixels = [], np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    stitched = patches.extract(Picture.of(pixels), local, scale)
    assert len(looks) >= scale
    shape = [len(np.unique(row)) for row in stitched.points.T]
    assert max(shape) == scale * patches.LONG_SIDE > max(map(max, looks)) / patches.PATCH
    enlarged = windows.resized(pixels, *(patches.PATCH * side for side in shape))
    whole = patches.grid_graph(enlarged, size, local)
    np.testing.assert_allclose(stitched.attributes(), whole.attributes(), atol=1e-3)
    np.testing.assert_allclose(stitched.geometry, whole.geometry, atol=1e-4)


def red_regions(pixels):
    """A proposer with exactly one box on each red region."""
    found = cv2.connectedComponentsWithStats(np.uint8(pixels[..., 0] > 127))[2][1:, :4]
    shares = found / np.tile(pixels.shape[1::-1], 2)
    return shares, np.ones((len(found), 1)), np.zeros(len(found)), None


@pytest.mark.parametrize(("size", "scale"), [((900, 600), 1), ((900, 600), 3), ((2400, 200), 1)])
def test_boxes_come_back_from_windows_whole_and_in_original_pixels(size, scale):
    corners = np.mgrid[0 : size[0] - 30 : 87, 0 : size[1] - 40 : 75].reshape(2, -1).T
    planted = np.hstack([corners, np.tile([30, 40], (len(corners), 1))])
    pixels = np.zeros((*size[::-1], 3), np.uint8)
    for x, y, width, height in planted:
        pixels[y : y + height, x : x + width, 0] = 255
    found = proposals.propose(Picture(pixels, (2 * size[0], 2 * size[1])), red_regions, scale)
    overlaps = boxes.overlaps(found.boxes, 2.0 * planted)
    assert overlaps.max(axis=1).min() > 0.85, "no box is a piece that a window cut off"
    looks = (overlaps > 0.85).sum(axis=0)
    assert looks.min() == (1 if (size, scale) == ((900, 600), 1) else 2)
    assert len(found.boxes) == len(found.embeddings) == len(found.objectness)


@pytest.mark.parametrize("size", [(300, 2), (1, 1)])
def test_an_image_of_a_few_pixels_gets_boxes_within_it(size):
    pixels = np.random.default_rng(0).integers(0, 100, (*size[::-1], 3), np.uint8)
    found = proposals.propose(Picture.of(pixels), colour_proposer, 4).boxes
    assert found.min() >= 0 and (found[:, :2] + found[:, 2:] <= np.add(size, 1e-3)).all()


@pytest.mark.parametrize(
    ("size", "scale", "resolution", "expected"),
    [
        ((640, 480), 1, 1, (768, 768)),
        ((640, 480), 1, 0.75, (448, 576)),
        ((450, 800), 1, 0.5, (384, 224)),
        ((640, 480), 2, 0.75, (576, 576)),
    ],
)
def test_the_proposer_sees_squares_or_a_whole_image_reduced(size, scale, resolution, expected):
    seen = set()

    def proposer(pixels):
        seen.add(pixels.shape[:2])
        return red_regions(pixels)

    proposals.propose(Picture.of(np.zeros((*size[::-1], 3), np.uint8)), proposer, scale, resolution)
    assert seen == {expected}
