"""The searches in graphs of images, where positions say where a node is on the object."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.detection import grid, surroundings, template, unmarked
from partgraph.core.detection.instance import Instance
from partgraph.core.detection.search import PatternSearch
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.penalties import between_right_and_wrong
from partgraph.core.mining.search import Placement
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel, Prototype
from partgraph.core.pattern import Match, Pattern
from partgraph.core.scene import Scene
from partgraph.core.transforms import Pose

GROWTH_REACH = 2.0
"""New parts lie in this enlargement of the pattern's extent, so that it grows by steps."""

TAU_OVER_MEDIAN, MIN_TAU_FRACTION, GROWN_PARTS = 1.3, 0.1, 20
"""Among points and segments a wrong node costs so much that the default tau would never delete a
part. Tau is then this multiple of the median penalty, but at least this share of a missing part's,
once the pattern has this many parts; a smaller one would not grow."""

GRID_ALPHA = 1.0
"""Eq. 11's alpha among tiles; elsewhere it is the paper's 0.5. Tiles need the dummy less, since
every part of the object has one."""

TURNS = 0, 45, -45, 90, -90, 135, -135, 180
"""In degrees. A match tolerates half of the step."""


class SparseSearch(PatternSearch):
    """Among points and segments."""

    def choose_example(self, graphs: Mapping[str, Graph]) -> Annotation:
        return unmarked.recurring_nodes(graphs)

    def checked(self, mark: Annotation, graph: Graph) -> Annotation:
        return super().checked(
            replace(mark, box=mark.box and boxes.clipped(mark.box, graph.size)), graph
        )

    def penalties(self, pattern: Pattern, evidence: Evidence) -> tuple[Pattern, float]:
        pattern, tau = between_right_and_wrong(pattern, evidence)
        if len(pattern) >= GROWN_PARTS:
            least = MIN_TAU_FRACTION * (pattern.dummy_unary + pattern.dummy_pairwise)
            median = float(np.median(evidence.penalties(pattern)))
            tau = min(tau, max(least, TAU_OVER_MEDIAN * median))
        return pattern, tau

    def informative(
        self, model: ClassModel, graphs: Sequence[Graph], found: Sequence[Placement]
    ) -> list[bool]:
        usable = super().informative(model, graphs, found)
        if not front_end(graphs[0].schema.front_end).distinctive:
            return usable
        explained = []
        for graph, each in compress(
            zip(graphs[len(model.prototypes) :], found, strict=True), usable
        ):
            box, example = model.prototypes[each.prototype].example.box, graphs[each.prototype]
            explained.append(
                box is not None and surroundings.explain_match(example, box, graph, each.transform)
            )
        # Where most images show the example's scene, the rest are where the match went astray.
        return [False] * len(found) if 2 * sum(explained) > len(explained) else usable

    def growth_masks(
        self,
        prototype: Prototype,
        graphs: Sequence[Graph],
        carriers: Sequence[Array],
        settings: Mining,
        /,
    ) -> list[Array]:
        if settings.published:
            return super().growth_masks(prototype, graphs, carriers, settings)
        region = prototype.example.box or boxes.scaled(boxes.extent(prototype.layout), GROWTH_REACH)
        masks = nodes_within(region, graphs, carriers)
        for graph, inside in zip(graphs, masks, strict=True):
            if inside.any():
                merit = template.distinctness(graph, inside)
                inside[inside] = merit >= np.median(merit)
        return masks

    def best_instance(
        self, model: ClassModel, graph: Graph, free: Array | None = None, rotate: bool = False
    ) -> Instance:
        return with_agreement(super().best_instance(model, graph, free, rotate))

    def remaining(self, found: Instance) -> Array:
        return np.asarray(super().remaining(found) & ~boxes.contains(found.box, found.graph.points))

    def instances(self, model: ClassModel, scene: Scene, least: float) -> list[Instance]:
        return distinct(model, super().instances(model, scene, least))


class GridSearch(SparseSearch):
    """Among tiles, whose attributes tolerate mirroring and turning."""

    def choose_example(self, graphs: Mapping[str, Graph]) -> Annotation:
        return unmarked.salient_figure(graphs)

    def marked_nodes(self, mark: Annotation, graph: Graph) -> Array:
        nodes = super().marked_nodes(mark, graph)
        if mark.box and template.is_box(mark) and len(nodes) < 4:  # It still touches some tiles.
            padded = replace(mark, box=boxes.padded(mark.box, grid.cell_size(graph)))
            return super().marked_nodes(padded, graph)
        return nodes

    def poses(self, mirror: bool, rotate: bool) -> list[Pose]:
        return list(grid_poses(mirror, rotate)[0])

    def informative(
        self, model: ClassModel, graphs: Sequence[Graph], found: Sequence[Placement]
    ) -> list[bool]:
        return [True] * len(found)  # Objectness keeps parts off the background.

    def fit_transform(self, source: Array, target: Array) -> tuple[Array, Array]:
        return transforms.fit(source, target)

    def fit(
        self, prototype: Prototype, graph: Graph, found: Match, pose: Pose
    ) -> tuple[Array, Array, Box]:
        transform, trust, box = super().fit(prototype, graph, found, pose)
        inside = found.found & boxes.contains(prototype.box, prototype.layout)
        if inside.sum() >= 6:
            source = transforms.apply(pose.transform, prototype.layout[inside])
            posed = transforms.carry_box(pose.transform, prototype.box)
            box = transforms.stretch_box(posed, source, graph.points[found.assignment[inside]])
        return transform, trust, box

    def penalties(self, pattern: Pattern, evidence: Evidence) -> tuple[Pattern, float]:
        return between_right_and_wrong(pattern, evidence, GRID_ALPHA)


@cache
def grid_poses(mirror: bool, rotate: bool) -> tuple[tuple[Pose, ...], Array]:
    """The poses that tiles are searched in, and (k, 4) the linear part of each one's transform."""
    turns = TURNS if rotate else (0,)
    poses = tuple(Pose(flip, turn) for turn in turns for flip in (False, True)[: 1 + mirror])
    return poses, np.array([pose.transform[:, :2].ravel() for pose in poses])


def nodes_within(region: Box, graphs: Sequence[Graph], carriers: Sequence[Array]) -> list[Array]:
    """For each graph, (n,) the nodes that its transform from the example puts in `region`."""
    return [
        boxes.contains(region, transforms.apply(transforms.invert(transform), graph.points))
        for graph, transform in zip(graphs, carriers, strict=True)
    ]


def with_agreement(found: Instance) -> Instance:
    """The instance, weakened as far as its parts disagree on where it lies."""
    return replace(found, strength=found.strength * float(np.sqrt(found.placement.trust.mean())))


def distinct(model: ClassModel, found: Sequence[Instance]) -> list[Instance]:
    """The instances that no stronger one overlaps, strongest first."""
    kept: list[Instance] = []
    for each in sorted(found, key=lambda each: -each.strength):
        if not any(each.overlaps(other.image_box, model.settings.max_overlap) for other in kept):
            kept.append(each)
    return kept[: model.settings.max_instances]
