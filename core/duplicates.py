"""Near-duplicates among many images, from a short signature of each."""

import numpy as np

from partgraph.core.arrays import Array

SIDE = 32
"""Of the grey thumbnail from which a signature is taken."""

FREQUENCIES = 8
"""Along each axis. More would tell more pictures apart, but lose copies that are cropped."""

LENGTH = FREQUENCIES**2

LEAF_SIZE, TREES = 256, 16
"""Images are compared within the leaves of random trees. At 100,000 images, a pair with a
similarity of 0.95 shares a leaf in one tree of three, and so is hardly ever missed by all."""

_WAVES = np.cos(np.pi / SIDE * np.outer(np.arange(FREQUENCIES), np.arange(SIDE) + 0.5))
_WAVES[0] /= np.sqrt(2)
_WEIGHTS = np.hypot(*np.mgrid[:FREQUENCIES, :FREQUENCIES])
_MIRROR = np.tile(np.array([1, -1], np.float32), LENGTH // 2)


def signature(thumbnail: Array) -> Array:
    """(LENGTH,) int8 for (SIDE, SIDE) grey levels: their lowest cosine waves. Zero if flat.

    Each wave counts by its frequency, or else any two pictures with a horizon would be alike.
    """
    waves = (_WAVES @ thumbnail @ _WAVES.T * _WEIGHTS).ravel()
    return np.rint(waves * 127 / max(np.abs(waves).max(), 1)).astype(np.int8)


def unit_vectors(signatures: Array) -> Array:
    """(n, LENGTH) rows whose dot product is the images' similarity, from -1 to 1."""
    rows = signatures.astype(np.float32)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1))


def similar_groups(vectors: Array, similarity: float, groups: Array) -> Array:
    """`groups`, joined wherever two images are this similar, as they are or mirrored.

    The time grows as n log n, also when all the images are alike.
    """
    rows, random = np.vstack([vectors, vectors * _MIRROR]), np.random.default_rng(0)
    for _ in range(TREES):
        # Each image reaches for one other group, so every tree can halve the number of groups.
        links = [np.zeros((2, 0), int)]
        for leaf in _leaves(rows, random):
            images = leaf % len(vectors)
            alike = rows[leaf] @ rows[leaf].T >= similarity
            if np.count_nonzero(alike) > np.count_nonzero(alike.diagonal()):
                alike &= groups[images, None] != groups[images]
                links.append(np.array([images, images[alike.argmax(1)]])[:, alike.any(1)])
        groups = joined(groups, *np.hstack(links))
    return groups


def _leaves(rows: Array, random: np.random.Generator) -> list[Array]:
    """The rows' indices, halved along random directions until each part is small."""
    depth = int(np.ceil(np.log2(max(1, len(rows) / LEAF_SIZE))))
    leaves = [np.arange(len(rows))]
    for along in random.standard_normal((depth, LENGTH), np.float32) @ rows.T:
        halved = (leaf[np.argpartition(along[leaf], len(leaf) // 2)] for leaf in leaves)
        leaves = [half for one in halved for half in (one[: len(one) // 2], one[len(one) // 2 :])]
    return leaves


def joined(groups: Array, first: Array, second: Array) -> Array:
    """`groups`, with those of each pair of images made one.

    A group is known by the index of its first image. Importing SciPy for this would take longer
    than a small export.
    """
    groups = groups.copy()
    while (apart := groups[first] != groups[second]).any():
        ends = groups[first[apart]], groups[second[apart]]
        np.minimum.at(groups, np.maximum(*ends), np.minimum(*ends))
        while (groups[groups] != groups).any():
            groups = groups[groups]
    return groups
