"""One iteration of mining (Zhang et al., Fig. 6)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.mining import objectness
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.growth import grow
from partgraph.core.mining.locate import Placement, locate
from partgraph.core.mining.model import Model, Step, View, layout_box
from partgraph.core.mining.penalties import estimate_parameters
from partgraph.core.mining.refit import estimate_attributes, sound_parts
from partgraph.core.mining.settings import Mining
from partgraph.core.scene import Collection, Scene

MATCHED_SHARE = 0.4
"""An image teaches only if more than this share of the parts is matched (section 5.3.3)."""

FIRST_IMAGES, MORE_IMAGES = 6, 4
"""Learning starts on the few surest images, and takes this many more in each iteration."""

KINSHIP = 0.4
"""An image teaches only if its quality is this share of the best ones'. Lower admits more varied
objects, and more images that lack the object."""

LEAST_QUALITY = 0.05
"""A match this poor teaches nothing, even if the collection has no better."""

RETRAININGS = 3
"""Objectness learns in only this many iterations. Later ones bring in poorer boxes, and its outline
spreads over neighbouring objects."""

STEADY = 3
"""Mining has converged when the pattern's size has stood for this many iterations (section 6)."""


def iterate(model: Model, collection: Collection, settings: Mining) -> Model:
    """Match the model to the collection, and learn from the best matches."""
    return with_best_images(_learn, model, collection, settings)


def with_best_images(
    learn: Callable[[Model, list[Placement], Mining, list[Scene]], Model],
    model: Model,
    collection: Collection,
    settings: Mining,
) -> Model:
    """Call `learn` with the best placements, and the scenes of the examples and then of those."""
    others = sample(model, collection, settings)
    placements = collection.map(partial(locate_in, model), others)
    chosen = best_images(placements, len(model.history), settings)
    indices, placements = [others[k] for k in chosen], [placements[k] for k in chosen]
    if further := model.further[: settings.sample]:
        marked = [example.scene for example in further]
        indices = marked + indices
        placements = collection.gather(partial(_locate_marked, model), marked) + placements
    indices = [view.example.scene for view in model.views] + indices
    return collection.gather(partial(learn, model, placements, settings), indices)


def _locate_marked(model: Model, scenes: list[Scene]) -> list[Placement]:
    """Placements inside the boxes of the further examples."""
    found = []
    for example, scene in zip(model.further, scenes, strict=False):
        box = example.box or (0, 0, *scene.graph.size)
        free = boxes.contains(boxes.scaled(box, 1.2), scene.graph.points)
        placement = locate(model, scene.graph, free)
        found.append(replace(placement, box=example.box or placement.box))
    return found


def sample(model: Model, collection: Collection, settings: Mining) -> list[int]:
    """The scenes that mining reads, apart from the examples."""
    examples = {example.scene for example in model.examples}
    return [k for k in range(min(len(collection), settings.sample)) if k not in examples]


def locate_in(model: Model, scene: Scene) -> Placement:
    """`locate`, for `Collection.map`."""
    return locate(model, scene.graph)


def best_images(placements: list[Placement], iteration: int, settings: Mining) -> list[int]:
    """The indices of the placements to learn from, best first (section 5.3.3)."""
    usable = [k for k, found in enumerate(placements) if found.match.found.mean() > MATCHED_SHARE]
    usable.sort(key=lambda k: -placements[k].quality)
    if settings.published or not usable:
        return usable[: settings.images]
    least = KINSHIP * np.median([placements[k].quality for k in usable[:FIRST_IMAGES]])
    least = max(least, LEAST_QUALITY)
    count = min(settings.images, FIRST_IMAGES + MORE_IMAGES * iteration)
    return [k for k in usable[:count] if placements[k].quality >= least]


def evidence_for(
    model: Model, index: int, placements: list[Placement], scenes: list[Scene], settings: Mining
) -> Evidence:
    """What a view learns from. `scenes` are the examples' and then the placements'."""
    graphs, assignments = [scenes[index].graph], [model.views[index].nodes]
    for found, scene in zip(placements, scenes[len(model.views) :], strict=True):
        if found.view == index:
            graphs.append(found.pose.upright(scene.graph))
            assignments.append(found.match.assignment)
    return Evidence(graphs, np.array(assignments), shares(1, len(graphs), settings))


def shares(examples: int, count: int, settings: Mining) -> Array:
    """The weights of `count` graphs, of which the first are examples."""
    own = max(settings.template_share, examples / count)
    rest = (1 - own) / max(count - examples, 1)
    return np.array([own / examples] * examples + [rest] * (count - examples))


def step(view: View, evidence: Evidence, settings: Mining) -> tuple[View, Step]:
    """Refit a view to its matches, then drop and add parts."""
    before = len(view.pattern)
    view = replace(view, pattern=estimate_attributes(view.pattern, evidence))
    view = estimate_parameters(view, evidence, settings)
    penalties = evidence.penalties(view.pattern)
    kept = sound_parts(penalties, view.tau, settings.deletions)
    view, evidence = grow(view.take(kept), evidence.take(kept), settings)
    after, energy = len(view.pattern), float(penalties.mean())
    if view.example.box is None and view.room is None:
        view = replace(view, box=layout_box(view.layout))
    return view, Step(after, after - len(kept), before - len(kept), energy, len(evidence.graphs))


def _learn(
    model: Model, placements: list[Placement], settings: Mining, scenes: list[Scene]
) -> Model:
    views, steps = zip(
        *(
            step(view, evidence_for(model, index, placements, scenes, settings), settings)
            for index, view in enumerate(model.views)
        ),
        strict=True,
    )
    total = Step(
        sum(each.parts for each in steps),
        sum(each.added for each in steps),
        sum(each.deleted for each in steps),
        float(np.average([each.energy for each in steps], weights=[each.images for each in steps])),
        len(scenes),
    )
    history = (*model.history, total)
    converged = len(history) >= STEADY and all(s.added == s.deleted for s in history[-STEADY:])
    model = replace(model, views=views, history=history, converged=converged)
    return _with_objectness(model, placements, settings, scenes)


def _with_objectness(
    model: Model, placements: list[Placement], settings: Mining, scenes: list[Scene]
) -> Model:
    """Retrain objectness on the examples' and the placements' boxes."""
    if model.objectness is None or len(model.history) > RETRAININGS:
        return model
    found = [view.box for view in model.views] + [each.box for each in placements]
    weights = shares(len(model.views), len(scenes), settings)
    lessons = [
        objectness.Lesson(
            scene.graph, box, share, None if k < len(model.views) else model.objectness
        )
        for k, (scene, box, share) in enumerate(zip(scenes, found, weights, strict=True))
    ]
    return replace(model, objectness=objectness.train(lessons))
