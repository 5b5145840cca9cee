"""A simulated user corrects the scene sets, and more images join them.

    python benchmarks/corrections.py DATA [--only PART ...] [--sets SET ...] [--cache DIR]

rounds     From one.json, three rounds each give the truth for three more images: the least
           certain, or random ones. All rounds are scored on the images that are never marked.
update     The time to mine again after each round, in a process that stays, as `pick` has.
stability  The share of labels that survive when a tenth more images join the folder.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scenes import ONE, SETS, cell, folder_of
from tables import Options, command_line, main, table

from partgraph.data.annotations.changes import count_changes
from partgraph.data.annotations.truth import read_truth
from partgraph.pipeline import mine
from partgraph.pipeline.results import Result
from partgraph.stages.evaluate_scenes import score

ROUNDS, IMAGES = 3, 3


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


def simulate(
    options: Options, name: str, seed: int | None, **settings: object
) -> tuple[list[Result], list[float], set[str]]:
    """Each round's result and seconds, and the marked images. With a seed, those are random."""
    folder, results, seconds = folder_of(options, name), [], []
    corrected: list[str] = []
    settings = {"cache": options.cache, "workers": options.workers, **settings}
    with tempfile.TemporaryDirectory() as temporary:
        file = Path(temporary, "marks.json")
        for _ in range(ROUNDS + 1):
            marked, began = write_marks(folder, corrected, file), time.perf_counter()
            results.append(mine(folder / "images", annotation=file, **settings))
            seconds.append(time.perf_counter() - began)
            order = list(results[-1].reasons)
            if seed is not None:
                order = np.random.default_rng([seed, len(corrected)]).permutation(sorted(order))
            corrected += list(order[:IMAGES])
    return results, seconds, marked


def figures(options: Options, name: str, result: Result, marked: set[str]) -> dict[str, float]:
    truth = read_truth(str(folder_of(options, name) / "truth.json"))
    truth = replace(truth, images=[one for one in truth.images if one.name not in marked])
    return dict(score(result.labels, truth, result.model.model.threshold).overall())


def rounds(options: Options) -> None:
    rows, estimates = [], []
    for title, seed in {"least certain": None, "random": 0}.items():
        curves = []
        for name in options.sets:
            results, _, marked = simulate(options, name, seed, min_score=0)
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
    """With a new OUT and cache for each set, so that only the networks' outputs are reused."""
    rows = []
    for name in options.sets:
        with tempfile.TemporaryDirectory() as temporary:
            cache = Path(temporary, "cache")
            for stage in filter(Path.exists, (options.cache / s for s in ("extract", "propose"))):
                shutil.copytree(stage, cache / stage.name)
            results, seconds, _ = simulate(
                options, name, None, cache=cache, output=Path(temporary, "out")
            )
        rows.append([name, str(len(results[0])), cell(seconds[1:], ".1f")])
    table(["set", "images", "seconds, by round"], rows)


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
        shares.append(count_changes(before, after)["kept"] / sum(before.counts().values()))
    table(["", *options.sets, "mean"], [["kept", *shares, float(np.mean(shares))]])


if __name__ == "__main__":
    main(command_line(__doc__, SETS), rounds, update, stability)
