"""The results of `evaluate recognition`, and its tables."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from partgraph.core.evaluation.recognition import Score
from partgraph.data.files.text import write_table
from partgraph.data.recognition.results import Recognitions

COLUMNS = ("method", "protocol", "queries", "recognition", "pose")


@dataclass(frozen=True)
class RecognitionTrial:
    """One method under one protocol."""

    method: str
    protocol: str
    score: Score = field(repr=False)
    results: Recognitions = field(repr=False)

    @property
    def row(self) -> tuple[str, str, int, float, float | None]:
        """Its values under `COLUMNS`."""
        return (
            self.method,
            self.protocol,
            len(self.results),
            self.score.recognition,
            self.score.pose,
        )


@dataclass(frozen=True)
class RecognitionEvaluation:
    """Trials by method and protocol, as in `evaluation["aligned", "turned"].score.pose`."""

    trials: tuple[RecognitionTrial, ...]
    pose_tolerance: float | None

    def __getitem__(self, key: tuple[str, str]) -> RecognitionTrial:
        return {(trial.method, trial.protocol): trial for trial in self.trials}[key]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """The scores as a plain table."""
        lines = ["{:<9}{:<19}{:>7}{:>13}{:>8}".format(*COLUMNS)]
        for method, protocol, count, recognition, pose in (trial.row for trial in self.trials):
            posed = "" if pose is None else f"{pose:8.4f}"
            lines.append(f"{method:<9}{protocol:<19}{count:>7}{recognition:13.4f}{posed}")
        return lines


def write_tables(evaluation: RecognitionEvaluation) -> dict[str, bytes]:
    """evaluation.json, scores.csv, confusion.csv and answers.csv, by name."""
    entries: list[dict[str, Any]] = []
    confusion: list[tuple[Any, ...]] = []
    answers: list[tuple[Any, ...]] = []
    for trial in evaluation.trials:
        score, key = trial.score, (trial.method, trial.protocol)
        matrix = {"classes": score.classes, "confusion": score.confusion.tolist()}
        entries.append(dict(zip(COLUMNS, trial.row, strict=True)) | matrix)
        for i, j in np.argwhere(score.confusion):
            confusion.append((*key, score.classes[i], score.classes[j], int(score.confusion[i, j])))
        for n, result in enumerate(trial.results):
            best = (result.best.file, round(result.best.score, 5)) if result.best else (None, None)
            posed = None if score.posed is None else int(score.posed[n])
            answers.append((*key, result.file, *best, int(score.right[n]), posed))
    document = {"pose_tolerance": evaluation.pose_tolerance, "trials": entries}
    verdicts = "file", "match", "score", "recognised", "posed"
    return {
        "evaluation.json": json.dumps(document).encode() + b"\n",
        "scores.csv": write_table(COLUMNS, [trial.row for trial in evaluation.trials]),
        "confusion.csv": write_table((*COLUMNS[:2], "truth", "answer", "count"), confusion),
        "answers.csv": write_table((*COLUMNS[:2], *verdicts), answers),
    }
