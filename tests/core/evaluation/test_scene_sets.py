from dataclasses import replace

import numpy as np

from partgraph.core.evaluation.scene_sets import SetScores, point_hits
from partgraph.core.evaluation.scenes import Scores
from partgraph.data.annotations.labels import labelled_object


def square(x, points, score=1.0):
    """Its side is 100, so the PCK radius is 10."""
    return replace(labelled_object((x, 0, 100, 100), np.array(points, float)), score=score)


def test_a_point_is_right_if_it_is_placed_and_near():
    truth = square(0, [[50, 50, 2], [50, 50, 1], [1, 1, 2], [0, 0, 0]])
    found = square(0, [[50, 60, 1], [50, 61, 2], [0, 0, 0], [9, 9, 2]])
    assert point_hits([found], [truth]) == [True, False, False]
    assert point_hits([], [truth]) == [False] * 3


def test_only_as_many_guesses_count_as_there_are_objects():
    left, right = square(0, [[50, 50, 2]], 0.5), square(200, [[250, 50, 2]], 0.9)
    assert point_hits([left, right], [left]) == [False]
    assert point_hits([left, right], [left, right]) == [True, True]


def test_figures_that_are_not_defined_are_left_out():
    classes = {"cat": Scores(0.5, 0.25, 1, 1, 2), "dog": Scores(np.nan, np.nan, 0, 1, 0)}
    scores = SetScores(("a.png",), 0.5, classes, {"cat": np.array([True, False, False, False])})
    assert not {"ap50", "ap", "pck"} & scores.by_class()["dog"].keys()
    assert [scores.overall()[key] for key in ("ap50", "f1", "pck")] == [0.5, 0.5, 0.25]
