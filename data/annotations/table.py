"""Detections as a CSV table, with a row for each object."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.labels import Labels, Marked, Sheet, tidy
from partgraph.data.files.text import Row, read_table, write_table

_BOX = ("x", "y", "width", "height")


def write_detection_table(labels: Labels) -> bytes:
    """An image without the object has one row, which is blank from `category` on."""
    video = labels.kind == "frame"
    header = ["file", *(("frame", "time") if video else ()), "category", "score", *_BOX]
    header += [f"{name}_{axis}" for name in labels.point_names for axis in ("x", "y", "visibility")]

    def rows() -> Iterator[list[Any]]:
        for image in labels.images:
            start: list[Any] = [image.name, *((image.frame, image.time) if video else ())]
            if not image.detections:
                yield start + [None] * (len(header) - len(start))
            for detection in image.detections:
                row = [*start, labels.category, round(detection.score, 4), *detection.box]
                for x, y, flag in detection.points.tolist():
                    row += [x, y, int(flag)] if flag else [None, None, 0]
                yield row

    return write_table(header, rows())


def write_node_table(labels: Labels, node_ids: Callable[[str], list[str]]) -> bytes:
    """For users' own graphs: the id of the node under each part, or a blank."""
    parts = labels.keypoint_names[len(labels.point_names) :]
    rows: list[list[Any]] = []
    for graph in labels.images:
        if not graph.detections:
            rows.append([graph.name] + [None] * (1 + len(parts)))
            continue
        ids = node_ids(graph.name)
        for detection in graph.detections:
            if detection.nodes.max(initial=-1) >= len(ids):
                raise UnreadableFile(graph.name, "the graph has changed since it was labelled")
            nodes = [ids[node] if node >= 0 else None for node in detection.nodes]
            rows.append([graph.name, round(detection.score, 4), *nodes])
    return write_table(["file", "score", *parts], rows)


def table_sheets(content: bytes, name: str) -> list[Sheet]:
    """A table with the columns `file`, `x`, `y`, `width` and `height`, as annotations."""
    objects: dict[str, list[Marked]] = {}
    for row in read_table(content, name, ("file", *_BOX)):
        box = _numbers(row, *_BOX)
        points = {}
        for column in row.header:
            if re.fullmatch(r".+[ _.-][xX]", column):
                x, y = _numbers(row, column, column[:-1] + "y") or (math.nan, math.nan)
                points[tidy(column[:-2])] = x, y
        if box or any(not math.isnan(x) for x, _ in points.values()):
            if not row.text("file"):
                raise row.error("the file's name is missing")
            marked = Marked(
                row.text("category"), (box[0], box[1], box[2], box[3]) if box else None, points
            )
            objects.setdefault(row.text("file"), []).append(marked)
    return [Sheet("CSV", name, (image,), marked) for image, marked in objects.items()]


def _numbers(row: Row, *columns: str) -> list[float]:
    """The values of these columns, which must be all given or all blank."""
    values = [row.number(column.casefold()) for column in columns]
    given = [value for value in values if value is not None]
    if 0 < len(given) < len(values):
        raise row.error(f"{columns[values.index(None)]} is missing")
    return given
