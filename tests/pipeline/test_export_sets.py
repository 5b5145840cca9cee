"""Exports that are ready to train on: split, and with masks and scored points."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml
from exporting import PAIR, iou, objects, pair, planted_run, ring, runs, scene, scenes
from PIL import Image
from samples import saved
from skimage.measure import points_in_poly

from partgraph.core.errors import InputError
from partgraph.data.annotations.reading import read_annotation
from partgraph.pipeline import export


def inside(corners):
    centres = np.mgrid[:64, :96][::-1].reshape(2, -1).T + 0.5001
    return points_in_poly(centres, np.reshape(corners, (-1, 2))).reshape(64, 96)


def shapes(file):
    lines = [np.array(line.split(), float) for line in file.read_text().splitlines()]
    return [line[1:].reshape(-1, 2) * (96, 64) for line in lines]


def table(file):
    return list(csv.reader(file.read_text("utf-8-sig").splitlines()))


def test_all_formats_share_one_split(tmp_path, cli):
    out = planted_run(tmp_path, scenes(range(10)))
    status, printed = cli("export", out, "yolo", "voc", "--split", "0.3")
    assert status == 0 and "7 for training and 3 for validation" in printed
    done = export(out, ["coco", "png"], tmp_path / "elsewhere", split=0.3)
    assert yaml.safe_load((out / "yolo/data.yaml").read_bytes())["val"] == "images/val"
    for side, names in ("train", done.train), ("val", done.val):
        stems = [name.removesuffix(".png") for name in names]
        assert (out / f"voc/ImageSets/Main/{side}.txt").read_text().split() == stems
        for folder in "yolo/images", "yolo/labels":
            assert sorted(file.stem for file in (out / folder / side).iterdir()) == stems
        for folder in "png/masks", "png/instances", "png/images", "coco/images":
            assert (
                sorted(f.name for f in (tmp_path / "elsewhere" / folder / side).iterdir()) == names
            )
        coco = json.loads((done.paths["coco"] / f"annotations/instances_{side}.json").read_text())
        assert [image["file_name"] for image in coco["images"]] == names
        for written, planted in zip(coco["annotations"], objects() * len(names), strict=True):
            assert written.items() >= planted.items()


def test_no_split_is_one_folder(tmp_path):
    done = export(planted_run(tmp_path, scenes(range(5))), ["yolo", "voc"], split=0)
    assert yaml.safe_load((done.paths["yolo"] / "data.yaml").read_bytes())["val"] == "images/train"
    assert (done.paths["voc"] / "ImageSets/Main/trainval.txt").read_text().split() == [*"01234"]
    assert not done.val and not done.warnings


@pytest.mark.parametrize("share", [-0.1, 1, 20, float("nan")])
def test_a_share_that_is_none(tmp_path, share):
    with pytest.raises(InputError, match=r"such as 0\.2"):
        export(tmp_path, "yolo", split=share)


def test_one_image_cannot_be_split(tmp_path):
    done = export(planted_run(tmp_path, scenes([0])), "yolo")
    assert "validation uses the training images" in done.warnings[0]
    assert yaml.safe_load((done.paths["yolo"] / "data.yaml").read_bytes())["val"] == "images/train"


def test_cropped_darkened_and_mirrored_copies_stay_together(tmp_path):
    pictures = {}
    for seed, letter in enumerate("abcdefghij"):
        pixels = scene(seed)
        copies = pixels, pixels[1:, 2:], pixels // 2, pixels[:, ::-1], scene(seed, (192, 128))
        pictures |= {f"{kind}{letter}.jpg": one for kind, one in zip("vwxyz", copies, strict=True)}
    done = export(planted_run(tmp_path, pictures), "yolo", images=False)
    assert len(done.val) == 10 and len({name[1] for name in done.val}) == 2


def test_sides_last_through_new_images_new_names_and_a_lost_input(tmp_path):
    val = set()
    for count in range(5, 26, 4):
        done = export(planted_run(tmp_path, scenes(range(count))), "yolo", images=False)
        assert {name for name in done.val if int(name[:-4]) < count - 4} == val or count == 5
        val = set(done.val)
    assert 4 <= len(val) <= 6
    out = planted_run(tmp_path, {f"new/{name}": one for name, one in scenes(range(25)).items()})
    shutil.rmtree(tmp_path / "photos")
    done = export(out, "voc", images=False)
    assert set(done.val) == {f"new/{name}" for name in val} and not done.warnings
    assert "near-duplicates" in export(out, "voc", tmp_path / "new", images=False).warnings[0]


def test_masks_keep_their_holes_and_pieces(tmp_path):
    out = planted_run(tmp_path, scenes([0]))
    export(out, ["yolo-seg", "yolo-obb", "png", "labelme"])
    holed, pieces = map(inside, shapes(out / "yolo-seg/labels/train/0.txt"))
    assert iou(holed, ring()) > 0.97 and (pieces == pair()).all()
    for corners, mask in zip(
        shapes(out / "yolo-obb/labels/train/0.txt"), (ring(), pair()), strict=True
    ):
        assert len(corners) == 4 and inside(corners)[mask].mean() > 0.99
    for folder in "masks", "instances":
        values = np.asarray(Image.open(out / f"png/{folder}/train/0.png"))
        assert (values == ring() + 2 * pair()).all()
    assert (out / "png/classes.txt").read_text().split() == ["background", "ring", "pair"]
    drawn = json.loads((out / "labelme/0.json").read_text())["shapes"]
    found, *marked = (one for one in drawn if one["shape_type"] != "point")
    assert iou(inside(found["points"]), ring()) > 0.97 and found["flags"] == {"mirrored": True}
    assert [np.ravel(one["points"]).tolist() for one in marked] == PAIR
    assert [one["group_id"] for one in marked] == [2, 2]
    assert drawn[3]["description"] == "hidden, score 0.250"


@pytest.mark.parametrize("name", ["yolo-seg", "labelme"])
def test_masks_read_back(tmp_path, name):
    folder = export(planted_run(tmp_path, scenes([0])), name).paths[name]
    marks = read_annotation([folder], ["0.png"], lambda _: (96, 64)).objects
    holed, pieces = (np.asarray(replace(one.mask, size=(96, 64))) for one in marks)
    assert iou(holed, ring()) > 0.97 and (pieces == pair()).all()


def test_compressed_runs_and_more_objects_than_a_byte_holds(tmp_path):
    coco = pytest.importorskip("pycocotools.mask")
    numbers = np.random.default_rng(0).integers(0, 301, (64, 96))
    numbers[:, 10:60], numbers[0, 0], numbers[-1, -1] = 7, 1, 2
    packed = (coco.encode(np.asfortranarray(numbers == n, np.uint8)) for n in range(1, 301))
    masks = [{"segmentation": one | {"counts": one["counts"].decode()}} for one in packed]
    out = planted_run(tmp_path, scenes([0]), [objects()[0] | mask for mask in masks])
    file = export(out, "png").paths["png"] / "instances/train/0.png"
    assert (np.asarray(Image.open(file)) == numbers).all()


def test_a_mark_lies_on_top_and_a_missing_mask_is_the_box(tmp_path):
    found, marked = objects()
    everywhere = found | {"segmentation": runs(np.ones((64, 96), bool)), "score": 1}
    out = planted_run(tmp_path, scenes([0]), [marked | {"segmentation": []}, everywhere])
    done = export(out, "png", split=0)
    values = np.asarray(Image.open(out / "png/masks/train/0.png"))
    assert (values[10:50, 56:90] == 2).all() and (values == 2).sum() == 34 * 40
    assert done.warnings == ["Objects with no mask, which are exported as their boxes: 1"]


@pytest.mark.parametrize("name", ["yolo-seg", "yolo-obb", "png"])
def test_a_run_without_masks_is_told_of_segment(tmp_path, name):
    found, marked = objects()
    out = planted_run(tmp_path, scenes([0]), [found | {"segmentation": []}, marked])
    with pytest.raises(InputError, match=f"{name} export needs masks.*--segment"):
        export(out, ["csv", name])
    assert not (out / "detections.csv").exists()


@pytest.mark.parametrize(
    "mask",
    [
        {"size": [64, 96], "counts": [5, 1 << 40]},
        {"size": [96, 64], "counts": [0, 64 * 96]},
        [[1, 2, 3, 4, 5]],
    ],
)
def test_a_damaged_mask_is_named(tmp_path, mask):
    out = planted_run(tmp_path, scenes([0]), [objects()[0] | {"segmentation": mask}])
    with pytest.raises(InputError, match=r"detections\.json: (annotation 1|a mask on 0\.png)"):
        export(out, "yolo-seg")


@pytest.mark.parametrize("name", ["yolo-pose", "deeplabcut"])
def test_each_class_keeps_its_own_points(tmp_path, name):
    out = planted_run(tmp_path, {"day/1/a.png": scene(0)})
    folder = export(out, name).paths[name]
    marks = read_annotation([folder], ["day/1/a.png"], lambda _: (96, 64)).objects
    expected = {"top": (26, 12), "left_side": (8, 30)}, {"endL": (60, 20), "endR": (80, 40)}
    for mark, points in zip(marks, expected, strict=True):
        own = dict(zip(mark.point_names, mark.points, strict=True))
        np.testing.assert_allclose([own[one] for one in points], [*points.values()], atol=0.01)
    if name == "yolo-pose":
        assert yaml.safe_load((folder / "data.yaml").read_bytes())["flip_idx"] == [0, 2, 1, 4, 3]
        assert marks[1].point_names == ("endL", "endR")


def test_tables_hold_the_scores(tmp_path):
    out = planted_run(tmp_path, scenes([0]), objects()[:1])
    export(out, ["csv", "deeplabcut"])
    row = dict(zip(*table(out / "detections.csv"), strict=True))
    assert (row["right_side_score"], row["endL_score"], row["mirrored"]) == ("0.25", "", "1")
    _, parts, axes, row = table(out / "deeplabcut/labeled-data/images/CollectedData_partgraph.csv")
    assert (parts[:4], axes[:3]) == (["bodyparts", "top", "top", "left_side"], ["coords", "x", "y"])
    assert row[1:7] == ["26.0", "12.0", "8.0", "30.0", "", ""]
    assert (out / "deeplabcut" / row[0]).read_bytes() == saved(scene(0))
    assert table(out / "deeplabcut/predictions.csv")[3][7:10] == ["44.0", "30.0", "0.25"]
