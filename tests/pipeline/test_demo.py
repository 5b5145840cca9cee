"""The demo on fewer scenes, and through it the default path with the real networks."""

import re
from functools import partial
from unittest import mock

import numpy as np
import pytest

from partgraph.core import boxes
from partgraph.core.errors import InputError
from partgraph.core.evaluation.scenes import overall, scores_by_class
from partgraph.data.demo import compose_demo
from partgraph.data.weights import load_network, load_proposer
from partgraph.pipeline import demo
from partgraph.pipeline.jobs import demonstration

SCENES = 5


@pytest.fixture(autouse=True)
def few_scenes(monkeypatch):
    monkeypatch.setattr(demonstration, "compose_demo", partial(compose_demo, SCENES))


def test_the_real_networks_find_each_class_from_one_mark(tmp_path):
    try:
        load_network(), load_proposer()
    except InputError as error:
        pytest.skip(str(error))
    result = demo(tmp_path, min_score=0, workers=1)
    assert result.model.model.classifier is not None
    found = [image.detections for image in result][1:]
    truth = [image.detections for image in compose_demo(SCENES).truth.images[1:]]
    scores = scores_by_class(found, truth, result.model.model.threshold)
    assert [name for name, one in scores.items() if one.ap50 >= 0.9] == ["badge", "cat", "cup"]
    assert overall(scores).ap > 0.6 and overall(scores).f1 > 0.75
    errors = []
    for labels, objects in zip(found, truth, strict=True):
        for cup in (one for one in objects if one.category == "cup"):
            on_it = (one for one in labels if boxes.overlap(one.box, cup.box) > 0.5)
            offsets = next(on_it).points[:, :2] - cup.points[:, :2]
            errors += list(np.linalg.norm(offsets, axis=1) / max(cup.box[2:]))
    assert np.mean(np.less(errors, 0.1)) > 0.85


@pytest.mark.parametrize(("missing", "name"), [("network", "DINOv2"), ("proposer", "OWL-ViT")])
def test_without_either_network_it_uses_sift(tmp_path, cli, monkeypatch, missing, name):
    for kind in "network", "proposer":
        failure = InputError("offline") if kind == missing else None
        monkeypatch.setattr(demonstration, f"load_{kind}", mock.Mock(side_effect=failure))
    status, said = cli("demo", "-o", tmp_path, "--workers", "1")
    assert status == 0 and f"The {name} weights cannot be fetched" in said
    verdict = re.findall(r"(\w+) (\d+) of (\d+) found", " ".join(said.split()))
    assert [category for category, *_ in verdict] == ["cup", "cat", "badge"]
    assert int(verdict[0][1]) >= 0.8 * int(verdict[0][2]) > 0
    written = {path.name for path in tmp_path.iterdir()}
    assert {"images", "truth.json", "model.zarr", "report.html"} <= written
