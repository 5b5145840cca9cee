import numpy as np
import pytest

from partgraph.core.evaluation.recognition import ETH_CATEGORIES, PROTOCOLS, GalleryTruth
from partgraph.core.shape.views import View


def turntable(objects, step=15):
    return [View("", name, name[:-1], a, 0) for name in objects for a in range(0, 360, step)]


def test_what_each_protocol_leaves_out():
    truth = GalleryTruth(turntable(["cup1", "cup2", "car1"]))
    assert np.flatnonzero(~truth.allowed(PROTOCOLS["turned"], 30)).tolist() == [30]
    assert np.flatnonzero(~truth.allowed(PROTOCOLS["object-out"], 30)).tolist() == [*range(24, 48)]
    assert truth.queries(PROTOCOLS["object-out"]).tolist() == [*range(48)]
    kept = truth.allowed(PROTOCOLS["eight-views"], 1)
    assert np.flatnonzero(kept).tolist() == [*range(0, 72, 3)]
    assert truth.queries(PROTOCOLS["eight-views"]).tolist() == np.flatnonzero(~kept).tolist()


def test_pose_wraps_round_and_needs_the_same_object():
    truth = GalleryTruth(turntable(["cup1", "cup2", "car1"], 5))
    assert truth.pose_tolerance == 5.5
    score = truth.score(PROTOCOLS["view-out"], np.zeros(5, int), np.array([71, 2, 73, 145, -1]))
    assert score.right.tolist() == [True, True, True, False, False]
    assert (score.recognition, score.pose) == pytest.approx((0.6, 0.2))
    assert (score.classes, score.confusion.tolist()) == (("car", "cup"), [[0, 0], [1, 3]])


def test_eth_categories_merge_only_when_a_view_is_left_out():
    truth = GalleryTruth(
        [View("", f"{c}{n}", c, 0, 0) for c in sorted(ETH_CATEGORIES) for n in (1, 2)]
    )
    cow, dog = np.array([4]), np.array([8])
    assert truth.score(PROTOCOLS["view-out"], cow, dog).recognition == 1
    assert truth.score(PROTOCOLS["object-out"], cow, dog).recognition == 0


def test_without_poses_only_recognition_is_scored():
    truth = GalleryTruth([View("", name, name) for name in "aabbc"])
    assert truth.queries(PROTOCOLS["view-out"]).tolist() == [0, 1, 2, 3]
    assert not len(truth.queries(PROTOCOLS["eight-views"]))
    assert truth.score(PROTOCOLS["view-out"], np.array([0]), np.array([1])).pose is None
