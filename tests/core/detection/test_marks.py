"""The user's marks in the output."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from partgraph.core import boxes
from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.core.detected import UNLABELLED, VISIBLE
from partgraph.core.detection.marks import unmatched, with_marks
from partgraph.core.model import Model
from partgraph.data.store.models import load_model

[STORED] = load_model(Path(__file__).parents[2] / "fixtures" / "model-1-tiles.zarr").classes
CLASSES = {name: STORED.named(name, ("eye",)) for name in ("duck", "cat")}
MODEL = Model(tuple(CLASSES.values()))
LEFT, RIGHT, ELSEWHERE = (10, 10, 50, 40), (100, 10, 50, 40), (10, 200, 30, 30)
DRAWN = 11.25, 8.5, 50.125, 43


def detection(category, box, score):
    blank = unmatched(CLASSES[category], box, score)
    return replace(blank, parts=blank.parts + score, points=blank.points + 1)


FOUND = [detection("duck", LEFT, 0.9), detection("duck", RIGHT, 0.8), detection("cat", LEFT, 0.3)]


def duck(box=None, **others):
    return Annotation("0", box, category="duck", **others)


def labels(*objects, found=FOUND, **said):
    return with_marks(found, AnnotationSet(objects, **said), MODEL)


def scores(found):
    return [one.score for one in found]


def test_a_mark_comes_out_as_drawn_in_place_of_what_was_found_on_it():
    mark, other = labels(duck(DRAWN, points=np.array([[20.5, 30.25]])))
    assert (mark.box, mark.score, mark.source, mark.category) == (DRAWN, 1, "user", "duck")
    assert mark.points.tolist() == [[20.5, 30.25, VISIBLE]]
    assert np.array_equal(mark.parts, FOUND[0].parts)
    assert other is FOUND[1]


@pytest.mark.parametrize("points", [None, np.full((1, 2), np.nan)])
def test_a_point_that_the_user_did_not_place_is_not_made_up(points):
    assert labels(duck(DRAWN, points=points))[0].points.tolist() == [[0, 0, UNLABELLED]]


@pytest.mark.parametrize("found", [FOUND, []])
def test_a_mark_that_the_model_missed_has_no_parts(found):
    mark, *others = labels(duck(ELSEWHERE), found=found)
    assert (mark.box, mark.source, scores(others)) == (ELSEWHERE, "user", scores(found))
    assert mark.parts.shape == (STORED.part_count, 3) and not mark.parts.any()


def test_a_mark_corrects_the_class():
    mark, *others = labels(Annotation("0", RIGHT, category="cat"))
    assert (mark.category, scores(others)) == ("cat", [0.9, 0.3]) and not mark.parts.any()


def test_marks_that_overlap_all_come_out():
    assert [one.box for one in labels(duck(LEFT), duck(DRAWN))] == [LEFT, DRAWN, RIGHT]


def test_a_complete_image_has_only_its_marks():
    assert [one.box for one in labels(duck(DRAWN), complete=("0",))] == [DRAWN]
    assert labels(complete=("0",)) == []


@pytest.mark.parametrize(
    ("category", "left"), [("", [0.8]), ("duck", [0.8, 0.3]), ("owl", [0.9, 0.8, 0.3])]
)
def test_a_rejected_box_removes_its_class_or_all(category, left):
    assert scores(labels(rejected=(Annotation("0", DRAWN, category=category),))) == left


def test_points_alone_take_the_box_found_round_them_or_else_their_extent():
    mark, *others = labels(duck(points=np.array([[120.0, 30]])))
    assert (mark.box, mark.source, scores(others)) == (RIGHT, "user", [0.9, 0.3])
    assert mark.points.tolist() == [[120, 30, VISIBLE]]
    points = np.array([[300.0, 300]])
    mark, *others = labels(duck(points=points))
    assert boxes.contains(mark.box, points).all() and boxes.area(mark.box) > 0
    assert scores(others) == scores(FOUND)


def test_marked_nodes_keep_their_match_even_in_a_complete_graph():
    mark = duck(nodes=np.arange(3))
    assert scores(labels(mark)) == scores(FOUND)
    assert scores(labels(mark, complete=("0",))) == [0.9]
