"""Detections as a CSV table, with a row for each object."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from partgraph.core.annotation import Annotation
from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.entries import entry_of, point_scores
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.marked import (
    NOT_PLACED,
    ImageAnnotations,
    marked_object,
    tidy,
    with_points,
)
from partgraph.data.files.text import Row, read_table, write_table

_BOX = ("x", "y", "width", "height")


def write_detection_table(labels: Labels) -> bytes:
    """An image with no object has one row, which is blank from `category` on.

    Classes share the columns of points that have the same name, and leave the others blank.
    """
    names = list(dict.fromkeys(name for one in labels.categories for name in one.point_names))
    video = labels.kind == "frame"
    header = ["file", *(("frame", "time") if video else ()), "category", "score", *_BOX]
    header += [f"{name}_{axis}" for name in names for axis in ("x", "y", "visibility")]
    found = (one for image in labels.images for one in image.detections)
    scored = names if any("keypoint_scores" in entry_of(one) for one in found) else []
    header += [*(f"{name}_score" for name in scored), "mirrored"]

    def rows() -> Iterator[list[Any]]:
        for image in labels.images:
            start: list[Any] = [image.name, *((image.frame, image.time) if video else ())]
            if not image.detections:
                yield start + [None] * (len(header) - len(start))
            for detection in image.detections:
                row = [*start, detection.category, round(detection.score, 4), *detection.box]
                own = labels.category_of(detection).point_names
                points = dict(zip(own, detection.points.tolist(), strict=True))
                for x, y, flag in (points.get(name, (0, 0, None)) for name in names):
                    row += [x, y, int(flag)] if flag else [None, None, None if flag is None else 0]
                scores = dict(zip(own, point_scores(detection), strict=True)) if scored else {}
                yield [*row, *map(scores.get, scored), int(detection.mirrored)]

    return write_table(header, rows())


def write_node_table(labels: Labels, node_ids: Callable[[str], list[str]]) -> bytes:
    """For users' own graphs: the id of the node under each part, or a blank."""
    parts = max((category.part_names for category in labels.categories), key=len)
    several = len(labels.categories) > 1
    header = ["file", *["category"] * several, "score", *parts]
    rows: list[list[Any]] = []
    for graph in labels.images:
        if not graph.detections:
            rows.append([graph.name])
            continue
        ids = node_ids(graph.name)
        for detection in graph.detections:
            if detection.nodes.max(initial=-1) >= len(ids):
                raise UnreadableFile(graph.name, "the graph has changed since it was labelled")
            nodes = [ids[node] if node >= 0 else None for node in detection.nodes]
            rows.append(
                [graph.name, *[detection.category] * several, round(detection.score, 4), *nodes]
            )
    return write_table(header, (row + [None] * (len(header) - len(row)) for row in rows))


def table_annotations(content: bytes, name: str) -> list[ImageAnnotations]:
    """A table with the columns `file`, `x`, `y`, `width` and `height`, as annotations."""
    marks: list[tuple[str, Annotation]] = []
    used: dict[str, set[str]] = defaultdict(set)
    for row in read_table(content, name, ("file", *_BOX)):
        box, points, category = row_numbers(row, *_BOX), {}, tidy(row.text("category"))
        for column in row.header:
            if re.fullmatch(r".+[ _.-][xX]", column):
                label, flag = tidy(column[:-2]), row.number(column[:-1].casefold() + "visibility")
                x, y = row_numbers(row, column, column[:-1] + "y") or NOT_PLACED
                points[label] = NOT_PLACED if flag == 0 else (x, y)
                if flag is not None or not math.isnan(x):
                    used[category].add(label)
        if box or any(not math.isnan(x) for x, _ in points.values()):
            if not row.text("file"):
                raise row.error("the file's name is missing")
            corners = (box[0], box[1], box[2], box[3]) if box else None
            marks.append((row.text("file"), marked_object(category, corners, points)))
    several = len({one.category for _, one in marks}) > 1
    objects: dict[str, list[Annotation]] = defaultdict(list)
    for image, one in marks:  # Among several classes, one that never fills a column lacks it.
        own = (label for label in one.point_names if not several or label in used[one.category])
        objects[image].append(with_points(one, tuple(own)))
    return [ImageAnnotations("CSV", name, (image,), marked) for image, marked in objects.items()]


def row_numbers(row: Row, *columns: str) -> list[float]:
    """The values of these columns, which must be all given or all blank."""
    values = [row.number(column.casefold()) for column in columns]
    given = [value for value in values if value is not None]
    if 0 < len(given) < len(values):
        raise row.error(f"{columns[values.index(None)]} is missing")
    return given
