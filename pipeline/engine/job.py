"""A verb's settings, which plan its tasks."""

from typing import Any

from partgraph.pipeline.engine.artifacts import Publish
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.settings import Settings


class Job(Settings):
    """One run of one verb."""

    def plan(self, run: Run) -> Publish[Any]:
        """Scan the inputs and wire the tasks. It computes and writes nothing."""
        raise NotImplementedError
