"""The page and the JSON of `evaluate mining`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from partgraph.core.evaluation.protocol import METRICS
from partgraph.core.evaluation.trials import MiningEvaluation, MiningTrial
from partgraph.data.report import charts, page


def evaluation_json(evaluation: MiningEvaluation) -> bytes:
    """The means by data set and by class for each method, then every trial."""
    methods = evaluation.methods
    document = {
        "datasets": {method: evaluation.by_dataset(method) for method in methods},
        "classes": {
            method: {"/".join(key): row for key, row in evaluation.by_class(method).items()}
            for method in methods
        },
        "growth": [{"tau": tau, "parts": parts} for tau, parts in evaluation.growth],
        "trials": [
            {key: value for key, value in asdict(trial).items() if key != "found"}
            for trial in evaluation.trials
        ],
    }
    return json.dumps(document, indent=1).encode() + b"\n"


def evaluation_report(
    evaluation: MiningEvaluation, worst: Sequence[tuple[str, Any]], **context: Any
) -> bytes:
    """report.html. `worst` holds captions and pictures; `context` has title, stages and skipped."""
    by_class, by_dataset = evaluation.by_class(), evaluation.by_dataset()
    keys = [key for key in METRICS if any(key in row for row in by_dataset.values())]
    rows = []
    for dataset, means in by_dataset.items():
        named = {f"{d} / {name}": row for (d, name), row in by_class.items() if d == dataset}
        named = {**named, f"{dataset}, mean": means} if len(named) > 1 else {dataset: means}
        rows += [[name, *map(row.get, keys)] for name, row in named.items()]
    rivals = [
        [method, *(row.get("matching_rate") for row in evaluation.by_class(method).values())]
        for method in evaluation.methods
    ]
    headline = next((key for key in ("corloc", "span") if key in keys), "matching_rate")
    return page.render(
        "evaluate_mining.html",
        tiles=[
            (f"{row.get(headline, 0):.3f}", f"{METRICS[headline]}, {name}")
            for name, row in by_dataset.items()
        ],
        scores=(["class", *(METRICS[key] for key in keys)], rows),
        rivals=(["method", *(name for _, name in by_class)], rivals) if rivals[1:] else None,
        charts=_charts(evaluation),
        worst=[(caption, page.image_url(picture)) for caption, picture in worst],
        failures=[(t.category, t.template, t.failure) for t in evaluation.trials if t.failure],
        **context,
    )


def _charts(evaluation: MiningEvaluation) -> Mapping[str, Any]:
    trials = [trial for trial in evaluation.trials if not trial.failure]
    drawn = {}
    if evaluation.growth:
        taus, parts = zip(*evaluation.growth, strict=True)
        series = {evaluation.trials[0].category: (taus, parts)}
        drawn["Growth against tau"] = charts.line_chart(series, "tau", "parts")
    if any(trial.history for trial in trials):
        changes = {name: _by_iteration(trials, name) for name in ("added", "deleted")}
        drawn["Insertions and deletions"] = charts.line_chart(changes, "iteration", "parts a trial")
    if trials:
        means = {name: np.mean([t.weights[name] for t in trials]) for name in trials[0].weights}
        drawn["Attribute weights"] = charts.bar_chart({n: float(w) for n, w in means.items()})
    return drawn


def _by_iteration(trials: Sequence[MiningTrial], name: str) -> tuple[Any, Any]:
    """The mean of a step's count in each iteration. A trial that has converged counts 0."""
    counts = np.zeros((len(trials), max(len(trial.history) for trial in trials)))
    for row, trial in zip(counts, trials, strict=True):
        row[: len(trial.history)] = [getattr(step, name) for step in trial.history]
    return np.arange(1, counts.shape[1] + 1), counts.mean(0)
