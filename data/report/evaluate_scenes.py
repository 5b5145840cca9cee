"""The summary, the page and the JSON of `evaluate mining` on scene sets."""

import json
from collections.abc import Sequence
from typing import Any

from partgraph.core.evaluation.scene_sets import SCENE_METRICS, Figures, SceneEvaluation
from partgraph.data.report import page


def scenes_summary(evaluation: SceneEvaluation) -> list[str]:
    """A line for each set, and under it one for each class if there are several."""
    lines = []
    for name, scores in evaluation.sets.items():
        lines.append(f"{name}, on {len(scores.images):,} images: {_listed(scores.overall())}")
        if len(scores.classes) > 1:
            lines += [f"  {key}: {_listed(row)}" for key, row in scores.by_class().items()]
    return lines


def scenes_json(evaluation: SceneEvaluation) -> bytes:
    """Each set's figures, overall and by class, and the images that they come from."""
    sets = {
        name: {
            "overall": scores.overall(),
            "classes": scores.by_class(),
            "threshold": scores.threshold,
            "images": scores.images,
            "results": f"results/{number}.json",
        }
        for number, (name, scores) in enumerate(evaluation.sets.items())
    }
    return json.dumps({"sets": sets}, indent=1, allow_nan=False).encode() + b"\n"


def scenes_report(
    evaluation: SceneEvaluation, worst: Sequence[tuple[str, Any]], **context: Any
) -> bytes:
    """report.html. `worst` holds captions and pictures; `context` has stages and skipped."""
    totals = evaluation.by_dataset()
    columns = {"instances": "true objects", "found": "labels", **SCENE_METRICS}
    keys = [key for key in columns if any(key in row for row in totals.values())]
    rows = []
    for name, scores in evaluation.sets.items():
        named = {f"{name} / {key}": row for key, row in scores.by_class().items()}
        named |= {f"{name}, overall": totals[name]} if len(named) > 1 else {}
        rows += [[title, *map(row.get, keys)] for title, row in named.items()]
    return page.render(
        "evaluate_scenes.html",
        title=", ".join(totals),
        tiles=[
            (f"{row.get(key, 0):.3f}", f"{SCENE_METRICS[key]}, {name}")
            for name, row in totals.items()
            for key in ("ap50", "f1")
        ],
        scores=(["class", *(columns[key] for key in keys)], rows),
        worst=[(caption, page.image_url(picture)) for caption, picture in worst],
        **context,
    )


def _listed(row: Figures) -> str:
    return ", ".join(
        f"{title} {row[key]:.3f}" for key, title in SCENE_METRICS.items() if key in row
    )
