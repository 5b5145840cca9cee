"""Results drawn on their images. The pictures show themselves in a notebook."""

import colorsys
import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from partgraph.core.arrays import Array, Box
from partgraph.core.detected import UNLABELLED, VISIBLE, Detection
from partgraph.data.annotations.labels import flagged
from partgraph.data.files.names import printable
from partgraph.data.inputs.images import as_picture

BOX_COLOUR = "#3dff9a"
INK = "#10151c"
_OVERSAMPLE = 2  # Pillow draws no smooth edges by itself.


def part_colours(count: int) -> list[str]:
    """A colour for each part, the same in every picture and report."""
    golden = (math.sqrt(5) - 1) / 2
    colours = [colorsys.hsv_to_rgb(n * golden % 1, 0.78 - 0.2 * (n % 2), 1) for n in range(count)]
    return ["#" + bytes(round(255 * value) for value in colour).hex() for colour in colours]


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
    image: Any, detections: Sequence[Detection], point_names: Sequence[str] = (), parts: bool = True
) -> Image.Image:
    """Boxes, scores, points and parts on a picture or an array. Hidden points are hollow."""
    pen = _Pen(image)
    for detection in detections:
        if parts:
            pen.parts(detection.parts)
        pen.box(detection.box, f"{detection.score:.2f}")
        pen.points(detection.points, point_names)
    return pen.finish()


def draw_pattern(
    image: Any,
    layout: Array,
    box: Box | None = None,
    points: Array | None = None,
    point_names: Sequence[str] = (),
) -> Image.Image:
    """The parts at their (m, 2) `layout` on the template, joined to their neighbours."""
    pen = _Pen(image)
    for s, t in neighbours(layout):
        pen.line(layout[s], layout[t])
    pen.parts(flagged(layout))
    if box is not None:
        pen.box(box, "")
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

    def __init__(self, image: Any) -> None:
        picture = as_picture(image, None)
        self._image = Image.fromarray(picture.pixels)
        size = _OVERSAMPLE * self._image.width, _OVERSAMPLE * self._image.height
        self._layer = Image.new("RGBA", size)
        self._draw = ImageDraw.Draw(self._layer)
        self._scale = np.divide(size, picture.size)
        self._unit = max(2.0, max(size) / 420)

    def line(self, start: Array, end: Array) -> None:
        ends = [*(start * self._scale), *(end * self._scale)]
        self._draw.line(ends, "#ffffffc0", round(0.7 * self._unit))

    def box(self, box: Box, label: str) -> None:
        left, top = box[:2] * self._scale
        right, bottom = np.add(box[:2], box[2:]) * self._scale
        self._draw.rectangle((left, top, right, bottom), None, BOX_COLOUR, round(1.8 * self._unit))
        if label:
            font, margin = _font(round(13 * self._unit)), 3 * self._unit
            width, height = font.getlength(label) + 2 * margin, 16 * self._unit
            left, top = max(0, left), max(0, top - height)
            self._draw.rectangle((left, top, left + width, top + height), BOX_COLOUR)
            self._draw.text((left + margin, top + height / 2), label, INK, font, "lm")

    def parts(self, rows: Array) -> None:
        for (x, y, flag), colour in zip(rows, part_colours(len(rows)), strict=True):
            if flag == VISIBLE:
                centre = tuple((x, y) * self._scale)
                self._draw.circle(centre, 2.6 * self._unit, colour, INK, round(0.5 * self._unit))

    def points(self, rows: Array, names: Sequence[str]) -> None:
        unit, font = self._unit, _font(round(10 * self._unit))
        for number, (x, y, flag) in enumerate(rows):
            if flag == UNLABELLED:
                continue
            x, y = (x, y) * self._scale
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
