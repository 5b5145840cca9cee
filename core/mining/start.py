"""The first model: each example's template, with penalties to suit the collection."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.mining import parameters
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.locate import solve
from partgraph.core.mining.model import Looking, Model, View
from partgraph.core.mining.objectness import Lesson, train
from partgraph.core.mining.penalties import estimate_parameters
from partgraph.core.mining.settings import Mining
from partgraph.core.mining.template import checked, marked_box, room_to_grow, template_nodes
from partgraph.core.mining.tiles import is_grid
from partgraph.core.mining.unmarked import choose_example
from partgraph.core.pattern import Pattern
from partgraph.core.scene import Collection, Example, Scene

MOST_VIEWS = 6
"""Examples that grow a pattern of their own. Time and the number of parts are in proportion."""

PROBES = 12
"""The first penalties come from the better half of this many images."""


def start(collection: Collection, examples: Sequence[Example], settings: Mining) -> Model:
    """The model of the templates as drawn. With no examples, the miner chooses one."""
    if not examples:
        examples = [choose_example(collection)]
    if len({np.size(each.points) for each in examples if each.points is not None}) > 1:
        raise InputError("The examples have different numbers of points; give each the same ones.")
    examples, further = examples[:MOST_VIEWS], tuple(examples[MOST_VIEWS:])
    marked = [example.scene for example in examples]
    probes = [k for k in range(min(len(collection), PROBES + len(marked))) if k not in marked]
    model = collection.gather(partial(first_model, examples, settings), marked + probes[:PROBES])
    return replace(model, further=further)


def first_model(examples: Sequence[Example], settings: Mining, scenes: list[Scene]) -> Model:
    """`start`, on the examples' scenes followed by some others."""
    own = scenes[: len(examples)]
    probes = [scene.graph for scene in scenes[len(examples) :] if len(scene.graph)]
    examples = [checked(*pair) for pair in zip(examples, (s.graph for s in own), strict=True)]
    guarded = is_grid(own[0].graph) and not settings.published
    marked = [marked_box(e, s.graph, guarded) for e, s in zip(examples, own, strict=True)]
    weights = None
    if guarded:
        lessons = [Lesson(scene.graph, box, 1.0) for scene, box in zip(own, marked, strict=True)]
        weights = train(lessons + [Lesson(probe, None, 0.5 / len(probes)) for probe in probes])
    views = []
    for example, scene, box in zip(examples, own, marked, strict=True):
        graph = scene.graph
        room = None if weights is None else room_to_grow(example, scene, weights)
        nodes = template_nodes(example, graph, weights, room, settings.template_parts)
        pattern, layout = Pattern.of(graph, nodes, np.inf, np.inf), graph.points[nodes]
        view = View(pattern, example, nodes, layout.astype(np.float64), np.inf, box, room)
        views.append(_with_parameters(view, graph, probes, settings))
    looking = Looking(settings.solver, settings.mirror, settings.rotate, settings.zoom)
    return Model(tuple(views), looking=looking, objectness=weights)


def _with_parameters(view: View, graph: Graph, probes: list[Graph], settings: Mining) -> View:
    """Weights, dummy penalties and tau: the paper's, or from matches without the dummy."""
    pattern = view.pattern
    paper = front_end(graph.schema.front_end).published
    if settings.published and paper:
        schema = pattern.schema.with_weights(np.array(paper.weights))
        pattern = replace(pattern, schema=schema, dummy_unary=paper.dummy_unary)
        pattern = replace(pattern, dummy_pairwise=paper.dummy_pairwise)
        return replace(view, pattern=pattern, tau=settings.tau or paper.tau)
    if not graph.has_positions:
        pattern = replace(pattern, schema=parameters.balanced_schema([graph, *probes]))
    probes = [probe for probe in probes if len(probe) >= len(pattern)] or [graph]
    found = [solve(pattern, probe, "anchored") for probe in probes]
    best = np.argsort([match.energy for match in found], kind="stable")[: (len(found) + 1) // 2]
    assignments = np.array([view.nodes] + [found[k].assignment for k in best])
    evidence = Evidence([graph] + [probes[k] for k in best], assignments, np.ones(len(assignments)))
    plain = replace(settings, learn_weights=False, published=False)
    return estimate_parameters(replace(view, pattern=pattern), evidence, plain)
