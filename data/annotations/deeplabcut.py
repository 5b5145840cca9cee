"""DeepLabCut's CSV: header rows of scorer, animal, body part and axis, then a row an image."""

import itertools
import math
import posixpath
from collections import defaultdict

from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.marked import NOT_PLACED, ImageAnnotations, marked_object, tidy
from partgraph.data.files.text import Row, find_header, records, table_lines
from partgraph.data.inputs.video import frame_name

MIN_LIKELIHOOD = 0.6
"""A predicted point under this is not placed. It is DeepLabCut's own default cut-off."""

_LANDMARKS = "single"  # The "animal" that holds points of the scene.

Columns = dict[str, dict[str, dict[str, int]]]
"""The index of a column, by animal, body part and axis."""


def is_deeplabcut(content: bytes, name: str) -> bool:
    """Whether this table has DeepLabCut's header."""
    lines = table_lines(content, name)
    try:
        return find_header(lines, name, ["bodyparts"])[2][0].casefold() == "bodyparts"
    except UnreadableFile:
        return False


def deeplabcut_annotations(content: bytes, name: str) -> list[ImageAnnotations]:
    """Labels or predictions, for one animal or several. Each animal is points with no box."""
    lines = table_lines(content, name)
    rows = records(lines, 0, find_header(lines, name, ["bodyparts"])[1], name)
    header: dict[str, list[str]] = {}
    for _, cells in rows:
        header[cells[0].casefold()] = cells
        if "coords" in header:
            break
    columns = _columns(header, name)
    first = min(n for parts in columns.values() for axes in parts.values() for n in axes.values())
    said = []
    for line, cells in rows:
        row, path = Row(name, line, {}), "/".join(filter(None, cells[:first])).replace("\\", "/")
        if any(cells[len(header["coords"]) :]):
            raise row.error("there are more cells than columns")
        if not path:
            raise row.error("the image's name is missing")
        animals = {
            animal: {part: _point(row, cells, part, axes) for part, axes in parts.items()}
            for animal, parts in columns.items()
        }
        shown = {a: own for a, own in animals.items() if any(x == x for x, _ in own.values())}
        left_out = ["a unique body part"] if shown.pop(_LANDMARKS, None) else []
        objects = [marked_object("", None, points) for points in shown.values()]
        path = frame_name(int(path)) if path.isdecimal() else path
        places = _places(name, path)
        said.append(
            ImageAnnotations("DeepLabCut", name, (path,), objects, places=places, left_out=left_out)
        )
    return said


def _columns(header: dict[str, list[str]], name: str) -> Columns:
    if not header.keys() >= {"bodyparts", "coords"}:
        raise UnreadableFile(name, "DeepLabCut's header needs a row of bodyparts, then of coords")
    columns: Columns = defaultdict(lambda: defaultdict(dict))
    levels = header.get("individuals", []), header["bodyparts"], header["coords"]
    for number, (animal, part, axis) in enumerate(itertools.zip_longest(*levels, fillvalue="")):
        if number and axis:
            if axis.casefold() in columns[animal][tidy(part)]:
                raise UnreadableFile(name, f"two columns hold the {axis} of {part}")
            columns[animal][tidy(part)][axis.casefold()] = number
    for part, axes in (pair for parts in columns.values() for pair in parts.items()):
        if not axes.keys() >= {"x", "y"} or "z" in axes:
            raise UnreadableFile(name, f"the coords of {part!r} must be x and y")
    if not columns:
        raise UnreadableFile(name, "the header names no body part")
    return columns


def _point(row: Row, cells: list[str], part: str, axes: dict[str, int]) -> tuple[float, float]:
    texts = {f"{part} {axis}": cells[n] for axis, n in axes.items() if n < len(cells)}
    own = Row(row.file, row.line, {k: text for k, text in texts.items() if text.lower() != "nan"})
    x, y, likelihood = (own.number(f"{part} {axis}") for axis in ("x", "y", "likelihood"))
    if (x is None) != (y is None):
        raise row.error(f"{part} has only one of x and y")
    unsure = (math.inf if likelihood is None else likelihood) < MIN_LIKELIHOOD
    return NOT_PLACED if x is None or y is None or unsure else (x, y)


def _places(name: str, path: str) -> tuple[str, ...]:
    """Paths start at the project, and the table lies there or beside its images."""
    folder, within = posixpath.dirname(name), posixpath.dirname(path)
    beside = posixpath.basename(folder) == posixpath.basename(within)
    return (f"{folder}/{posixpath.basename(path) if beside else path}",)
