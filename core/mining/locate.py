"""Find a model's patterns in one graph, in each pose."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.matching import Search, match, squared_distances
from partgraph.core.mining import carry
from partgraph.core.mining.model import Model, View
from partgraph.core.mining.objectness import objectness
from partgraph.core.mining.tiles import is_grid
from partgraph.core.pattern import Match, Pattern

GLANCE = Search(anchors=32, starts=2, shaken=0)
"""Enough to choose among poses and views. The winner is then matched in full."""

BACKGROUND_COST = 0.25
"""Added to the unary penalty of a node whose objectness is 0."""

MIRROR_COST, TURN_COST = 0.02, 0.03
"""The quality that a mirrored or turned match must gain, so that symmetric objects stay upright."""

TURNS = 0, 45, -45, 90, -90, 135, -135, 180
"""In degrees. A match tolerates half of the step."""


@dataclass(frozen=True)
class Pose:
    """How an object lies in the image plane: mirrored left to right, then turned clockwise."""

    mirrored: bool = False
    degrees: float = 0.0

    @property
    def transform(self) -> Array:
        """From the upright object to the image."""
        cos, sin = np.cos(np.radians(self.degrees)), np.sin(np.radians(self.degrees))
        flip = -1 if self.mirrored else 1
        return np.array([[cos * flip, -sin, 0], [sin * flip, cos, 0]])

    def upright(self, graph: Graph) -> Graph:
        """The graph with its positions moved so that such an object stands as in the example."""
        if self == UPRIGHT:
            return graph
        geometry = graph.geometry.copy()
        geometry[:2] = self.transform[:, :2].T @ geometry[:2]
        return replace(graph, geometry=geometry)


UPRIGHT = Pose()


@dataclass(frozen=True)
class Placement:
    """One of a model's views, matched in a graph.

    Attributes:
        transform: From the example's pixels to this image's.
        trust: (m,) from 0 to 1, how well each part agrees with the transform.
        quality: The share of the all-dummy energy that the match saves.
    """

    view: int
    pose: Pose
    match: Match
    transform: Array
    trust: Array
    box: Box
    quality: float


def poses(mirror: bool, rotate: bool, graph: Graph) -> list[Pose]:
    """The poses that get a search of their own. Only tiles keep their attributes in them."""
    if not is_grid(graph):
        return [UPRIGHT]
    turns = TURNS if rotate else (0,)
    return [Pose(flip, turn) for turn in turns for flip in (False, True)[: 1 + mirror]]


def solve(pattern: Pattern, graph: Graph, solver: str, costs: Array | None = None) -> Match:
    """The best match that the chosen solver finds."""
    if solver == "trws":
        from partgraph.core.matching.trws import match_trws

        return match_trws(pattern, graph, costs=costs)
    return match(pattern, graph, costs=costs)


def view_costs(model: Model, graph: Graph) -> list[Array]:
    """Each view's unary penalties, with the background made dear."""
    attributes = graph.attributes()
    patterns = [view.pattern for view in model.views]
    costs = [squared_distances(pattern.schema, pattern.unary, attributes) for pattern in patterns]
    if model.objectness is not None:
        doubt = np.clip(1 - objectness(model.objectness, attributes), 0, 1)
        costs = [cost + BACKGROUND_COST * doubt**2 for cost in costs]
    return costs


def place(view: View, index: int, graph: Graph, match: Match, pose: Pose = UPRIGHT) -> Placement:
    """Where a match puts the view."""
    found = match.found
    upright = graph.points[match.assignment[found]] @ pose.transform[:, :2]
    trust = np.zeros(len(found))
    transform, trust[found] = carry.fit(view.layout[found], upright)
    if not is_grid(graph) and found.sum() > 4:
        transform = carry.with_spread(transform, view.layout[found], upright, trust[found])
    transform = carry.compose(pose.transform, transform)
    box = carry.carry_box(transform, view.box)
    inside = found & boxes.contains(view.box, view.layout)
    if is_grid(graph) and inside.sum() >= 6:
        source, target = carry.apply(pose.transform, view.layout[inside]), match.assignment[inside]
        posed = carry.carry_box(pose.transform, view.box)
        box = carry.stretch_box(posed, source, graph.points[target])
    return Placement(index, pose, match, transform, trust, box, quality(view.pattern, match, pose))


def quality(pattern: Pattern, match: Match, pose: Pose) -> float:
    """The share of the all-dummy energy that a match saves."""
    nothing = len(pattern) * (pattern.dummy_unary + pattern.dummy_pairwise)
    unusual = MIRROR_COST * pose.mirrored + TURN_COST * bool(pose.degrees)
    return 1 - match.energy / nothing - unusual if nothing > 0 else float(match.found.mean())


def locate(
    model: Model, graph: Graph, free: Array | None = None, rotate: bool = False
) -> Placement:
    """The best placement of any view in any pose, on the `free` nodes if that mask is given."""
    costs = view_costs(model, graph)
    if free is not None:
        costs = [np.where(free, cost, np.inf) for cost in costs]
    choices = list(product(range(len(model.views)), poses(model.looking.mirror, rotate, graph)))

    def glance(choice: tuple[int, Pose]) -> float:
        index, pose = choice
        pattern = model.views[index].pattern
        return quality(pattern, match(pattern, pose.upright(graph), GLANCE, costs[index]), pose)

    index, pose = max(choices, key=glance) if len(choices) > 1 else choices[0]
    view = model.views[index]
    found = solve(view.pattern, pose.upright(graph), model.looking.solver, costs[index])
    return place(view, index, graph, found, pose)
