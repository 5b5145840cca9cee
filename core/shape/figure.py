"""Redraw an image's object alone, at a standard place and size."""

from dataclasses import dataclass

import cv2
import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.picture import Picture
from partgraph.core.shape.backdrop import separate, shrink

SIDE = 64
"""The canvas, in pixels. Larger shows finer parts, and costs time and index size squared."""
CENTRE = (SIDE - 1) / 2
RADIUS = 0.245 * SIDE
"""The figure's root-mean-square radius on the canvas: a bar's ends just fit."""
SURVEY_SIDE = 192
"""The backdrop is told from the figure at no more than this many pixels a side."""
FLAT = 0.8
"""More than this share of a silhouette has the same level."""


@dataclass(frozen=True)
class Figure:
    """An object alone on the canvas.

    Attributes:
        canvas: (SIDE, SIDE, 4) uint8 RGBA, colours premultiplied by the figure's opacity.
        frame: x, y and zoom: canvas pixel p lies at (x, y) + zoom (p - CENTRE) in the original.
        on_light: Whether the backdrop was light.
    """

    canvas: Array
    frame: Array
    on_light: bool


def find_figure(picture: Picture, mask: Array | None = None) -> Figure:
    """The object of `picture`. A blank picture leaves the canvas empty.

    Args:
        mask: Non-zero on the object, at any resolution. Without it the object is what differs
            from the picture's border.
    """
    pixels, on_light = picture.pixels, False
    if mask is None:
        window = np.s_[0:, 0:]
        opacity, on_light = separate(shrink(pixels, SURVEY_SIDE))
        closer = _window(opacity, pixels.shape)
        small = max(pixels[closer].shape) < 0.5 * max(pixels.shape)
        if small and opacity.any() and opacity.shape != pixels.shape[:2]:
            window, (opacity, _) = closer, separate(shrink(pixels[closer], SURVEY_SIDE))
    else:
        solid = (mask != 0).astype(np.uint8) * np.uint8(255)
        solid = cv2.resize(solid, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
        window = _window(solid, pixels.shape)
        opacity = shrink(solid[window], SURVEY_SIDE) / np.float32(255)
    if opacity.sum() < 4:
        return Figure(np.zeros((SIDE, SIDE, 4), np.uint8), np.array([0.0, 0.0, 1.0]), False)
    crop = pixels[window]
    canvas, (x, y), zoom = _redraw(shrink(crop, SURVEY_SIDE), opacity)
    step = np.divide(crop.shape[1::-1], opacity.shape[::-1])
    original = np.divide(picture.size, pixels.shape[1::-1])
    centre = ((x + 0.5, y + 0.5) * step + (window[1].start, window[0].start)) * original
    return Figure(canvas, np.array([*centre, zoom * (step * original).mean()]), on_light)


def negative(canvas: Array) -> Array:
    """The same figure with light and dark exchanged."""
    opacity = canvas[..., 3:]
    return np.concatenate([opacity - np.minimum(canvas[..., :3], opacity), opacity], axis=-1)


def is_silhouette(canvas: Array) -> bool:
    """Whether the figure is all one grey, and so has only its outline to show."""
    # The rim is mixed with the backdrop.
    solid = canvas[cv2.erode(canvas[..., 3], np.ones((3, 3), np.uint8)) > 250][:, :3]
    return bool(len(solid) > SIDE // 2 and (abs(solid - np.median(solid)) <= 1).mean() > FLAT)


def _window(opacity: Array, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The figure's bounds with a margin, in an image of `shape`."""
    x, y, width, height = cv2.boundingRect((opacity > 0).astype(np.uint8))
    margin, zoom = 2 + 0.15 * max(width, height), shape[1] / opacity.shape[1]
    left, top = max(int((x - margin) * zoom), 0), max(int((y - margin) * zoom), 0)
    right, bottom = int((x + width + margin) * zoom), int((y + height + margin) * zoom)
    return slice(top, bottom + 1), slice(left, right + 1)


def _redraw(pixels: Array, opacity: Array) -> tuple[Array, tuple[float, float], float]:
    """The canvas, the figure's centroid, and how many of `pixels` a canvas pixel spans."""
    moments = cv2.moments(np.pad(opacity, (0, 2)))  # OpenCV takes two columns for a contour.
    mass = moments["m00"]
    x, y = moments["m10"] / mass, moments["m01"] / mass
    zoom = np.sqrt((moments["mu20"] + moments["mu02"]) / mass + 1 / 6) / RADIUS
    layers = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA) * opacity[..., None]
    layers = cv2.GaussianBlur(layers, (0, 0), 0.45 * zoom, borderType=cv2.BORDER_CONSTANT)
    matrix = np.array([[zoom, 0, x - zoom * CENTRE], [0, zoom, y - zoom * CENTRE]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    canvas = cv2.warpAffine(layers, matrix, (SIDE, SIDE), flags=flags)
    # Thin strokes would otherwise fade as they shrink.
    gain = 255 / max(float(canvas[..., 3].max()), 1e-3)
    return cv2.convertScaleAbs(canvas, alpha=gain), (x, y), float(zoom)
