"""Mining quality with the default features, and what each mechanism adds to it.

    python benchmarks/mining.py DATA [--only PART ...] [--cache DIR]

On two cores, extraction takes 3 minutes, `protocol` 9, `ablation` 6, and the others 1 to 4 each.
"""

import contextlib
import io
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tables import evaluate, main, table

SETS = "willow", "sysu", "logos", "davis", "osd"

# A row's changes to the `fast` preset: settings, and constants as "module.NAME".
ABLATIONS: dict[str, dict[str, Any]] = {
    "the `fast` preset": {},
    "with the second look": {"zoom": True},
    "template only": {"iterations": 0},
    "no growth": {"additions": 0},
    "example not favoured in means": {"template_share": 0.0},
    "no mirror": {"mirror": False},
    "box from the parts alone": {"instances.GEOMETRY": 1.0},
    "box from the outline alone": {"instances.GEOMETRY": 0.0},
    "example's looseness ignored": {"finish._looseness": lambda *_: (1.0, 1.0)},
    "no background cost": {"locate.BACKGROUND_COST": 0.0},
    "points from the parts alone": {"surface.align": lambda *_: None},
}


def coco_precision(data: Path, trial: Any) -> float:
    """One trial's AP at IoU 0.5 over all instances, by pycocotools."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(data / trial.dataset / trial.category / "truth.json")
        truth.dataset.setdefault("info", {})
        ids = {image["file_name"]: number for number, image in truth.imgs.items()}
        results = [
            {"image_id": ids[name], "category_id": 1, "bbox": list(box), "score": score}
            for name, found in trial.found.items()
            for box, score in found
        ]
        scorer = COCOeval(truth, truth.loadRes(results), "bbox")
        scorer.params.imgIds = [ids[name] for name in trial.found]
        scorer.evaluate()
        scorer.accumulate()
    return float(scorer.eval["precision"][0, :, 0, 0, -1].mean())


def protocol(data: Path, cache: Path) -> None:
    rows = []
    for name in *SETS, "pf-willow":
        run = partial(evaluate, data, cache, (name,), templates=10 if name == "pf-willow" else 3)
        drawn, mined = run(iterations=0), run()
        scores = [
            each.by_dataset()[name].get(key, "")
            for key in ("corloc", "pck")
            for each in (drawn, mined)
        ]
        before, after = drawn.by_class(), mined.by_class()
        gain, worst = min((after[key]["corloc"] - before[key]["corloc"], key[1]) for key in after)
        precision = np.mean([coco_precision(data, trial) for trial in mined.trials])
        rows.append([name, *scores, float(precision), f"{gain:+.3f} ({worst})"])
    header = ["set", "CorLoc, template", "mined", "PCK, template", "mined", "AP", "least gain"]
    table(header, rows)


def unmarked(data: Path, cache: Path) -> None:
    scores = evaluate(data, cache, ("sysu", "logos"), start="none").by_dataset()
    table(["no template", "CorLoc"], [[name, each["corloc"]] for name, each in scores.items()])


def fragments(data: Path, cache: Path) -> None:
    rows = []
    for start in "quarter", "points":
        scores = evaluate(data, cache, ("davis",), start=start).by_dataset()["davis"]
        rows.append([start, scores["parts"], scores["span"], scores["error_rate"]])
    table(["davis, from", "parts", "span", "off the mask"], rows)


def absent(data: Path, cache: Path) -> None:
    mixed = evaluate(data, cache, ("logos",), negatives=data / "negatives" / "images", mix=True)
    scores = mixed.by_dataset()["logos"]
    keys = ["precision", "recall", "corloc"]
    table(["mixed with negatives", *keys], [["logos", *(scores[key] for key in keys)]])


def ablation(data: Path, cache: Path) -> None:
    """The first template of each class. A version of its own keeps each row's trials apart."""
    rows = []
    for title, changes in ABLATIONS.items():
        settings = {name: value for name, value in changes.items() if "." not in name}
        with contextlib.ExitStack() as patches:
            patches.enter_context(patch("partgraph.core.mining.VERSION", title))
            for name in changes.keys() - settings.keys():
                module, constant = name.split(".")
                home = import_module(f"partgraph.core.mining.{module}")
                patches.enter_context(patch.object(home, constant, changes[name]))
            run = evaluate(data, cache, SETS, templates=1, preset="fast", mining=settings)
        scores = run.by_dataset()
        corloc = [scores[name]["corloc"] for name in SETS]
        logos = [trial for trial in run.trials if trial.dataset == "logos"]
        kept = [
            bool(image["corloc"]) and trial.found[name][0][1] >= 0.5
            for trial in logos
            for name, image in trial.images.items()
        ]
        others = scores["willow"]["pck"], scores["logos"]["ap"], float(np.mean(kept))
        rows.append([title, *corloc, float(np.mean(corloc)), *others])
    table(["", *SETS, "mean", "willow PCK", "logos AP", "logos kept"], rows)


if __name__ == "__main__":
    main(__doc__, protocol, unmarked, fragments, absent, ablation)
