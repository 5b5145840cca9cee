"""The shape paper's matcher in plain NumPy and SciPy: the kernels' reference, in speed too."""

from types import SimpleNamespace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from partgraph.core.shape import signatures, structure


def prepare(graph):
    """All that depends on one graph alone."""
    return SimpleNamespace(
        count=len(graph),
        contents=signatures.node_contents(graph.nodes),
        histograms=signatures.geometric_signatures(graph).reshape(len(graph), 4, -1),
        vectors=np.pad(structure.topological_signatures(graph.edges)[:-1], [(0, 0), (0, 25)])[
            :, :25
        ],
        paths=structure.closure(graph.edges),
        nephews=structure.sibling_descendants(graph.edges),
        masses=structure.cumulative_masses(graph.edges),
    )


def weights(query, model, alpha):
    gaps = query.histograms[:, None] - model.histograms
    gaps[:, :, 1:3] -= np.median(gaps[:, :, 1:3], axis=-1, keepdims=True)
    sigma = np.exp(-np.abs(gaps).sum(axis=(2, 3)) / signatures.BINS)
    longer = np.maximum.outer(*(np.linalg.norm(side.vectors, axis=1) for side in (query, model)))
    topology = np.maximum(1 - cdist(query.vectors, model.vectors) / (longer + 1e-9), 0)
    return np.exp(-cdist(query.contents, model.contents)) * (alpha * sigma + (1 - alpha) * topology)


def match(query, model, alpha=0.7, beta=0.8, gamma=0.7):
    """Eq. 11 and the pairs, by Fig. 10."""
    w = weights(query, model, alpha)
    free_q, free_m = np.ones(query.count, bool), np.ones(model.count, bool)
    pairs, total = [], 0.0

    def descend(u, v):
        nonlocal total
        while True:
            rows = np.flatnonzero(query.paths[u, :-1] & free_q)
            columns = np.flatnonzero(model.paths[v, :-1] & free_m)
            i, j = linear_sum_assignment(w[np.ix_(rows, columns)], maximize=True)
            qs, ms = rows[i], columns[j]
            if not w[qs, ms].any():
                return
            merits = gamma * w[qs, ms] + (1 - gamma) * np.maximum(
                query.masses[qs], model.masses[ms]
            )
            best = np.where(w[qs, ms] > 0, merits, -1).argmax()
            q, m = qs[best], ms[best]
            pairs.append([q, m])
            total += w[q, m]
            free_q[q] = free_m[m] = False
            w[query.nephews[:-1, q, None] != model.nephews[:-1, m]] *= beta
            w[query.paths[:-1, q, None] != model.paths[:-1, m]] = 0
            w[query.paths[q, :-1, None] != model.paths[m, :-1]] = 0
            descend(q, m)

    descend(-1, -1)
    return total * (query.count + model.count) / (2 * query.count * model.count), pairs
