"""What a run records: run.json for people, and notes for `status` and `clean`."""

import json
import platform
import socket
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from partgraph.data.archive import digest
from partgraph.data.locations import without_password
from partgraph.data.outputs import Outputs
from partgraph.pipeline.jobs import Job

if TYPE_CHECKING:
    from partgraph.pipeline.graph import Run

RUN = "run.json"
NEEDS = ".needs"
_PACKAGES = ("partgraph", "numpy", "numba", "onnxruntime", "pillow", "luigi", "dask", "zarr")


@cache
def versions() -> dict[str, str]:
    """Of Python and the main packages, none of which this imports."""
    return {name: version(name) for name in _PACKAGES} | {"python": platform.python_version()}


def result_settings(job: Job) -> dict[str, Any]:
    """The settings that can change a result: not where or on how many workers it is computed."""
    return {name: value for name, value in job.settings().items() if name not in Job.model_fields}


def note_job(job: Job, outputs: Outputs, error: str | None = None) -> None:
    """Keep the job, so that `status` can plan it again even if this run is killed or fails."""
    outputs.remember(
        "job",
        {"kind": job.kind, "settings": job.settings(), "error": error and without_password(error)},
    )


def note_start(run: "Run", outputs: Outputs) -> None:
    """Claim all that the run may write in the cache, so that `clean` leaves it alone."""
    note_job(run.job, outputs)
    planned = {task.place for task in run.tasks if task.place}
    _claim(run, outputs, planned | set(outputs.recall("claim").get("needs", ())))


def _claim(run: "Run", outputs: Outputs, needs: set[str]) -> None:
    owner = {"host": socket.gethostname(), "output": str(outputs.folder)}
    claim = owner | {"needs": sorted(needs)}
    outputs.remember("claim", claim)
    run.store.write(f"results/{digest(owner)}{NEEDS}", json.dumps(claim).encode())


def note_end(run: "Run", outputs: Outputs) -> None:
    """Write run.json, and note what the result was made from and which cache files it needs."""
    outputs.remember("ingredients", {task.task_id: task.ingredients for task in run.tasks})
    _claim(run, outputs, {name for task in run.tasks for name in task.files()})
    document = {
        "command": run.job.kind,
        "input": without_password(run.scans[0].source) if run.scans else None,
        "stages": run.stages(),
        "skipped": run.skipped(),
        **run.facts,
        "settings": run.job.settings(),
        "versions": versions(),
    }
    with outputs.staging() as folder:
        (folder / RUN).write_text(json.dumps(document, indent=1) + "\n", "utf-8")
