import json
import shutil

import numpy as np
import planted
import pytest
from PIL import Image

from partgraph.pipeline import InputError, evaluate_mining, mine

QUICK = {"features": "sift", "iterations": 1, "mining": planted.QUICK, "workers": 1}
NUMBERS = range(5)
CARD, TILE = 1, 2
CATEGORIES = [
    {"id": CARD, "name": "card", "keypoints": ["unmarked", "spot"]},
    {"id": TILE, "name": "<tile>"},
]


def tile_box(number):
    return planted.SIZE[0] + 10 + 4 * number, 60 - 9 * number, *planted.CARD


def objects(number, first_point=(0, 0, 0)):
    points = [*first_point, *planted.point(number), 2]
    return [
        {"image_id": number, "category_id": CARD, "bbox": planted.box(number), "keypoints": points},
        {"image_id": number, "category_id": TILE, "bbox": tile_box(number)},
    ]


def write_coco(file, annotations, categories=CATEGORIES):
    images = [{"id": number, "file_name": f"{number}.png"} for number in NUMBERS]
    document = {"images": images, "annotations": annotations, "categories": categories}
    file.write_text(json.dumps(document))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A set with a card and a tile in each image. Image 0 is marked, and few.json adds image 1."""
    folder = tmp_path_factory.mktemp("sets") / "table"
    (folder / "images").mkdir(parents=True)
    tile = planted.blotches(np.random.default_rng(5), planted.CARD, 70)
    for number in NUMBERS:
        pixels = np.pad(planted.scene(number), [(0, 0), (0, 120), (0, 0)], constant_values=128)
        x, y, width, height = tile_box(number)
        pixels[y : y + height, x : x + width] = tile
        Image.fromarray(pixels).save(folder / "images" / f"{number}.png")
    write_coco(folder / "truth.json", [one for number in NUMBERS for one in objects(number)])
    write_coco(folder / "one.json", objects(0))
    write_coco(folder / "few.json", objects(0) + objects(1))
    write_coco(folder / "dog.json", objects(0)[1:], [{"id": TILE, "name": "dog"}])
    return folder


@pytest.fixture
def copy(table, tmp_path):
    return shutil.copytree(table, tmp_path / "copy")


@pytest.fixture
def evaluate(table):
    def run(folders=table, output=None, **settings):
        usual = QUICK | {"annotation": "one.json", "cache": table.parent / "cache"}
        return evaluate_mining(folders, output, **usual | settings)

    return run


def test_planted_classes_are_found_and_the_files_agree(evaluate, table, tmp_path):
    evaluation = evaluate(table, tmp_path, leave_out="few.json")
    scores, by_class = evaluation.by_dataset()["table"], evaluation.by_class()
    assert evaluation.sets["table"].images == ("2.png", "3.png", "4.png")
    assert [scores[key] for key in ("ap50", "f1", "pck", "instances")] == [1, 1, 1, 6]
    assert by_class["table", "<tile>"]["hits"] == 3
    assert "pck" not in by_class["table", "<tile>"]

    written = json.loads((tmp_path / "evaluation.json").read_text())["sets"]["table"]
    assert written["overall"] == scores
    assert written["classes"]["card"] == by_class["table", "card"]
    page = (tmp_path / "report.html").read_text()
    assert "table / &lt;tile&gt;" in page and "table: 2.png" in page
    assert not (tmp_path / "model.zarr").exists()


def test_the_detections_are_those_of_mine(evaluate, table, tmp_path):
    evaluate(table, tmp_path / "scores")
    given = {"annotation": table / "one.json", "cache": table.parent / "cache", "min_score": 0}
    mine(table / "images", tmp_path / "mined", **QUICK, **given)
    assert planted.computed(tmp_path / "mined") == {"report": 1}
    ours = (tmp_path / "scores" / "results" / "0.json").read_bytes()
    assert ours == (tmp_path / "mined" / "detections.json").read_bytes()


def test_the_truth_changes_no_detection(evaluate, table, copy, tmp_path):
    wrong = [one | {"bbox": [0, 0, 9, 9]} for number in NUMBERS[1:] for one in objects(number)]
    write_coco(copy / "truth.json", objects(0) + wrong)
    evaluate(table, tmp_path / "right")
    assert evaluate(copy, tmp_path / "wrong", cache=None).by_dataset()["copy"]["ap50"] == 0
    assert not any(one["reused"] for one in planted.record(tmp_path / "wrong")["stages"].values())
    results = [(tmp_path / out / "results" / "0.json").read_bytes() for out in ("right", "wrong")]
    assert results[0] == results[1]


def test_a_new_truth_is_scored_without_mining_again(evaluate, copy, tmp_path):
    """It gains a point and a class that no mark has, which count as missed."""
    evaluate(copy, tmp_path / "out")
    truth = [one for number in NUMBERS for one in objects(number, (5, 5, 2))]
    truth += [{"image_id": 3, "category_id": 3, "bbox": [0, 0, 9, 9]}]
    write_coco(copy / "truth.json", truth, [*CATEGORIES, {"id": 3, "name": "crumb"}])
    scores = evaluate(copy, tmp_path / "out").by_dataset()["copy"]
    assert [scores[key] for key in ("ap50", "recall", "pck")] == pytest.approx([2 / 3, 8 / 9, 0.5])
    assert planted.computed(tmp_path / "out") == {"report": 1}


def test_the_command_scores_several_sets_and_skips_a_damaged_image(cli, table, copy, tmp_path):
    (copy / "images" / "4.png").write_bytes(b"\x89PNG")
    options = planted.options(template=None, box=None, points=None, iterations=1, workers=1)
    options += ["--annotation", "few.json", "--complete", "--cache", table.parent / "cache"]
    status, printed = cli("evaluate", "mining", table, copy, "-o", tmp_path / "out", *options)
    assert status == 3
    for line in "table, on 3 images: AP50 1.000", "copy, on 2 images", "  card: AP50", "4.png":
        assert line in printed
    assert "up to date" in cli("status", tmp_path / "out")[1].lower()


def test_without_an_annotation_each_class_is_mined_alone(evaluate):
    by_class = evaluate(annotation=None, templates=1, sweep=False).by_class()
    assert {name: row["corloc"] for (_, name), row in by_class.items()} == {"card": 1, "<tile>": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"annotation": "missing.json"}, "missing.json"),
        ({"leave_out": "missing.json"}, "missing.json"),
        ({"annotation": "truth.json"}, "no object to score"),
        ({"annotation": "dog.json"}, "'dog' is marked"),
        ({"split": True}, "--split is for templates"),
        ({"annotation": None, "leave_out": "few.json"}, "--leave-out needs --annotation"),
    ],
)
def test_mistakes_are_explained(evaluate, settings, message):
    with pytest.raises(InputError, match=message):
        evaluate(**settings)
