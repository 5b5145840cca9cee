"""The mining loop (Zhang et al., Fig. 6)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.growth import grow
from partgraph.core.mining.penalties import estimate_parameters
from partgraph.core.mining.refit import estimate_attributes, rematch_example, sound_parts
from partgraph.core.mining.search import Placement, Search, tests_chance
from partgraph.core.mining.settings import Mining
from partgraph.core.mining.significance import supported_parts
from partgraph.core.model import ClassModel, Prototype, Step
from partgraph.core.scene import Collection, Scene, indices_of

MATCHED_SHARE = 0.4
"""An image teaches only if more than this share of the parts is matched (section 5.3.3)."""

FIRST_IMAGES, MORE_IMAGES = 6, 4
"""Learning starts on the few surest images, and takes this many more in each iteration."""

HEAD_START = 2
"""Where parts must beat chance, learning skips this many of those steps: few graphs prove none."""

MIN_RELATIVE_QUALITY = 0.4
"""An image teaches only if its quality is this share of the best ones'. Lower admits more varied
objects, and more images that lack the object."""

MIN_QUALITY = 0.05
"""A match this poor teaches nothing, even if the collection has no better."""

STEADY_ITERATIONS = 3
"""Mining has converged when the pattern's size has stood for this many iterations (section 6)."""


def mine(
    model: ClassModel, collection: Collection, search: Search, settings: Mining
) -> Iterator[ClassModel]:
    """Match the model to the graphs and learn from the best matches, until it converges.

    It yields the model after each iteration, and goes on from any model that it has yielded.
    """
    while len(model.history) < settings.iterations and not model.converged:
        model = with_best_matches(_learn, model, collection, search, settings)
        yield model


def step(
    prototype: Prototype, evidence: Evidence, search: Search, settings: Mining
) -> tuple[Prototype, Step]:
    """Refit a pattern to its matches, then drop and add parts."""
    before, tested = len(prototype.pattern), tests_chance(search, settings)
    if tested:
        prototype, evidence = rematch_example(prototype, evidence)
    prototype = replace(prototype, pattern=estimate_attributes(prototype.pattern, evidence))
    prototype = estimate_parameters(prototype, evidence, search, settings)
    penalties = evidence.penalties(prototype.pattern)
    judged = penalties
    if tested:
        judged = np.where(supported_parts(prototype.pattern, evidence), penalties, np.inf)
    kept = sound_parts(judged, prototype.tau, settings.deletions)
    prototype = grow(prototype.take(kept), evidence.take(kept), search, settings)
    after, energy = len(prototype.pattern), float(penalties.mean())
    changes = after - len(kept), before - len(kept)
    return prototype, Step(after, *changes, energy, len(evidence.graphs))


@dataclass(frozen=True)
class Matches:
    """What one iteration learns from: the prototypes' own graphs, then one for each placement."""

    graphs: list[Graph]
    placements: list[Placement]

    def others(self, index: int) -> list[tuple[Graph, Placement]]:
        """Those that the prototype of this index won."""
        graphs = self.graphs[len(self.graphs) - len(self.placements) :]
        both = zip(graphs, self.placements, strict=True)
        return [(graph, found) for graph, found in both if found.prototype == index]

    def evidence(self, model: ClassModel, index: int, settings: Mining) -> Evidence:
        """What the prototype of this index learns from."""
        graphs, assignments = [self.graphs[index]], [model.prototypes[index].nodes]
        for graph, found in self.others(index):
            graphs.append(found.pose.upright(graph))
            assignments.append(found.match.assignment)
        return Evidence(graphs, np.array(assignments), _shares(1, len(graphs), settings))


Learn = Callable[[ClassModel, Matches, Search, Mining], ClassModel]


def with_best_matches(
    learn: Learn, model: ClassModel, collection: Collection, search: Search, settings: Mining
) -> ClassModel:
    """Match the model to the collection, and call `learn` where the best graphs are."""
    others = sample(model, collection, settings)
    placements = collection.map(partial(_locate, model, search), others)
    iteration = len(model.history) + HEAD_START * search.tests_parts
    chosen = best_images(placements, iteration, settings)
    indices, placements = [others[k] for k in chosen], [placements[k] for k in chosen]
    if marked := indices_of(collection, model.extra_examples[: settings.sample]):
        indices = marked + indices
        placements = collection.gather(partial(_locate_marked, model, search), marked) + placements
    indices = indices_of(collection, model.examples[: len(model.prototypes)]) + indices
    return collection.gather(partial(_apply, learn, model, placements, search, settings), indices)


def sample(model: ClassModel, collection: Collection, settings: Mining) -> list[int]:
    """The scenes that mining reads, apart from the examples."""
    examples = set(indices_of(collection, model.examples))
    return [k for k in range(min(len(collection), settings.sample)) if k not in examples]


def best_images(placements: list[Placement], iteration: int, settings: Mining) -> list[int]:
    """The indices of the placements to learn from, best first (section 5.3.3)."""
    usable = [k for k, found in enumerate(placements) if found.match.found.mean() > MATCHED_SHARE]
    usable.sort(key=lambda k: -placements[k].quality)
    if settings.published or not usable:
        return usable[: settings.images]
    best = np.median([placements[k].quality for k in usable[:FIRST_IMAGES]])
    least = max(MIN_RELATIVE_QUALITY * best, MIN_QUALITY)
    count = min(settings.images, FIRST_IMAGES + MORE_IMAGES * iteration)
    return [k for k in usable[:count] if placements[k].quality >= least]


def _learn(model: ClassModel, matches: Matches, search: Search, settings: Mining) -> ClassModel:
    results = [
        step(prototype, matches.evidence(model, index, settings), search, settings)
        for index, prototype in enumerate(model.prototypes)
    ]
    prototypes, steps = zip(*results, strict=True)
    total = Step(
        sum(each.parts for each in steps),
        sum(each.added for each in steps),
        sum(each.deleted for each in steps),
        float(np.average([each.energy for each in steps], weights=[each.images for each in steps])),
        len(matches.graphs),
    )
    history = (*model.history, total)
    steady = [each.added == each.deleted for each in history[-STEADY_ITERATIONS:]]
    converged = sum(steady) == STEADY_ITERATIONS
    model = replace(model, prototypes=prototypes, history=history, converged=converged)
    found = [each.box for each in (*prototypes, *matches.placements)]
    shares = _shares(len(prototypes), len(found), settings)
    return search.update(model, matches.graphs, found, shares)


def _shares(examples: int, count: int, settings: Mining) -> Array:
    """The weights of `count` graphs, of which the first are examples."""
    own = max(settings.template_share, examples / count)
    rest = (1 - own) / max(count - examples, 1)
    return np.array([own / examples] * examples + [rest] * (count - examples))


def _locate(model: ClassModel, search: Search, scene: Scene) -> Placement:
    return search.locate(model, scene.graph)


def _locate_marked(model: ClassModel, search: Search, scenes: list[Scene]) -> list[Placement]:
    both = zip(scenes, model.extra_examples, strict=False)
    return [search.locate_marked(model, scene.graph, mark) for scene, mark in both]


def _apply(
    learn: Learn,
    model: ClassModel,
    placements: list[Placement],
    search: Search,
    settings: Mining,
    scenes: list[Scene],
) -> ClassModel:
    graphs = [search.comparable(model.pattern, scene.graph) for scene in scenes]
    own = len(model.prototypes)
    if not settings.published:
        kept = search.informative(model, graphs, placements)
        graphs[own:], placements = compress(graphs[own:], kept), list(compress(placements, kept))
    return learn(model, Matches(graphs, placements), search, settings)
