"""DeepLabCut's CSV: header rows of scorer, animal, body part and axis, then a row an image."""

import itertools
import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from partgraph.core.detected import UNLABELLED, VISIBLE, Detection
from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.entries import point_scores
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.marked import NOT_PLACED, ImageAnnotations, marked_object, tidy
from partgraph.data.files.text import Row, find_header, records, table_lines, write_table
from partgraph.data.inputs.video import frame_name

MIN_LIKELIHOOD = 0.6
"""A predicted point under this is not placed. It is DeepLabCut's own default cut-off."""

SCORER = "partgraph"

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
        places, paths = _places(name, path), (path, path.removeprefix("labeled-data/"))
        said.append(
            ImageAnnotations("DeepLabCut", name, paths, objects, places=places, left_out=left_out)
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


def labelled_folders(names: Iterable[str], top: str) -> dict[str, str]:
    """The folder in `labeled-data` for each folder of the input, since DeepLabCut has one level.

    Args:
        top: For the images that are in no folder.
    """
    folders: dict[str, str] = {}
    taken = set()
    for folder in sorted({posixpath.dirname(name) for name in names}, key=lambda f: (not f, f)):
        last = posixpath.basename(folder) or top
        numbered = (f"{last}_{number}" for number in itertools.count(2))
        options = itertools.chain([last, folder.replace("/", "_") or top], numbered)
        folders[folder] = next(name for name in options if name.casefold() not in taken)
        taken.add(folders[folder].casefold())
    return folders


class DeepLabCutWriter:
    """Tables with the same columns: every body part, for as many animals as any image has."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        names = (name for category in labels.categories for name in category.point_names)
        self._parts = list(dict.fromkeys(names))
        animals = {animal for image in labels.images for animal in self._animals(image)}
        self._individuals = sorted(animals, key=lambda one: (labels.class_index[one[0]], one[1]))

    def labelled(self, images: Mapping[str, LabelledImage]) -> bytes | None:
        """`CollectedData`, for these images by their paths in the project, if any has a point.

        As DeepLabCut asks of its users, a point that cannot be seen is left blank.
        """
        rows = [[path, *self._cells(image, scored=False)] for path, image in images.items()]
        rows = [row for row in rows if any(cell is not None for cell in row[1:])]
        return self._table(("x", "y"), rows) if rows else None

    def predicted(self, images: Iterable[LabelledImage]) -> bytes:
        """The table of an analysed video: a row for each frame or image, with likelihoods."""
        rows = [[i.name if i.frame is None else i.frame, *self._cells(i, True)] for i in images]
        return self._table(("x", "y", "likelihood"), rows)

    def _animals(self, image: LabelledImage) -> dict[tuple[str, int], Detection]:
        animals, counts = {}, Counter[str]()
        for one in (one for one in image.detections if len(one.points)):
            counts[one.category] += 1
            animals[one.category, counts[one.category]] = one
        return animals

    def _cells(self, image: LabelledImage, scored: bool) -> list[float | None]:
        cells: list[float | None] = []
        animals = self._animals(image)
        for animal in self._individuals:
            points = self._points(animals[animal], scored) if animal in animals else {}
            for part in self._parts:
                cells += points.get(part, (None, None, 0.0))[: 2 + scored]
        return cells

    def _points(self, one: Detection, scored: bool) -> dict[str, tuple[float, float, float]]:
        columns = self._labels.category_of(one).point_names, one.points.tolist(), point_scores(one)
        return {
            name: (x, y, float(flag == VISIBLE) if score is None else score)
            for name, (x, y, flag), score in zip(*columns, strict=True)
            if flag == VISIBLE
            or (scored and score)
            or (flag != UNLABELLED and (scored or one.source == "user"))
        }

    def _table(self, axes: tuple[str, ...], rows: list[list[Any]]) -> bytes:
        animals = [f"{name}_{number}" for name, number in self._individuals]
        columns = list(itertools.product(animals, self._parts, axes))
        titles = enumerate(("individuals", "bodyparts", "coords"))
        levels = [[title, *(column[n] for column in columns)] for n, title in titles]
        header = levels if len(animals) > 1 else levels[1:]
        return write_table(["scorer", *[SCORER] * len(columns)], [*header, *rows])
