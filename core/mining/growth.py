"""Add discovered parts to a prototype, on the object and not beside it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core import transforms
from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.core.mining import discovery, significance
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.refit import estimate_attributes
from partgraph.core.mining.search import Search, tests_chance
from partgraph.core.mining.settings import Mining
from partgraph.core.model import Prototype
from partgraph.core.pattern import DUMMY

SEEDS = 48
"""First guesses at new parts in one iteration. Time is in proportion."""

SEED_GRAPHS = 2
"""The seeds come from this many of the best graphs, since one may hide a part."""


def grow(prototype: Prototype, evidence: Evidence, search: Search, settings: Mining) -> Prototype:
    """Add up to `settings.additions` parts whose penalty is within tau."""
    most = min(settings.additions, settings.max_parts - len(prototype.pattern))
    if most <= 0 or len(evidence.graphs) < 2:
        return prototype
    matches = list(zip(evidence.graphs, evidence.assignments, strict=True))
    carriers = [
        transforms.fit(prototype.layout[nodes != DUMMY], graph.points[nodes[nodes != DUMMY]])[0]
        for graph, nodes in matches
    ]
    masks = search.growth_masks(prototype, evidence.graphs, carriers, settings)
    pools = [
        discovery.node_pool(prototype.pattern, graph, nodes, discovery.free_nodes(nodes, mask))
        for (graph, nodes), mask in zip(matches, masks, strict=True)
    ]
    tested = tests_chance(search, settings)
    if tested:
        seeds = significance.promising_seeds(pools, SEED_GRAPHS, SEEDS)
    else:
        seeds = _seeds(evidence.graphs[: 1 if search.complete_example else SEED_GRAPHS], pools)
    if not len(seeds):
        return prototype
    if settings.solver == "trws":
        proposals = discovery.propose_by_trws(prototype.pattern, pools, evidence.shares)
    else:
        proposals = discovery.propose(prototype.pattern, pools, seeds, evidence.shares)
    shown = proposals.nodes[: 1 if search.complete_example else None] != DUMMY
    fit = np.flatnonzero((proposals.penalties <= prototype.tau) & shown.any(axis=0))
    nodes = proposals.nodes[:, fit]
    layout = _positions(evidence, carriers, nodes)
    if settings.published:
        order = np.argsort(proposals.penalties[fit], kind="stable")
    elif tested:
        chance = significance.chance(
            significance.lowest_penalties(prototype.pattern, evidence, nodes)
        )
        order = np.lexsort([proposals.penalties[fit], chance])
        order = order[chance[order] <= significance.LEVEL / len(seeds)]
    else:
        order = transforms.spread(
            layout, np.maximum(proposals.contrast[fit], 1e-6), len(fit), prototype.layout
        )
    nodes, chosen = _distinct(nodes, order, most)
    return _extended(prototype, evidence, nodes, layout[chosen])


def _seeds(graphs: Sequence[Graph], pools: list[discovery.NodePool]) -> Array:
    """Free nodes of the best graphs, spread over the object and away from its parts."""
    seeds = []
    for graph, pool in zip(graphs, pools, strict=False):
        chosen = transforms.spread(graph.points[pool.nodes], np.ones(len(pool.nodes)), SEEDS)
        seeds.append(pool.vectors[chosen])
    return np.concatenate(seeds)


def _positions(evidence: Evidence, carriers: list[Array], nodes: Array) -> Array:
    """(S, 2) where proposed parts lie in the example: on its own node, or as the others say."""
    back = np.full((*nodes.shape, 2), np.nan)
    for k, (graph, transform) in enumerate(zip(evidence.graphs, carriers, strict=True)):
        found = nodes[k] != DUMMY
        points = graph.points[nodes[k, found]]
        back[k, found] = transforms.apply(transforms.invert(transform), points) if k else points
    if not nodes.size:
        return back[0]
    return np.where(np.isnan(back[0]), np.nanmedian(back, axis=0), back[0])


def _distinct(nodes: Array, order: Array, most: int) -> tuple[Array, Array]:
    """The first proposals in `order` that do not repeat each other, kept one-to-one."""
    kept = np.empty((len(nodes), 0), int)
    chosen: list[int] = []
    for index in order:
        column = nodes[:, index]
        clash = (kept == column[:, None]).any(axis=1) & (column != DUMMY)
        if len(chosen) < most and clash.sum() <= 0.2 * (column != DUMMY).sum():
            kept = np.column_stack([kept, np.where(clash, DUMMY, column)])
            chosen.append(index)
    return kept, np.array(chosen, int)


def _extended(prototype: Prototype, evidence: Evidence, nodes: Array, layout: Array) -> Prototype:
    """The prototype with new parts on these (N, S) nodes, and their attributes by Eq. 3."""
    added = nodes.shape[1]
    if not added:
        return prototype
    first = (nodes != DUMMY).argmax(axis=0)  # Fixes which way round each new part is read.
    unary = [evidence.graphs[k].attributes(nodes[k, [s]]) for s, k in enumerate(first)]
    pattern = replace(
        prototype.pattern,
        unary=np.vstack([prototype.pattern.unary, *unary]),
        pairwise=np.pad(prototype.pattern.pairwise, ((0, added), (0, added), (0, 0))),
    )
    evidence = replace(evidence, assignments=np.hstack([evidence.assignments, nodes]))
    pattern = estimate_attributes(pattern, evidence)
    layout = np.vstack([prototype.layout, layout])
    return replace(prototype, pattern=pattern, nodes=evidence.assignments[0], layout=layout)
