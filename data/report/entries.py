"""Each image and its objects, as the script of the mining report takes them."""

from collections.abc import Iterator, Mapping
from itertools import count, islice
from typing import Any

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.detected import Detection
from partgraph.core.mask import Mask
from partgraph.data.annotations.columns import LabelColumns
from partgraph.data.annotations.labels import LabelledImage
from partgraph.data.files.names import printable
from partgraph.data.report import page
from partgraph.data.report.drawing import CROWD, is_tiny

Entry = dict[str, Any]

OBJECTS_AT_ONCE = 4096
"""Rows that are turned into Python objects at a time."""


def image_entries(
    columns: LabelColumns,
    shown: Mapping[int, LabelledImage],
    previews: Mapping[int, str],
    reasons: Mapping[int, str | None],
    graphs: bool,
) -> Iterator[list[Entry]]:
    """A batch at a time. Only the `shown` images, by index, have their parts and masks."""
    numbers, objects = count(), _objects(columns)
    counts, scores = columns.objects.counts, columns.scores
    for batch in columns.batches():
        entries = []
        for image, number in zip(batch, numbers, strict=False):
            own = list(islice(objects, counts[number]))
            for rank, one in enumerate(own):
                if not graphs and (len(own) > CROWD or is_tiny(one["box"], image.size)):
                    one["plain"] = True
                one["box"] = [round(value, 1) for value in one["box"]]
                if number in shown:
                    one |= _details(shown[number].detections[rank], "plain" in one)
            entry = _names(image) | {"size": image.size, "score": round(float(scores[number]), 3)}
            entry["objects"] = own
            if number in previews:
                entry["preview"] = previews[number]
            if reason := reasons.get(number):
                entry["reason"] = printable(reason)
            entries.append(entry)
        yield entries


def rounded(values: Array) -> Any:
    """As lists, to a hundredth, with 0 for what is not finite."""
    rows = np.asarray(values, np.float64).round(2)
    return np.where(np.isfinite(rows), rows, 0).tolist()


def _names(image: LabelledImage) -> Entry:
    entry = {"name": printable(image.name)}
    if entry["name"] != image.name:
        entry["path"] = page.url_path(image.name)
    if image.frame is not None:
        entry["name"] = f"frame {image.frame}, {image.time or 0:.2f} s"
    return entry


def _objects(columns: LabelColumns) -> Iterator[Entry]:
    """Fields that are false or empty are left out: there may be a million objects."""
    point_counts = [len(one.point_names) for one in columns.categories]
    for start in range(0, len(columns.objects.rows), OBJECTS_AT_ONCE):
        rows = columns.objects.rows[start : start + OBJECTS_AT_ONCE]
        fields = (rows[name].tolist() for name in ("category", "score", "box", "marked"))
        for category, score, box, marked, points in zip(
            *fields, rounded(rows["points"]), strict=True
        ):
            entry = {"category": category, "score": round(score, 3), "box": box}
            if marked:
                entry["marked"] = True
            if point_counts[category]:
                entry["points"] = points[: point_counts[category]]
            yield entry


def _details(one: Detection, plain: bool) -> Entry:
    optional = {"parts": not plain and rounded(one.parts), "mask": one.mask and _path(one.mask)}
    return {key: value for key, value in optional.items() if value}


def _path(mask: Mask) -> str:
    """An SVG path round a mask."""
    pieces = (" ".join(f"{v:g}" for v in piece.round(1).ravel()) for piece in mask.outline())
    return "".join(f"M{piece}z" for piece in pieces)
