"""The first model: each example's template, with penalties to suit the collection."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.core.mining import objectness, parameters
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.growth import spread
from partgraph.core.mining.locate import is_grid, solve
from partgraph.core.mining.loop import estimate_parameters
from partgraph.core.mining.model import Looking, Model, View
from partgraph.core.mining.settings import Mining
from partgraph.core.pattern import Pattern
from partgraph.core.scene import Collection, Example, Scene

PROBES = 12
"""The first penalties come from the better half of this many images."""


def start(collection: Collection, examples: Sequence[Example], settings: Mining) -> Model:
    """The model of the templates as drawn. With no examples, the miner chooses one."""
    marked = [example.scene for example in examples]
    probes = [k for k in range(min(len(collection), PROBES + len(marked))) if k not in marked]
    return collection.gather(partial(first_model, examples, settings), marked + probes[:PROBES])


def first_model(examples: Sequence[Example], settings: Mining, scenes: list[Scene]) -> Model:
    """`start`, on the examples' scenes followed by some others."""
    graphs = [scene.graph for scene in scenes]
    own, probes = graphs[: len(examples)], [g for g in graphs[len(examples) :] if len(g)]
    for example, graph in zip(examples, own, strict=True):
        _check(example, graph)
    weights = None
    if is_grid(own[0]) and not settings.published:
        marked = [example.box or _points_box(example) for example in examples]
        shares = np.array([1.0] * len(own) + [0.5 / max(len(probes), 1)] * len(probes))
        weights = objectness.train(own + probes, marked + [None] * len(probes), shares)
    views = [
        _view(example, graph, _template_nodes(example, graph, weights, settings), probes, settings)
        for example, graph in zip(examples, own, strict=True)
    ]
    looking = Looking(settings.solver, settings.mirror, settings.rotate, settings.zoom)
    return Model(tuple(views), looking, weights)


def _shown_points(example: Example) -> Array:
    points = np.empty((0, 2)) if example.points is None else np.asarray(example.points, float)
    return points[np.isfinite(points).all(axis=1)]


def _points_box(example: Example):
    return boxes.extent(_shown_points(example), 8)


def _check(example: Example, graph: Graph) -> None:
    if not len(graph):
        raise InputError("The template holds no features; choose another image.")


def _template_nodes(
    example: Example, graph: Graph, weights: Array | None, settings: Mining
) -> Array:
    """The nodes that become the first parts."""
    if example.nodes is not None:
        return np.asarray(example.nodes, int)
    if example.box is None:
        distances = np.linalg.norm(_shown_points(example)[:, None] - graph.points, axis=2)
        return np.unique(distances.argmin(axis=1))
    inside = np.flatnonzero(boxes.contains(example.box, graph.points))
    if not len(inside):
        raise InputError("The box holds no features; draw it larger, or choose other features.")
    merit = np.ones(len(inside))
    if weights is not None:
        merit = objectness.objectness(weights, graph.attributes(inside))
        on = merit >= min(0.5, np.median(merit))
        inside, merit = inside[on], np.ones(on.sum())
    return np.sort(inside[spread(graph.points[inside], merit, settings.template_parts)])


def _view(
    example: Example, graph: Graph, nodes: Array, probes: list[Graph], settings: Mining
) -> View:
    pattern = Pattern.of(graph, nodes, np.inf, np.inf)
    if graph.schema.front_end == "graphs":
        pattern = replace(pattern, schema=parameters.balanced_schema([graph, *probes]))
    view = View(pattern, example, nodes, graph.points[nodes].astype(np.float64), np.inf)
    module = importlib.import_module(f"partgraph.core.features.{graph.schema.front_end}")
    if settings.published and hasattr(module, "PUBLISHED"):
        paper = module.PUBLISHED
        schema = pattern.schema.with_weights(np.array(paper.weights))
        pattern = Pattern(
            schema, pattern.unary, pattern.pairwise, paper.dummy_unary, paper.dummy_pairwise
        )
        return replace(view, pattern=pattern, tau=settings.tau or paper.tau)
    probes = [probe for probe in probes if len(probe) >= len(nodes)] or [graph]
    found = [solve(pattern, probe, "anchored")[0] for probe in probes]
    best = np.argsort([match.energy for match in found], kind="stable")[: (len(found) + 1) // 2]
    assignments = np.array([nodes] + [found[k].assignment for k in best])
    evidence = Evidence([graph] + [probes[k] for k in best], assignments, np.ones(len(assignments)))
    return estimate_parameters(
        view, evidence, replace(settings, learn_weights=False, published=False)
    )
