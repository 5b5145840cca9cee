"""Mining quality with the default features, and what each mechanism adds to it.

    python benchmarks/mining.py DATA [--only PART ...] [--sets SET ...] [--cache DIR]

Each part runs on those of its sets that are chosen.
"""

import contextlib
import io
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tables import Options, command_line, evaluate, main, table

SETS = "willow", "sysu", "logos", "davis", "osd"

# Each row's changes to the defaults, as `--preset`, `--iterations` and `--set` make them.
ABLATIONS: dict[str, dict[str, Any]] = {
    "the defaults": {},
    "no proposals": {"mining": {"proposals": False}},
    "the `fast` preset": {"preset": "fast"},
    "template only": {"iterations": 0},
    "no second look": {"mining": {"zoom": False}},
    "no growth": {"mining": {"additions": 0}},
    "example not favoured in means": {"mining": {"template_share": 0.0}},
    "no mirror": {"mining": {"mirror": False}},
}


def chosen(options: Options, *names: str) -> list[str]:
    return [name for name in names if name in options.sets]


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


def protocol(options: Options) -> None:
    rows = []
    for name in options.sets:
        run = partial(evaluate, options, (name,), templates=10 if name == "pf-willow" else 3)
        drawn, mined = run(iterations=0), run()
        scores = [
            each.by_dataset()[name].get(key, "")
            for key in ("corloc", "pck")
            for each in (drawn, mined)
        ]
        before, after = drawn.by_class(), mined.by_class()
        gain, worst = min((after[key]["corloc"] - before[key]["corloc"], key[1]) for key in after)
        precision = np.mean([coco_precision(options.data, trial) for trial in mined.trials])
        rows.append([name, *scores, float(precision), f"{gain:+.3f} ({worst})"])
    header = ["set", "CorLoc, template", "mined", "PCK, template", "mined", "AP", "least gain"]
    table(header, rows)


def unmarked(options: Options) -> None:
    if not (names := chosen(options, "sysu", "logos")):
        return
    scores = evaluate(options, names, start="none").by_dataset()
    table(["no template", "CorLoc"], [[name, each["corloc"]] for name, each in scores.items()])


def fragments(options: Options) -> None:
    if "davis" not in options.sets:
        return
    rows = []
    for start in "quarter", "points":
        scores = evaluate(options, ("davis",), start=start).by_dataset()["davis"]
        rows.append([start, scores["parts"], scores["span"], scores["error_rate"]])
    table(["davis, from", "parts", "span", "off the mask"], rows)


def absent(options: Options) -> None:
    if "logos" not in options.sets:
        return
    negatives = options.data / "negatives" / "images"
    mixed = evaluate(options, ("logos",), negatives=negatives, mix=True)
    scores = mixed.by_dataset()["logos"]
    keys = ["precision", "recall", "corloc"]
    table(["mixed with negatives", *keys], [["logos", *(scores[key] for key in keys)]])


def kept_share(trials: list[Any]) -> float:
    """The share of images whose best box is right and scores 0.5 or more."""
    kept = [
        bool(image["corloc"]) and trial.found[name][0][1] >= 0.5
        for trial in trials
        for name, image in trial.images.items()
    ]
    return float(np.mean(kept))


def ablation(options: Options) -> None:
    """The first template of each class."""
    if not (names := chosen(options, *SETS)):
        return
    rows = []
    for title, settings in ABLATIONS.items():
        run = evaluate(options, names, templates=1, **settings)
        scores = run.by_dataset()
        row = {name: scores[name]["corloc"] for name in names}
        row["mean"] = float(np.mean([*row.values()]))
        if "willow" in names:
            row["willow PCK"] = scores["willow"]["pck"]
        if "logos" in names:
            row["logos AP"] = scores["logos"]["ap"]
            row["logos kept"] = kept_share([one for one in run.trials if one.dataset == "logos"])
        rows.append([title, *row.values()])
    table(["CorLoc", *row], rows)


if __name__ == "__main__":
    main(
        command_line(__doc__, [*SETS, "pf-willow"]), protocol, unmarked, fragments, absent, ablation
    )
