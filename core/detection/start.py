"""A class's first model: each example's template, with penalties to suit the collection."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.detection import unmarked
from partgraph.core.detection.crops import CropSearch
from partgraph.core.detection.points import lacks_points
from partgraph.core.detection.search import PatternSearch
from partgraph.core.detection.searches import search_of
from partgraph.core.detection.template import FeaturelessMark
from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.matching import match, score
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.parameters import noise_weights
from partgraph.core.mining.search import tests_chance
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel, Prototype
from partgraph.core.pattern import Pattern
from partgraph.core.scene import Collection, Scene, indices_of
from partgraph.core.tuning import SearchSettings

MAX_PROTOTYPES = 6
"""Examples that grow a pattern of their own. Time and the number of parts are in proportion."""

CROP_MIRROR_COST = 0.04
"""For a class with points. A crop holds a match in place, so a wrong mirror image costs less there,
and once mined into the pattern it puts points on the wrong end. More misses true ones."""

PROBES = 12
"""The first penalties come from the better half of this many images."""


def start(
    collection: Collection, marks: Sequence[Annotation], settings: Mining, candidate_tiles: int = 0
) -> ClassModel:
    """The model of the templates as drawn. With no marks, the miner chooses an example.

    Args:
        candidate_tiles: The size of the collection's graphs, if those are crops of candidates.
    """
    marks = marks or [choose_example(collection)]
    if len({np.size(each.points) for each in marks if each.points is not None}) > 1:
        raise InputError("The examples have different numbers of points; give each the same ones.")
    search = partial(_search, settings, candidate_tiles)
    marks, extra = _templates(collection, sorted(marks, key=lacks_points), search)
    marked = indices_of(collection, marks)
    probes = [k for k in range(min(len(collection), PROBES + len(marked))) if k not in marked]
    first = partial(first_model, marks, settings, candidate_tiles)
    model = collection.gather(first, marked + probes[:PROBES])
    return replace(model, extra_examples=extra)


def choose_example(collection: Collection) -> Annotation:
    """The most typical object in the first scenes."""
    names = collection.names[: unmarked.MAX_IMAGES]
    return collection.gather(partial(_choose_example, names), range(len(names)))


def first_model(
    marks: Sequence[Annotation], settings: Mining, candidate_tiles: int, scenes: list[Scene]
) -> ClassModel:
    """`start`, on the marks' scenes followed by some others."""
    own = scenes[: len(marks)]
    probes = [scene.graph for scene in scenes[len(marks) :] if len(scene.graph)]
    search = _search(settings, candidate_tiles, own[0].graph)
    marks = [search.checked(mark, scene.graph) for mark, scene in zip(marks, own, strict=True)]
    first = Pattern.of(own[0].graph, np.arange(1), np.inf, np.inf)
    own = [replace(scene, graph=search.comparable(first, scene.graph)) for scene in own]
    probes = [search.comparable(first, probe) for probe in probes]
    model = search.first_model(marks, own, probes, settings.template_parts)
    prototypes = tuple(
        _with_parameters(prototype, scene.graph, probes, search, settings)
        for prototype, scene in zip(model.prototypes, own, strict=True)
    )
    chosen = SearchSettings(
        settings.solver, settings.mirror, settings.rotate, settings.zoom, candidate_tiles
    )
    if candidate_tiles and model.point_count:
        chosen = replace(chosen, mirror_cost=CROP_MIRROR_COST)
    return replace(model, prototypes=prototypes, settings=chosen)


def _search(settings: Mining, candidate_tiles: int, graph: Graph) -> PatternSearch:
    if candidate_tiles:
        return CropSearch()
    return search_of(graph.schema.front_end, objectness=not settings.published)


def _templates(
    collection: Collection, marks: Sequence[Annotation], search: Callable[[Graph], PatternSearch]
) -> tuple[list[Annotation], tuple[Annotation, ...]]:
    """The first marks that hold features, each of which grows a pattern, and all the others."""
    chosen: list[int] = []
    faults: list[FeaturelessMark] = []
    for k, (mark, index) in enumerate(zip(marks, indices_of(collection, marks), strict=True)):
        past_points = chosen and lacks_points(mark) and not lacks_points(marks[chosen[0]])
        if past_points or len(chosen) == MAX_PROTOTYPES:
            break
        [fault] = collection.map(partial(_fault, search, mark), [index])
        if fault:
            faults.append(fault)
        else:
            chosen.append(k)
    if not chosen:
        raise faults[0]
    templates = [marks[k] for k in chosen]
    if lacks_points(templates[0]) and not lacks_points(marks[0]):
        unplaced = np.full((np.size(np.asarray(marks[0].points)) // 2, 2), np.nan)
        templates = [replace(mark, points=unplaced) for mark in templates]
    return templates, tuple(mark for k, mark in enumerate(marks) if k not in chosen)


def _fault(
    search: Callable[[Graph], PatternSearch], mark: Annotation, scene: Scene
) -> FeaturelessMark | None:
    try:
        search(scene.graph).checked(mark, scene.graph)
    except FeaturelessMark as fault:
        return fault
    return None


def _choose_example(names: Sequence[str], scenes: list[Scene]) -> Annotation:
    both = zip(names, scenes, strict=True)
    graphs = {name: one.graph for name, one in both if len(one.graph) >= unmarked.MIN_NODES}
    if len(graphs) < 2:
        raise InputError("Fewer than two inputs hold features, so there is no common object.")
    if not scenes[0].graph.unary.shape[1]:
        raise InputError("Graphs with no node attributes need a template; name one and its nodes.")
    chosen = search_of(scenes[0].graph.schema.front_end).choose_example(graphs)
    return replace(chosen, source="model")


def _with_parameters(
    prototype: Prototype, graph: Graph, probes: list[Graph], search: PatternSearch, settings: Mining
) -> Prototype:
    """Weights, dummy penalties and tau: the paper's, or from matches without the dummy."""
    pattern = prototype.pattern
    paper = front_end(graph.schema.front_end).published
    if settings.published and paper:
        schema = pattern.schema.with_weights(np.array(paper.weights))
        pattern = replace(pattern, schema=schema, dummy_unary=paper.dummy_unary)
        pattern = replace(pattern, dummy_pairwise=paper.dummy_pairwise)
        return replace(prototype, pattern=pattern, tau=settings.tau or paper.tau)
    pattern = replace(pattern, schema=search.first_weights([graph, *probes]))
    if tests_chance(search, settings):  # Each attribute starts with an equal say.
        pattern = noise_weights(pattern, [graph], [score(pattern, graph, prototype.nodes)])
    probes = [probe for probe in probes if len(probe) >= len(pattern)] or [graph]
    found = [match(pattern, probe) for probe in probes]
    best = np.argsort([each.energy for each in found], kind="stable")[: (len(found) + 1) // 2]
    assignments = np.array([prototype.nodes] + [found[k].assignment for k in best])
    evidence = Evidence([graph] + [probes[k] for k in best], assignments, np.ones(len(assignments)))
    pattern, tau = search.penalties(pattern, evidence)
    return replace(prototype, pattern=pattern, tau=settings.tau or tau)
