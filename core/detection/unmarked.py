"""Choose an example when the user marks none: the object that recurs most in the other images."""

from collections.abc import Mapping

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.detection import grid
from partgraph.core.detection.figure import figure
from partgraph.core.graph import Graph
from partgraph.core.matching import squared_distances
from partgraph.core.mining import parameters
from partgraph.core.model import layout_box

MAX_IMAGES = 40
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

MIN_NODES = 8
"""Nodes in a template from a user's own graph, and the least support for one from an image."""


def _best_share(values: Array) -> Array:
    """The mean of the highest values along the last axis."""
    count = max(1, round(PRESENT * values.shape[-1]))
    return np.asarray(np.sort(values, axis=-1)[..., -count:].mean(axis=-1))


def salient_figure(graphs: Mapping[str, Graph]) -> Annotation:
    """Each image offers its most salient figure. The winner recurs in the others, and they in it.

    The second condition keeps a fragment of the object from winning.
    """
    offers, samples, figures = [], [], []
    for name, graph in graphs.items():
        saliency = grid.saliency(graph)
        region = figure(graph, np.flatnonzero(saliency >= np.quantile(saliency, 0.8)))
        nodes = np.flatnonzero(region.nodes)
        samples.append(graph.attributes(nodes[np.linspace(0, len(nodes) - 1, SAMPLES).astype(int)]))
        figures.append(region.nodes)
        margin = min(HALO * grid.cell_size(graph), min(region.box[2:]) / 4)
        offers.append(Annotation(name, boxes.padded(region.box, -margin)))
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


def recurring_nodes(graphs: Mapping[str, Graph]) -> Annotation:
    """Nodes vote when their nearest neighbours in another image keep their arrangement."""
    graphs = dict(list(graphs.items())[: MAX_IMAGES // 3])
    votes = {name: np.zeros(len(graph)) for name, graph in graphs.items()}
    for name, graph in graphs.items():
        for other in (each for each in graphs.values() if each is not graph):
            distances = squared_distances(graph.schema, graph.attributes(), other.attributes())
            nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
            nodes = np.argsort(nearest / (second + 1e-9), kind="stable")[: 4 * MIN_NODES]
            _, trust = transforms.fit(
                graph.points[nodes], other.points[distances[nodes].argmin(axis=1)]
            )
            votes[name][nodes] += (trust > 0.8) * trust.mean() ** 2
    name = max(votes, key=lambda name: votes[name].sum())
    points = graphs[name].points[np.argsort(-votes[name], kind="stable")[: 3 * MIN_NODES]]
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return Annotation(name, layout_box(points[distances <= 2.5 * np.median(distances)]))


def common_nodes(graphs: Mapping[str, Graph]) -> Annotation:
    """The nodes of one graph that have the nearest neighbours in the others."""
    schema = parameters.balanced_schema(list(graphs.values()))
    offers = []
    for name, graph in list(graphs.items())[:MIN_NODES]:
        others = (each.attributes() for each in graphs.values() if each is not graph)
        nearest = [squared_distances(schema, graph.attributes(), a).min(axis=1) for a in others]
        closeness = _best_share(-np.transpose(nearest))
        nodes = np.argsort(-closeness, kind="stable")[: MIN_NODES // 2]
        offers.append((closeness[nodes].mean(), Annotation(name, nodes=np.sort(nodes))))
    return max(offers, key=lambda offer: offer[0])[1]
