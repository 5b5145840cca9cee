"""The job of each verb, imported only when it is wanted."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass
from partgraph.pipeline.engine.job import Job

KINDS = {
    "mine": "mining.MineJob",
    "detect": "detecting.DetectJob",
    "index": "recognition.IndexJob",
    "recognize": "recognition.RecognizeJob",
    "evaluate-mining": "mining_evaluation.EvaluateMiningJob",
    "evaluate-recognition": "recognition_evaluation.EvaluateRecognitionJob",
}


def job_class(kind: str) -> type[Job]:
    """The job of a verb."""
    module, name = KINDS[kind].split(".")
    found: type[Job] = getattr(importlib.import_module(f"partgraph.pipeline.jobs.{module}"), name)
    return found
