"""Blob graphs and their correspondences, drawn with Pillow."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from partgraph.core.shape.figure import SIDE
from partgraph.core.shape.matches import centres
from partgraph.core.shape.nodes import ANGLE, LENGTH, MAX_NODES, WIDTH
from partgraph.data.files.names import printable
from partgraph.data.recognition.matches import GalleryMatch
from partgraph.data.recognition.shapes import Portrait
from partgraph.data.report.drawing import INK, contact_sheet, part_colours

CELL, CAPTION = 512, 48
"""Drawn at this size and then halved, since Pillow draws no smooth edges."""
_CIRCLE = np.linspace(0, 2 * np.pi, 41)
_COLOURS = part_colours(MAX_NODES)


def draw_portraits(portraits: Sequence[Portrait], captions: Sequence[str]) -> Image.Image:
    """Each graph on its picture."""
    colours = dict(enumerate(_COLOURS))
    cells = zip(portraits, captions, strict=True)
    drawn = [_cell(portrait, colours, caption).reduce(2) for portrait, caption in cells]
    return contact_sheet(drawn, 4, CELL // 2)


def draw_recognition(
    file: str, portrait: Portrait, matches: Sequence[GalleryMatch], top: int
) -> Image.Image:
    """The query, then its best matches, with lines to the best one's corresponding nodes."""
    matches = matches[:top]
    sheet = Image.new("RGB", (CELL * (top + 1), CELL + CAPTION), INK)
    sheet.paste(_cell(portrait, dict(enumerate(_COLOURS)), file))
    for column, match in enumerate(matches, 1):
        colours = {m: _COLOURS[q] for q, m in match.pairs.tolist()}
        caption = f"{match.object}  {match.score:.3f}  {match.rotation:.0f}\N{DEGREE SIGN}"
        sheet.paste(_cell(match.portrait, colours, caption), (CELL * column, 0))
    pen = ImageDraw.Draw(sheet, "RGBA")
    for match in matches[:1]:
        ours, theirs = _placed(portrait), _placed(match.portrait) + CELL
        for q, m in match.pairs.tolist():
            ends = ours[q].real, ours[q].imag, theirs[m].real, theirs[m].imag
            pen.line(list(map(float, ends)), _COLOURS[q] + "80", 2)
    return sheet.reduce(2)


def _placed(portrait: Portrait) -> np.ndarray:
    return (centres(portrait.nodes) + 0.5 + 0.5j) * CELL / SIDE


def _cell(portrait: Portrait, colours: Mapping[int, str], caption: str) -> Image.Image:
    cell = Image.new("RGB", (CELL, CELL + CAPTION), INK)
    preview = Image.open(io.BytesIO(portrait.preview.tobytes()), formats=["JPEG"])
    cell.paste(preview.resize((CELL, CELL), Image.Resampling.BICUBIC))
    pen = ImageDraw.Draw(cell, "RGBA")
    for index, (node, centre) in enumerate(zip(portrait.nodes, _placed(portrait), strict=True)):
        outline = node[LENGTH] * np.cos(_CIRCLE) + 1j * node[WIDTH] * np.sin(_CIRCLE)
        outline = centre + outline * np.exp(1j * node[ANGLE]) * CELL / SIDE
        pen.line(outline.view(float).tolist(), colours.get(index, "#ffffff50"), 3)
    font = ImageFont.load_default(CAPTION // 2)
    pen.text((12, CELL + CAPTION / 2), printable(caption), "white", font, "lm")
    return cell
