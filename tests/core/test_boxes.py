import numpy as np
import pytest

from partgraph.core import boxes


def pixels_of(box):
    x, y, width, height = box
    return {(column, row) for column in range(x, x + width) for row in range(y, y + height)}


def test_tables_of_overlaps_equal_counts_of_pixels():
    first, second = np.split(np.random.default_rng(0).integers(0, 12, (50, 4)), [30])
    shared, overlaps = boxes.intersections(first, second), boxes.overlaps(first, second)
    assert 0 < np.count_nonzero(shared) < shared.size
    for row, column in np.ndindex(30, 20):
        one, other = pixels_of(first[row]), pixels_of(second[column])
        assert shared[row, column] == len(one & other)
        assert overlaps[row, column] == pytest.approx(len(one & other) / max(len(one | other), 1))


def test_no_boxes_give_an_empty_table():
    none, some = np.empty((0, 4)), np.ones((3, 4))
    assert boxes.overlaps(none, some).shape == (0, 3) and boxes.overlaps(some, none).shape == (3, 0)
