"""Learn from all of a class's marks where the user's points lie on each prototype."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.detection.samples import spaced
from partgraph.core.detection.searches import search_for
from partgraph.core.graph import Graph
from partgraph.core.model import ClassModel
from partgraph.core.scene import Collection, Scene, indices_of

MAX_MARKS = 40
"""Beyond the prototypes' own, whose points are carried back. A mean of more hardly moves."""

MAX_SHIFT = 0.2
"""Of the example's longer side. A mark that would move a point further was matched wrongly."""


def lacks_points(mark: Annotation) -> bool:
    """Whether it has only a box. Such marks come last, so that each prototype can place points."""
    return mark.points is None or not np.isfinite(mark.points).any()


def with_learned_points(model: ClassModel, collection: Collection) -> ClassModel:
    """Each point of a prototype goes to the mean of where the marks that it wins put that point.

    Marks in other poses would only blur it, and are asked only for points that it lacks.
    """
    if sum(not lacks_points(one) for one in model.examples) < 2:
        return model
    extra = [one for one in model.extra_examples if not lacks_points(one)]
    marks = [one.example for one in model.prototypes]
    marks += [extra[k] for k in spaced(np.arange(len(extra)), MAX_MARKS)]
    return collection.gather(partial(_learn, model, marks), indices_of(collection, marks))


def _learn(model: ClassModel, marks: Sequence[Annotation], scenes: list[Scene]) -> ClassModel:
    each = [(mark, scene.graph) for mark, scene in zip(marks, scenes, strict=True)]
    extra = [_carried_back(model, *pair) for pair in each[len(model.prototypes) :]]
    prototypes = []
    for index, one in enumerate(model.prototypes):
        assert one.points is not None
        votes = np.array([one.points, *(places for winner, places in extra if winner == index)])
        votes[np.linalg.norm(votes - one.points, axis=2) > MAX_SHIFT * max(one.box[2:])] = np.nan
        points = _mean(votes)
        if np.isnan(points).any():
            alone = replace(model, prototypes=(one,))
            others = _mean(np.array([_carried_back(alone, *pair)[1] for pair in each]))
            points = np.where(np.isnan(points), others, points)
        prototypes.append(replace(one, points=points))
    return replace(model, prototypes=tuple(prototypes))


def _mean(votes: Array) -> Array:
    return np.asarray(np.ma.masked_invalid(votes).mean(axis=0).filled(np.nan))


def _carried_back(model: ClassModel, mark: Annotation, graph: Graph) -> tuple[int, Array]:
    """The prototype that wins a mark, and the (k, 2) places on it that go to the mark's points."""
    assert mark.points is not None
    search, shown = search_for(model), np.isfinite(mark.points).all(axis=1)
    box = mark.box or boxes.scaled(boxes.extent(mark.points[shown], 1), 2)
    found = search.best_instance(model, graph, boxes.contains(boxes.scaled(box, 1.2), graph.points))
    places = np.full(mark.points.shape, np.nan)
    if found.placement.match.found.sum() > 2:
        back = transforms.invert(found.placement.transform)
        places[shown] = transforms.apply(back, mark.points[shown])
        for _ in range(2):  # The carrying bends, so its affine part is only a first guess.
            carried, _ = search.points(model, found, places[shown])
            places[shown] += (mark.points[shown] - carried) @ back[:, :2].T
    return found.placement.prototype, places
