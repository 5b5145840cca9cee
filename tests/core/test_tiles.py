import numpy as np
import pytest

from partgraph.core.detection.grid import interpolate
from partgraph.core.features import patches
from partgraph.core.tiles import TileSums, grid_shape


def random_grid(rows, columns, size):
    rng = np.random.default_rng(0)
    outputs = rng.normal(1, 1, (rows, columns, 384)), rng.uniform(0, 2, (rows, columns))
    return patches.grid_graph(
        np.arange(27, dtype=np.uint8).reshape(3, 3, 3), size, lambda _: outputs
    )


def plain_mean(graph, tile, low, high):
    """Each tile by the area that it shares with the box."""
    sides = np.minimum(graph.points + tile / 2, high) - np.maximum(graph.points - tile / 2, low)
    shares = np.maximum(sides, 0).prod(axis=1) / tile.prod()
    values = np.column_stack([graph.attributes(), graph.geometry[2]])
    return shares @ values / shares.sum(), shares.sum()


@pytest.mark.parametrize("shape", [(6, 9), (1, 7), (7, 1), (40, 64)])
def test_means_equal_those_over_every_tile(shape):
    size, rng = (630, 300), np.random.default_rng(1)
    graph = random_grid(*shape, size)
    assert grid_shape(graph) == shape
    tile = np.divide(size, shape[::-1])
    centres, sides = rng.uniform(0, size, (40, 2)), rng.uniform(tile / 2, size, (40, 2))
    centres[0], sides[0] = np.divide(size, 2), size
    means, areas = TileSums(graph).means(centres, sides)
    for centre, side, mean, area in zip(centres, sides, means, areas, strict=True):
        expected, tiles = plain_mean(graph, tile, centre - side / 2, centre + side / 2)
        np.testing.assert_allclose(mean, expected, atol=1e-3)
        assert area[0] == pytest.approx(tiles, rel=1e-4)


def test_a_box_with_no_area_or_outside_the_image_takes_the_nearest_tile():
    graph = random_grid(4, 5, (50, 40))
    centres = np.array([[15.0, 25], [-30, -30], [90, 90]])
    means, areas = TileSums(graph).means(centres, np.array([[0.0, 0], [9, 9], [9, 9]]))
    np.testing.assert_allclose(means[:, :-1], graph.attributes()[[11, 0, 19]], atol=0.01)
    assert (areas > 0).all()


@pytest.mark.parametrize("shape", [(6, 9), (1, 7), (7, 1)])
def test_interpolation_is_exact_on_a_ramp_and_level_beyond_the_outer_tiles(shape):
    graph = random_grid(*shape, (630, 300))
    points = np.random.default_rng(2).uniform(-50, (700, 350), (60, 2))
    expected = points.clip(graph.points.min(axis=0), graph.points.max(axis=0))
    np.testing.assert_allclose(interpolate(graph, graph.points, points), expected, rtol=1e-5)
    found = interpolate(graph, graph.points[:, 0], points)
    np.testing.assert_allclose(found, expected[:, 0], rtol=1e-5)
