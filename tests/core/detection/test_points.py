from dataclasses import replace

import numpy as np
import pytest
import synthetic

from partgraph.core.annotation import Annotation
from partgraph.core.detection import start
from partgraph.core.mining import Mining

SPOTS = np.array([[0.2, 0.3], [0.7, 0.7]])
SCENES = [synthetic.flag_scene(seed, [synthetic.flag_box(seed)]) for seed in range(6)]


def mark(seed, error=0.0):
    box = synthetic.flag_box(seed)
    return Annotation(str(seed), box, box[:2] + (SPOTS + error) * box[2:])


def errors(*marks):
    """Of each point on the last flag, as a share of its width."""
    model = synthetic.mine(SCENES, marks, Mining(iterations=1, template_parts=12))
    found = synthetic.detect(model, SCENES[5])[0]
    assert found.points[:, 2].all()
    return np.linalg.norm(found.points[:, :2] - mark(5).points, axis=1) / mark(5).box[2]


def test_a_mark_with_only_a_box_takes_no_points_away():
    assert errors(replace(mark(5), points=None), mark(0)).max() < 0.06


def test_a_point_that_one_mark_lacks_comes_from_another():
    lacking = replace(mark(5), points=mark(5).points * [[1], [np.nan]])
    assert errors(lacking, mark(0)).max() < 0.06


def test_the_points_of_marks_without_a_pattern_teach(monkeypatch):
    monkeypatch.setitem(start.__globals__, "MAX_PROTOTYPES", 1)
    careless = mark(0, 0.12)
    assert errors(careless) == pytest.approx([0.15] * 2, abs=0.05)
    assert errors(careless, *map(mark, range(1, 5))).max() < 0.07
