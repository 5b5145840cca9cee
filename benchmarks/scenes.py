"""Labelling scenes from one box a class and from five labelled images, beside OWL-ViT.

    python benchmarks/scenes.py DATA [--only PART ...] [--sets SET ...] [--cache DIR]
        [--peer-python PATH] [--set NAME=VALUE[,NAME=VALUE]]...

accuracy  AP50, AP and F1 with the defaults, and PCK on mouse.
fast      The same with `--preset fast`.
peer      Image-guided OWL-ViT, scored in the same way. It has no threshold, and so no F1.
ablation  The defaults against `--iterations 0`, and against each `--set`.

A cell is "one / few". Both are scored on the images outside few.json, and means leave mouse out.
The peer needs `--peer-python .venv-peers/bin/python`, which `make peers` builds.
"""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import processes
from tables import Options, command_line, evaluate, main, table

from partgraph.core.evaluation.scene_sets import SCENE_METRICS, Figures
from partgraph.data.annotations.coco import read_coco
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.truth import read_truth
from partgraph.pipeline.cli.options import assigned
from partgraph.stages.evaluate_scenes import score

SETS = "aquarium", "cells", "cards", "pedestrians", "aerial", "raccoon"
WITH_POINTS = "mouse"
ONE, FEW = "one.json", "few.json"
STARTS = {ONE: {"complete": False}, FEW: {"complete": True}}
PEER = Path(__file__).with_name("owlvit_peer.py")

Results = dict[str, list[Figures]]
"""For each set, the figures of each start."""


def averaged(options: Options) -> list[str]:
    return [name for name in options.sets if name != WITH_POINTS]


def folder_of(options: Options, name: str) -> Path:
    return Path(options.data, "scenes", name)


def ours(options: Options, names: Sequence[str], **settings: Any) -> Results:
    def figures(name: str, start: str) -> Figures:
        given = {"annotation": start, "leave_out": FEW, **STARTS[start], **settings}
        return evaluate(options, [f"scenes/{name}"], **given).by_dataset()[name]

    return {name: [figures(name, start) for start in STARTS] for name in names}


def means(results: Results, key: str) -> np.ndarray:
    """Over the sets, for each start."""
    return np.mean([[start[key] for start in starts] for starts in results.values()], axis=0)


def cell(values: Sequence[float] | np.ndarray, form: str = ".3f") -> str:
    return " / ".join(format(value, form) for value in values)


def by_set(results: Results, key: str) -> list[str]:
    """A cell for each set, and one for their mean."""
    cells = [cell([start[key] for start in starts]) for starts in results.values()]
    return [*cells, cell(means(results, key))]


def score_table(method: str, results: Results, keys: Sequence[str]) -> None:
    if results:
        rows = [[SCENE_METRICS[key], *by_set(results, key)] for key in keys]
        table([f"{method}, one / few", *results, "mean"], rows)


def accuracy(options: Options) -> None:
    score_table("partgraph", ours(options, averaged(options)), ["ap50", "ap", "f1"])
    if WITH_POINTS in options.sets:
        results, keys = ours(options, [WITH_POINTS]), ["pck", "ap50", "ap", "f1"]
        header = ["partgraph, one / few", *(SCENE_METRICS[key] for key in keys)]
        table(header, [[WITH_POINTS, *(cell(means(results, key)) for key in keys)]])


def fast(options: Options) -> None:
    results = ours(options, averaged(options), preset="fast")
    score_table("`--preset fast`", results, ["ap50", "ap", "f1"])


def ablation(options: Options) -> None:
    if not (names := averaged(options)):
        return
    variants: dict[str, Mapping[str, Any]] = {"`--iterations 0`": {"iterations": 0}}
    for variant in options.variants:
        title = " ".join(f"--set {change}" for change in variant.split(","))
        variants[f"`{title}`"] = {"mining": assigned(variant.split(","))}
    default, rows = ours(options, names), []
    for title, settings in {"the defaults": {}, **variants}.items():
        results = ours(options, names, **settings) if settings else default
        change = cell(means(results, "ap50") - means(default, "ap50"), "+.3f") if settings else ""
        others = [cell(means(results, key)) for key in ("ap", "f1")]
        rows.append([title, *by_set(results, "ap50"), change, *others])
    table(["AP50, one / few", *names, "mean", "change", "mean AP", "mean F1"], rows)


def threads(options: Options) -> int:
    return options.workers or os.cpu_count() or 1


def run_peer(options: Options, folder: Path, outputs: Mapping[str, Path]) -> processes.Usage:
    """One process, which writes a file for each start."""
    files = [file for start, output in outputs.items() for file in (folder / start, output)]
    arguments = folder / "images", *files, "--threads", threads(options)
    return processes.timed(*arguments, program=[options.peer_python, str(PEER)])


def peer_figures(folder: Path, output: Path) -> Figures:
    truth, few = (read_truth(str(folder / name)) for name in ("truth.json", FEW))
    marked = {image.name for image in few.images if image.detections}
    found = read_coco(output.read_bytes(), str(output))
    unmarked = [image for image in found.images if image.name not in marked]
    return score(Labels(unmarked, found.categories), truth, threshold=0).overall()


def peer(options: Options) -> None:
    if not options.peer_python:
        print("The peer was not run: give --peer-python.\n")
        return
    results = {}
    with tempfile.TemporaryDirectory() as temporary:
        outputs = {start: Path(temporary, start) for start in STARTS}
        for name in averaged(options):
            folder = folder_of(options, name)
            run_peer(options, folder, outputs)
            results[name] = [peer_figures(folder, output) for output in outputs.values()]
    score_table("OWL-ViT", results, ["ap50", "ap"])


if __name__ == "__main__":
    parser = command_line(__doc__, [*SETS, WITH_POINTS])
    parser.add_argument("--peer-python", metavar="PATH", help="a Python that has transformers")
    parser.add_argument(
        "--set",
        dest="variants",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="one more row of the ablation; join several settings with commas",
    )
    main(parser, accuracy, fast, peer, ablation)
