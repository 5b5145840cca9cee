"""The last stage of mining: settle the patterns, and prepare the model for detection."""

from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.core.matching import score
from partgraph.core.mining import surface, tiles
from partgraph.core.mining.calibration import calibrate
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.instances import best_instance
from partgraph.core.mining.locate import Placement, solve, view_costs
from partgraph.core.mining.loop import evidence_for, with_best_images
from partgraph.core.mining.model import Model, View
from partgraph.core.mining.objectness import objectness
from partgraph.core.mining.refit import estimate_attributes, sound_parts
from partgraph.core.mining.settings import Mining
from partgraph.core.scene import Collection, Scene

SETTLING = 4
"""The most rounds of settling. Few parts move after the first two."""


def finish(
    model: Model, collection: Collection, settings: Mining, negatives: Collection | None = None
) -> Model:
    """The model that detection uses. One with no iterations learns only its scores' scale."""
    if model.history:
        model = with_best_images(_complete, model, collection, settings)
    else:
        marked = [view.example.scene for view in model.views]
        model = collection.gather(partial(_complete, model, [], settings), marked)
    return calibrate(model, collection, settings, negatives)


def tau_sweep(model: Model) -> tuple[float, ...]:
    """Other values of tau worth mining with, when negatives can judge among them (section 6)."""
    missing = model.pattern.dummy_unary + model.pattern.dummy_pairwise
    room = max(missing - model.tau, 0.1 * model.tau)
    return max(model.tau - room, model.tau / 2), model.tau + room / 2


def settle(model: Model, index: int, evidence: Evidence) -> tuple[View, Evidence]:
    """Refit, delete and rematch until nothing changes, so that the view meets Definition 2."""
    view, previous = model.views[index], np.empty(0)
    for remaining in reversed(range(SETTLING)):
        view = replace(view, pattern=estimate_attributes(view.pattern, evidence))
        while True:
            kept = sound_parts(evidence.penalties(view.pattern), view.tau, 1)
            if len(kept) == len(view.pattern):
                break
            view, evidence = view.take(kept), evidence.take(kept)
        if not remaining or np.array_equal(previous, evidence.assignments):
            break
        previous, assignments = evidence.assignments, evidence.assignments.copy()
        for k, graph in enumerate(evidence.graphs[1:], 1):
            [costs] = view_costs(replace(model, views=(view,)), graph)
            found = solve(view.pattern, graph, model.looking.solver, costs)
            if found.energy < 0.999 * score(view.pattern, graph, assignments[k], costs).energy:
                assignments[k] = found.assignment
        evidence = replace(evidence, assignments=assignments)
    return view, evidence


def _complete(
    model: Model, placements: list[Placement], settings: Mining, scenes: list[Scene]
) -> Model:
    """Settle each view and, among tiles, add what carries its box and its points."""
    views, others = [], [scene.graph for scene in scenes[len(model.views) :]]
    for index, view in enumerate(model.views):
        if placements:
            view, _ = settle(model, index, evidence_for(model, index, placements, scenes, settings))
        if model.objectness is not None:
            graph = scenes[index].graph
            scores = objectness(model.objectness, graph.attributes())
            view = replace(view, looseness=_looseness(view, graph, scores))
            if view.example.points is not None:
                view = replace(view, surface=surface.surface_of(graph, scores, view.box))
                own = [
                    g for g, found in zip(others, placements, strict=True) if found.view == index
                ]
                view = _with_mean_surface(replace(model, views=(view,)), own[:10], settings)
        views.append(view)
    return replace(model, views=tuple(views))


def _looseness(view: View, graph: Graph, scores: Array) -> tuple[float, float]:
    """The sides of the example's box over those of its outline."""
    cell = tiles.cell_size(graph)
    near = boxes.contains(boxes.padded(boxes.scaled(view.box, 1.6), cell), graph.points)
    seeds = np.flatnonzero(boxes.contains(boxes.padded(view.box, cell / 2), graph.points))
    outline = tiles.outline(graph, np.where(near, scores, np.minimum(scores, 0.2)), seeds)
    width, height = np.clip(np.divide(view.box[2:], outline.box[2:]), 0.5, 2)
    return float(width), float(height)


def _with_mean_surface(model: Model, graphs: list[Graph], settings: Mining) -> View:
    """Eq. 3 for the surface of a model's only view: each tile's mean over the aligned images."""
    [view] = model.views
    if view.surface is None or model.objectness is None:
        return view
    seen = []
    for graph in graphs:
        found, attributes = best_instance(model, graph), graph.attributes()
        scores, placement = objectness(model.objectness, attributes), found.placement
        pose = placement.pose.transform
        if warp := surface.align(view.surface, graph, scores, found.box, placement.transform, pose):
            seen.append(tiles.interpolate(graph, attributes, warp(view.surface.points)))
    if not seen:
        return view
    share = max(settings.template_share, 1 / (len(seen) + 1))
    mean = share * view.surface.attributes + (1 - share) * np.mean(seen, axis=0)
    mean /= np.linalg.norm(mean, axis=1, keepdims=True)
    return replace(view, surface=replace(view.surface, attributes=mean))
