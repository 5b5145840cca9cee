"""Whole jobs as Luigi tasks, for users' own workflows, with a local scheduler or with `luigid`.

    class Train(luigi.Task):
        def requires(self):
            return Mine({"input": "photos", "output": "out", "template": "a.jpg"})

Unlike a plain Luigi task, these notice changed inputs and settings.
"""

from pathlib import Path
from typing import Any, ClassVar

import luigi
from luigi.freezing import recursively_unfreeze

from partgraph.core.errors import InputError, PartgraphError
from partgraph.pipeline.engine import record
from partgraph.pipeline.engine.artifacts import Publish
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.job import Job
from partgraph.pipeline.engine.progress import Progress
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.jobs.kinds import job_class


class _Settings(luigi.DictParameter):
    def normalize(self, value: Any) -> Any:
        plain = {key: str(one) if isinstance(one, Path) else one for key, one in value.items()}
        return super().normalize(plain)


class JobTask(luigi.Task):
    """A job with the `settings` that its Python function takes, as JSON values or paths.

    To run it after tasks that make its input, subclass it and give it `requires`.
    """

    task_namespace = "partgraph"
    kind: ClassVar[str]
    files: ClassVar[dict[str, str]]

    settings: Any = _Settings()

    def job(self) -> Job:
        """The checked settings."""
        job = job_class(self.kind).parse(recursively_unfreeze(self.settings))
        if job.output is None:
            raise InputError(f"The task {self.task_family} needs the setting 'output'.")
        return job

    def output(self) -> dict[str, luigi.LocalTarget]:
        """Its files in OUT."""
        folder, names = self.job().output, self.files | {"run": record.RUN}
        return {key: luigi.LocalTarget(f"{folder}/{name}") for key, name in names.items()}

    def complete(self) -> bool:
        """Whether the files are those of the present inputs and settings."""
        if not all(target.exists() for target in self.output().values()):
            return False
        if not all(task.complete() for task in self.deps()):
            return False
        job = self.job()
        run = Run(job)
        try:
            final: Publish[Any] = job.plan(run)
        except PartgraphError:
            return False  # `run` will fail with the same message, where Luigi reports it.
        return final.stored()

    def run(self) -> None:
        """Run the job's own stages, and show their progress in Luigi's page."""
        execute(self.job(), _ToLuigi(self), load=False)


class _ToLuigi(Progress):
    def __init__(self, task: luigi.Task) -> None:
        self._task = task

    def update(self, label: str, done: int, total: int) -> None:
        # Luigi lends a task this method only while one of its workers runs it.
        if report := getattr(self._task, "set_status_message", None):
            report(f"{label}: {done:,} of {total:,}")


class Mine(JobTask):
    """`partgraph mine`."""

    kind = "mine"
    files: ClassVar = {"model": "model.zarr", "detections": "detections.json"}


class Detect(JobTask):
    """`partgraph detect`."""

    kind = "detect"
    files: ClassVar = {"detections": "detections.json"}


class Index(JobTask):
    """`partgraph index`."""

    kind = "index"
    files: ClassVar = {"index": "index.zarr"}


class Recognize(JobTask):
    """`partgraph recognize`."""

    kind = "recognize"
    files: ClassVar = {"recognition": "recognition.json"}
