"""Results drawn on their images. The pictures show themselves in a notebook."""

import colorsys
import contextlib
import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import UNLABELLED, VISIBLE, Detection
from partgraph.core.mask import Mask
from partgraph.core.picture import Picture
from partgraph.data.annotations.labels import Category, flagged
from partgraph.data.files.names import printable
from partgraph.data.inputs.images import as_picture

INK = "#10151c"

CROWD = 30
"""With more objects than this in an image, they get no labels or parts, which would hide them."""

TINY = 0.08
"""Nor does a box whose mean side is under this share of its image's longer side."""

_CLASS_COLOURS = (
    *("#3dff9a", "#ff5fc8", "#ffd83d", "#4dc3ff", "#ff8a3d"),
    *("#b48cff", "#ff5a5a", "#c0f030", "#30f0e8", "#d9b38c"),
)
_FEW = 4  # Up to this many objects get large labels.
_CLOSE_UP = 0.3  # A pattern that spans less than this share of its image is shown enlarged.
_CLOSE_UP_SIDE = 640
_LEGEND_ROWS = 12
_LINE = 1.25  # A label's height over its font's size.
_OVERSAMPLE = 2  # Pillow draws no smooth edges by itself.


def _spread_colour(number: int) -> str:
    golden = (math.sqrt(5) - 1) / 2
    colour = colorsys.hsv_to_rgb(number * golden % 1, 0.78 - 0.2 * (number % 2), 1)
    return "#" + bytes(round(255 * value) for value in colour).hex()


def part_colours(count: int) -> list[str]:
    """A colour for each part, the same in every picture and report."""
    return [_spread_colour(number) for number in range(count)]


def class_colour(number: int) -> str:
    """The colour of a class, by its place in the list, the same in every picture and report."""
    return _CLASS_COLOURS[number] if number < len(_CLASS_COLOURS) else _spread_colour(number)


def is_tiny(box: Box, size: tuple[int, int]) -> bool:
    """Whether a box is too small, in an image of this size, to bear a label and parts."""
    return boxes.area(box) < (TINY * max(size)) ** 2


def close_up(layout: Array, box: Box | None, size: tuple[int, int]) -> Box | None:
    """The region to show of a pattern that is small in its image; None if it is not."""
    points = np.vstack([layout, *(boxes.corners(box) if box else ())])
    span = float(np.ptp(points, axis=0).max()) if len(points) else 0
    if not 0 < span < _CLOSE_UP * max(size):
        return None
    sides = np.minimum(np.multiply(span, (2.2, 1.65)), size)
    low = np.clip(boxes.centre(boxes.extent(points)) - sides / 2, 0, size - sides)
    return boxes.from_corners(low, low + sides)


def neighbours(layout: Array) -> list[tuple[int, int]]:
    """Pairs of parts with no other between them (the Gabriel graph): a mesh that can be read."""
    squares = ((layout[:, None] - layout) ** 2).sum(axis=2)
    pairs = []
    for s, row in enumerate(squares):
        between = (row + squares <= row[:, None] * 1.01) & (row > 0) & (squares > 0)
        clear = ~between.any(axis=1)
        pairs += [(s, int(t)) for t in np.flatnonzero(clear) if t > s]
    return pairs


def draw_detections(
    image: Any,
    detections: Sequence[Detection],
    categories: Sequence[Category] = (),
    parts: bool = True,
) -> Image.Image:
    """Masks, boxes, labels, points and parts on a picture or an array. Hidden points are hollow.

    Each class has a colour, and the user's own marks have a white frame. Where some boxes have
    no room for their class's name, a legend gives it.

    Args:
        categories: All classes, in the order that decides their colours. By default those found.
    """
    picture = as_picture(image, None)
    pen, few, crowded = _Pen(picture), len(detections) <= _FEW, len(detections) > CROWD
    found = Counter(one.category for one in detections)
    point_names = {category.name: category.point_names for category in categories}
    names = dict.fromkeys([*point_names, *sorted(found)])
    colours = {name: class_colour(number) for number, name in enumerate(names)}
    objects = [(one, crowded or is_tiny(one.box, picture.size)) for one in detections]
    for one in reversed(detections):
        if one.mask:
            pen.mask(one.mask, colours[one.category])
    for one, plain in reversed(objects):  # The best lie on top.
        if parts and not plain:
            pen.parts(one.parts, 2.6 if few else 1.6)
        pen.box(one.box, colours[one.category], one.source == "user", thin=plain)
    named, size = 0, 13 if few else 7
    for one in (one for one, plain in objects if not plain):
        score = "marked" if one.source == "user" else f"{one.score:.2f}"
        full = f"{_short(one.category)} {score}"
        with_name = len(colours) > 1 and (few or pen.fits(one.box, full, size))
        drawn = pen.label(one.box, full if with_name else score, colours[one.category], size)
        named += drawn and with_name
    for one, plain in objects:
        pen.points(one.points, () if plain else point_names.get(one.category, ()), small=plain)
    if len(colours) > 1 and named < len(detections):
        pen.legend([(f"{_short(n)} {k:,}", colours[n]) for n, k in found.most_common(_LEGEND_ROWS)])
    return pen.finish()


def _short(name: str) -> str:
    return printable(name if len(name) <= 24 else f"{name[:23]}…")


def draw_pattern(
    image: Any,
    layout: Array,
    box: Box | None = None,
    points: Array | None = None,
    point_names: Sequence[str] = (),
    colour: str = _CLASS_COLOURS[0],
) -> Image.Image:
    """The parts at their (m, 2) `layout` on the template, joined to their neighbours.

    Of an image in which the pattern is small, only the region round it is shown.
    """
    picture = as_picture(image, None)
    pen = _Pen(picture, close_up(layout, box, picture.size))
    for s, t in neighbours(layout):
        pen.line(layout[s], layout[t])
    pen.parts(flagged(layout))
    if box is not None:
        pen.box(box, colour)
    if points is not None:
        pen.points(flagged(points), point_names)
    return pen.finish()


def contact_sheet(images: Sequence[Image.Image], columns: int = 4, side: int = 400) -> Image.Image:
    """The images in rows, each shrunk to fit a cell `side` pixels wide."""
    gap = max(2, side // 60)
    cells = [image.copy() for image in images]
    for cell in cells:
        cell.thumbnail((side, side), Image.Resampling.LANCZOS)
    columns = max(1, min(columns, len(cells)))
    step_x, step_y = side + gap, max((cell.height for cell in cells), default=side) + gap
    size = columns * step_x - gap, max(1, math.ceil(len(cells) / columns)) * step_y - gap
    sheet = Image.new("RGB", size, "white")
    for number, cell in enumerate(cells):
        row, column = divmod(number, columns)
        margins = (side - cell.width) // 2, (step_y - gap - cell.height) // 2
        sheet.paste(cell, (column * step_x + margins[0], row * step_y + margins[1]))
    return sheet


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """A font of the system's if there is one: Pillow's own has no accents."""
    for name in ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf"):
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


class _Pen:
    """Draws in the original's coordinates, with marks in proportion to the picture."""

    def __init__(self, picture: Picture, region: Box | None = None) -> None:
        """`region` is the part of the picture to enlarge and draw on, if not all of it."""
        self._image = Image.fromarray(picture.pixels)
        self._origin, sides = np.reshape(region or (0, 0, *picture.size), (2, 2))
        if region:
            shrink = np.divide(self._image.size, picture.size)
            corners = np.clip(np.array(boxes.corners(region)) * shrink, 0, self._image.size)
            width, height = np.ceil(sides / sides.max() * _CLOSE_UP_SIDE).astype(int).tolist()
            self._image = self._image.resize((width, height), box=tuple(corners.ravel()))
        size = _OVERSAMPLE * self._image.width, _OVERSAMPLE * self._image.height
        self._layer = Image.new("RGBA", size)
        self._draw = ImageDraw.Draw(self._layer)
        self._scale = np.divide(size, sides)
        self._unit = max(2.0, max(size) / 420)
        self._labels: list[Box] = []

    def _at(self, point: Any) -> tuple[float, float]:
        x, y = (point - self._origin) * self._scale
        return x, y

    def line(self, start: Array, end: Array) -> None:
        self._draw.line([self._at(start), self._at(end)], "#ffffffc0", round(0.7 * self._unit))

    def mask(self, mask: Mask, colour: str) -> None:
        """A tint with a solid edge."""
        from scipy.ndimage import minimum_filter

        window = mask.window()
        if not window.pixels.size:
            return
        corner = np.array([window.left, window.top])
        low, high = np.rint([self._at(corner), self._at(corner + window.pixels.shape[::-1])])
        (left, top), (width, height) = low.astype(int), np.maximum(high - low, 1).astype(int)
        shape = Image.fromarray(window.pixels * np.uint8(255)).resize((width, height))
        pixels = np.asarray(shape) > 127
        inside = minimum_filter(pixels, 2 * round(0.5 * self._unit) + 1, mode="constant")
        for part, opacity in ((inside, "58"), (pixels & ~inside, "ff")):
            self._layer.paste(colour + opacity, (int(left), int(top)), Image.fromarray(part))

    def box(self, box: Box, colour: str, framed: bool = False, thin: bool = False) -> None:
        corners = np.ravel([self._at(corner) for corner in boxes.corners(box)])
        width = max(_OVERSAMPLE, round((0.6 if thin else 1.8) * self._unit))
        if framed:
            outwards = np.array([-1, -1, 1, 1])
            self._draw.rectangle(tuple(corners + outwards * (width + 2)), None, INK, width + 2)
            self._draw.rectangle(tuple(corners + outwards * (width + 1)), None, "white", width)
        self._draw.rectangle(tuple(corners), None, colour, width)

    def fits(self, box: Box, text: str, size: float) -> bool:
        """Whether a label is little wider than its box."""
        return bool(self._width(text, size) <= 1.3 * box[2] * self._scale[0])

    def label(self, box: Box, text: str, colour: str, size: float) -> bool:
        """Write over a box, unless that would cover an earlier label. Says whether it did."""
        left, top = self._at(box[:2])
        width, height = self._width(text, size), _LINE * size * self._unit
        place = max(0, min(left, self._layer.width - width)), max(0, top - height), width, height
        if any(boxes.intersection(place, other) for other in self._labels):
            return False
        self._labels.append(place)
        self._tag(*place[:2], text, colour, size)
        return True

    def legend(self, rows: Sequence[tuple[str, str]], size: float = 8) -> None:
        for row, (text, colour) in enumerate(rows):
            self._tag(0, _LINE * size * self._unit * row, text, colour, size)

    def _width(self, text: str, size: float) -> float:
        return _font(round(size * self._unit)).getlength(text) + size * self._unit / 2

    def _tag(self, left: float, top: float, text: str, colour: str, size: float) -> None:
        em = size * self._unit
        self._draw.rectangle((left, top, left + self._width(text, size), top + _LINE * em), colour)
        self._draw.text((left + em / 4, top + _LINE * em / 2), text, INK, _font(round(em)), "lm")

    def parts(self, rows: Array, radius: float = 2.6) -> None:
        for (x, y, flag), colour in zip(rows, part_colours(len(rows)), strict=True):
            if flag == VISIBLE:
                outline = round(0.2 * radius * self._unit)
                self._draw.circle(self._at((x, y)), radius * self._unit, colour, INK, outline)

    def points(self, rows: Array, names: Sequence[str], small: bool = False) -> None:
        unit, font = self._unit * (0.35 if small else 1), _font(round(10 * self._unit))
        for number, (x, y, flag) in enumerate(rows):
            if flag == UNLABELLED:
                continue
            x, y = self._at((x, y))
            fill, outline = ("white", INK) if flag == VISIBLE else (None, "white")
            self._draw.circle((x, y), 4 * unit, fill, outline, round(1.2 * unit))
            if number < len(names):
                name, place = printable(names[number]), (x + 6 * unit, y)
                outlined: dict[str, Any] = {"stroke_width": round(unit), "stroke_fill": INK}
                self._draw.text(place, name, "white", font, "lm", **outlined)

    def finish(self) -> Image.Image:
        layer = self._layer.reduce(_OVERSAMPLE)
        self._image.paste(layer, mask=layer)
        return self._image
