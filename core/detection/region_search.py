"""The search among tiles that objectness guides."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.detection import dense_alignment, figure, grid, objectness, template, zoom
from partgraph.core.detection.image_search import (
    GridSearch,
    distinct,
    nodes_within,
    with_agreement,
)
from partgraph.core.detection.instance import Instance
from partgraph.core.detection.objectness import TrainingRegion
from partgraph.core.graph import Graph
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel, Prototype, Region
from partgraph.core.pattern import Pattern
from partgraph.core.scene import Scene
from partgraph.core.transforms import UPRIGHT, Pose

RETRAININGS = 3
"""Objectness learns in only this many iterations. Later ones bring in poorer boxes, and its outline
spreads over neighbouring objects."""

SURFACE_IMAGES = 10
"""The aligned images that a surface's attributes are averaged over."""


class RegionSearch(GridSearch):
    """Objectness proposes regions, adds a cost for matching background, and draws outlines."""

    complete_example = True
    min_strength = 0.25  # Clutter has a strength near 0, and seldom reaches this.

    def first_model(
        self, marks: Sequence[Annotation], own: Sequence[Scene], probes: list[Graph], parts: int
    ) -> ClassModel:
        graphs = [scene.graph for scene in own]
        covered = [self.marked_nodes(*pair) for pair in zip(marks, graphs, strict=True)]
        found = [
            mark.box or figure.figure_box(graph, nodes)
            for mark, graph, nodes in zip(marks, graphs, covered, strict=True)
        ]
        regions = [TrainingRegion(*pair, 1.0) for pair in zip(graphs, found, strict=True)]
        regions += [TrainingRegion(probe, None, 0.5 / len(probes)) for probe in probes]
        weights, prototypes = objectness.train(regions), []
        for mark, scene, nodes, box in zip(marks, own, covered, found, strict=True):
            graph = scene.graph
            if mark.box is not None and len(nodes) > 8:  # Drops the background in the box.
                scores = objectness.objectness(weights, graph.attributes(nodes))
                nodes = nodes[scores >= min(0.5, np.median(scores))]
            mask = self.growth_region(scene, nodes, mark.box)
            if template.is_box(mark):
                nodes = nodes[mask.nodes[nodes]] if mask.nodes[nodes].sum() >= 4 else nodes
                nodes = template.spread_nodes(graph, nodes, np.ones(len(nodes)), parts)
            prototype = template.prototype_of(mark, graph, nodes, box)
            prototypes.append(replace(prototype, growth_mask=mask))
        return ClassModel(tuple(prototypes), objectness=weights)

    def growth_region(self, scene: Scene, marked: Array, box: Box | None) -> Region:
        """The example's tiles that may become parts, given the `marked` ones on the object."""
        return figure.growth_mask(scene, marked, box)

    def unary_costs(self, model: ClassModel, pattern: Pattern, graph: Graph) -> Array:
        doubt = (1 - _scores(model, graph)).clip(0, 1)
        extra = model.settings.regions.background_cost * doubt**2
        return np.asarray(super().unary_costs(model, pattern, graph) + extra)

    def growth_masks(
        self,
        prototype: Prototype,
        graphs: Sequence[Graph],
        carriers: Sequence[Array],
        settings: Mining,
        /,
    ) -> list[Array]:
        mask = prototype.growth_mask
        assert mask is not None
        return [mask.nodes, *nodes_within(boxes.scaled(mask.box, 1.3), graphs[1:], carriers[1:])]

    def update(
        self, model: ClassModel, graphs: Sequence[Graph], found: Sequence[Box], shares: Array
    ) -> ClassModel:
        if len(model.history) > RETRAININGS:
            return model
        regions = [
            TrainingRegion(*row, None if k < len(model.prototypes) else model.objectness)
            for k, row in enumerate(zip(graphs, found, shares, strict=True))
        ]
        return replace(model, objectness=objectness.train(regions))

    def complete(
        self, model: ClassModel, graph: Graph, others: Sequence[Graph], settings: Mining
    ) -> Prototype:
        [prototype], scores = model.prototypes, _scores(model, graph)
        level = model.settings.regions.outline_level
        padding = grid.box_padding(graph, scores, prototype.box, level)
        prototype = replace(prototype, box_padding=padding)
        if prototype.example.points is None:
            return prototype
        surface = dense_alignment.surface_of(graph, scores, prototype.box)
        model = replace(model, prototypes=(replace(prototype, surface=surface),))
        seen = [
            grid.interpolate(other, other.attributes(), warp(surface.points))
            for other in others[:SURFACE_IMAGES]
            if (warp := _warp(model, self.best_instance(model, other)))
        ]
        if seen:  # Eq. 3, for each tile.
            share = max(settings.template_share, 1 / (len(seen) + 1))
            mean = share * surface.attributes + (1 - share) * np.mean(seen, axis=0)
            surface = replace(surface, attributes=mean / np.linalg.norm(mean, axis=1)[:, None])
        return replace(prototype, surface=surface)

    def best_instance(
        self, model: ClassModel, graph: Graph, free: Array | None = None, rotate: bool = False
    ) -> Instance:
        found, settings = self.locate(model, graph, free, rotate), model.settings.regions
        instance = Instance(graph, found, boxes.clipped(found.box, graph.size), found.quality)
        nodes = found.match.assignment[found.match.found]
        if not len(nodes):
            return with_agreement(instance)
        scores = _scores(model, graph)
        if free is not None:
            scores = np.where(free, scores, np.minimum(scores, 0.2))
        outline = grid.outline(graph, scores, nodes, settings.outline_level).box
        half = np.multiply(outline[2:], model.prototypes[found.prototype].box_padding) / 2
        padded = boxes.from_corners(boxes.centre(outline) - half, boxes.centre(outline) + half)
        share = settings.parts_share
        x, y, width, height = share * np.array(instance.box) + (1 - share) * np.array(padded)
        return replace(instance, box=(x, y, width, height))

    def clutter(self, model: ClassModel, best: Instance) -> float:
        return 0.0

    def instances(self, model: ClassModel, scene: Scene, least: float) -> list[Instance]:
        """One instance in each candidate region, from a second look if the region is small."""
        graph, settings, rotate = scene.graph, model.settings.regions, model.settings.rotate
        scores, cell = _scores(model, graph), grid.cell_size(graph)
        looks = settings.max_looks if scene.picture and model.settings.zoom else 0
        found: list[Instance] = []
        for region in grid.candidates(graph, scores, settings)[: 2 * model.settings.max_instances]:
            plausible = scores[region.nodes].max() >= settings.min_objectness
            if found and not plausible:
                continue
            reach = model.prototypes[0].reach(region.box)
            small = np.sqrt(boxes.area(reach)) < settings.min_tiles * cell
            each = None
            if small and plausible and looks:
                looks -= 1
                window = zoom.window(reach, settings.look_context, graph.size)
                each = self.second_look(model, scene, window, UPRIGHT, rotate)
            if each is None:
                around = boxes.padded(reach, 0.15 * max(reach[2:]) + cell)
                near = boxes.contains(around, graph.points)
                each = self.best_instance(model, graph, near, rotate and not small)
                each = replace(each, box=region.box) if small else each
            if rotate and plausible and looks and not found:
                each = self.set_upright(model, scene, each)
            found.append(each)
        return distinct(model, found)

    def part_positions(self, model: ClassModel, found: Instance) -> Array:
        matched = found.placement.match
        wanted = model.prototypes[found.placement.prototype].pattern.unary[matched.found]
        nodes = matched.assignment[matched.found]
        return grid.between_tiles(found.graph, nodes, wanted, model.settings.regions)

    def points(self, model: ClassModel, found: Instance, points: Array) -> tuple[Array, Array]:
        surface = model.prototypes[found.placement.prototype].surface
        if surface is None or not (warp := _warp(model, found)):
            return super().points(model, found, points)
        seen = dense_alignment.surface_of(found.graph, _scores(model, found.graph), found.box)
        return warp(points), dense_alignment.hidden(surface, points, seen, model.settings.alignment)

    def second_look(
        self, model: ClassModel, scene: Scene, region: Box, pose: Pose, rotate: bool = False
    ) -> Instance | None:
        """The best instance in a region, which the network sees enlarged and in this pose."""
        graph, frame = zoom.look(scene, region, pose.transform, model.settings.regions.look_tiles)
        if not len(graph):
            return None
        return replace(self.best_instance(model, graph, None, rotate), frame=frame)

    def set_upright(self, model: ClassModel, scene: Scene, found: Instance) -> Instance:
        """Look at a turned or doubtful instance in a turned image: tiles match best upright."""
        degrees, box, settings = found.placement.pose.degrees, found.image_box, model.settings
        if not degrees and found.strength > model.calibration[0]:
            return found
        best, side = found, max(box[2:])
        for turn in (degrees, degrees + 180) if degrees else (90, -90, 180):
            pose = Pose(degrees=turn)
            middle = transforms.apply(transforms.invert(pose.transform), boxes.centre(box))
            region = zoom.window(boxes.square(middle, 0.8 * side), settings.regions.look_context)
            turned = self.second_look(model, scene, region, pose)
            better = turned and turned.strength > best.strength + settings.regions.turn_gain
            if turned and better and turned.overlaps(box, settings.max_overlap):
                best = turned
        return best


def _scores(model: ClassModel, graph: Graph) -> Array:
    assert model.objectness is not None
    return objectness.objectness(model.objectness, graph.attributes())


def _warp(model: ClassModel, found: Instance) -> Callable[[Array], Array] | None:
    """From the example's pixels onto an instance, if its prototype has a surface."""
    surface = model.prototypes[found.placement.prototype].surface
    if surface is None:
        return None
    scores = _scores(model, found.graph)
    return dense_alignment.align(surface, found, scores, model.settings.alignment)
