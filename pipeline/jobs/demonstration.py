"""`demo`: the real pipeline on composed scenes, scored against their known truth."""

import os
from dataclasses import replace
from typing import Any

from partgraph.core.errors import InputError
from partgraph.data.annotations.coco import write_coco
from partgraph.data.demo import CREDITS, compose_demo
from partgraph.data.store.outputs import Outputs
from partgraph.data.weights import DINOV2, OWLVIT, load_network, load_proposer
from partgraph.pipeline.engine.progress import choose
from partgraph.pipeline.engine.running import Outcome, execute
from partgraph.pipeline.jobs import publishing
from partgraph.pipeline.jobs.mining import MineJob
from partgraph.pipeline.results import Result


def demo(
    output: str | os.PathLike[str] = "demo-out", *, progress: bool = False, **settings: Any
) -> Result:
    """Compose scenes into `output`/images, with `truth.json` beside them, and label them.

    One cup, one cat and one badge are marked.

    Args:
        settings: Any of `mine`. With no `features`, and a network missing, it uses `sift`.
    """
    return publishing.result_of(demonstrate(output, progress=progress, **settings))


def demonstrate(output: str | os.PathLike[str], progress: bool, **settings: Any) -> Outcome:
    """`demo`, with its summary."""
    shown, outputs = choose(progress), Outputs(output)
    outputs.check_free(["images", "truth.json", "model.zarr", "run.json", *publishing.FILES])
    if not any(settings.get(name) for name in ("features", "weights")):
        for checkpoint, load in (DINOV2, load_network), (OWLVIT, load_proposer):
            try:
                load()
            except InputError:
                cause = f"The {checkpoint.name} weights cannot be fetched"
                shown.say(f"{cause}, so the demo uses --features sift.")
                settings["features"] = "sift"
                break
    scenes = compose_demo()
    marks = {"examples": scenes.marks}
    job = MineJob.of(input=outputs.folder / "images", output=output, **marks | settings)
    with outputs.staging() as folder:
        (folder / "images").mkdir()
        for name, content in scenes.images.items():
            (folder / "images" / name).write_bytes(content)
        (folder / "images" / "CREDITS.txt").write_text(CREDITS, "utf-8")
        (folder / "truth.json").write_bytes(write_coco(scenes.truth, "The demo's true objects"))
    outcome = execute(job, shown)
    return replace(outcome, summary=[*outcome.summary, scenes.verdict(outcome.result.labels)])
