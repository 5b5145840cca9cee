import numpy as np
import pytest
from exporting import iou
from scipy import ndimage
from skimage.measure import points_in_poly

from partgraph.core.outlines import MaskWindow, bridged, fill, least_rectangle, trace


def drawn(polygons, size):
    canvas = np.zeros(size[::-1], bool)
    fill(polygons, size).paint(canvas, True)
    return canvas


@pytest.mark.parametrize("seed", range(8))
def test_filling_takes_the_pixels_whose_centres_are_inside(seed):
    polygon = np.random.default_rng(seed).uniform(-10, 50, (7, 2))
    centres = np.mgrid[:30, :40][::-1].reshape(2, -1).T + 0.5
    assert (drawn([polygon], (40, 30)).ravel() == points_in_poly(centres, polygon)).all()


@pytest.mark.parametrize("seed", range(8))
def test_one_polygon_keeps_pieces_and_holes(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(120, 160)), 6) > 0
    pieces = trace(MaskWindow(mask))
    assert len(pieces) == ndimage.label(mask, np.ones((3, 3)))[1]
    assert iou(drawn([bridged(pieces)], (160, 120)), mask) > 0.98


def test_specks_lines_and_an_island_in_a_hole_are_exact():
    mask = np.zeros((20, 30), bool)
    mask[0, 0] = mask[19, 5:] = mask[3:15, 3:15] = True
    mask[5:13, 5:13], mask[8, 8] = False, True
    assert (drawn([bridged(trace(MaskWindow(mask)))], (30, 20)) == mask).all()


@pytest.mark.parametrize("degrees", [0, 10, 45, 80, 135])
def test_a_turned_bar_gives_its_corners(degrees):
    turn = np.exp(1j * np.radians(degrees))
    corners = np.array([-40 - 9j, 40 - 9j, 40 + 9j, -40 + 9j]) * turn + 50 + 50j
    (outline,) = trace(fill([np.column_stack([corners.real, corners.imag])], (100, 100)))
    found = least_rectangle(outline) @ [1, 1j]
    assert np.abs(found - np.roll(corners, -np.abs(corners - found[0]).argmin())).max() < 1.5
