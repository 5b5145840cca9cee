import cv2
import numpy as np
import pytest
from scipy import ndimage, stats
from shapes import creature, graph_of, moved, node

from partgraph.core.shape import nodes as col
from partgraph.core.shape.blobs import SIGMAS, find_blobs, scale_space
from partgraph.core.shape.grouping import disjunct_volumes, link_ridges, merge_responses

Y, X = np.mgrid[:64, :64]


def canvas_of(*bands):
    """An opaque canvas with these grey, or red, green and blue, levels from 0 to 1."""
    layers = np.dstack([*(bands * 3)[:3], np.ones((64, 64))])
    return np.rint(255 * layers).astype(np.uint8)


def bump(x, y, sigma):
    return np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * sigma**2))


def at(nodes, x, y):
    near = nodes[np.hypot(nodes[:, col.X] - x, nodes[:, col.Y] - y) < 1]
    return near[near[:, col.STRENGTH].argmax()]


def test_scale_space_is_gaussian_smoothing():
    band = np.random.default_rng(0).random((64, 64), np.float32)
    for level in (2, 9):
        expected = ndimage.gaussian_filter(band, SIGMAS[level], mode="constant", truncate=6)
        np.testing.assert_allclose(scale_space(band)[level], expected, atol=1e-4)


@pytest.mark.parametrize("sigma", [2.0, 3.3, 5.0])
def test_a_gaussian_bump_selects_its_own_scale(sigma):
    blob = at(find_blobs(canvas_of(bump(30.4, 33.7, sigma))), 30.4, 33.7)
    assert blob[col.SIGMA] == pytest.approx(sigma, rel=0.08)
    assert blob[[col.X, col.Y]] == pytest.approx([30.4, 33.7], abs=0.15)
    assert (blob[col.IS_RIDGE], blob[col.POLARITY]) == (0, 1)
    assert blob[col.ANISOTROPY] < 0.1


def test_a_dark_mark_has_negative_polarity():
    assert at(find_blobs(canvas_of(1 - bump(30, 30, 3))), 30, 30)[col.POLARITY] == -1


@pytest.mark.parametrize("degrees", [0, 35, 120])
def test_a_ridge_lies_along_its_bar(degrees):
    turned = (X - 32 + 1j * (Y - 32)) * np.exp(-1j * np.radians(degrees))
    nodes = find_blobs(canvas_of(np.exp(-((turned.real / 12) ** 2 + (turned.imag / 2) ** 2) / 2)))
    ridges = nodes[nodes[:, col.IS_RIDGE] == 1]
    ridge = ridges[ridges[:, col.STRENGTH].argmax()]
    assert abs(np.sin(ridge[col.ANGLE] - np.radians(degrees))) < 0.05
    assert ridge[col.LENGTH] > 3 * ridge[col.WIDTH] and ridge[col.ANISOTROPY] > 0.7


def test_recurrence_over_bands_is_rewarded_and_bands_can_be_weighted():
    white, red = bump(20, 32, 3), bump(44, 32, 3)
    canvas = canvas_of(white + red, white, white)
    even, reds = find_blobs(canvas), find_blobs(canvas, (0, 1, 0, 0))
    assert at(even, 20, 32)[col.STRENGTH] > 2 * at(even, 44, 32)[col.STRENGTH]
    assert at(reds, 20, 32)[col.STRENGTH] == pytest.approx(at(reds, 44, 32)[col.STRENGTH], rel=0.05)


def test_disjunct_volume_equals_the_integral():
    nodes = np.array([node(30, 31, 6, 2, 0.4), node(33, 30, 4, 3, 2.0)])
    densities, determinants = [], []
    for row in nodes:
        turn = cv2.getRotationMatrix2D((0, 0), -np.degrees(row[col.ANGLE]), 1)[:, :2]
        covariance = turn @ np.diag(row[[col.LENGTH, col.WIDTH]] ** 2) @ turn.T
        densities.append(stats.multivariate_normal(row[:2], covariance).pdf(np.dstack([X, Y])))
        determinants.append(np.linalg.det(covariance))
    expected = np.sqrt(np.mean(determinants)) * ((densities[0] - densities[1]) ** 2).sum()
    np.testing.assert_allclose(disjunct_volumes(nodes), [[0, expected], [expected, 0]], rtol=1e-3)


def test_merging_adds_strength_across_bands_only():
    rows = [node(30, 30, 4, strength=s) for s in (3, 2, 1)] + [node(50, 30, 4, strength=0.5)]
    merged = merge_responses(np.array(rows), np.array([0, 0, 1, 0]))
    assert merged[:, [col.X, col.STRENGTH]].tolist() == [[30, 4], [50, 0.5]]


def test_only_aligned_overlapping_ridges_are_linked():
    chain = [node(x, 20, 6, 2) for x in (10, 20, 30)]
    others = [node(55, 20, 6, 2), node(20, 22, 6, 2, np.pi / 2), node(20, 23.5, 6, 2)]
    linked = link_ridges(np.array(chain + others))
    assert len(linked) == 4
    expected = [20, 20, 16, 1 - 2 / 16]
    assert linked[0, [col.X, col.Y, col.LENGTH, col.ANISOTROPY]] == pytest.approx(expected)


@pytest.mark.parametrize("side", [40, 300, 2500])
def test_ellipses_are_in_the_original_pixels(side):
    pixels = np.zeros((side, 2 * side, 3), np.uint8)
    x, y, radius = int(1.4 * side), side // 3, side // 6
    cv2.circle(pixels, (x, y), radius, (255, 255, 255), -1)
    ellipse = graph_of(pixels).ellipses[0]
    assert ellipse[:2] == pytest.approx([x + 0.5, y + 0.5], abs=0.03 * radius)
    assert ellipse[2] == pytest.approx(radius, rel=0.15)


def test_a_negative_has_the_same_nodes():
    pixels = creature(1)
    light, dark = graph_of(pixels), graph_of(255 - pixels)
    assert (light.figure.on_light, dark.figure.on_light) == (False, True)
    np.testing.assert_allclose(light.ellipses[0, :4], dark.ellipses[0, :4], atol=0.2)
    assert np.abs(dark.negative().figure.canvas - light.figure.canvas.astype(int)).max() <= 2


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (80, 60), (900, 700)])
@pytest.mark.parametrize("level", [0, 130, 255])
def test_a_blank_image_has_no_nodes(shape, level):
    assert len(graph_of(np.full((*shape, 3), level, np.uint8))) == 0


def test_a_mask_decides_the_object():
    pixels, _ = moved(creature(2), 0, 1)
    mask = pixels.any(axis=2)
    noise = np.random.default_rng(0).integers(0, 256, pixels.shape, np.uint8)
    cluttered = graph_of(np.where(mask[..., None], pixels, noise), mask)
    np.testing.assert_array_equal(cluttered.nodes, graph_of(pixels, mask).nodes)
    assert len(graph_of(noise, np.zeros_like(mask))) == 0
