"""Tell an object from its surroundings when there is no mask, taking the border as backdrop."""

import cv2
import numpy as np

from partgraph.core.arrays import Array

MIN_CONTRAST = 0.03
"""An image whose colours span less than this share of the range is blank."""
FAINTEST = 0.06
"""The least difference from a plain backdrop that is figure, as a share of the contrast."""
PLAIN_SHARE = 0.8
"""How much of the border, corners counting most, must be one colour for a plain backdrop."""
CUT_SHARE, CUT_SIDE = 0.75, 96
"""Other images are cut at this share of their size, down to this side: it is the slowest step."""
CUT_ROUNDS = 2
SPECK = 0.05
"""Pieces smaller than this share of the largest would only pull the centre and radius away."""


def shrink(pixels: Array, side: int) -> Array:
    """`pixels` with no more than `side` of them each way."""
    height, width = pixels.shape[:2]
    factor = side / max(height, width)
    if factor >= 1:
        return pixels
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def separate(pixels: Array) -> tuple[Array, bool]:
    """Each pixel's opacity from 0 to 1, and whether the object lies on a plain light backdrop."""
    colours = cv2.GaussianBlur(pixels.astype(np.float32) / 255, (3, 3), 0.6)
    typical = np.median(border(colours), axis=0)
    offsets = cv2.absdiff(colours, (*map(float, typical), 0.0))  # type: ignore[call-overload]
    distances = np.maximum(np.maximum(offsets[..., 0], offsets[..., 1]), offsets[..., 2])
    contrast = float(distances.max())
    if contrast < MIN_CONTRAST:
        return np.zeros_like(distances), False
    rim, faintest = border(distances), FAINTEST * contrast
    if (rim < faintest).mean() > PLAIN_SHARE:
        faintest = max(faintest, 4 * float(np.median(rim)))
        return _without_specks(np.clip(distances / faintest - 1, 0, 1)), bool(typical.mean() > 0.5)
    cut = _without_specks(_cut(shrink(pixels, max(CUT_SIDE, int(CUT_SHARE * max(pixels.shape))))))
    return cv2.resize(cut, pixels.shape[1::-1]), False


def border(image: Array) -> Array:
    """Border samples. Corners count for more, because a tightly cropped object covers them last."""
    sides = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    corners = image[[0, 0, -1, -1], [0, -1, 0, -1]]
    return np.concatenate([sides, np.repeat(corners, len(sides) // 4, axis=0)])


def _cut(pixels: Array) -> Array:
    """GrabCut (Rother et al., 2004) from the middle against the border; failing that, all."""
    height, width = pixels.shape[:2]
    if min(height, width) < 16:
        return np.ones((height, width), np.float32)
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]  # type: ignore[misc]
    labels = np.full((height, width), cv2.GC_BGD, np.uint8)
    labels[2:-2, 2:-2] = np.where(x * x + y * y < 0.5, cv2.GC_PR_FGD, cv2.GC_PR_BGD)[2:-2, 2:-2]
    cv2.setRNGSeed(1)  # This thread's only; it seeds the colour models.
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(pixels, labels, (0, 0, 0, 0), *models, CUT_ROUNDS, cv2.GC_INIT_WITH_MASK)
    inside = labels == cv2.GC_PR_FGD
    return np.asarray(inside if inside.mean() > 0.01 else np.ones_like(inside), np.float32)


def _without_specks(opacity: Array) -> Array:
    _, pieces = cv2.connectedComponents((opacity > 0).astype(np.uint8))
    masses = np.bincount(pieces.ravel(), opacity.ravel())
    return np.asarray(opacity * (masses >= SPECK * masses.max())[pieces], np.float32)
