"""The report of `mine` and `detect`.

The page holds every image's boxes and points, but pixels and masks for only a few: those that each
of its lists opens with. It shows one page of a list at a time, and loads other images from the
input folder.
"""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from partgraph.core.arrays import Array, Box
from partgraph.core.detected import Detection
from partgraph.core.picture import Picture
from partgraph.data.annotations.columns import LabelColumns
from partgraph.data.annotations.encoded import EncodedImages
from partgraph.data.annotations.labels import LabelledImage, Labels, flagged, keypoints
from partgraph.data.files.locations import is_url
from partgraph.data.files.names import printable
from partgraph.data.report import charts, page
from partgraph.data.report.drawing import (
    class_colour,
    close_up,
    neighbours,
    part_colours,
)
from partgraph.data.report.entries import image_entries, rounded
from partgraph.data.report.quality import Estimates, describe_changes, estimate_rows

PAGE = 40
"""Images shown at a time. The first page of each of three lists is embedded."""

SAMPLES = 10
"""Objects on which each part is shown, each from another image."""

PREVIEW_SIDE, SAMPLE_SIDE = 480, 800

Pictures = Callable[[list[str], int], Iterable[tuple[str, Picture]]]
"""Gives those of the named images that can be read, no longer than a number of pixels."""


@dataclass(frozen=True)
class Template:
    """What the mining of one class started from, and where the parts lie on it.

    Attributes:
        image: Its name, or None if it is not among the report's images.
        layout: (m, 2) positions of the parts.
        points: (k, 2) the user's points.
        chosen: Whether the miner chose it.
        history: The steps of mining.
    """

    image: str | None
    layout: Array
    box: Box | None = None
    points: Array | None = None
    chosen: bool = False
    history: Sequence[Any] = ()


def mining_report(
    labels: Labels,
    pictures: Pictures | None,
    *,
    title: str,
    threshold: float,
    templates: Mapping[str, Template] | None = None,
    stages: Mapping[str, Any] | None = None,
    skipped: Sequence[Any] = (),
    settings: Mapping[str, Any] | None = None,
    link: str | None = None,
    least_certain: Sequence[Mapping[str, Any]] | None = None,
    estimates: Estimates | None = None,
    changes: Mapping[str, int] | None = None,
) -> bytes:
    """The page, as UTF-8.

    Args:
        threshold: The least score that was kept.
        templates: By the names of their classes.
        stages, skipped, settings: Those parts of `run.json`.
        link: The input folder's URL from the page, as `page.folder_link` gives it.
        least_certain: As in `run.json`. By default, the images nearest the threshold come first.
        estimates, changes: As in `run.json`.
    """
    images, templates, noun = EncodedImages.of(labels), templates or {}, labels.kind
    columns = images.columns
    named = {one["file"] for one in least_certain or ()} | {t.image for t in templates.values()}
    numbers = {name: number for number, name in enumerate(columns.names) if name in named}
    ranking = [one for one in least_certain or () if one["file"] in numbers]
    reasons = {numbers[one["file"]]: one.get("reason") for one in ranking}
    scores, found = columns.scores, columns.objects.counts > 0
    best_first = np.argsort(-scores, kind="stable")
    nearest_first = np.argsort(np.abs(scores - threshold), kind="stable")
    lists = {
        "found": best_first[found[best_first]].tolist(),
        "uncertain": nearest_first.tolist() if least_certain is None else list(reasons),
        "absent": best_first[~found[best_first]].tolist(),
    }
    starts = {name: numbers[one.image] for name, one in templates.items() if one.image in numbers}
    ranked = _best_of_each_class(columns)
    chosen = {*starts.values(), *(n for order in lists.values() for n in order[:PAGE])}
    # A rare class would otherwise have no image on which to show its parts.
    chosen |= {n for best in ranked.values() for n in list(best)[: max(1, PAGE // len(ranked))]}
    if len(images) <= 3 * PAGE:
        chosen = set(range(len(images)))
    shown = {number: images[number] for number in sorted(chosen)}
    samples = {name: _spread([n for n in best if n in shown]) for name, best in ranked.items()}
    large = {*starts.values(), *(n for some in samples.values() for n in some)}
    previews = _previews(shown, large, pictures)
    classes = []
    for index, name in enumerate(labels.class_index):
        objects = {n: shown[n].detections[ranked[name][n]] for n in samples[name] if n in previews}
        entry = _class(columns, index, objects) | {"pattern": None}
        if name in templates:
            entry["pattern"] = _pattern(templates[name], starts.get(name), shown)
        classes.append(entry)
    part_counts = [one.part_count for one in labels.categories]
    data = {
        "lists": lists,
        "classes": classes,
        "colours": part_colours(max(part_counts + [len(t.layout) for t in templates.values()])),
        "threshold": float(threshold),
        "link": link if noun == "image" else None,
        "graphs": noun == "graph",
        "page": PAGE,
        "columns": SAMPLES,
    }
    return page.render(
        "mining.html",
        title=title,
        data=data,
        batches=image_entries(columns, shown, previews, reasons, noun == "graph"),
        labels=labels,
        noun=noun,
        templates=templates,
        timeline=_timeline(columns) if noun == "frame" else None,
        progress=_progress(labels, templates),
        command=None if noun == "graph" else _pick_command(settings or {}),
        estimates=estimate_rows(estimates),
        changes=describe_changes(changes),
        stages=stages,
        skipped=skipped,
        settings=[
            (key, str(value)) for key, value in (settings or {}).items() if value is not None
        ],
    )


def _pick_command(settings: Mapping[str, Any]) -> str | None:
    """The command that corrects this run. Images that were given in memory have none."""
    source, output = str(settings.get("input", "")), settings.get("output")
    if not output or not (os.path.isabs(source) or is_url(source)):
        return None
    return shlex.join(["partgraph", "pick", source, "--after", str(output)])


def _best_of_each_class(columns: LabelColumns) -> dict[str, dict[int, int]]:
    """For each class and image, which of its objects is the best that shows a point or a part.

    The best images come first.
    """
    objects, best = columns.objects, {}
    order = np.argsort(-objects.rows["score"], kind="stable")
    order = order[objects.rows["visible"][order].any(axis=1)]
    for index, category in enumerate(columns.categories):
        own = order[objects.rows["category"][order] == index]
        own = own[np.sort(np.unique(objects.groups[own], return_index=True)[1])]
        images = objects.groups[own]
        ranks = own - objects.starts[images]
        best[category.name] = dict(zip(images.tolist(), ranks.tolist(), strict=True))
    return best


def _spread(best_first: list[int]) -> list[int]:
    """Samples from the best three quarters: the worst matches say little about a part."""
    pool = best_first[: max(SAMPLES, len(best_first) * 3 // 4)]
    places = np.linspace(0, len(pool) - 1, min(SAMPLES, len(pool)))
    return [pool[round(place)] for place in places]


def _previews(
    shown: Mapping[int, LabelledImage], large: set[int], pictures: Pictures | None
) -> dict[int, str]:
    numbers = {image.name: number for number, image in shown.items()}
    previews = {}
    for name, picture in pictures(list(numbers), SAMPLE_SIDE) if pictures else ():
        side = SAMPLE_SIDE if numbers[name] in large else PREVIEW_SIDE
        previews[numbers[name]] = page.image_url(picture.pixels, side, quality=75)
    return previews


def _class(columns: LabelColumns, index: int, samples: Mapping[int, Detection]) -> dict[str, Any]:
    category, rows = columns.categories[index], columns.objects.rows
    own = rows["category"] == index
    seen = np.unpackbits(rows["visible"][own], axis=1, count=len(category.keypoint_names))
    return {
        "name": printable(category.name),
        "colour": class_colour(index),
        "pointNames": [printable(name) for name in category.point_names],
        "partCount": category.part_count,
        "objects": len(seen),
        "images": len(np.unique(columns.objects.groups[own])),
        "marked": int(rows["marked"][own].sum()),
        # For each point and then each part, the share of the objects on which it is seen.
        "shares": seen.mean(axis=0).round(3).tolist() if len(seen) else [],
        "samples": [
            {
                "image": number,
                "box": rounded(np.array(one.box)),
                "keypoints": rounded(keypoints(one)),
            }
            for number, one in samples.items()
        ],
    }


def _pattern(
    template: Template, number: int | None, images: Mapping[int, LabelledImage]
) -> dict[str, Any]:
    view = None if number is None else close_up(template.layout, template.box, images[number].size)
    return {
        "image": number,
        "view": view,
        "box": None if template.box is None else rounded(np.array(template.box)),
        "points": [] if template.points is None else rounded(flagged(template.points)),
        "parts": rounded(flagged(template.layout)),
        "links": neighbours(template.layout),
    }


def _timeline(columns: LabelColumns) -> Markup:
    times, scores = np.nan_to_num(columns.images["time"]), columns.scores
    return charts.line_chart({"score": (times, scores)}, "seconds", "score", size=(1200, 190))


def _progress(labels: Labels, templates: Mapping[str, Template]) -> list[Markup]:
    """Charts of mining, with a line for each class if there are several."""
    histories = {name: one.history for name, one in templates.items() if one.history}
    several = len(labels.categories) > 1
    colours = {name: class_colour(n) for name, n in labels.class_index.items()} if several else None

    def chart(label: str, *fields: str) -> Markup:
        series = {
            name if several else field: (
                range(1, len(steps) + 1),
                [getattr(s, field) for s in steps],
            )
            for name, steps in histories.items()
            for field in (fields[:1] if several else fields)
        }
        return charts.line_chart(series, "iteration", label, colours=colours)

    if not histories:
        return []
    growth = chart("parts", "parts", "added", "deleted")
    return [growth, chart("energy", "energy"), chart("images learned from", "images")]
