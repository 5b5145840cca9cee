"""`evaluate recognition`: its job, and its Python function."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from partgraph.core.errors import InputError
from partgraph.core.evaluation.recognition import PROTOCOLS, GalleryTruth
from partgraph.core.shape.graph import EVEN_BANDS
from partgraph.data.inputs.listing import Inputs
from partgraph.data.recognition.scores import RecognitionEvaluation, write_tables
from partgraph.data.store.archive import digest
from partgraph.pipeline.engine.artifacts import PerItem, Publish
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.engine.settings import Images
from partgraph.pipeline.jobs import galleries
from partgraph.pipeline.jobs.recognition import MatchingJob, Place, run_facts
from partgraph.stages.evaluate_recognition import Answer, ask, score
from partgraph.stages.methods import METHODS

FILES = ("evaluation.json", "scores.csv", "confusion.csv", "answers.csv", "report.html")


class EvaluateRecognitionJob(MatchingJob):
    """The settings of `evaluate recognition`."""

    kind = "evaluate-recognition"

    dataset: Images
    labels: Images = None
    masks: Images = None
    band_weights: galleries.BandWeights = EVEN_BANDS
    methods: tuple[str, ...] = Field(("aligned",), min_length=1)
    protocols: tuple[str, ...] = ()
    sample: int | None = Field(None, ge=1)
    pose_tolerance: float | None = Field(None, gt=0, le=180)

    def plan(self, run: Run) -> Publish[RecognitionEvaluation]:
        names = METHODS if "all" in self.methods else list(dict.fromkeys(self.methods))
        methods = self.methods_named(names)
        gallery = galleries.plan_gallery(
            run, self.dataset, self.labels, self.masks, self.band_weights
        )
        queries = self._queries(gallery)
        trials: dict[tuple[str, str], PerItem[Answer | None]] = {}
        for method in methods:
            for name, inputs in queries.items():
                protocol = PROTOCOLS[name]
                uses = {"index": gallery.index, "method": method, "protocol": protocol}
                function = partial(ask, gallery.index.ref, method, protocol)
                trials[method.name, name] = PerItem(
                    run, "recognize", Answer | None, inputs, function, uses
                )

        def collect() -> RecognitionEvaluation:
            index = gallery.index.value
            truth = GalleryTruth(index.views, self.pose_tolerance)
            scored = (score(index, truth, *key, task.values()) for key, task in trials.items())
            if not (kept := tuple(trial for trial in scored if trial is not None)):
                raise InputError("These methods and protocols leave no query to evaluate.")
            return RecognitionEvaluation(kept, truth.pose_tolerance)

        def write(evaluation: RecognitionEvaluation, folder: Path) -> list[str]:
            from partgraph.data.report.recognition import evaluation_report

            facts = run_facts(run, "Evaluation on", gallery.inputs.source)
            files = write_tables(evaluation)
            files["report.html"] = evaluation_report(evaluation, **facts)
            for name, content in files.items():
                (folder / name).write_bytes(content)
            return evaluation.lines()

        tasks = {", ".join(key): task for key, task in trials.items()}
        return Publish(run, FILES, tasks, collect, write)

    def _queries(self, gallery: galleries.Gallery) -> dict[str, Inputs]:
        """The queries of each protocol that was asked for, or else of each that suits the set."""
        # A view's answer depends on which view it is, so that copies are asked separately.
        items = (replace(i, digest=digest(i.digest, i.name)) for i in gallery.inputs.items)
        inputs, truth = replace(gallery.inputs, items=tuple(items)), GalleryTruth(gallery.views)
        queries = {}
        for name in self.protocols or PROTOCOLS:
            if name not in PROTOCOLS:
                raise InputError(
                    f"There is no protocol '{name}'; choose from {', '.join(PROTOCOLS)}."
                )
            chosen = np.random.default_rng(0).permutation(truth.queries(PROTOCOLS[name]))
            if len(chosen):
                queries[name] = inputs.only(gallery.views[n].file for n in chosen[: self.sample])
            elif self.protocols or not queries:
                raise InputError(
                    f"{inputs.title} does not suit the protocol {name}, which needs "
                    f"{PROTOCOLS[name].needs}. Label it by folders or with a labels.csv."
                )
        return queries


def evaluate_recognition(
    dataset: Any,
    output: Place = None,
    *,
    labels: Any = None,
    masks: Any = None,
    methods: Sequence[str] | None = None,
    protocols: Sequence[str] | None = None,
    sample: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> RecognitionEvaluation:
    """Measure recognition and pose by asking each view of a labelled set about the others.

    Args:
        dataset: A gallery as `index` takes it, with its `labels` and `masks`.
        output: Where to write tables and a report, if anywhere.
        methods: Any of "aligned" (the default), "dag", "siddiqi", "emd" and "hog"; or "all".
        protocols: Names from `PROTOCOLS`. By default, each that suits the set.
        sample: Ask only this many queries for each protocol. The gallery stays whole.
        settings: Other fields of `EvaluateRecognitionJob`, such as `cache` and `pose_tolerance`.
    """
    job = EvaluateRecognitionJob.of(
        dataset=dataset,
        output=output,
        labels=labels,
        masks=masks,
        methods=[methods] if isinstance(methods, str) else methods,
        protocols=[protocols] if isinstance(protocols, str) else protocols,
        sample=sample,
        **settings,
    )
    result: RecognitionEvaluation = execute(job, progress).result
    return result
