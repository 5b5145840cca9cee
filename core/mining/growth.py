"""Add discovered parts to a view, on the object and not beside it."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.matching import squared_distances
from partgraph.core.mining import carry, discovery
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.model import View
from partgraph.core.mining.refit import estimate_attributes
from partgraph.core.mining.settings import Mining
from partgraph.core.pattern import DUMMY

SEEDS = 48
"""First guesses at new parts in one iteration. Time is in proportion."""

SEED_GRAPHS = 2
"""The seeds come from this many of the best graphs, since one may hide a part."""

REACH = 2.0
"""New parts lie in this enlargement of the pattern's extent, so that it grows by steps."""


def grow(view: View, evidence: Evidence, settings: Mining) -> tuple[View, Evidence]:
    """Add up to `settings.additions` parts whose penalty is within tau."""
    room = min(settings.additions, settings.max_parts - len(view.pattern))
    if room <= 0 or len(evidence.graphs) < 2:
        return view, evidence
    pools: list[discovery.Candidates] = []
    transforms = []
    for graph, assignment in zip(evidence.graphs, evidence.assignments, strict=True):
        found = assignment != DUMMY
        transforms.append(carry.fit(view.layout[found], graph.points[assignment[found]])[0])
        allowed = np.ones(len(graph), bool)
        if not settings.published:
            allowed = _within_reach(view, graph, transforms[-1])
        if view.room is not None and not pools:
            allowed = view.room.nodes
        pools.append(discovery.candidates(view.pattern, graph, assignment, allowed))
    seeds = _seeds(view, evidence, pools)
    if not len(seeds):
        return view, evidence
    if settings.solver == "trws":
        proposals = discovery.propose_by_trws(view.pattern, pools, evidence.shares)
    else:
        proposals = discovery.propose(view.pattern, pools, seeds, evidence.shares)
    shown = proposals.nodes[: 1 if view.room else None] != DUMMY
    fit = np.flatnonzero((proposals.penalties <= view.tau) & shown.any(axis=0))
    nodes = proposals.nodes[:, fit]
    layout = _positions(evidence, transforms, nodes)
    if settings.published:
        order = np.argsort(proposals.penalties[fit], kind="stable")
    else:
        order = carry.spread(
            layout, np.maximum(proposals.contrast[fit], 1e-6), len(fit), view.layout
        )
    nodes, chosen = _distinct(nodes, order, room)
    return _extended(view, evidence, nodes, layout[chosen])


def _within_reach(view: View, graph: Graph, transform: Array) -> Array:
    """(n,) which nodes of a graph lie where the pattern may grow."""
    if not graph.has_positions:
        return np.ones(len(graph), bool)
    region = view.example.box or boxes.scaled(boxes.extent(view.layout), REACH)
    places = carry.apply(carry.invert(transform), graph.points)
    if view.room is not None:
        return boxes.contains(boxes.scaled(view.room.box, 1.3), places)
    inside = boxes.contains(region, places)
    if inside.any():
        merit = distinctness(graph, inside)
        inside[inside] = merit >= np.median(merit)
    return inside


def distinctness(graph: Graph, inside: Array) -> Array:
    """How unlike the rest of the image each node of the mask `inside` is."""
    if np.count_nonzero(~inside) < 20 or not front_end(graph.schema.front_end).distinctive:
        return np.ones(np.count_nonzero(inside))
    attributes = graph.attributes()
    distances = squared_distances(graph.schema, attributes[inside], attributes[~inside])
    return np.asarray(np.partition(distances, 2, axis=1)[:, :3].mean(axis=1))


def _seeds(view: View, evidence: Evidence, pools: list[discovery.Candidates]) -> Array:
    """Candidates of the best graphs, spread over the object and away from its parts."""
    seeds = []
    for graph, pool in zip(evidence.graphs[: 1 if view.room else SEED_GRAPHS], pools, strict=False):
        chosen = carry.spread(graph.points[pool.nodes], np.ones(len(pool.nodes)), SEEDS)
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
    kept = np.empty((len(nodes), 0), int)
    chosen: list[int] = []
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
