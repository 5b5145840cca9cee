"""Add discovered parts to a view, on the object and not beside it."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.core.mining import carry, discovery
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.locate import is_grid, view_box
from partgraph.core.mining.model import View
from partgraph.core.mining.objectness import backdrop
from partgraph.core.mining.refit import estimate_attributes
from partgraph.core.mining.settings import Mining
from partgraph.core.pattern import DUMMY

SEEDS = 48
"""First guesses at new parts in one iteration. Time is in proportion."""

SEED_GRAPHS = 2
"""The seeds come from this many of the best graphs, since one may hide a part."""

REACH = 2.0
"""New parts lie in this enlargement of the pattern's extent, so that it grows by steps."""

AFFINITY = 0.15
"""How much more like the parts than like the backdrop a tile must be, to be on the object."""


def spread(points: Array, merit: Array, count: int, taken: Array | None = None) -> Array:
    """The indices of up to `count` points, chosen in turn by merit times distance to the rest."""
    gaps = np.full(len(points), 4 * carry.radius(points) if len(points) else 0.0)
    if taken is not None:
        gaps = np.linalg.norm(points[:, None] - taken, axis=2).min(axis=1)
    merit, chosen = merit.astype(np.float64), []
    for _ in range(min(count, len(points))):
        chosen.append(int(np.argmax(merit * (gaps + 1e-3))))
        merit[chosen[-1]] = -np.inf
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen, int)


def grow(view: View, evidence: Evidence, settings: Mining) -> tuple[View, Evidence]:
    """Add up to `settings.additions` parts whose penalty is within tau."""
    room = min(settings.additions, settings.max_parts - len(view.pattern))
    if room <= 0 or len(evidence.graphs) < 2:
        return view, evidence
    pools, transforms = [], []
    for graph, assignment in zip(evidence.graphs, evidence.assignments, strict=True):
        found = assignment != DUMMY
        transforms.append(carry.fit(view.layout[found], graph.points[assignment[found]])[0])
        allowed = np.ones(len(graph), bool)
        if not settings.published:
            allowed = _on_object(view, graph, assignment[found], transforms[-1])
        pools.append(discovery.candidates(view.pattern, graph, assignment, allowed))
    seeds = _seeds(evidence, pools)
    if not len(seeds):
        return view, evidence
    if settings.solver == "trws":
        proposals = discovery.propose_by_trws(view.pattern, pools, evidence.shares)
    else:
        proposals = discovery.propose(view.pattern, pools, seeds, evidence.shares)
    fit = np.flatnonzero((proposals.penalties <= view.tau) & (proposals.nodes != DUMMY).any(axis=0))
    nodes = proposals.nodes[:, fit]
    layout = _positions(evidence, transforms, nodes)
    if settings.published:
        order = np.argsort(proposals.penalties[fit], kind="stable")
    else:
        order = spread(layout, np.maximum(proposals.contrast[fit], 1e-6), len(fit), view.layout)
    nodes, chosen = _distinct(nodes, order, room)
    return _extended(view, evidence, nodes, layout[chosen])


def _on_object(view: View, graph: Graph, matched: Array, transform: Array) -> Array:
    """Which nodes of a graph may join the pattern."""
    if not is_grid(graph):
        if graph.schema.front_end == "graphs":
            return np.ones(len(graph), bool)
        region = view.example.box or boxes.scaled(view_box(view), REACH)
        return boxes.contains(region, carry.apply(carry.invert(transform), graph.points))
    if not len(matched):
        return np.zeros(len(graph), bool)
    region = boxes.scaled(boxes.extent(graph.points[matched]), REACH)
    attributes = graph.attributes()
    like_parts = (attributes @ attributes[matched].T).max(axis=1)
    far = backdrop(graph)
    far = far[like_parts[far] <= np.median(like_parts[far])] if len(far) else far
    like_backdrop = (attributes @ attributes[far].T).max(axis=1, initial=0)
    return boxes.contains(region, graph.points) & (like_parts > like_backdrop + AFFINITY)


def _seeds(evidence: Evidence, pools: list[discovery.Candidates]) -> Array:
    """Candidates of the best graphs, spread over the object."""
    seeds = []
    for graph, pool in zip(evidence.graphs[:SEED_GRAPHS], pools, strict=False):
        chosen = spread(graph.points[pool.nodes], np.ones(len(pool.nodes)), SEEDS)
        seeds.append(pool.vectors[chosen])
    return np.concatenate(seeds)


def _positions(evidence: Evidence, transforms: list[Array], nodes: Array) -> Array:
    """(S, 2) where proposed parts lie in the example: on its own node, or as the others say."""
    back = np.full((*nodes.shape, 2), np.nan)
    for k, (graph, transform) in enumerate(zip(evidence.graphs, transforms, strict=True)):
        found = nodes[k] != DUMMY
        points = graph.points[nodes[k, found]]
        back[k, found] = carry.apply(carry.invert(transform), points) if k else points
    if not nodes.size:
        return back[0]
    return np.where(np.isnan(back[0]), np.nanmedian(back, axis=0), back[0])


def _distinct(nodes: Array, order: Array, room: int) -> tuple[Array, Array]:
    """The first proposals in `order` that do not repeat each other, kept one-to-one."""
    kept, chosen = np.empty((len(nodes), 0), int), []
    for index in order:
        column = nodes[:, index]
        clash = (kept == column[:, None]).any(axis=1) & (column != DUMMY)
        if len(chosen) < room and clash.sum() <= 0.2 * (column != DUMMY).sum():
            kept = np.column_stack([kept, np.where(clash, DUMMY, column)])
            chosen.append(index)
    return kept, np.array(chosen, int)


def _extended(view: View, evidence: Evidence, nodes: Array, layout: Array) -> tuple[View, Evidence]:
    """The view with new parts on these (N, S) nodes, and their attributes by Eq. 3."""
    added = nodes.shape[1]
    if not added:
        return view, evidence
    first = (nodes != DUMMY).argmax(axis=0)  # Fixes which way round each new part is read.
    unary = [evidence.graphs[k].attributes(nodes[k, [s]]) for s, k in enumerate(first)]
    pattern = replace(
        view.pattern,
        unary=np.vstack([view.pattern.unary, *unary]),
        pairwise=np.pad(view.pattern.pairwise, ((0, added), (0, added), (0, 0))),
    )
    evidence = replace(evidence, assignments=np.hstack([evidence.assignments, nodes]))
    pattern = estimate_attributes(pattern, evidence)
    layout = np.vstack([view.layout, layout])
    return replace(view, pattern=pattern, nodes=evidence.assignments[0], layout=layout), evidence
