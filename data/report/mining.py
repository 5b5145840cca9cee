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
from partgraph.core.detected import VISIBLE, Detection
from partgraph.core.mask import Mask
from partgraph.core.picture import Picture
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, flagged, keypoints
from partgraph.data.files.locations import is_url
from partgraph.data.files.names import printable
from partgraph.data.report import charts, page
from partgraph.data.report.drawing import (
    CROWD,
    class_colour,
    close_up,
    is_tiny,
    neighbours,
    part_colours,
)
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
    images, templates = labels.images, templates or {}
    numbers = {image.name: number for number, image in enumerate(images)}
    ranking = [one for one in least_certain or () if one["file"] in numbers]
    reasons = {numbers[one["file"]]: one.get("reason") for one in ranking}
    scores = np.array([image.score for image in images])
    found = np.array([bool(image.detections) for image in images], bool)
    best_first = np.argsort(-scores, kind="stable")
    nearest_first = np.argsort(np.abs(scores - threshold), kind="stable")
    lists = {
        "found": best_first[found[best_first]].tolist(),
        "uncertain": nearest_first.tolist() if least_certain is None else list(reasons),
        "absent": best_first[~found[best_first]].tolist(),
    }
    starts = {name: numbers[one.image] for name, one in templates.items() if one.image in numbers}
    ranked = _best_of_each_class(labels)
    shown = {*starts.values(), *(n for order in lists.values() for n in order[:PAGE])}
    # A rare class would otherwise have no image on which to show its parts.
    shown |= {n for best in ranked.values() for n in list(best)[: max(1, PAGE // len(ranked))]}
    if len(images) <= 3 * PAGE:
        shown = set(range(len(images)))
    samples = {name: _spread([n for n in best if n in shown]) for name, best in ranked.items()}
    large = {*starts.values(), *(n for chosen in samples.values() for n in chosen)}
    previews = _previews(images, sorted(shown), large, pictures)
    classes = []
    for category in labels.categories:
        name = category.name
        objects = {n: ranked[name][n] for n in samples[name] if n in previews}
        entry = _class(labels, category, objects) | {"pattern": None}
        if name in templates:
            entry["pattern"] = _pattern(templates[name], starts.get(name), images)
        classes.append(entry)
    part_counts = [one.part_count for one in labels.categories]
    data = {
        "images": [
            _entry(one, labels, n in shown, previews.get(n), reasons.get(n))
            for n, one in enumerate(images)
        ],
        "lists": lists,
        "classes": classes,
        "colours": part_colours(max(part_counts + [len(t.layout) for t in templates.values()])),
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
        templates=templates,
        timeline=_timeline(images, scores) if labels.kind == "frame" else None,
        progress=_progress(labels, templates),
        command=None if labels.kind == "graph" else _pick_command(settings or {}),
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


def _best_of_each_class(labels: Labels) -> dict[str, dict[int, Detection]]:
    """For each class and image, the best object that shows a point or a part. Best come first."""
    best: dict[str, dict[int, Detection]] = {name: {} for name in labels.class_index}
    objects = [(n, one) for n, image in enumerate(labels.images) for one in image.detections]
    for number, one in sorted(objects, key=lambda pair: -pair[1].score):
        if number not in best[one.category] and (keypoints(one)[:, 2] == VISIBLE).any():
            best[one.category][number] = one
    return best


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


def _entry(
    image: LabelledImage, labels: Labels, with_parts: bool, preview: str | None, reason: str | None
) -> dict[str, Any]:
    entry = {
        "name": printable(image.name),
        "size": [int(side) for side in image.size],
        "score": round(image.score, 3),
        "objects": [_object(one, image, labels, with_parts) for one in image.detections],
    }
    if entry["name"] != image.name:
        entry["path"] = page.url_path(image.name)
    if image.frame is not None:
        entry["name"] = f"frame {image.frame}, {image.time or 0:.2f} s"
    if preview:
        entry["preview"] = preview
    if reason:
        entry["reason"] = printable(reason)
    return entry


def _object(
    one: Detection, image: LabelledImage, labels: Labels, with_parts: bool
) -> dict[str, Any]:
    """Fields that are false or empty are left out: there may be a million objects."""
    plain = labels.kind != "graph" and (
        len(image.detections) > CROWD or is_tiny(one.box, image.size)
    )
    entry = {
        "category": labels.class_index[one.category],
        "score": round(float(one.score), 3),
        "box": [round(float(value), 1) for value in one.box],
    }
    optional = {
        "marked": one.source == "user",
        "plain": plain,
        "points": len(one.points) and _rows(one.points),
        "parts": with_parts and not plain and _rows(one.parts),
        "mask": with_parts and one.mask and _path(one.mask),
    }
    return entry | {key: value for key, value in optional.items() if value}


def _path(mask: Mask) -> str:
    """An SVG path round a mask."""
    pieces = (" ".join(f"{v:g}" for v in piece.round(1).ravel()) for piece in mask.outline())
    return "".join(f"M{piece}z" for piece in pieces)


def _class(labels: Labels, category: Category, samples: Mapping[int, Detection]) -> dict[str, Any]:
    by_image = [[o for o in i.detections if o.category == category.name] for i in labels.images]
    objects = [one for found in by_image for one in found]
    seen = [keypoints(one)[:, 2] == VISIBLE for one in objects]
    return {
        "name": printable(category.name),
        "colour": class_colour(labels.class_index[category.name]),
        "pointNames": [printable(name) for name in category.point_names],
        "partCount": category.part_count,
        "objects": len(objects),
        "images": sum(map(bool, by_image)),
        "marked": sum(one.source == "user" for one in objects),
        # For each point and then each part, the share of the objects on which it is seen.
        "shares": np.mean(seen, axis=0).round(3).tolist() if seen else [],
        "samples": [
            {"image": number, "box": _rows(np.array(one.box)), "keypoints": _rows(keypoints(one))}
            for number, one in samples.items()
        ],
    }


def _rows(values: Array) -> Any:
    rows = np.asarray(values, np.float64).round(2)
    return np.where(np.isfinite(rows), rows, 0).tolist()


def _pattern(
    template: Template, number: int | None, images: Sequence[LabelledImage]
) -> dict[str, Any]:
    view = None if number is None else close_up(template.layout, template.box, images[number].size)
    return {
        "image": number,
        "view": view,
        "box": None if template.box is None else _rows(np.array(template.box)),
        "points": [] if template.points is None else _rows(flagged(template.points)),
        "parts": _rows(flagged(template.layout)),
        "links": neighbours(template.layout),
    }


def _timeline(images: Sequence[LabelledImage], scores: Array) -> Markup:
    times = [image.time or 0 for image in images]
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
