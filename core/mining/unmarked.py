"""Choose an example when the user marks none: the object that recurs most in the other images."""

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.core.matching import squared_distances
from partgraph.core.mining import carry, parameters, tiles
from partgraph.core.mining.figure import figure
from partgraph.core.mining.model import layout_box
from partgraph.core.scene import Collection, Example, Scene

CANDIDATES = 40
"""Images compared with each other. Time grows with the square."""

PRESENT = 0.5
"""A candidate is judged on this share of the other images, since some may lack the object."""

HALO = 0.5
"""How far a figure's outline overshoots the object, in tiles."""

SAMPLES = 32
"""The tiles that stand for a figure."""

TWINS = 0.85
"""Likeness counts only up to this, so that near copies of one picture do not outvote the rest."""

ODD_SHAPE = 0.05
"""What a figure loses for each e-fold by which its aspect is unusual, as a row of objects' is."""

FEW = 8
"""Nodes in a template from a user's own graph, and the least support for one from an image."""


def choose_example(collection: Collection) -> Example:
    """The most typical object among the collection's first scenes."""
    return collection.gather(_most_typical, range(min(len(collection), CANDIDATES)))


def _most_typical(scenes: list[Scene]) -> Example:
    graphs = {k: scene.graph for k, scene in enumerate(scenes) if len(scene.graph) >= FEW}
    if len(graphs) < 2:
        raise InputError("Fewer than two inputs hold features, so there is no common object.")
    first = next(iter(graphs.values()))
    if not first.unary.shape[1]:
        raise InputError("Graphs with no node attributes need a template; name one and its nodes.")
    if tiles.is_grid(first):
        return _salient_figure(graphs)
    return _recurring_nodes(graphs) if first.has_positions else _common_nodes(graphs)


def _best_share(values: Array) -> Array:
    """The mean of the highest values along the last axis."""
    count = max(1, round(PRESENT * values.shape[-1]))
    return np.asarray(np.sort(values, axis=-1)[..., -count:].mean(axis=-1))


def _salient_figure(graphs: dict[int, Graph]) -> Example:
    """Each image offers its most salient figure. The winner recurs in the others, and they in it.

    The second condition keeps a fragment of the object from winning.
    """
    offers, samples, figures = [], [], []
    for index, graph in graphs.items():
        saliency = tiles.saliency(graph)
        region = figure(graph, np.flatnonzero(saliency >= np.quantile(saliency, 0.8)))
        nodes = np.flatnonzero(region.nodes)
        samples.append(graph.attributes(nodes[np.linspace(0, len(nodes) - 1, SAMPLES).astype(int)]))
        figures.append(region.nodes)
        margin = min(HALO * tiles.cell_size(graph), min(region.box[2:]) / 4)
        offers.append(Example(index, boxes.padded(region.box, -margin)))
    offered = np.concatenate(samples)
    recurs, explains = np.zeros((2, len(graphs), len(graphs)))
    for k, (graph, nodes) in enumerate(zip(graphs.values(), figures, strict=True)):
        likeness = (offered @ graph.attributes().T).reshape(len(graphs), SAMPLES, -1)
        recurs[:, k] = likeness.max(axis=2).mean(axis=1)
        explains[k] = likeness[:, :, nodes].max(axis=2).mean(axis=1)
    kinship = np.minimum((recurs + explains) / 2, TWINS)
    np.fill_diagonal(kinship, 0)
    shapes = np.log([offer.box[2] / offer.box[3] for offer in offers if offer.box])
    merit = _best_share(kinship) - ODD_SHAPE * np.abs(shapes - np.median(shapes))
    return offers[int(merit.argmax())]


def _recurring_nodes(graphs: dict[int, Graph]) -> Example:
    """Nodes vote when their nearest neighbours in another image keep their arrangement."""
    graphs = dict(list(graphs.items())[: CANDIDATES // 3])
    votes = {index: np.zeros(len(graph)) for index, graph in graphs.items()}
    for index, graph in graphs.items():
        for other in (each for each in graphs.values() if each is not graph):
            distances = squared_distances(graph.schema, graph.attributes(), other.attributes())
            nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
            nodes = np.argsort(nearest / (second + 1e-9), kind="stable")[: 4 * FEW]
            _, trust = carry.fit(graph.points[nodes], other.points[distances[nodes].argmin(axis=1)])
            votes[index][nodes] += (trust > 0.8) * trust.mean() ** 2
    index = max(votes, key=lambda index: votes[index].sum())
    points = graphs[index].points[np.argsort(-votes[index], kind="stable")[: 3 * FEW]]
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return Example(index, layout_box(points[distances <= 2.5 * np.median(distances)]))


def _common_nodes(graphs: dict[int, Graph]) -> Example:
    """The nodes of one graph that have the nearest neighbours in the others."""
    schema = parameters.balanced_schema(list(graphs.values()))
    offers = []
    for index, graph in list(graphs.items())[:FEW]:
        others = (each.attributes() for each in graphs.values() if each is not graph)
        nearest = [squared_distances(schema, graph.attributes(), a).min(axis=1) for a in others]
        closeness = _best_share(-np.transpose(nearest))
        nodes = np.argsort(-closeness, kind="stable")[: FEW // 2]
        offers.append((closeness[nodes].mean(), Example(index, nodes=np.sort(nodes))))
    return max(offers, key=lambda offer: offer[0])[1]
