import json
import shutil

import cv2
import numpy as np
import pytest
from skimage import data

from partgraph.core.baselines import compatibility, rivals
from partgraph.core.errors import InputError
from partgraph.pipeline.jobs.mining_evaluation import evaluate_mining

QUICK = {"features": "sift", "iterations": 1, "templates": 1, "sweep": False, "workers": 1}
SMALL = {"template_parts": 12, "max_parts": 16}


def backdrop(number):
    return cv2.resize(np.rot90(data.coffee()[:, 30 * number :], number), (320, 200))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """One class of a face pasted at known places, beside a folder of negatives."""
    root = tmp_path_factory.mktemp("labelled")
    folder = root / "toys" / "face"
    for made in folder / "images", folder / "masks", root / "negatives":
        made.mkdir(parents=True)
    images, annotations = [], []
    for number in range(7):
        x, y, side = 20 + 25 * number, 10 + 9 * number, 100 + 4 * number
        pixels, mask = backdrop(number), np.zeros((200, 320), np.uint8)
        pixels[y : y + side, x : x + side] = cv2.resize(
            data.astronaut()[20:240, 120:340], (side, side), interpolation=cv2.INTER_AREA
        )
        mask[y : y + side, x : x + side] = 255
        cv2.imwrite(str(folder / "images" / f"<b>{number}.png"), pixels)
        cv2.imwrite(str(folder / "masks" / f"<b>{number}.png"), mask)
        points = [(x + u * side, y + v * side, 2) for u, v in ((0.2, 0.2), (0.8, 0.3), (0.5, 0.8))]
        images.append({"id": 70 - number, "file_name": f"<b>{number}.png"})
        ids = {"id": number + 1, "image_id": 70 - number, "category_id": 5, "iscrowd": 0}
        labels = {"bbox": [x, y, side, side], "area": 1, "keypoints": np.ravel(points).tolist()}
        annotations.append(ids | labels)
    truth = {"info": {}, "images": images, "annotations": annotations, "categories": [{"id": 5}]}
    (folder / "truth.json").write_text(json.dumps(truth))
    for number in range(3):
        cv2.imwrite(str(root / "negatives" / f"{number}.png"), backdrop(number + 7))
    return root


def evaluate(dataset, output=None, folder="toys", **settings):
    options = QUICK | {"cache": dataset / "cache", "mining": SMALL} | settings
    return evaluate_mining(dataset / folder, output, **options)


def test_a_planted_object_scores_well_and_the_files_agree(dataset, tmp_path):
    evaluation = evaluate(dataset, tmp_path, sweep=True)
    scores, (trial,) = evaluation.by_dataset()["toys"], evaluation.trials
    assert scores["corloc"] == 1
    assert min(scores["pck"], scores["ap"]) > 0.9
    assert scores["error_rate"] < 0.15
    assert scores["energy_ratio"] < 0.7
    assert trial.template == "<b>0.png"
    assert len(trial.images) == 6
    assert trial.template not in trial.images
    assert evaluation.growth[0][1] <= evaluation.growth[-1][1]

    written = json.loads((tmp_path / "evaluation.json").read_text())
    assert written["datasets"]["partgraph"]["toys"] == scores
    results = json.loads((tmp_path / "results" / "0.json").read_text())
    assert {(one["image_id"], one["category_id"]) for one in results} == {
        (number, 5) for number in range(64, 70)
    }
    page = (tmp_path / "report.html").read_text()
    for plot in "Growth against tau", "Insertions and deletions", "Attribute weights":
        assert plot in page
    assert "<b>1.png" not in page
    assert "&lt;b&gt;" in page


def test_only_the_templates_labels_reach_the_miner(dataset, tmp_path):
    shutil.copytree(dataset / "toys", dataset / "wrong")
    path = dataset / "wrong" / "face" / "truth.json"
    truth = json.loads(path.read_text())
    for annotation in truth["annotations"][1:]:
        annotation["bbox"] = [300, 0, 20, 20]
    path.write_text(json.dumps(truth))
    right, wrong = evaluate(dataset), evaluate(dataset, tmp_path, "wrong", cache=None)
    assert wrong.trials[0].found == right.trials[0].found
    assert wrong.by_dataset()["wrong"]["corloc"] == 0
    stages = json.loads((tmp_path / "run.json").read_text())["stages"]
    assert stages["mine"]["computed"] and not stages["mine"]["reused"]


def test_negatives_give_precision_and_recall(dataset):
    scores = evaluate(dataset, negatives=dataset / "negatives", mix=True).by_dataset()["toys"]
    assert scores["precision"] == 1
    assert scores["recall"] > 0.8
    assert scores["energy_ratio"] < 0.8


@pytest.mark.parametrize("start", ["quarter", "points", "none"])
def test_other_starts(dataset, start):
    (trial,) = evaluate(dataset, start=start).trials
    scores = trial.scores["partgraph"]
    assert not trial.failure
    assert scores["parts"] > 3
    assert "pck" not in scores
    assert ("corloc" in scores) == (start != "quarter")
    assert len(trial.images) == (7 if start == "none" else 6)


def test_learned_weights_beat_uniform_ones(dataset):
    uniform = evaluate(dataset, uniform=True, iterations=2).trials[0]
    learning = SMALL | {"learn_weights": True}
    learned = evaluate(dataset, uniform=True, iterations=2, mining=learning).trials[0]
    assert set(uniform.weights.values()) == {1}
    assert learned.scores["partgraph"]["energy_ratio"] < uniform.scores["partgraph"]["energy_ratio"]


def test_rivals_are_tested_on_the_held_out_third(dataset, monkeypatch):
    monkeypatch.setattr(compatibility, "ASSIGNMENTS", 200)
    evaluation = evaluate(dataset, rivals=True)
    assert evaluation.methods == ["partgraph", *rivals.RIVALS]
    assert len(evaluation.trials[0].images) == 2
    assert evaluation.by_dataset("SM")["toys"]["matching_rate"] > 0.5


def test_a_damaged_image_is_skipped_and_named(dataset, tmp_path):
    shutil.copytree(dataset / "toys", dataset / "damaged")
    (dataset / "damaged" / "face" / "images" / "<b>4.png").write_bytes(b"\x89PNG")
    assert len(evaluate(dataset, tmp_path, "damaged").trials[0].images) == 5
    (skipped,) = json.loads((tmp_path / "run.json").read_text())["skipped"]
    assert skipped["file"].endswith("<b>4.png")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folder": "negatives"}, "no truth.json"),
        ({"classes": "duck"}, "no class 'duck'; choose from face"),
        ({"mix": True}, "--negatives"),
        ({"features": "edges3d"}, "depth folder"),
    ],
)
def test_mistakes_are_explained(dataset, settings, message):
    with pytest.raises(InputError, match=message):
        evaluate(dataset, **settings)
