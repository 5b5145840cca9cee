from dataclasses import replace

import numpy as np

from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE, Detection
from partgraph.core.detection.point_tracks import with_neighbours


def walker(frame, flag=VISIBLE, error=0, left=0, **changes):
    """It moves by 4 pixels a frame. Its first point has this flag and error."""
    x = left + 4 * frame
    points = np.array([[x + 20 + error, 30, flag], [x + 80, 60, VISIBLE]], float)
    scores = np.array([0.9 if flag == VISIBLE else 0.4, 0.95])
    none = np.zeros((0, 3))
    return Detection(
        (x, 0, 100, 100), 0.9, points, none, none, 0, keypoint_scores=scores, **changes
    )


def middle(one, before=None, after=None):
    return with_neighbours([[before or walker(0)], [one], [after or walker(2)]])[1][0]


def test_a_doubtful_point_is_confirmed_where_its_neighbours_put_it():
    found = middle(walker(1, UNLABELLED, 2))
    assert found.points[0].tolist() == [26, 30, VISIBLE] and found.keypoint_scores[0] == 0.9


def test_a_stray_point_moves_between_its_neighbours_and_is_not_called_visible():
    for flag, after in (VISIBLE, UNLABELLED), (UNLABELLED, UNLABELLED), (HIDDEN, HIDDEN):
        found = middle(walker(1, flag, 50))
        assert found.points.tolist() == [[24, 30, after], [84, 60, VISIBLE]]
        assert found.keypoint_scores[0] < 0.5


def test_marks_small_moves_and_points_with_unsure_or_distant_neighbours_stand():
    stray = walker(1, error=50)
    for one, after in [
        (replace(stray, source="user"), None),
        (walker(1, error=15), None),
        (stray, walker(2, UNLABELLED)),
        (stray, walker(2, error=40)),
        (stray, walker(2, category="other")),
    ]:
        assert middle(one, after=after).points.tolist() == one.points.tolist()


def test_each_of_two_objects_follows_its_own_neighbours_and_the_ends_stand():
    frames = [[walker(k, error=50 * (k == 1), left=left) for left in (0, 30)] for k in range(3)]
    first, second, third = with_neighbours(frames)
    assert [one.points[0, 0] for one in second] == [24, 54]
    assert first[0] is frames[0][0] and third[1] is frames[2][1]
