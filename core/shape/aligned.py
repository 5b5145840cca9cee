"""The default method: shortlist by node contents, align, then verify part by part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.align import refine
from partgraph.core.shape.colours import Palettes
from partgraph.core.shape.contents import sketch
from partgraph.core.shape.figure import CENTRE, is_silhouette
from partgraph.core.shape.flow import residual
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.matches import ViewMatch
from partgraph.core.shape.nodes import ANGLE, LENGTH, WIDTH, X, Y, reach
from partgraph.core.shape.shortlist import Shortlist
from partgraph.core.shape.verify import compare

BY_ROOT, BY_PARTS = 48, 24
"""How many views each proposer has verified. Time is in proportion."""
FINALISTS = 8
"""How many of the best have their nodes paired and their structure compared."""
STRUCTURE = 0.2
"""The share of its cost that a match is let off for keeping all of the query's edges."""
UPRIGHT = 0.05
"""The share of its cost that an unturned match is let off. It settles symmetric objects."""
SAME_COLOURS = 0.005
"""The histogram distance that noise alone gives."""
OTHER_COLOURS = 0.085, 0.2
"""It counts up to these, between categories and within one. More favours colour over shape."""
COLOUR_POWER = 0.7
"""The exponent of that distance in a cost."""


@dataclass(frozen=True)
class Fit:
    """A view, aligned with a query and verified.

    Attributes:
        cost: From 0 to 1.
        transform: (2, 3) from the query's canvas to the view's, about their centres.
        moves: (n, 2) how far each of the query's parts moved beyond that.
        identity: The cost, with colours counted further. It compares views of one category.
        graphs: The query and the view as they were compared: perhaps a negative, or silhouettes.
    """

    view: int
    cost: float
    transform: Array
    moves: Array
    identity: float
    graphs: tuple[BlobGraph, BlobGraph]


class AlignedRecognizer:
    """Ranks views at any rotation and scale.

    Args:
        categories: Each view's. Shape chooses the category, and details the view within it. By
            default each view is a category of its own.
    """

    def __init__(self, graphs: Sequence[BlobGraph], categories: Sequence[str] = ()) -> None:
        self.graphs = graphs
        self.shortlist = Shortlist(graphs)
        self.palettes = Palettes([graph.figure.canvas for graph in graphs])
        self._categories = categories or range(len(graphs))
        self._sketches = np.array([sketch(graph.figure.canvas) for graph in graphs])
        self._on_light = np.array([graph.figure.on_light for graph in graphs])

    @cached_property
    def _outlines(self) -> tuple["AlignedRecognizer", Array]:
        """The gallery as silhouettes, and which of its views show more than that."""
        shaded = np.array([not is_silhouette(graph.figure.canvas) for graph in self.graphs])
        return AlignedRecognizer([graph.silhouette() for graph in self.graphs]), shaded

    def rank(self, query: BlobGraph, top: int, allowed: Array) -> list[ViewMatch]:
        """The best `top` of the views where `allowed` is true, best first."""
        return self.matches(query, self.fits(query, allowed, top), top)

    def fits(self, query: BlobGraph, allowed: Array, least: int = 1) -> list[Fit]:
        """The verified views, each once and the best first: `least` or more, if so many allowed."""
        counts = max(BY_ROOT, least), BY_PARTS
        found = self.verify(query, allowed, *counts)
        # Dark on light may be the same object on another backdrop, or a negative.
        opposite = allowed & (self._on_light != query.figure.on_light)
        if opposite.any():
            found += self.verify(query.negative(), opposite, *counts)
        if is_silhouette(query.figure.canvas):
            outlines, shaded = self._outlines
            # All outlines have one colour, which is no evidence.
            evidence = (SAME_COLOURS / OTHER_COLOURS[0]) ** COLOUR_POWER
            found += [
                replace(fit, cost=fit.cost / evidence, identity=fit.cost / evidence)
                for fit in outlines.verify(query.silhouette(), allowed & shaded, *counts)
            ]
        winners: dict[int, Fit] = {}
        for fit in sorted(found, key=_order):
            winners.setdefault(fit.view, fit)
        return list(winners.values())

    def verify(self, query: BlobGraph, allowed: Array, by_root: int, by_parts: int) -> list[Fit]:
        """So many views of each proposer, aligned with the query as it is."""
        if not (len(query) and allowed.any()):
            return []
        proposals = [self.shortlist.by_root(query, allowed, by_root)]
        if by_parts:
            proposals.append(self.shortlist.by_parts(query, allowed, by_parts))
        views, transforms = (np.concatenate(column) for column in zip(*proposals, strict=True))
        models = [self.graphs[view] for view in views]
        transforms = refine(sketch(query.figure.canvas), self._sketches[views], transforms)
        costs, moves = compare(query, models, transforms)
        colours = self.palettes.distances_from(query.figure.canvas)[views] + SAME_COLOURS
        costs *= 1 - UPRIGHT * np.exp(10 * (np.cos(np.angle(_turn(transforms))) - 1))
        costs, identities = (
            costs * np.minimum(colours / limit, 1) ** COLOUR_POWER for limit in OTHER_COLOURS
        )
        rows = zip(views, costs, transforms, moves, identities, strict=True)
        return [Fit(*row, (query, model)) for row, model in zip(rows, models, strict=True)]

    def matches(self, query: BlobGraph, fits: list[Fit], top: int) -> list[ViewMatch]:
        """The best `top` of the query's `fits`, after a closer look at the best of them."""
        if not fits:
            return []
        paired = [_paired(query, fit) for fit in fits[:FINALISTS]]
        best = min(paired, key=_order)
        kind = self._categories[best.view]
        kin = [fit for fit in fits if self._categories[fit.view] == kind]
        kin = sorted(kin, key=lambda fit: fit.identity)[:FINALISTS]
        ranked = {fit.view: fit for fit in (*fits, *paired, *_reordered(kin, best.cost))}
        if best.view not in [fit.view for fit in kin]:
            ranked[best.view] = replace(best, cost=max(ranked[fit.view].cost for fit in kin))
        return [self._match(query, fit) for fit in sorted(ranked.values(), key=_order)[:top]]

    def _match(self, query: BlobGraph, fit: Fit) -> ViewMatch:
        score, turn = 1 - np.sqrt(fit.cost), complex(_turn(fit.transform))
        return ViewMatch.of(query, self.graphs[fit.view], fit.view, score, _pairs(fit), turn)


def _order(fit: Fit) -> tuple[float, int]:
    return fit.cost, fit.view


def _pairs(fit: Fit) -> Array:
    query, model = fit.graphs
    return correspondences(_carried(query.nodes, fit), model.nodes)


def _paired(query: BlobGraph, fit: Fit) -> Fit:
    """The fit, let off some cost for the query's edges that its node pairs keep."""
    ours, theirs = _pairs(fit).T
    kept = query.edges[np.ix_(ours, ours)] & fit.graphs[1].edges[np.ix_(theirs, theirs)]
    share = kept.sum() / max(query.edges[:-1].sum(), 1)
    return replace(fit, cost=fit.cost * (1 - STRUCTURE * share))


def _reordered(fits: list[Fit], lowest: float) -> list[Fit]:
    """Views of one category, with costs from `lowest` up, by `identity` and what flow leaves."""
    left = np.array([residual(*fit.graphs, fit.transform) + 1e-9 for fit in fits])
    left = np.sqrt(left * [fit.identity + 1e-12 for fit in fits])
    costs = np.minimum(lowest * left / left.min(), 1)
    return [replace(fit, cost=cost) for fit, cost in zip(fits, costs, strict=True)]


def _turn(t: Array) -> Array:
    """The rotation and zoom nearest to each affine transform, as a complex number."""
    return np.asarray(t[..., 0, 0] + t[..., 1, 1] + 1j * (t[..., 1, 0] - t[..., 0, 1])) / 2


def _carried(nodes: Array, fit: Fit) -> Array:
    """The query's nodes on the view's canvas."""
    nodes, transform, turn = nodes.copy(), fit.transform, _turn(fit.transform)
    points = nodes[:, [X, Y]] + fit.moves - CENTRE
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
