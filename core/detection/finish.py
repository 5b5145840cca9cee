"""The last stage of mining a class: settle its patterns, and prepare them for detection."""

from dataclasses import replace
from functools import partial

from partgraph.core.detection.calibration import calibrate
from partgraph.core.detection.points import with_learned_points
from partgraph.core.detection.searches import search_for
from partgraph.core.mining.loop import Matches, with_best_matches
from partgraph.core.mining.search import Search
from partgraph.core.mining.settings import Mining
from partgraph.core.mining.settling import settle
from partgraph.core.model import ClassModel
from partgraph.core.scene import Collection, Scene, indices_of


def finish(
    model: ClassModel, collection: Collection, settings: Mining, negatives: Collection | None = None
) -> ClassModel:
    """The model that detection uses. One with no iterations learns only its scores' scale."""
    if model.history:
        model = with_best_matches(_complete, model, collection, search_for(model), settings)
    else:
        marked = indices_of(collection, model.examples[: len(model.prototypes)])
        model = collection.gather(partial(_as_drawn, model, settings), marked)
    model = with_learned_points(model, collection)
    if model.settings.candidate_tiles:  # The classifier scores it.
        return model
    return calibrate(model, collection, settings, negatives)


def _as_drawn(model: ClassModel, settings: Mining, scenes: list[Scene]) -> ClassModel:
    matches = Matches([scene.graph for scene in scenes], [])
    return _complete(model, matches, search_for(model), settings)


def _complete(model: ClassModel, matches: Matches, search: Search, settings: Mining) -> ClassModel:
    prototypes = []
    for index, prototype in enumerate(model.prototypes):
        if matches.placements:
            prototype = settle(model, index, matches.evidence(model, index, settings), search)
        alone = replace(model, prototypes=(prototype,))
        won = [graph for graph, _ in matches.others(index)]
        prototypes.append(search_for(model).complete(alone, matches.graphs[index], won, settings))
    return replace(model, prototypes=tuple(prototypes))
