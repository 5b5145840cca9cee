"""The stages of `evaluate recognition`: ask each view of a set about the others, and score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.evaluation.recognition import PROTOCOLS, GalleryTruth, Protocol
from partgraph.core.shape import perturb
from partgraph.core.shape.matches import ViewMatch
from partgraph.data.inputs.sources import Source
from partgraph.data.recognition.results import Recognition, Recognitions
from partgraph.data.recognition.scores import RecognitionTrial
from partgraph.data.recognition.shapes import Portrait
from partgraph.stages.index import Index
from partgraph.stages.methods import Method
from partgraph.stages.shapes import Query

SHOWN = 3
"""Matches kept for each query's picture."""


@dataclass(frozen=True)
class Answer:
    """One query's matches, and its nodes as it was asked. A changed image has its own preview."""

    matches: tuple[ViewMatch, ...]
    nodes: Array
    ellipses: Array
    preview: Array | None


@lru_cache(maxsize=1)
def _labels(index: Index) -> tuple[GalleryTruth, dict[str, int]]:
    return GalleryTruth(index.views), {view.file: n for n, view in enumerate(index.views)}


def ask(
    gallery: Callable[[], Index], method: Method, protocol: Protocol, source: Source
) -> Answer | None:
    """Match one view against those that the protocol leaves it. None if it was skipped."""
    index = gallery()
    truth, positions = _labels(index)
    if (position := positions.get(source.item.name)) is None:
        return None
    random = np.random.default_rng(int(source.item.digest, 16))
    shape = index.shapes[position]
    allowed = truth.allowed(protocol, position)
    if protocol.change:
        whole = Query.read(source)
        query = Query(*perturb.change(protocol.change, whole.picture, whole.mask, random))
        shape = query.describe(index.band_weights)
        shape, matches = index.search(shape, lambda: query, method, SHOWN, allowed)
    else:
        if protocol.deleted:
            graph = perturb.delete_subgraphs(shape.graph, protocol.deleted, random)
            shape = replace(shape, graph=graph)
        matches = index.rank(shape, method, SHOWN, allowed)
    preview = shape.preview if protocol.change else None
    return Answer(tuple(matches), shape.graph.nodes, shape.graph.ellipses, preview)


def score(
    index: Index,
    truth: GalleryTruth,
    method: str,
    protocol: str,
    answers: Mapping[str, Answer | None],
) -> RecognitionTrial | None:
    """One method under one protocol. None if all of its queries were skipped."""
    positions = _labels(index)[1]
    queries, best, results = [], [], []
    for name, answer in answers.items():
        if answer is not None:
            queries.append(positions[name])
            best.append(answer.matches[0].view if answer.matches else -1)
            own = index.shapes[positions[name]].preview
            portrait = Portrait(own if answer.preview is None else answer.preview, answer.nodes)
            results.append(
                Recognition(name, index.label(answer.matches, answer.ellipses), portrait)
            )
    if not queries:
        return None
    scored = truth.score(PROTOCOLS[protocol], np.array(queries), np.array(best))
    return RecognitionTrial(method, protocol, scored, Recognitions(tuple(results)))
