"""What a run records: run.json for people, and notes for `status` and `clean`."""

import json
import socket
from pathlib import Path

from partgraph.data.files.locations import file_name, without_password
from partgraph.data.inputs.listing import Inputs
from partgraph.data.store.archive import digest
from partgraph.data.store.outputs import RUN, Outputs
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.settings import Settings
from partgraph.pipeline.engine.versions import versions

NEEDS = ".needs"


def note_job(job: Settings, outputs: Outputs, error: str | None = None) -> None:
    """Keep the job, so that `status` can plan it again even if this run is killed or fails."""
    outputs.remember(
        "job",
        {"kind": job.kind, "settings": job.settings(), "error": error and without_password(error)},
    )


def note_start(run: Run, outputs: Outputs) -> None:
    """Claim all that the run may write in the cache, so that `clean` leaves it alone."""
    note_job(run.job, outputs)
    if (digests := run.digests.take()) is not None:
        outputs.remember("digests", {versions()["partgraph"]: digests})
    planned = {task.place for task in run.tasks if task.place}
    _claim(run, outputs, planned | set(outputs.recall("claim").get("needs", ())))


def _claim(run: Run, outputs: Outputs, needs: set[str]) -> None:
    owner = {"host": socket.gethostname(), "output": str(outputs.folder)}
    claim = owner | {"needs": sorted(needs)}
    outputs.remember("claim", claim)
    run.store.write(f"results/{digest(owner)}{NEEDS}", json.dumps(claim).encode())


def note_end(run: Run, outputs: Outputs) -> None:
    """Write run.json, and note what the result was made from and which cache files it needs."""
    outputs.remember("ingredients", {task.task_id: task.ingredients for task in run.tasks})
    _claim(run, outputs, {name for task in run.tasks for name in task.files()})
    with outputs.staging() as folder:
        write_run(run, folder)


def write_run(run: Run, folder: Path) -> None:
    """Write run.json, with the stages that have ended."""
    document = {
        "command": run.job.kind,
        "input": without_password(run.scans[0].source) if run.scans else None,
        "stages": run.stages(),
        "skipped": run.skipped(),
        **run.facts,
        "settings": run.job.settings(),
        "versions": versions(),
        "digests": _digests(run.scans[0]) if run.scans else {},
    }
    (folder / RUN).write_text(json.dumps(document, indent=1) + "\n", "utf-8")


def _digests(inputs: Inputs) -> dict[str, str]:
    """The `content_digest` of each of the input's files. A video is one file."""
    return {
        item.name if item.frame is None else file_name(item.file.location): item.file.digest
        for item in inputs.items
        if item.file
    }
