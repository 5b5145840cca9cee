import json
import shutil
from unittest import mock

import numpy as np
import planted
import pytest
from masking import ellipse, iou, stand_in_sam, upper_half

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.mask import Mask
from partgraph.data.annotations.masks import write_segmentation
from partgraph.data.store.outputs import Outputs
from partgraph.pipeline import clean, detect, load_model, mine, status
from partgraph.stages.segment import Segmenter


@pytest.fixture(autouse=True)
def network():
    with stand_in_sam() as network:
        yield network


def marks_file(path, segmentation):
    entry = {"id": 1, "image_id": 1, "bbox": planted.box(0), "segmentation": segmentation}
    path.write_text(
        json.dumps({"images": [{"id": 1, "file_name": "0.png"}], "annotations": [entry]})
    )
    return {"template": None, "box": None, "points": None, "annotation": path}


def written(out):
    return json.loads((out / "detections.json").read_text())["annotations"]


def all_are(shape, result):
    found = [image.best for image in result]
    return all(iou(one.mask, shape(one.box, planted.SIZE)) > 0.85 for one in found)


def test_masks_are_a_stage_of_their_own_whose_encodings_outlast_new_marks(
    scenes, out, network, cli
):
    assert not any(one["segmentation"] for one in written(out)) and not network.encoded
    assert cli("mine", scenes, "-o", out, *planted.options(), "--segment")[0] == 0
    assert planted.computed(out) == {"segment": 5, "report": 1} and network.encoded == 5
    assert all(one["area"] < 0.85 * one["bbox"][2] * one["bbox"][3] for one in written(out))
    assert (out / "report.html").read_text().count('"mask":') == len(written(out))
    clean(out)
    assert status(out).jobs[0].up_to_date
    damaged = next((out / "cache" / "encode").rglob("*.zip"))
    damaged.write_bytes(damaged.read_bytes()[:-1])

    second = {"template": "1.png", "box": planted.box(1), "points": [planted.point(1)]}
    result = mine(scenes, out, segment=True, **planted.settings(examples=[second], iterations=0))

    assert network.encoded == 6 and all_are(ellipse, result)
    x, y, width, height = planted.box(2)
    middle, drawn = (y + height // 2, x + width // 2), np.asarray(result["2.png"].draw(False))
    assert drawn[middle][1] > drawn[middle][0] + 30


def test_a_users_mask_turns_masks_on_teaches_and_comes_out_unchanged(scenes, out, tmp_path):
    drawn = write_segmentation(Mask.of(upper_half(planted.box(0), planted.SIZE)))
    marks = planted.settings(**marks_file(tmp_path / "marks.json", drawn), iterations=0)
    assert all_are(upper_half, mine(scenes, out, **marks))
    assert [one["segmentation"] for one in written(out) if one["source"] == "user"] == [drawn]

    model = shutil.copytree(out / "model.zarr", tmp_path / "model.zarr")
    assert all_are(upper_half, detect(model, [planted.scene(7)]))
    assert all_are(upper_half, [load_model(model).detect(planted.scene(8))])
    assert detect(model, [planted.scene(7)], segment=False)[0].best.mask is None

    x, y, width, height = planted.box(0)
    triangle = [[x, y, x + width, y + 0.25, x, y + height]]
    marks_file(tmp_path / "marks.json", triangle)
    mine(scenes, out, **marks)
    assert planted.computed(out).keys() == {"style", "segment", "report"}
    with mock.patch("partgraph.pipeline.jobs.mining.is_available", lambda *_: False):
        mine(scenes, out, **marks)
    assert "Made no masks" in str(Outputs(out).recall("published")["summary"])
    assert [one["segmentation"] for one in written(out)] == [triangle, [], [], [], []]

    rectangle = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    marks_file(tmp_path / "marks.json", rectangle)
    mine(scenes, out, **marks)
    assert [one["segmentation"] for one in written(out)] == [rectangle, [], [], [], []]


def test_an_array_is_a_mark_that_a_later_status_can_read_again(scenes, out):
    pixels = ellipse(planted.box(0), planted.SIZE)
    only = {"template": None, "box": None, "points": None, "iterations": 0}
    marks = planted.settings(**only, examples=[{"template": "0.png", "mask": pixels * 255}])
    own = mine(scenes, out, **marks)["0.png"].best
    assert own.box == planted.box(0) and np.array_equal(own.mask, pixels)
    assert status(out).jobs[0].up_to_date


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.ones((10, 20)), r"A mask is 20 x 10 pixels, but its image, 0\.png, is 200 x 150"),
        (np.zeros((150, 200)), "it is empty"),
        (np.ones((150, 200, 3)), r"give a \(height, width\) array"),
    ],
)
def test_a_mask_that_cannot_be_meant_is_refused(reference, mask, message):
    with pytest.raises(InputError, match=message):
        mine(reference / "scenes", examples=[{"template": "0.png", "mask": mask}], features="sift")


def test_an_unreadable_file_is_skipped_and_a_failed_mask_loses_no_mark(scenes, out, monkeypatch):
    (scenes / "broken.png").write_bytes((scenes / "1.png").read_bytes()[:99])
    image = Segmenter.image

    def failing(segmenter, source, size):
        if source.item.name == "0.png":
            raise UnreadableFile("0.png", "memory ran out")
        return image(segmenter, source, size)

    monkeypatch.setattr(Segmenter, "image", failing)
    result = mine(scenes, out, segment=True, **planted.settings())
    assert [one["file"] for one in result.skipped] == ["0.png", "broken.png"]
    assert [one.best.mask is not None for one in result] == [False, True, True, True, True]
    assert written(out)[0]["source"] == "user"
