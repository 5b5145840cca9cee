import numpy as np
import pytest

from partgraph.core.detected import Detection
from partgraph.core.evaluation import protocol
from partgraph.core.evaluation.protocol import ImageTruth, Origin
from partgraph.core.evaluation.trials import OURS, MiningEvaluation, MiningTrial


def test_scores_of_one_image_by_hand():
    parts = np.array([(2, 2, 2), (8, 7, 2), (30, 7, 2), (0, 0, 0)], float)
    found = Detection((0, 0, 10, 8), 1, np.zeros((0, 3)), parts, np.arange(4), 0)
    nodes = np.array([(2, 2), (8, 7), (5, 5), (6, 6), (7, 7), (30, 7)], float)
    origins = [Origin(slice(4), parts[:, :2], None)]
    scores = protocol.score_image(found, ImageTruth(((0, 0, 10, 10),)), nodes, origins)
    expected = {"corloc": 1, "matching_rate": 0.5, "selection_rate": 0.4, "error_rate": 1 / 3}
    assert scores == pytest.approx(expected | {"span": 0.4})


def test_no_detection_misses_everything():
    points = np.array([(1, 1), (9, 9.0)])
    origins = [Origin(slice(0), np.zeros((0, 2)), points, carried=True)]
    scores = protocol.score_image(None, ImageTruth(((0, 0, 10, 10),), points), points, origins)
    assert scores["corloc"] == scores["pck"] == scores["matching_rate"] == 0


def test_fragments_lie_within_the_object():
    mask = np.zeros((100, 100), bool)
    mask[20:80, 20:35] = mask[65:80, 20:80] = True
    truth = ImageTruth(((20, 20, 60, 60),), mask=mask)
    assert protocol.examples_for("quarter", 0, truth)[0].box == (35, 35, 30, 30)
    (example,) = protocol.examples_for("points", 0, truth)
    columns, rows = example.points.astype(int).T
    assert example.box is None
    assert mask[rows, columns].all()
    assert len({*zip(rows, columns, strict=True)}) == 3


def test_the_split_is_disjoint_and_a_third():
    mined, tested = protocol.split(range(30), seed=1)
    assert len(tested) == 10
    assert sorted(mined + tested) == list(range(30))
    assert tested != protocol.split(range(30), seed=2)[1]


def test_templates_are_averaged_before_classes():
    rows = [("a", 1.0), ("a", 0.5), ("a", 0.0), ("b", 1.0)]
    trials = [
        MiningTrial("set", name, "", {OURS: {"corloc": value}}, {}, {}) for name, value in rows
    ]
    assert MiningEvaluation(trials).by_dataset() == {"set": {"corloc": 0.75}}
