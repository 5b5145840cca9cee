"""Regions of an image that may be an object, from several hierarchies over its superpixels.

This is selective search (Uijlings et al., 2013), with the strength of boundaries as a further rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape.backdrop import SPECK
from partgraph.core.shape.colours import colour_bins

SEGMENT_SCALE, MIN_SEGMENT = 40, 20
"""Felzenszwalb and Huttenlocher's k, and the smallest superpixel. Less follows thinner parts."""
FULL_EDGE = 12.0
"""A step of this many CIELAB units counts half as much as the strongest."""
RULES = (1, 0, 0.5, 0.5), (0, 1, 1, 1), (2, 1, 1, 1), (1, 0, 2, 1)
"""The weights of each hierarchy: see `grouped`. They fail on different objects."""
MATS = 4
"""How many of the largest pieces' colours are tried as a backdrop."""
MAT_RIM = 0.6
"""The share of a mat's outline that must have its colour, and lie within the image."""
SAME_COLOUR = 6.0
"""Pieces within so many CIELAB units belong to one backdrop."""
MIN_AREA = 0.005
"""Of a region, by default, as a share of the image."""
MAX_RIM = 0.3
"""The share of a region's outline that may be the image's border."""


def lab(pixels: Array) -> Array:
    """float32 CIELAB."""
    return cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


@dataclass(frozen=True)
class Superpixels:
    """An image in n small pieces.

    Attributes:
        labels: (height, width) each pixel's piece.
        areas: (n,) in pixels.
        lengths: (n, n) of the boundary between two pieces.
        strengths: (n, n) the sum of edge strengths, each from 0 to 1, along that boundary.
        rims: (n,) how much of the image's border each one holds.
    """

    labels: Array
    areas: Array
    lengths: Array
    strengths: Array
    rims: Array

    @classmethod
    def of(cls, pixels: Array) -> "Superpixels":
        """Of RGB pixels."""
        from skimage.segmentation import felzenszwalb

        colours = lab(pixels)
        labels = felzenszwalb(colours / 100, SEGMENT_SCALE, 0.5, MIN_SEGMENT)
        count = int(labels.max()) + 1
        lengths, strengths = np.zeros((2, count * count))
        for ids, image in ((labels, colours), (labels.T, colours.transpose(1, 0, 2))):
            image = np.pad(image, [(1, 1), (0, 0), (0, 0)], "edge")
            y, x = np.nonzero(ids[1:] != ids[:-1])
            steps = np.linalg.norm(image[y + 3, x] - image[y, x], axis=1)
            pairs = ids[y, x] * count + ids[y + 1, x]
            lengths += np.bincount(pairs, minlength=count * count)
            strengths += np.bincount(pairs, steps / (steps + FULL_EDGE), count * count)
        lengths, strengths = lengths.reshape(count, -1), strengths.reshape(count, -1)
        rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        areas, rims = np.bincount(labels.ravel()), np.bincount(rim, minlength=count)
        return cls(labels, areas, lengths + lengths.T, strengths + strengths.T, rims)

    def histograms(self, bins: Array) -> Array:
        """(n, bins) how many of each piece's pixels are in each of the (height, width) `bins`."""
        count = int(bins.max()) + 1
        cells = np.bincount((self.labels * count + bins).ravel(), minlength=len(self.areas) * count)
        return cells.reshape(-1, count).astype(np.float32)

    def outlines(self, members: Array) -> tuple[Array, Array, Array]:
        """Of (k, n) regions: the outline's length, its mean strength, and its share of border."""
        inside, rims = members.astype(float), members @ self.rims
        lengths = ((inside @ self.lengths) * ~members).sum(axis=1) + rims + 1e-9
        return lengths, ((inside @ self.strengths) * ~members).sum(axis=1) / lengths, rims / lengths

    def covered(self, opacity: Array) -> Array:
        """(n,) whether most of each piece lies under a (height, width) opacity from 0 to 1."""
        return np.asarray(np.bincount(self.labels.ravel(), opacity.ravel()) > self.areas / 2)


def propose(pixels: Array, pieces: Superpixels, min_area: float = MIN_AREA) -> Array:
    """(k, n) the pieces of each distinct region that is large enough, and mostly in the image."""
    bins = colour_bins(pixels, levels=6, hues=11)
    histograms = pieces.histograms(np.unique(bins, return_inverse=True)[1])
    hierarchies = [grouped(pieces, histograms, rule) for rule in RULES]
    members = np.vstack([np.eye(len(histograms), dtype=bool), *hierarchies])
    members = members[members @ pieces.areas > min_area * pieces.labels.size]
    members = members[np.unique(np.packbits(members, axis=1), axis=0, return_index=True)[1]]
    return np.asarray(members[pieces.outlines(members)[2] < MAX_RIM])


def mats(pixels: Array, pieces: Superpixels, min_area: float) -> Iterator[tuple[Array, Array]]:
    """Each large area of one colour on which something lies: its hull, as uint8, and its colour."""
    sums = [np.bincount(pieces.labels.ravel(), one.ravel()) for one in cv2.split(lab(pixels))]
    colours, left = np.transpose(sums / pieces.areas), pieces.areas.copy()
    for _ in range(MATS):
        alike = np.linalg.norm(colours - colours[left.argmax()], axis=1) < SAME_COLOUR
        left[alike] = 0
        # The object may cut its mat in pieces, and their hull joins them.
        mat = (alike & (pieces.areas >= SPECK * pieces.areas[alike].max()))[pieces.labels]
        corners = cv2.convexHull(cv2.findNonZero(mat.astype(np.uint8)))
        hull = cv2.fillConvexPoly(np.zeros(mat.shape, np.uint8), corners, (255,))
        hull = cv2.erode(hull, np.ones((3, 3), np.uint8))
        rim = hull > cv2.erode(hull, np.ones((3, 3), np.uint8), borderValue=(0,))
        inner = np.count_nonzero((rim & mat)[1:-1, 1:-1])
        if inner > MAT_RIM * rim.sum() and np.count_nonzero(hull[~mat]) > min_area * mat.size:
            yield hull, np.median(pixels[mat], axis=0).astype(np.uint8)
        if not left.any():
            return


def grouped(pieces: Superpixels, histograms: Array, weights: tuple[float, ...]) -> Array:
    """(n - 1, n) which pieces are in each region, as the most alike neighbours are joined in turn.

    Args:
        weights: Of a weak boundary, shared colours, small size, and one's wrapping the other.
    """
    members = np.eye(2 * len(histograms) - 1, len(histograms), dtype=bool)
    sums = pieces.lengths.copy(), pieces.strengths.copy(), pieces.areas.astype(float)
    outlines = pieces.lengths.sum(axis=1) + pieces.rims
    _join(*sums, outlines, histograms.copy(), np.array(weights, float), members)
    return members[len(histograms) :]


@kernel
def _join(
    lengths: Array,
    strengths: Array,
    areas: Array,
    outlines: Array,
    histograms: Array,
    weights: Array,
    members: Array,
) -> None:
    count, whole = len(areas), areas.sum()
    rows, likeness = np.arange(count), np.full((count, count), -9.0, np.float32)
    first, last = 0, count
    highest = np.full(count, -9.0, np.float32)
    for step in range(count - 1):
        for a in range(first, last):
            for b in range(count):
                if b != a and lengths[a, b] > 0:
                    shared, ours, theirs = 0.0, 1 / areas[a], 1 / areas[b]
                    for k in range(histograms.shape[1]):
                        shared += min(histograms[a, k] * ours, histograms[b, k] * theirs)
                    likeness[a, b] = likeness[b, a] = (
                        weights[1] * shared
                        - weights[0] * strengths[a, b] / lengths[a, b]
                        - weights[2] * np.sqrt((areas[a] + areas[b]) / whole)
                        + weights[3] * lengths[a, b] / min(outlines[a], outlines[b])
                    )
        for a in range(first, last):
            for b in range(count):
                if b == a or (step > 0 and lengths[a, b] > 0):
                    highest[b] = likeness[b].max()
        a = int(highest.argmax())
        b = int(likeness[a].argmax())
        members[count + step] = members[rows[a]] | members[rows[b]]
        rows[a], first, last = count + step, a, a + 1
        areas[a] += areas[b]
        outlines[a] += outlines[b] - 2 * lengths[a, b]
        histograms[a] += histograms[b]
        for k in range(count):
            lengths[a, k] = lengths[k, a] = lengths[a, k] + lengths[b, k]
            strengths[a, k] = strengths[k, a] = strengths[a, k] + strengths[b, k]
        for k in range(count):
            lengths[b, k] = lengths[k, b] = 0
            likeness[b, k] = likeness[k, b] = -9
        lengths[a, a], likeness[a, a], highest[b] = 0, -9, -9
