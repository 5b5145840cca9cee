"""The default method: shortlist by node contents, align, then verify part by part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.align import refine
from partgraph.core.shape.contents import sketch
from partgraph.core.shape.figure import CENTRE, is_silhouette
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.matches import ViewMatch
from partgraph.core.shape.nodes import ANGLE, LENGTH, WIDTH, X, Y, reach
from partgraph.core.shape.shortlist import Shortlist
from partgraph.core.shape.verify import compare, known_cells, regions

BY_ROOT, BY_PARTS = 48, 24
"""How many views each proposer has verified. Time is in proportion."""
FINALISTS = 8
"""How many of the best have their nodes paired and their structure compared."""
STRUCTURE = 0.2
"""The share of its cost that a match is let off for keeping all of the query's edges."""
UPRIGHT = 0.05
"""The share of its cost that an unturned match is let off. It settles symmetric objects."""


@dataclass(frozen=True)
class _Candidate:
    view: int
    cost: float
    transform: Array
    moves: Array


class AlignedRecognizer:
    """Ranks views at any rotation and scale."""

    def __init__(self, graphs: Sequence[BlobGraph]) -> None:
        self._graphs = graphs
        self._shortlist = Shortlist(graphs)
        self._sketches = np.array([sketch(graph.figure.canvas) for graph in graphs])
        self._on_light = np.array([graph.figure.on_light for graph in graphs])

    @cached_property
    def _outlines(self) -> tuple["AlignedRecognizer", Array]:
        """The gallery as silhouettes, and which of its views show more than that."""
        shaded = np.array([not is_silhouette(graph.figure.canvas) for graph in self._graphs])
        return AlignedRecognizer([graph.silhouette() for graph in self._graphs]), shaded

    def rank(self, query: BlobGraph, top: int, allowed: Array) -> list[ViewMatch]:
        """The best `top` of the views where `allowed` is true, best first."""
        found = self._verify(query, allowed, top)
        # Dark on light may be the same object on another backdrop, or a negative.
        opposite = allowed & (self._on_light != query.figure.on_light)
        if opposite.any():
            found += self._verify(query.negative(), opposite, top)
        if is_silhouette(query.figure.canvas):
            outlines, shaded = self._outlines
            found += outlines._verify(query.silhouette(), allowed & shaded, top)
        winners: dict[int, _Candidate] = {}
        for candidate in sorted(found, key=lambda candidate: (candidate.cost, candidate.view)):
            winners.setdefault(candidate.view, candidate)
        finalists = list(winners.values())[: max(top, FINALISTS)]
        matches = [self._match(query, candidate) for candidate in finalists]
        return sorted(matches, key=lambda match: -match.score)[:top]

    def _verify(self, query: BlobGraph, allowed: Array, top: int) -> list[_Candidate]:
        if not (len(query) and allowed.any()):
            return []
        if len(query.deleted):
            proposals = [self._shortlist.by_parts(query, allowed, max(BY_ROOT + BY_PARTS, top))]
        else:
            proposals = [
                self._shortlist.by_root(query, allowed, max(BY_ROOT, top)),
                self._shortlist.by_parts(query, allowed, BY_PARTS),
            ]
        views, transforms = (np.concatenate(column) for column in zip(*proposals, strict=True))
        models, shares = [self._graphs[view] for view in views], regions(query)
        known = known_cells(shares)
        ours = sketch(query.figure.canvas, known if len(query.deleted) else None)
        transforms = refine(ours, known, self._sketches[views], transforms)
        costs, moves = compare(query, shares, models, transforms)
        costs *= 1 - UPRIGHT * np.exp(10 * (np.cos(np.angle(_turn(transforms))) - 1))
        return [_Candidate(*row) for row in zip(views, costs, transforms, moves, strict=True)]

    def _match(self, query: BlobGraph, candidate: _Candidate) -> ViewMatch:
        model = self._graphs[candidate.view]
        pairs = correspondences(_carried(query.nodes, candidate), model.nodes)
        ours, theirs = pairs.T
        kept = query.edges[np.ix_(ours, ours)] & model.edges[np.ix_(theirs, theirs)]
        cost = candidate.cost * (1 - STRUCTURE * kept.sum() / max(query.edges[:-1].sum(), 1))
        score, turn = 1 - np.sqrt(cost), complex(_turn(candidate.transform))
        return ViewMatch.of(query, model, candidate.view, score, pairs, turn)


def _turn(t: Array) -> Array:
    """The rotation and zoom nearest to each affine transform, as a complex number."""
    return np.asarray(t[..., 0, 0] + t[..., 1, 1] + 1j * (t[..., 1, 0] - t[..., 0, 1])) / 2


def _carried(nodes: Array, candidate: _Candidate) -> Array:
    """The query's nodes on the view's canvas."""
    nodes, transform, turn = nodes.copy(), candidate.transform, _turn(candidate.transform)
    points = nodes[:, [X, Y]] + candidate.moves - CENTRE
    nodes[:, [X, Y]] = points @ transform[:, :2].T + transform[:, 2] + CENTRE
    nodes[:, [LENGTH, WIDTH]] *= abs(turn)
    nodes[:, ANGLE] += np.angle(turn)
    return nodes


def correspondences(ours: Array, theirs: Array) -> Array:
    """(k, 2) one-to-one pairs of nodes, on one canvas, that cover much the same region."""
    from scipy.optimize import linear_sum_assignment

    distances = np.maximum(reach(ours, theirs), reach(theirs, ours).T)
    costs = distances**2 / 2
    for axis in (LENGTH, WIDTH):
        costs += np.log(ours[:, axis, None] / theirs[:, axis]) ** 2
    costs = np.minimum(costs, 1)
    rows, columns = linear_sum_assignment(costs)
    return np.column_stack([rows, columns])[costs[rows, columns] < 1]
