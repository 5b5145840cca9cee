import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from samples import chart, several_classes

from partgraph.core.annotation import Annotation
from partgraph.core.errors import InputError
from partgraph.data.inputs.listing import scan
from partgraph.data.store.outputs import Outputs
from partgraph.pipeline.engine.workers import Threads
from partgraph.pipeline.jobs import publishing
from partgraph.pipeline.results import Result


@pytest.fixture
def result():
    images = {"a": chart(), "b": chart(120, 80), "c": chart() // 2}
    labels, example = several_classes(list(images)), Annotation("", (10, 8, 60, 40))
    mined = SimpleNamespace(examples=[example], layout=np.eye(2) * 30, point_names=(), history=())
    detector = SimpleNamespace(classes=[mined] * 3)
    return Result(labels, detector, 0.5, scan(images), {"duck": "a", "cat": "b", "owl": "a"})


def test_the_files_and_the_summary_have_every_class(result, tmp_path):
    job = SimpleNamespace(settings=dict, output=None, scheduler=None)
    run = SimpleNamespace(stages=dict, skipped=list, job=job, facts={}, workers=Threads(1, None))
    run.outputs = Outputs(tmp_path)
    lines = publishing.write(run, result, tmp_path)
    assert lines[0].startswith("Found 4 objects in 2 of 3 images")
    assert lines[1] == "By class: duck 3, cat 1, owl 0"
    categories = json.loads((tmp_path / "detections.json").read_text())["categories"]
    assert [one["name"] for one in categories] == ["duck", "cat", "owl"]
    assert run.report().decode().count('data-pattern="') == 3


def test_each_class_draws_its_own_pattern(result):
    assert result.example == "a" and repr(result) == "<Result: duck, cat, owl in 2 of 3>"
    assert (result.draw_pattern().size, result.draw_pattern("cat").size) == ((96, 64), (120, 80))
    with pytest.raises(InputError, match="choose duck, cat, owl"):
        result.draw_pattern("dog")
    with pytest.raises(InputError, match="Only the result of mine"):
        replace(result, examples={}).draw_pattern()
