"""Dense alignment of the object's tiles, which places points finer than the grid.

Parts alone tend to crowd together where appearance is uniform, such as along a bottle. Optimal
transport makes the example's tiles cover the whole object instead, and a smooth warp is fitted to
the transport plan (after Chui and Rangarajan's robust point matching).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.mining import carry, tiles

MOST_TILES = 256
"""Beyond this, every second tile is used. Time grows with the square."""

TEMPERATURE = 0.025
"""Of the plan, in cosine similarity. More averages over more tiles."""

REACHES = 0.4, 0.3, 0.25
"""How far a tile may move in each round, in radii of the object."""

BALANCE = 0.88
"""From 0 to 1, how strictly the plan covers both objects. Less allows for parts that one lacks."""

BEND, STIFFNESS = 0.55, 0.01
"""The warp's length scale in radii, and its resistance to bending."""

START = 0.7
"""The first guess lies this far from the two regions' extents (0) to the parts' transform (1)."""

SHOWN = -0.08, 0.0
"""A tile goes from missing to shown as it comes this near to being some tile's best match."""

COVERED = 0.7
"""A point is hidden where less than this share of the tiles round it is shown."""

UNSEEN = 0.3
"""The mass left to a tile whose counterpart seems missing, as behind an occluder."""


@dataclass(frozen=True)
class Surface:
    """The object's tiles: (k, 2) positions, (k,) objectness from 0 to 1, (k, D) attributes."""

    points: Array
    presence: Array
    attributes: Array


def presence(scores: Array) -> Array:
    """Objectness as a share of a tile that belongs to the object, its rim included."""
    return np.asarray(np.clip((scores - 0.15) / 0.4, 0, 1), np.float32)


def surface_of(graph: Graph, scores: Array, box: Box) -> Surface:
    """The tiles in and round `box` that `scores` give to the object."""
    near = boxes.contains(boxes.padded(box, 0.2 * max(box[2:])), graph.points)
    nodes = np.flatnonzero(near & (presence(scores) > 0))
    if len(nodes) > MOST_TILES:
        nodes = nodes[np.add(*np.divmod(nodes, tiles.grid_shape(graph)[1])) % 2 == 0]
    return Surface(graph.points[nodes], presence(scores[nodes]), graph.attributes(nodes))


def align(
    surface: Surface, graph: Graph, scores: Array, box: Box, transform: Array, pose: Array
) -> Callable[[Array], Array] | None:
    """A warp of (k, 2) points from the example onto the object in `box`; None if it is too small.

    Args:
        scores: The graph's objectness.
        transform: The parts' transform, a first guess.
        pose: The mirroring and turning in it.
    """
    target = surface_of(graph, scores, box)
    if min(len(surface.points), len(target.points)) < 8:
        return None
    own, wanted = surface.presence / surface.presence.sum(), target.presence / target.presence.sum()
    middle = wanted @ target.points
    radius = np.sqrt(wanted @ np.square(target.points - middle).sum(axis=1))
    goals = (target.points - middle) / radius
    basis = _basis(surface.points)
    features = basis(surface.points)

    guess = carry.apply(transform, surface.points)
    likeness = surface.attributes @ target.attributes.T
    seen = _shown(likeness) * presence(tiles.interpolate(graph, scores, guess))
    own = own * (UNSEEN + (1 - UNSEEN) * seen)
    own = (
        own * boxes.contains(boxes.padded((0, 0, *graph.size), tiles.cell_size(graph)), guess)
        + 1e-6
    )
    own /= own.sum()
    plain = carry.apply(pose, surface.points - own @ surface.points)
    plain *= np.sqrt((wanted @ goals**2 + 1e-3) / (own @ plain**2 + 1e-3))
    moved = (START * (guess - middle) / radius + (1 - START) * plain).astype(np.float32)
    start = moved
    origin = np.linalg.lstsq(features[:, :3], start)[0]

    for reach in REACHES:
        distances = (moved**2).sum(1)[:, None] - 2 * moved @ goals.T + (goals**2).sum(1)
        plan = _transport(likeness - 0.05 * distances / reach**2, own, wanted)
        sent = plan.sum(axis=1) + 1e-30
        aims = plan @ goals / sent[:, None]
        blur = np.maximum(plan @ (goals**2).sum(1) / sent - (aims**2).sum(1), 0)
        weighted = features.T * (sent / (0.02 + blur) / (sent / (0.02 + blur)).sum())
        normal = weighted @ features + STIFFNESS * np.eye(len(weighted))
        bend = np.linalg.solve(normal, weighted @ (aims - start))
        bend[:3] += origin
        moved = (features @ bend).astype(np.float32)
    return lambda points: basis(points) @ bend * radius + middle


def hidden(surface: Surface, points: Array, graph: Graph, scores: Array, box: Box) -> Array:
    """Whether the image lacks what lies round each of the example's `points`."""
    distances = np.square(points[:, None] - surface.points).sum(axis=2)
    distances -= distances.min(axis=1, keepdims=True)
    near = np.exp(-distances / (2 * (0.15 * carry.radius(surface.points)) ** 2)) * surface.presence
    shown = _shown(surface.attributes @ surface_of(graph, scores, box).attributes.T)
    return np.asarray(near @ shown < COVERED * near.sum(axis=1))


def _shown(likeness: Array) -> Array:
    """(k,) from 0 to 1, whether each of the surface's tiles is what some tile is most like."""
    return np.asarray(np.interp((likeness - likeness.max(axis=0)).max(axis=1), SHOWN, (0, 1)))


def _transport(gains: Array, source: Array, target: Array) -> Array:
    """The plan of unbalanced optimal transport, by Sinkhorn's iteration."""
    kernel = np.exp(np.maximum((gains - gains.max()) / TEMPERATURE, -60), dtype=np.float64)
    kernel *= np.outer(source, target)
    columns = np.ones(len(target))
    for _ in range(8):
        rows = (source / (kernel @ columns)) ** BALANCE
        columns = (target / (rows @ kernel)) ** BALANCE
    return np.asarray(rows[:, None] * kernel * columns)


def _basis(points: Array) -> Callable[[Array], Array]:
    """Features in which ridge regression is an affine map plus a smooth Gaussian process."""
    middle, radius = points.mean(axis=0), carry.radius(points)
    knots = (points[carry.spread(points, np.ones(len(points)), 24)] - middle) / radius

    def bumps(places: Array) -> Array:
        return np.exp(-np.square(places[:, None] - knots).sum(axis=2) / (2 * BEND**2))

    values, vectors = np.linalg.eigh(bumps(knots))
    whitening = vectors / np.sqrt(np.abs(values) + 1e-3)

    def features(where: Array) -> Array:
        places = (where - middle) / radius
        return np.column_stack([np.full(len(places), 10), 3 * places, bumps(places) @ whitening])

    return features
