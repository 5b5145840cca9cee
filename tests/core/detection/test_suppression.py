from types import SimpleNamespace

import numpy as np
import pytest

from partgraph.core import boxes
from partgraph.core.detection import suppression
from partgraph.core.tuning import CandidateSettings

SETTINGS = CandidateSettings()


def suppress(found, *arguments, votes=1.0):
    voters = SimpleNamespace(boxes=found, votes=np.ones(len(found)) * votes)
    return suppression.suppress(voters, *arguments)


def crowd(columns, rows, sides, copies=3):
    """Objects that touch, and a few boxes on each."""
    corners = np.mgrid[:columns, :rows].reshape(2, -1).T * sides
    planted = np.hstack([corners, np.tile(sides, (len(corners), 1))]).astype(float)
    rng = np.random.default_rng(0)
    found = planted.repeat(copies, axis=0)
    found += rng.uniform(-0.04, 0.04, found.shape) * np.tile(sides, 2)
    return planted, found, rng.uniform(0.5, 1, (len(found), 1))


@pytest.mark.parametrize(("columns", "rows", "sides"), [(40, 25, (12, 12)), (30, 1, (4, 300))])
def test_each_of_a_crowd_gets_one_box(columns, rows, sides):
    planted, found, scores = crowd(columns, rows, sides)
    kept, outputs = suppress(found, scores, SETTINGS, SETTINGS.max_objects)
    overlaps = boxes.overlaps(kept, planted)
    assert sorted(overlaps.argmax(axis=1)) == list(range(len(planted)))
    assert overlaps.max(axis=1).min() > 0.8
    assert outputs[:, 0] == pytest.approx(np.sort(scores.reshape(-1, 3).max(axis=1))[::-1])


def test_it_stops_at_a_count_or_a_score():
    _, found, scores = crowd(10, 1, (20, 20), copies=1)
    best = np.sort(scores[:, 0])[::-1]
    assert suppress(found, scores, SETTINGS, 4)[1][:, 0] == pytest.approx(best[:4])
    assert suppress(found, scores, SETTINGS, 99, best[6])[1][:, 0] == pytest.approx(best[:6])
    assert [one.shape for one in suppress(found, scores, SETTINGS, 99, 1.0)] == [(0, 4), (0, 1)]


def test_classes_compete_for_an_object():
    found = np.array([[0, 0, 50, 50], [2, 0, 50, 50], [60, 0, 50, 50]], float)
    scores = np.array([[0.6, 0.1], [0.2, 0.9], [0.5, 0.0]])
    kept, outputs = suppress(found, scores, SETTINGS, 9)
    assert outputs == pytest.approx(scores[1:])
    assert 1 < kept[0, 0] < 2 and kept[1] == pytest.approx(found[2])


def test_a_box_within_a_better_one_is_kept_with_a_lower_score():
    found = np.array([[0, 0, 100, 100], [10, 10, 20, 20], [200, 0, 20, 20]], float)
    kept, outputs = suppress(found, np.array([[0.9], [0.8], [0.79]]), SETTINGS, 9)
    assert kept == pytest.approx(found[[0, 2, 1]])
    assert 0 < outputs[2, 0] < outputs[1, 0] == pytest.approx(0.79)


def test_boxes_with_no_area_end_and_stay_finite():
    kept, _ = suppress(np.zeros((3, 4)), np.ones((3, 1)), SETTINGS, 99)
    assert 1 <= len(kept) <= 3 and np.isfinite(kept).all()


def test_a_box_round_two_objects_gives_way_to_them_but_not_to_one_part():
    found = np.array([[0, 0, 100, 40], [0, 0, 40, 40], [60, 0, 40, 40]], float)
    scores = np.array([[0.9], [0.8], [0.75]])
    kept, outputs = suppress(found, scores, SETTINGS, 9)
    assert kept[:2] == pytest.approx(found[1:]) and outputs[:2] == pytest.approx(scores[1:])
    assert suppress(found[:2], scores[:2], SETTINGS, 9)[0][0] == pytest.approx(found[0])


def test_boxes_are_averaged_by_their_votes():
    found = np.array([[0, 0, 50, 50], [8, 0, 50, 50]], float)
    kept, _ = suppress(found, np.ones((2, 1)), SETTINGS, 9, votes=np.array([1, 3]))
    assert kept == pytest.approx(np.array([[6, 0, 50, 50]]))
