"""Drawn objects with known poses, and random blob graphs."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from PIL import Image

from partgraph.core.picture import Picture
from partgraph.core.shape import nodes as columns
from partgraph.core.shape.graph import blob_graph


def creature(seed, azimuth=0.0, side=128, silhouette=False):
    """A body with limbs and spots, light on black. Its parts swing round with `azimuth`."""
    random = np.random.default_rng(seed)
    pixels = np.zeros((512, 512, 3), np.uint8)

    def colour(low, high):
        drawn = random.integers(low, high, 3).tolist()
        return (255, 255, 255) if silhouette else drawn

    def place(radius):
        around, up = random.uniform(0, 2 * np.pi, 2)
        x = radius * np.cos(up) * np.cos(around + np.radians(azimuth))
        return round(256 + x), round(256 + radius * np.sin(up))

    for _ in range(5):
        end = place(random.uniform(130, 190))
        cv2.line(pixels, (256, 256), end, colour(130, 256), int(random.integers(24, 44)))
    cv2.circle(pixels, (256, 256), int(random.integers(60, 85)), colour(150, 256), -1)
    for _ in range(3):
        cv2.circle(pixels, place(42), int(random.integers(12, 20)), colour(50, 120), -1)
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def moved(pixels, degrees, scale, side=300):
    """`pixels` turned counter-clockwise and scaled, off centre; and the matrix that does it."""
    centre = (pixels.shape[1] - 1) / 2, (pixels.shape[0] - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, degrees, scale)
    matrix[:, 2] += np.array([0.55, 0.47]) * side - centre
    return cv2.warpAffine(pixels, matrix, (side, side)), matrix


def graph_of(pixels, mask=None):
    return blob_graph(Picture.of(np.ascontiguousarray(pixels)), mask)


@cache
def creatures(count=12, silhouette=False):
    return [graph_of(creature(seed, silhouette=silhouette)) for seed in range(count)]


def node(x, y, length, width=None, angle=0.0, strength=1.0):
    """One row of a node table: a ridge if it has a `width`."""
    row = np.zeros(columns.COLUMNS)
    row[[columns.X, columns.Y, columns.ANGLE, columns.STRENGTH]] = x, y, angle, strength
    row[[columns.LENGTH, columns.WIDTH, columns.SIGMA]] = length, width or length, width or length
    row[[columns.POLARITY, columns.IS_RIDGE]] = 1, width is not None
    return row


def random_graph(seed):
    """From 1 to 24 nodes that overlap at random."""
    random = np.random.default_rng(seed)
    widths = np.sort(np.exp(random.uniform(0, 2.4, random.integers(1, columns.MAX_NODES + 1))))
    rows = [
        node(*random.uniform(8, 56, 2), w * random.uniform(1, 2), w, *random.uniform(0.5, 3, 2))
        for w in widths[::-1]
    ]
    return replace(creatures()[0], nodes=np.array(rows, np.float32))


def write_gallery(folder, objects=3, azimuths=(0, 15, 30, 45), side=96):
    """A folder an object. Returns the text of a table that labels the images with their poses."""
    lines = ["file,object,category,azimuth,elevation"]
    for seed in range(objects):
        (folder / f"thing{seed}").mkdir(parents=True)
        for azimuth in azimuths:
            name = f"thing{seed}/{azimuth:03}.png"
            Image.fromarray(creature(seed, azimuth, side)).save(folder / name)
            lines.append(f"{name},thing{seed},kind{seed // 2},{azimuth},0")
    return "\n".join(lines) + "\n"


def clutter(height, width):
    """Dim patches of many colours."""
    patches = np.random.default_rng(0).integers(0, 110, (height // 12, width // 12, 3), np.uint8)
    return cv2.resize(patches, (width, height), interpolation=cv2.INTER_NEAREST)


def laid(pixels, background, degrees, scale, centre, on_mat=False):
    """A creature on `background`, perhaps with its black square; and the matrix that moves it."""
    middle = (len(pixels) - 1) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), degrees, scale)
    matrix[:, 2] += np.subtract(centre, middle)
    layers = np.dstack([pixels, np.uint8(255) * (on_mat | (pixels.max(axis=2) > 45))])
    layers = cv2.warpAffine(layers, matrix, background.shape[1::-1])
    return np.where(layers[..., 3:] > 127, layers[..., :3], background), matrix
