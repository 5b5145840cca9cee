"""Line segments, and the gradient histograms at their terminals (Zhang et al., 5.1.2)."""

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.features.common import patch_gradients

# Shorter segments, in working pixels, have no stable direction.
MIN_LENGTH = 8.0
# A terminal's patch is this many times as wide as its segment is long, within PATCH_LIMITS pixels.
PATCH_RATIO = 1.5
PATCH_LIMITS = (32.0, 96.0)

CELLS, BINS = 5, 4
HOG_WIDTH = 2 * CELLS * CELLS * BINS
HOG_SWAP = tuple(np.roll(np.arange(HOG_WIDTH), HOG_WIDTH // 2).tolist())
"""The column order that exchanges the two terminals (footnote 7)."""

_SAMPLES = 2 * (CELLS + 1)
# (cell, sample): each cell pools four samples, and shares two with each neighbour.
_POOL = np.array([np.roll([1] * 4 + [0] * (_SAMPLES - 4), 2 * c) for c in range(CELLS)], np.float32)


def find_segments(grey: Array, limit: int) -> Array:
    """(n, 2, 2) x and y of the ends of the longest segments, with pixel centres at integers."""
    import cv2

    found = cv2.createLineSegmentDetector().detect(grey)[0] if min(grey.shape) > 2 else None
    ends = np.zeros((0, 2, 2), np.float32) if found is None else found.reshape(-1, 2, 2)
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    longest = np.argsort(-lengths, kind="stable")[:limit]
    return np.asarray(ends[longest[lengths[longest] >= MIN_LENGTH]])


def terminal_histograms(grey: Array, ends: Array) -> Array:
    """(n, HOG_WIDTH) histograms of oriented gradients round both ends, each of unit length.

    A patch is turned to face away from its segment. It then turns with the object, and reading
    the segment backwards only exchanges the two halves.
    """
    outward = (ends - ends[:, ::-1]).reshape(-1, 2)
    lengths = np.linalg.norm(outward, axis=1, keepdims=True)
    axes = outward / lengths * np.clip(PATCH_RATIO * lengths, *PATCH_LIMITS)
    dx, dy = patch_gradients(grey, ends.reshape(-1, 2), axes, _SAMPLES)
    # With four bins over 180 degrees, the doubled angle's half-waves are the soft bins.
    magnitude = np.sqrt(dx * dx + dy * dy) + np.float32(1e-6)
    cos, sin = (dx * dx - dy * dy) / magnitude, 2 * dx * dy / magnitude
    votes = np.maximum(np.stack([cos, sin, -cos, -sin], axis=1), 0)
    cells = (_POOL @ votes @ _POOL.T).reshape(len(axes), HOG_WIDTH // 2)
    cells /= np.maximum(cells.sum(1, keepdims=True), 1e-6)
    return np.asarray(np.sqrt(cells).reshape(len(ends), HOG_WIDTH))
