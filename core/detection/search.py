"""The interface behind which the kinds of graph differ, and what they all share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.detection import template
from partgraph.core.detection.instance import Instance
from partgraph.core.graph import Graph, Schema
from partgraph.core.matching import Effort, match, solve, unary_costs
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.search import Placement
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel, Prototype, layout_box
from partgraph.core.pattern import Match, Pattern
from partgraph.core.scene import Scene
from partgraph.core.transforms import UPRIGHT, Pose

GLANCE = Effort(anchors=32, starts=2, shaken=0)
"""Enough to choose among poses and prototypes. The winner is then matched in full."""

MIN_SCORE = 0.02
"""The search for further instances stops at this score, which is a little above clutter's."""


class PatternSearch(ABC):
    """A `partgraph.core.mining.search.Search` that also starts models, and finds instances.

    Attributes:
        min_strength: Calibration never puts the score of 0.5 below this.
    """

    complete_example = False
    tests_parts = False
    min_strength = 0.0

    # Starting.

    @abstractmethod
    def choose_example(self, graphs: Mapping[str, Graph]) -> Annotation:
        """The most typical object in these named graphs, when the user marks none."""

    def checked(self, mark: Annotation, graph: Graph) -> Annotation:
        """The mark as it is used, or an error that says what is wrong with it."""
        return template.checked(mark, graph, self.marked_nodes)

    def marked_nodes(self, mark: Annotation, graph: Graph) -> Array:
        """The indices of the nodes that a mark covers."""
        return template.marked_nodes(mark, graph)

    def first_model(
        self, marks: Sequence[Annotation], own: Sequence[Scene], probes: list[Graph], parts: int
    ) -> ClassModel:
        """A prototype of up to `parts` parts for each mark, as drawn on its `own` scene."""
        prototypes = []
        for mark, scene in zip(marks, own, strict=True):
            graph, nodes = scene.graph, self.marked_nodes(mark, scene.graph)
            box = mark.box or layout_box(graph.points[nodes])
            if template.is_box(mark):
                merit = template.distinctness(graph, np.isin(np.arange(len(graph)), nodes)) ** 2
                nodes = template.spread_nodes(graph, nodes, merit, parts)
            prototypes.append(template.prototype_of(mark, graph, nodes, box))
        return ClassModel(tuple(prototypes))

    def first_weights(self, graphs: Sequence[Graph]) -> Schema:
        """The weights that mining starts with, given the example's graph and some others."""
        return graphs[0].schema

    # Matching.

    def comparable(self, pattern: Pattern, graph: Graph) -> Graph:
        """The graph as the pattern is matched with it, and learns from it."""
        return graph

    def poses(self, mirror: bool, rotate: bool) -> list[Pose]:
        """The poses that get a search of their own."""
        return [UPRIGHT]

    def choices(
        self, model: ClassModel, graph: Graph, costs: Sequence[Array], rotate: bool
    ) -> list[tuple[int, Pose]]:
        """The prototypes and poses that get a glance, given each prototype's unary `costs`."""
        return list(product(range(len(costs)), self.poses(model.settings.mirror, rotate)))

    def unary_costs(self, model: ClassModel, pattern: Pattern, graph: Graph) -> Array:
        """(m, n) the unary penalties that `locate` matches with."""
        return unary_costs(pattern, graph)

    def locate(
        self, model: ClassModel, graph: Graph, free: Array | None = None, rotate: bool = False
    ) -> Placement:
        """The best placement of any prototype in any pose, on the `free` nodes if given."""
        patterns, settings = [one.pattern for one in model.prototypes], model.settings
        graph = self.comparable(model.pattern, graph)
        costs = [self.unary_costs(model, pattern, graph) for pattern in patterns]
        if free is not None:
            costs = [np.where(free, cost, np.inf) for cost in costs]

        def quality(index: int, pose: Pose, found: Match) -> float:
            pattern = patterns[index]
            nothing = len(pattern) * (pattern.dummy_unary + pattern.dummy_pairwise)
            cost = settings.mirror_cost * pose.mirrored + settings.turn_cost * bool(pose.degrees)
            return 1 - found.energy / nothing - cost if nothing > 0 else float(found.found.mean())

        def glance(choice: tuple[int, Pose]) -> float:
            index, pose = choice
            found = match(patterns[index], pose.upright(graph), GLANCE, costs[index])
            return quality(index, pose, found)

        choices = self.choices(model, graph, costs, rotate)
        index, pose = max(choices, key=glance) if len(choices) > 1 else choices[0]
        found = solve(patterns[index], pose.upright(graph), settings.solver, costs[index])
        fit = self.fit(model.prototypes[index], graph, found, pose)
        return Placement(index, pose, found, *fit, quality(index, pose, found))

    def locate_marked(self, model: ClassModel, graph: Graph, mark: Annotation) -> Placement:
        """The best match on an object that the user marked."""
        box = mark.box or (0, 0, *graph.size)
        found = self.locate(model, graph, boxes.contains(boxes.scaled(box, 1.2), graph.points))
        return replace(found, box=mark.box or found.box)

    def fit(
        self, prototype: Prototype, graph: Graph, found: Match, pose: Pose
    ) -> tuple[Array, Array, Box]:
        """The transform that a match implies, each part's trust in it, and the carried box."""
        source, trust = prototype.layout[found.found], np.zeros(len(found.found))
        upright = graph.points[found.assignment[found.found]] @ pose.transform[:, :2]
        transform, trust[found.found] = self.fit_transform(source, upright)
        transform = transforms.compose(pose.transform, transform)
        return transform, trust, transforms.carry_box(transform, prototype.box)

    def fit_transform(self, source: Array, target: Array) -> tuple[Array, Array]:
        """A transform between matched points, and each pair's trust."""
        transform, trust = transforms.fit(source, target)
        if len(source) > 4:
            transform = transforms.with_spread(transform, source, target, trust)
        return transform, trust

    # Mining.

    @abstractmethod
    def penalties(self, pattern: Pattern, evidence: Evidence) -> tuple[Pattern, float]:
        """The pattern with its dummy penalties (Eq. 11), and the tau that suits them."""

    def informative(
        self, model: ClassModel, graphs: Sequence[Graph], found: Sequence[Placement]
    ) -> list[bool]:
        """Which placements say anything about the object: one on a featureless mark does not."""
        return [bool(each.match.found.any()) for each in found]

    def growth_masks(
        self,
        prototype: Prototype,
        graphs: Sequence[Graph],
        carriers: Sequence[Array],
        settings: Mining,
        /,
    ) -> list[Array]:
        """For each graph, the example's first, (n,) the nodes that a new part may take."""
        return [np.ones(len(graph), bool) for graph in graphs]

    def update(
        self, model: ClassModel, graphs: Sequence[Graph], found: Sequence[Box], shares: Array
    ) -> ClassModel:
        """The model after an iteration: a prototype with no marked box follows its parts."""
        prototypes = (
            one if one.example.box else replace(one, box=layout_box(one.layout))
            for one in model.prototypes
        )
        return replace(model, prototypes=tuple(prototypes))

    def complete(
        self, model: ClassModel, graph: Graph, others: Sequence[Graph], settings: Mining
    ) -> Prototype:
        """The model's only prototype, ready to detect, given its own graph and those it won."""
        return model.prototypes[0]

    # Detecting.

    def best_instance(
        self, model: ClassModel, graph: Graph, free: Array | None = None, rotate: bool = False
    ) -> Instance:
        """The best match among the `free` nodes, with its box."""
        found = self.locate(model, graph, free, rotate)
        return Instance(graph, found, boxes.clipped(found.box, graph.size), found.quality)

    def remaining(self, found: Instance) -> Array:
        """(n,) the nodes that an instance leaves to others."""
        free, matched = np.ones(len(found.graph), bool), found.placement.match
        free[matched.assignment[matched.found]] = False
        return free

    def clutter(self, model: ClassModel, best: Instance) -> float:
        """The strength of what lies beside a graph's best instance."""
        return self.best_instance(model, best.graph, self.remaining(best)).strength

    def instances(self, model: ClassModel, scene: Scene, least: float) -> list[Instance]:
        """Candidates, strongest first: the best, and others down to `MIN_SCORE`.

        `least` is the strength that scores 0.5. What follows a weaker one counts as no stronger.
        """
        weakest = least + model.calibration[1] * np.log(MIN_SCORE / (1 - MIN_SCORE))
        found = [self.best_instance(model, scene.graph)]
        free = self.remaining(found[0])
        most = model.settings.max_instances
        while len(found) < most and (last := found[-1].strength) > weakest and free.any():
            each = self.best_instance(model, scene.graph, free)
            found.append(each if last > least else replace(each, strength=min(each.strength, last)))
            free &= self.remaining(each)
        found = found[:1] + [each for each in found[1:] if each.strength > weakest]
        return sorted(found, key=lambda each: -each.strength)

    def part_positions(self, model: ClassModel, found: Instance) -> Array:
        """(k, 2) where the matched parts lie in the instance's graph."""
        matched = found.placement.match
        return np.asarray(found.graph.points[matched.assignment[matched.found]])

    def points(self, model: ClassModel, found: Instance, points: Array) -> tuple[Array, Array]:
        """The example's `points` in the instance's graph, and whether something covers each."""
        placement, matched = found.placement, found.placement.match.found
        layout = model.prototypes[placement.prototype].layout
        target = found.graph.points[placement.match.assignment[matched]]
        nearest = np.argsort(np.square(points[:, None] - layout).sum(axis=2), axis=1)[:, :3]
        carried = transforms.carry_points(
            placement.transform, points, layout[matched], target, placement.trust[matched]
        )
        return carried, matched[nearest].sum(axis=1) == 0
