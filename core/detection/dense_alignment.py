"""Dense alignment of the object's tiles, which places points finer than the grid.

Parts alone tend to crowd together where appearance is uniform, such as along a bottle. Optimal
transport makes the example's tiles cover the whole object instead, and a smooth warp is fitted to
the transport plan (after Chui and Rangarajan's robust point matching).
"""

from collections.abc import Callable

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array, Box
from partgraph.core.detection import grid
from partgraph.core.detection.instance import Instance
from partgraph.core.graph import Graph
from partgraph.core.model import Surface
from partgraph.core.tuning import AlignmentSettings

MAX_TILES = 256
"""Beyond this, every second tile is used. Time grows with the square."""


def presence(scores: Array) -> Array:
    """Objectness as a share of a tile that belongs to the object, its rim included."""
    return np.asarray(np.clip((scores - 0.15) / 0.4, 0, 1), np.float32)


def surface_of(graph: Graph, scores: Array, box: Box) -> Surface:
    """The tiles in and round `box` that `scores` give to the object."""
    near = boxes.contains(boxes.padded(box, 0.2 * max(box[2:])), graph.points)
    nodes = np.flatnonzero(near & (presence(scores) > 0))
    if len(nodes) > MAX_TILES:
        nodes = nodes[np.add(*np.divmod(nodes, grid.grid_shape(graph)[1])) % 2 == 0]
    return Surface(graph.points[nodes], presence(scores[nodes]), graph.attributes(nodes))


def align(
    surface: Surface, found: Instance, scores: Array, settings: AlignmentSettings
) -> Callable[[Array], Array] | None:
    """A warp of (k, 2) points from the example onto an instance; None if that is too small.

    `scores` is the objectness of the instance's graph. The parts' transform is the first guess.
    """
    graph, transform, pose = found.graph, found.placement.transform, found.placement.pose.transform
    target = surface_of(graph, scores, found.box)
    if min(len(surface.points), len(target.points)) < 8:
        return None
    own, wanted = surface.presence / surface.presence.sum(), target.presence / target.presence.sum()
    middle = wanted @ target.points
    radius = np.sqrt(wanted @ np.square(target.points - middle).sum(axis=1))
    goals = (target.points - middle) / radius
    basis = _basis(surface.points, settings.bend)
    features = basis(surface.points)

    guess = transforms.apply(transform, surface.points)
    likeness = surface.attributes @ target.attributes.T
    seen = _shown(likeness, settings) * presence(grid.interpolate(graph, scores, guess))
    own = own * (settings.unseen_mass + (1 - settings.unseen_mass) * seen)
    own = (
        own * boxes.contains(boxes.padded((0, 0, *graph.size), grid.cell_size(graph)), guess) + 1e-6
    )
    own /= own.sum()
    plain = transforms.apply(pose, surface.points - own @ surface.points)
    plain *= np.sqrt((wanted @ goals**2 + 1e-3) / (own @ plain**2 + 1e-3))
    share = settings.start
    moved = (share * (guess - middle) / radius + (1 - share) * plain).astype(np.float32)
    start = moved
    origin = np.linalg.lstsq(features[:, :3], start)[0]

    for reach in settings.reaches:
        distances = (moved**2).sum(1)[:, None] - 2 * moved @ goals.T + (goals**2).sum(1)
        plan = _transport(likeness - 0.05 * distances / reach**2, own, wanted, settings)
        sent = plan.sum(axis=1) + 1e-30
        aims = plan @ goals / sent[:, None]
        blur = np.maximum(plan @ (goals**2).sum(1) / sent - (aims**2).sum(1), 0)
        weighted = features.T * (sent / (0.02 + blur) / (sent / (0.02 + blur)).sum())
        normal = weighted @ features + settings.stiffness * np.eye(len(weighted))
        bend = np.linalg.solve(normal, weighted @ (aims - start))
        bend[:3] += origin
        moved = (features @ bend).astype(np.float32)
    return lambda points: basis(points) @ bend * radius + middle


def hidden(surface: Surface, points: Array, seen: Surface, settings: AlignmentSettings) -> Array:
    """Whether the `seen` object lacks what lies round each of the example's `points`."""
    distances = np.square(points[:, None] - surface.points).sum(axis=2)
    distances -= distances.min(axis=1, keepdims=True)
    near = (
        np.exp(-distances / (2 * (0.15 * transforms.radius(surface.points)) ** 2))
        * surface.presence
    )
    shown = _shown(surface.attributes @ seen.attributes.T, settings)
    return np.asarray(near @ shown < settings.min_shown * near.sum(axis=1))


def _shown(likeness: Array, settings: AlignmentSettings) -> Array:
    """(k,) from 0 to 1, whether each of the surface's tiles is what some tile is most like."""
    lead = (likeness - likeness.max(axis=0)).max(axis=1)
    return np.asarray(np.interp(lead, (-settings.shown_margin, 0), (0, 1)))


def _transport(gains: Array, source: Array, target: Array, settings: AlignmentSettings) -> Array:
    """The plan of unbalanced optimal transport, by Sinkhorn's iteration."""
    kernel = np.exp(np.maximum((gains - gains.max()) / settings.temperature, -60), dtype=np.float64)
    kernel *= np.outer(source, target)
    columns = np.ones(len(target))
    for _ in range(8):
        rows = (source / (kernel @ columns)) ** settings.balance
        columns = (target / (rows @ kernel)) ** settings.balance
    return np.asarray(rows[:, None] * kernel * columns)


def _basis(points: Array, bend: float) -> Callable[[Array], Array]:
    """Features in which ridge regression is an affine map plus a smooth Gaussian process."""
    middle, radius = points.mean(axis=0), transforms.radius(points)
    knots = (points[transforms.spread(points, np.ones(len(points)), 24)] - middle) / radius

    def bumps(places: Array) -> Array:
        return np.exp(-np.square(places[:, None] - knots).sum(axis=2) / (2 * bend**2))

    values, vectors = np.linalg.eigh(bumps(knots))
    whitening = vectors / np.sqrt(np.abs(values) + 1e-3)

    def features(where: Array) -> Array:
        places = (where - middle) / radius
        return np.column_stack([np.full(len(places), 10), 3 * places, bumps(places) @ whitening])

    return features
