"""How well points are placed, and how far their visibility flags can be trusted.

    python benchmarks/points.py DATA [--only PART ...] [--sets SET ...] [--classes NAME ...]
        [--templates N] [--preset NAME] [--cache DIR]

mouse      From one frame and from five, scored on the other frames.
templates  From each of a class's first images in turn, scored on the class's other images.

PCK counts every point, whatever its flag, with the radii of `partgraph evaluate mining`. All points
of a row are pooled.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from tables import Options, command_line, main, table

from partgraph.core.detected import VISIBLE, Detection
from partgraph.core.evaluation.mining import PCK_RADIUS
from partgraph.data.annotations.truth import read_truth
from partgraph.pipeline import mine

COLUMNS = ["PCK", "flagged visible", "of those, right", "objects mirrored"]

Outcome = tuple[bool, bool, bool]
"""Whether a true point was placed rightly, was flagged visible, and is on a mirrored object."""


def objects_in(file: Path) -> dict[str, Detection]:
    return {one.name: one.detections[0] for one in read_truth(str(file)).images if one.detections}


def outcomes(
    options: Options, folder: Path, marked: Collection[str], by_box: bool, **marks: Any
) -> list[Outcome]:
    shared = {"cache": options.cache, "workers": options.workers, "min_score": 0}
    shared["preset"] = options.preset
    result = mine(folder / "images", **shared, **marks)
    found = {one.name: one.detections[0] for one in result.labels.images}
    rows: list[Outcome] = []
    for name, true in objects_in(folder / "truth.json").items():
        if name not in marked:
            shown = true.points[:, 2] > 0
            wanted, points = true.points[shown, :2], found[name].points[shown]
            side = max(true.box[2:]) if by_box else np.ptp(wanted, axis=0).max()
            right = np.linalg.norm(points[:, :2] - wanted, axis=1) <= PCK_RADIUS * side
            mirrored = [found[name].mirrored] * len(points)
            rows += zip(right, points[:, 2] == VISIBLE, mirrored, strict=True)
    return rows


def figures(rows: list[Outcome]) -> list[float]:
    right, flagged, mirrored = np.transpose(rows)
    return [float(one.mean()) for one in (right, flagged, right[flagged], mirrored)]


def mouse(options: Options) -> None:
    folder, rows = options.data / "scenes" / "mouse", []
    marked = objects_in(folder / "few.json")
    for title, file, complete in ("one frame", "one.json", False), ("five", "few.json", True):
        found = outcomes(options, folder, marked, True, annotation=folder / file, complete=complete)
        rows.append([title, *figures(found)])
    table(["mouse", *COLUMNS], rows)


def templates(options: Options) -> None:
    for name in options.sets:
        found: dict[str, list[Outcome]] = {}
        for file in sorted((options.data / name).glob("*/truth.json")):
            if options.classes and file.parent.name not in options.classes:
                continue
            for image, one in list(objects_in(file).items())[: options.templates]:
                points = [(x, y) if flag else None for x, y, flag in one.points.tolist()]
                marks = {"template": image, "box": one.box, "points": points}
                own = found.setdefault(file.parent.name, [])
                own += outcomes(options, file.parent, [image], False, **marks)
        found["all"] = [row for rows in found.values() for row in rows]
        table([name, *COLUMNS], [[title, *figures(rows)] for title, rows in found.items()])


if __name__ == "__main__":
    parser = command_line(__doc__, ["pf-willow", "willow"])
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="by default, all")
    parser.add_argument("--templates", type=int, default=3)
    parser.add_argument("--preset", default="default")
    main(parser, mouse, templates)
