"""The report of `mine` and `detect`.

The page holds every image's boxes and points, but pixels for only a few: those that each of its
lists opens with. It shows one page of a list at a time, and loads the rest from the input folder.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from partgraph.core.arrays import Array, Box
from partgraph.core.detected import VISIBLE, Detection
from partgraph.core.picture import Picture
from partgraph.data.annotations.labels import (
    LabelledImage,
    Labels,
    flagged,
    keypoints,
    least_certain,
)
from partgraph.data.files.names import printable
from partgraph.data.report import charts, page
from partgraph.data.report.drawing import BOX_COLOUR, neighbours, part_colours

PAGE = 40
"""Images shown at a time. The first page of each of three lists is embedded."""

SAMPLES = 10
"""Images in which each part is shown."""

PREVIEW_SIDE, SAMPLE_SIDE = 480, 800

Pictures = Callable[[list[str], int], Iterable[tuple[str, Picture]]]
"""Gives those of the named images that can be read, no longer than a number of pixels."""


@dataclass(frozen=True)
class Template:
    """What mining started from, and where the parts lie on it.

    Attributes:
        image: Its name, or None if it is not among the report's images.
        layout: (m, 2) positions of the parts.
        points: (k, 2) the user's points.
        chosen: Whether the miner chose it.
    """

    image: str | None
    layout: Array
    box: Box | None = None
    points: Array | None = None
    chosen: bool = False


def mining_report(
    labels: Labels,
    pictures: Pictures | None,
    *,
    title: str,
    threshold: float,
    template: Template | None = None,
    history: Sequence[Any] = (),
    stages: Mapping[str, Any] | None = None,
    skipped: Sequence[Any] = (),
    settings: Mapping[str, Any] | None = None,
    link: str | None = None,
) -> bytes:
    """The page, as UTF-8.

    Args:
        threshold: The least score that was kept.
        history: The model's steps.
        stages, skipped, settings: Those parts of `run.json`.
        link: The input folder's URL from the page, as `page.folder_link` gives it.
    """
    images = labels.images
    scores = np.array([image.score for image in images])
    found = np.array([bool(image.detections) for image in images], bool)
    best_first = np.argsort(-scores, kind="stable")
    lists = {
        "found": best_first[found[best_first]].tolist(),
        "uncertain": least_certain(images, threshold),
        "absent": best_first[~found[best_first]].tolist(),
    }
    start = [n for n, image in enumerate(images) if template and image.name == template.image]
    shown = {*start, *(n for order in lists.values() for n in order[:PAGE])}
    if len(images) <= 3 * PAGE:
        shown = set(range(len(images)))
    samples = _spread([n for n in lists["found"] if n in shown])
    previews = _previews(images, sorted(shown), {*start, *samples}, pictures)
    data = {
        "images": [_entry(image, n in shown, previews.get(n)) for n, image in enumerate(images)],
        "lists": lists,
        "samples": [n for n in samples if n in previews],
        "template": template and _pattern(template, start),
        "pointNames": [printable(name) for name in labels.point_names],
        "shares": _visible_shares(labels),
        "colours": part_colours(max(labels.part_count, len(template.layout) if template else 0)),
        "boxColour": BOX_COLOUR,
        "threshold": float(threshold),
        "link": link if labels.kind == "image" else None,
        "graphs": labels.kind == "graph",
        "page": PAGE,
        "columns": SAMPLES,
    }
    return page.render(
        "mining.html",
        title=title,
        data=data,
        labels=labels,
        noun=labels.kind,
        objects=sum(len(image.detections) for image in images),
        template=template,
        timeline=_timeline(images, scores) if labels.kind == "frame" else None,
        progress=_progress(history),
        stages=stages,
        skipped=skipped,
        settings=[
            (key, str(value)) for key, value in (settings or {}).items() if value is not None
        ],
    )


def _spread(best_first: list[int]) -> list[int]:
    """Samples from the best three quarters: the worst matches say little about a part."""
    pool = best_first[: max(SAMPLES, len(best_first) * 3 // 4)]
    places = np.linspace(0, len(pool) - 1, min(SAMPLES, len(pool)))
    return [pool[round(place)] for place in places]


def _previews(
    images: Sequence[LabelledImage], shown: list[int], large: set[int], pictures: Pictures | None
) -> dict[int, str]:
    numbers = {images[n].name: n for n in shown}
    previews = {}
    for name, picture in pictures(list(numbers), SAMPLE_SIDE) if pictures else ():
        side = SAMPLE_SIDE if numbers[name] in large else PREVIEW_SIDE
        previews[numbers[name]] = page.image_url(picture.pixels, side, quality=75)
    return previews


def _entry(image: LabelledImage, with_parts: bool, preview: str | None) -> dict[str, Any]:
    entry = {
        "name": printable(image.name),
        "size": [int(side) for side in image.size],
        "score": round(image.score, 3),
        "objects": [_object(detection, with_parts) for detection in image.detections],
    }
    if entry["name"] != image.name:
        entry["path"] = page.url_path(image.name)
    if image.frame is not None:
        entry["name"] = f"frame {image.frame}, {image.time or 0:.2f} s"
    if preview:
        entry["preview"] = preview
    return entry


def _object(detection: Detection, with_parts: bool) -> dict[str, Any]:
    return {
        "score": round(float(detection.score), 3),
        "box": [round(float(value), 2) for value in detection.box],
        "points": _rows(detection.points),
        "parts": _rows(detection.parts) if with_parts else [],
    }


def _rows(values: Array) -> Any:
    rows = np.asarray(values, np.float64).round(2)
    return np.where(np.isfinite(rows), rows, 0).tolist()


def _pattern(template: Template, start: list[int]) -> dict[str, Any]:
    return {
        "image": start[0] if start else None,
        "box": None if template.box is None else _rows(np.array(template.box)),
        "points": [] if template.points is None else _rows(flagged(template.points)),
        "parts": _rows(flagged(template.layout)),
        "links": neighbours(template.layout),
    }


def _visible_shares(labels: Labels) -> list[float]:
    """For each point and then each part, the share of detections in which it is seen."""
    flags = [keypoints(one)[:, 2] for image in labels.images for one in image.detections]
    return list((np.array(flags) == VISIBLE).mean(axis=0).round(3)) if flags else []


def _timeline(images: Sequence[LabelledImage], scores: Array) -> Markup:
    times = [image.time or 0 for image in images]
    return charts.line_chart({"score": (times, scores)}, "seconds", "score", size=(1200, 190))


def _progress(history: Sequence[Any]) -> list[Markup]:
    def chart(label: str, *fields: str) -> Markup:
        steps = range(1, len(history) + 1)
        series = {field: (steps, [getattr(step, field) for step in history]) for field in fields}
        return charts.line_chart(series, "iteration", label)

    if not history:
        return []
    growth = chart("parts", "parts", "added", "deleted")
    return [growth, chart("energy", "energy"), chart("images learned from", "images")]
