"""The `mine` that Update runs: its settings, and the command that does the same."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from partgraph.data.store.models import load_model
from partgraph.pipeline.engine.settings import IN_MEMORY
from partgraph.pipeline.jobs.mining import MineJob
from partgraph.pipeline.picker.places import Places

_MARKS = {
    *("template", "box", "points", "nodes", "examples"),
    *("annotation", "point_names", "category", "complete"),
}
"""The settings whose meaning the page's file takes over."""

_NOT_OPTIONS = {"input", "output", "wait"}


def inherited(record: Mapping[str, Any], places: Places) -> dict[str, Any]:
    """The settings of the run in `places.results` that hold for the next, apart from its marks."""
    settings = {k: v for k, v in record.get("settings", {}).items() if v != IN_MEMORY}
    if places.results not in (None, places.out):  # So that no image is read a second time.
        settings.setdefault("cache", f"{places.results}/cache")
    if record.get("command") == "detect" and os.path.isdir(settings.get("model", "")):
        settings["features"] = load_model(settings["model"]).schema.front_end
    return {k: v for k, v in settings.items() if k in MineJob.model_fields and k not in _MARKS}


def command_line(job: MineJob) -> str:
    """The command that runs this job, whose marks are all in annotation files."""
    words = ["partgraph", "mine", job.input, "-o", job.output or ""]
    for name, value in job.model_dump(exclude_defaults=True, exclude=_NOT_OPTIONS).items():
        option = "--" + name.replace("_", "-")
        if name == "mining":
            words += [word for key, one in value.items() for word in ("--set", f"{key}={one}")]
        elif isinstance(value, bool):
            words.append(option if value else option.replace("--", "--no-"))
        else:
            values = value if isinstance(value, tuple) else [value]
            words += [word for one in values for word in (option, str(one))]
    return shlex.join(words)
