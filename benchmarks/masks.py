"""The masks of `mine --segment`: how right they are, and the time that they add.

    python benchmarks/masks.py DATA [--only PART ...] [--cache DIR] [--time-on FOLDER ...]

pedestrians  Mask AP on the images outside few.json, by pycocotools, from boxes and from masks.
davis        The best guess's mean IoU on a video's other frames, from each of its first three.
clicks       The picker's masks of the pedestrians, with each click amid the largest error.
speed        CPU time from an empty cache, without and with masks, and then after a new mark.
"""

import contextlib
import io
import json
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import processes
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.ndimage import distance_transform_edt
from tables import Options, command_line, main, table

from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.masks import read_segmentation
from partgraph.data.inputs.listing import scan
from partgraph.pipeline import mine
from partgraph.pipeline.picker.outlining import Outliner, Prompt

TEMPLATES = 3
CORRECTIONS = 4


def read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text("utf-8")))


def segmented(options: Options, folder: Path, **marks: Any) -> Any:
    shared = {"cache": options.cache, "workers": options.workers}
    return mine(folder / "images", segment=True, min_score=0, **shared, **marks)


def average_precision(folder: Path, found: dict[str, Any], kind: str) -> list[float]:
    """AP and AP50 of the set's one class."""
    truth, few = read(folder / "truth.json"), read(folder / "few.json")
    ids = {image["file_name"]: image["id"] for image in truth["images"]}
    same = {image["id"]: ids[image["file_name"]] for image in found["images"]}
    category = {"category_id": truth["categories"][0]["id"]}
    objects = [one | category | {"image_id": same[one["image_id"]]} for one in found["annotations"]]
    marked = {image["file_name"] for image in few["images"]}
    sets = COCO(), COCO()
    with contextlib.redirect_stdout(io.StringIO()):
        for one, document in zip(sets, (truth, truth | {"annotations": objects}), strict=True):
            one.dataset = document
            one.createIndex()
        scored = COCOeval(*sets, kind)
        scored.params.imgIds = [number for name, number in ids.items() if name not in marked]
        scored.evaluate()
        scored.accumulate()
        scored.summarize()
    return scored.stats[:2].tolist()


def with_true_masks(folder: Path, start: str, path: Path) -> Path:
    """A start's own marks, each with its mask."""
    masks = {one["id"]: one["segmentation"] for one in read(folder / "truth.json")["annotations"]}
    marks = read(folder / start)
    for one in marks["annotations"]:
        one["segmentation"] = masks[one["id"]]
    path.write_text(json.dumps(marks), "utf-8")
    return path


def pedestrians(options: Options) -> None:
    folder, rows = options.data / "scenes" / "pedestrians", []
    with tempfile.TemporaryDirectory() as temporary:
        one, few = (
            with_true_masks(folder, n, Path(temporary, n)) for n in ("one.json", "few.json")
        )
        for title, marks, complete in [
            ("one box", folder / "one.json", False),
            ("one mask", one, False),
            ("five images of boxes", folder / "few.json", True),
            ("five images of masks", few, True),
        ]:
            result = segmented(options, folder, annotation=marks, complete=complete)
            found = json.loads(write_coco(result.labels))
            masks, boxes = (average_precision(folder, found, kind) for kind in ("segm", "bbox"))
            rows.append([title, *masks, boxes[0]])
    table(["pedestrians, from", "mask AP", "mask AP50", "box AP"], rows)


def video_iou(options: Options, folder: Path, start: int, with_mask: bool) -> float:
    def true_mask(name: str) -> np.ndarray:
        return np.asarray(Image.open((folder / "masks" / name).with_suffix(".png"))) > 0

    truth = read(folder / "truth.json")
    image, ious = truth["images"][start], []
    name = image["file_name"]
    box = next(one["bbox"] for one in truth["annotations"] if one["image_id"] == image["id"])
    mark = {"template": name, "box": box, "mask": true_mask(name) if with_mask else None}
    for frame in segmented(options, folder, examples=[mark]):
        if frame.name != name:
            true = true_mask(frame.name)
            found = np.asarray(frame.best.mask) if frame.best else np.zeros_like(true)
            ious.append((true & found).sum() / (true | found).sum())
    return float(np.mean(ious))


def davis(options: Options) -> None:
    folders, rows = sorted((options.data / "davis").glob("*/")), []
    for title, with_mask in (("one box", False), ("one mask", True)):
        means = [
            float(np.mean([video_iou(options, folder, n, with_mask) for n in range(TEMPLATES)]))
            for folder in folders
        ]
        rows.append([title, *means, float(np.mean(means))])
    table(["davis, mean IoU from", *(folder.name for folder in folders), "mean"], rows)


def next_click(found: np.ndarray, true: np.ndarray) -> tuple[float, float, bool]:
    """The pixel that lies deepest in what is missing or in what is too much."""
    errors = np.pad([found & ~true, true & ~found], ((0, 0), (1, 1), (1, 1)))
    depths = np.array([distance_transform_edt(one) for one in errors])
    adds, y, x = np.unravel_index(depths.argmax(), depths.shape)
    return float(x - 0.5), float(y - 0.5), bool(adds)


def clicks(options: Options) -> None:
    folder, ious = options.data / "scenes" / "pedestrians", defaultdict(list)
    truth, outliner = read(folder / "truth.json"), Outliner(scan(folder / "images"), None, "auto")
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    for one, start in product(truth["annotations"], ("its true box", "one click")):
        true = np.asarray(read_segmentation(one["segmentation"], (0, 0)))
        made = [next_click(np.zeros_like(true), true)] if start == "one click" else []
        box, mask, row = None if made else one["bbox"], None, []
        for _ in range(1 + CORRECTIONS):
            prompt = Prompt(box=box, mask=mask, clicks=made)
            mask = outliner.answer(names[one["image_id"]], prompt)["mask"]
            found = np.asarray(read_segmentation(mask, (0, 0)))
            row.append((true & found).sum() / (true | found).sum())
            made.append(next_click(found, true))
        ious[start].append(row)
    header = ["mean IoU from", "at first", *(f"click {n + 1}" for n in range(CORRECTIONS))]
    table(header, [[start, *np.mean(rows, axis=0).tolist()] for start, rows in ious.items()])


def speed(options: Options) -> None:
    """With the default threshold. The second mark is the last object of truth.json."""
    rows, workers = [], ["--workers", options.workers] if options.workers else []
    for name in options.time_on:
        folder = options.data / name
        marks = ["--annotation", folder / "one.json"]
        marks = marks if marks[1].exists() else processes.example_options(folder)
        truth = read(folder / "truth.json")
        with tempfile.TemporaryDirectory() as temporary:
            second = Path(temporary, "second.json")
            second.write_text(json.dumps(truth | {"annotations": truth["annotations"][-1:]}))
            command = ["mine", folder / "images", *marks, *workers, "-o"]
            plain = processes.timed(*command, Path(temporary, "plain"))
            masked = processes.timed(*command, Path(temporary, "masked"), "--segment")
            again = [*command, Path(temporary, "masked"), "--segment", "--annotation", second]
            corrected = processes.timed(*again)
        count, runs = len(truth["images"]), (plain, masked, corrected)
        times = [f"{usage.cpu / count:.2f} s" for usage in runs]
        rows.append([name, *times[:2], f"{masked.cpu / plain.cpu - 1:+.0%}", times[2]])
    table(["CPU time an image", "no masks", "masks", "change", "masks, after a new mark"], rows)


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument(
        "--time-on", nargs="+", metavar="FOLDER", default=["scenes/pedestrians", "davis/dog"]
    )
    main(parser, pedestrians, davis, clicks, speed)
