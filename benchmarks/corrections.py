"""A simulated user corrects the scene sets, and more images join them.

    python benchmarks/corrections.py DATA [--only PART ...] [--sets SET ...] [--cache DIR]

rounds     From one.json, three rounds each give the truth for three more images: the least
           certain, or random ones. All rounds are scored on the images that are never marked.
update     The time to mine again after each round, in a process that stays, as `pick` has:
           until the page shows the draft's boxes, and until all results are written.
stability  The share of labels that survive when a tenth more images join the folder.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scenes import ONE, SETS, cell, folder_of
from tables import Options, command_line, main, table

from partgraph.data.annotations.changes import LabelBoxes, count_changes
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.truth import read_truth
from partgraph.pipeline import mine
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.jobs.mining import MineJob
from partgraph.pipeline.results import Result
from partgraph.stages.evaluate_scenes import score

ROUNDS, IMAGES = 3, 3
UNMARKED_STAGES = "extract", "propose", "keypoints"


def kept_labels(before: Labels, after: Labels) -> int:
    """The labels that both have."""
    return count_changes(LabelBoxes.of(before), LabelBoxes.of(after))["kept"]


def write_marks(folder: Path, corrected: Sequence[str], file: Path) -> set[str]:
    """one.json, with the whole truth of the `corrected` images. Gives the names of all it marks."""
    truth, one = (json.loads((folder / name).read_text()) for name in ("truth.json", ONE))
    whole = {image["id"] for image in truth["images"] if image["file_name"] in corrected}
    marks = [mark for mark in one["annotations"] if mark["image_id"] not in whole]
    marks += [mark for mark in truth["annotations"] if mark["image_id"] in whole]
    used = whole | {mark["image_id"] for mark in marks}
    images = [i | {"complete": i["id"] in whole} for i in truth["images"] if i["id"] in used]
    file.write_text(json.dumps(truth | {"images": images, "annotations": marks}))
    return {image["file_name"] for image in images}


class Round(NamedTuple):
    result: Result
    seconds: float
    draft: Labels
    to_draft: float


def timed(**settings: object) -> Round:
    """`mine`, as the page's Update runs it. A classifier from the cache gives no draft."""
    began, drafts = time.perf_counter(), []

    def show(labels: Labels, *_: object) -> None:
        drafts.append((labels, time.perf_counter() - began))

    result = execute(MineJob.of(**settings), draft=show).result
    seconds = time.perf_counter() - began
    return Round(result, seconds, *(drafts[0] if drafts else (result.labels, seconds)))


def simulate(
    options: Options, name: str, seed: int | None, **settings: object
) -> tuple[list[Round], set[str]]:
    """The rounds, and the marked images. With a seed, those are random."""
    folder, done = folder_of(options, name), []
    corrected: list[str] = []
    settings = {"cache": options.cache, "workers": options.workers, **settings}
    with tempfile.TemporaryDirectory() as temporary:
        file = Path(temporary, "marks.json")
        for _ in range(ROUNDS + 1):
            marked = write_marks(folder, corrected, file)
            done.append(timed(input=folder / "images", annotation=file, **settings))
            order = list(done[-1].result.reasons)
            if seed is not None:
                order = np.random.default_rng([seed, len(corrected)]).permutation(sorted(order))
            corrected += list(order[:IMAGES])
    return done, marked


def figures(options: Options, name: str, result: Result, marked: set[str]) -> dict[str, float]:
    truth = read_truth(str(folder_of(options, name) / "truth.json"))
    truth = replace(truth, images=[one for one in truth.images if one.name not in marked])
    return dict(score(result.labels, truth, result.model.model.threshold).overall())


def rounds(options: Options) -> None:
    rows, estimates = [], []
    for title, seed in {"least certain": None, "random": 0}.items():
        curves = []
        for name in options.sets:
            done, marked = simulate(options, name, seed, min_score=0)
            results = [one.result for one in done]
            scores = [figures(options, name, result, marked) for result in results]
            curves.append([one["ap50"] for one in scores])
            if seed is None:
                counts = (vars(one).values() for one in results[-1].estimates.values())
                marks, found, labels, right = np.sum([list(row) for row in counts], axis=0)
                true = scores[-1]["precision"], scores[-1]["recall"]
                estimates.append(
                    [name, cell([right / labels, found / marks], ".2f"), cell(true, ".2f")]
                )
        fall = max(np.max(-np.diff(curves)), 0.0)
        rows.append([title, *map(cell, curves), cell(1 - np.mean(curves, axis=0)), fall])
    table(["AP50 by round", *options.sets, "mean error", "worst fall"], rows)
    table(["precision / recall at the end", "estimated", "true"], estimates)


def update(options: Options) -> None:
    """With a new OUT and cache for each set, so that only what needs no marks is reused."""
    rows = []
    for name in options.sets:
        with tempfile.TemporaryDirectory() as temporary:
            cache = Path(temporary, "cache")
            for stage in filter(Path.exists, (options.cache / s for s in UNMARKED_STAGES)):
                shutil.copytree(stage, cache / stage.name)
            later = simulate(options, name, None, cache=cache, output=Path(temporary, "out"))[0][1:]
        shown = sum(sum(one.draft.counts().values()) for one in later)
        kept = sum(kept_labels(one.draft, one.result.labels) for one in later)
        times = np.transpose([(one.to_draft, one.seconds) for one in later])
        rows.append(
            [name, str(len(later[0].result)), *(cell(t, ".1f") for t in times), kept / shown]
        )
    table(["set", "images", "seconds to the draft", "to the results", "of the draft stands"], rows)


def stability(options: Options) -> None:
    """Every eleventh unmarked image joins later."""
    shares = []
    for name in options.sets:
        folder = folder_of(options, name)
        marked = {image.name for image in read_truth(str(folder / ONE)).images}
        files = sorted((folder / "images").iterdir())
        later = [file for file in files if file.name not in marked][5::11]
        settings = {"annotation": folder / ONE, "cache": options.cache, "workers": options.workers}
        with tempfile.TemporaryDirectory() as temporary:
            for file in {*files} - {*later}:
                shutil.copy(file, temporary)
            before, after = (mine(one, **settings).labels for one in (temporary, folder / "images"))
        shares.append(kept_labels(before, after) / sum(before.counts().values()))
    table(["", *options.sets, "mean"], [["kept", *shares, float(np.mean(shares))]])


if __name__ == "__main__":
    main(command_line(__doc__, SETS), rounds, update, stability)
