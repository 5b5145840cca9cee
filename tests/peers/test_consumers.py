"""Each export in the loaders of the tools that it is for, and Datumaro's own files in ours.

Datumaro is the library with which CVAT imports and exports.
"""

import json
import shutil
from pathlib import Path

import datumaro
import numpy as np
import pytest
import supervision
from pycocotools.coco import COCO
from samples import chart, saved, several_classes
from ultralytics.data import YOLODataset, utils

from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.reading import read_annotation
from partgraph.data.inputs.listing import scan
from partgraph.pipeline import export

FLAT = ["a.jpg", "a.1.png", "é 猫.v2.JPG", "#1.png", "turned.jpg", "b.webp", "none.png"]
NESTED = [*FLAT[:-1], "sub/a.jpg", "images/a.jpg", "train/images/x/a.png", FLAT[-1]]
FORMATS = ["yolo", "yolo-pose", "voc", "labelme"]

pytestmark = pytest.mark.usefixtures("offline")


def exported(root, names, cat="cat"):
    """The output folder, and each image's objects by its path without the suffix."""
    labels, out = several_classes(names, cat), root / "out"
    for name in names:
        kind = {"jpg": "JPEG", "png": "PNG", "ebp": "WEBP"}[name[-3:].lower()]
        turned = name == "turned.jpg"
        (root / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.rot90(chart()) if turned else chart()
        (root / "photos" / name).write_bytes(saved(pixels, kind, 6 * turned))
    out.mkdir()
    (out / "detections.json").write_bytes(write_coco(labels))
    (out / "run.json").write_text(json.dumps({"input": str(root / "photos")}))
    export(out, FORMATS, split=0)
    return out, {image.name.rpartition(".")[0]: image.detections for image in labels.images}


def assert_same(found, expected):
    """`found` has each image's classes and boxes."""
    assert found.keys() == expected.keys()
    for name, objects in expected.items():
        assert [category for category, _ in found[name]] == [one.category for one in objects]
        boxes = [box for _, box in found[name]]
        np.testing.assert_allclose(boxes, [one.box for one in objects], atol=0.01)


def within(path, folder):
    return Path(path).relative_to(folder).with_suffix("").as_posix()


@pytest.mark.parametrize("kind, task", [("yolo", "detect"), ("yolo-pose", "pose")])
def test_ultralytics(tmp_path, kind, task):
    out, expected = exported(tmp_path, NESTED, cat="no")
    data = utils.check_det_dataset(str(out / kind / "data.yaml"), autodownload=False)
    loaded = YOLODataset(data["train"], data=data, task=task, augment=False, imgsz=96)
    found = {}
    for label in loaded.labels:
        name, boxes = within(label["im_file"], data["train"]), label["bboxes"] * (96, 64, 96, 64)
        boxes[:, :2] -= boxes[:, 2:] / 2
        found[name] = [
            (data["names"][int(c)], b) for c, b in zip(label["cls"].flat, boxes, strict=True)
        ]
        assert tuple(label["shape"]) == (64, 96)
        for number, one in enumerate(expected[name] if task == "pose" else ()):
            points = label["keypoints"][number] * (96, 64, 1)
            np.testing.assert_allclose(points[: len(one.points)], one.points, atol=0.01)
            assert not points[len(one.points) :].any()
    assert_same(found, expected)
    assert loaded[0]["img"].shape[0] == 3


@pytest.mark.parametrize("kind", [*FORMATS, "coco"])
def test_supervision(tmp_path, kind):
    out, expected = exported(tmp_path, NESTED if kind == "coco" else FLAT)
    sets, at = supervision.DetectionDataset, out / kind
    if kind == "coco":
        loaded = sets.from_coco(str(images := tmp_path / "photos"), str(out / "detections.json"))
    elif kind == "voc":
        loaded = sets.from_pascal_voc(str(images := at / "JPEGImages"), str(at / "Annotations"))
    elif kind == "labelme":
        loaded = sets.from_labelme(str(images := at), str(at))
    else:
        images = at / "images/train"
        loaded = sets.from_yolo(str(images), str(at / "labels/train"), str(at / "data.yaml"))
    found = {}
    for path, pixels, objects in loaded:
        corners = objects.xyxy.astype(float)
        corners[:, 2:] -= corners[:, :2]
        names = [loaded.classes[number] for number in objects.class_id]
        found[within(path, images)] = list(zip(names, corners, strict=True))
        assert pixels.shape == (64, 96, 3)
    assert_same(found, expected)


def datumaro_boxes(loaded):
    names = loaded.categories()[datumaro.AnnotationType.label]
    return {
        item.id.removeprefix("./"): [
            (names[one.label].name, one.get_bbox())
            for one in sorted(item.annotations, key=lambda one: one.id)
            if isinstance(one, datumaro.Bbox)
        ]
        for item in loaded
    }


@pytest.mark.parametrize("cat", ["cat", "background", "#a: b"])
def test_datumaro_reads_voc(tmp_path, cat):
    out, expected = exported(tmp_path, NESTED, cat)
    loaded = datumaro.Dataset.import_from(str(out / "voc"), "voc", coordinate_mode="voc-one-based")
    assert_same(datumaro_boxes(loaded), expected)
    assert all(item.media.data.shape == (64, 96, 3) for item in loaded)


@pytest.mark.parametrize("task", ["instances", "person_keypoints"])
def test_datumaro_reads_coco(tmp_path, task):
    out, expected = exported(tmp_path, NESTED)
    file = tmp_path / f"set/annotations/{task}_default.json"
    file.parent.mkdir(parents=True)
    shutil.copy(out / "detections.json", file)
    shutil.copytree(tmp_path / "photos", tmp_path / "set/images/default")
    loaded = datumaro.Dataset.import_from(str(tmp_path / "set"), f"coco_{task}")
    assert_same(datumaro_boxes(loaded), expected)
    points = [
        one for one in loaded.get("a", "default").annotations if isinstance(one, datumaro.Points)
    ]
    assert ([70, 10] in [one.points[:2] for one in points]) == (task == "person_keypoints")


def test_pycocotools(tmp_path):
    out, expected = exported(tmp_path, NESTED)
    coco = COCO(str(out / "detections.json"))
    found = {
        image["file_name"].rpartition(".")[0]: [
            (coco.cats[one["category_id"]]["name"], one["bbox"]) for one in coco.imgToAnns[number]
        ]
        for number, image in coco.imgs.items()
    }
    assert_same(found, expected)


@pytest.mark.parametrize("kind", ["coco_instances", "cvat", "voc", "yolo", "yolo_ultralytics"])
def test_what_datumaro_writes_marks_the_right_images(tmp_path, kind):
    mask = np.zeros((64, 96), bool)
    mask[5:25, 50:90] = True
    box = datumaro.Bbox(10, 8, 30, 20, label=0, id=1)
    masks = [datumaro.Mask(mask, label=1, id=2, attributes={"is_crowd": True})] * ("coco" in kind)
    items = [
        datumaro.DatasetItem(
            "1", subset=subset, media=datumaro.Image.from_numpy(pixels), annotations=annotations
        )
        for subset, pixels, annotations in [
            ("train", chart(), [datumaro.Bbox(1, 1, 9, 9, label=1, id=3)]),
            ("val" if kind != "yolo" else "valid", chart()[::-1].copy(), [box, *masks]),
        ]
    ]
    written = datumaro.Dataset.from_iterable(items, categories=["duck", "cat"])
    if kind in ("voc", "cvat"):  # Their splits share one folder, and so need different names.
        written = datumaro.Dataset.from_iterable(items[1:], categories=["duck", "cat"])
    written.export(str(tmp_path / "set"), kind, save_media=True)
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/1.png").write_bytes(saved(chart()[::-1, :, ::-1].copy()))
    inputs = scan(tmp_path / "photos")
    found = read_annotation([tmp_path / "set"], inputs.names, lambda _: (96, 64), inputs=inputs)
    assert found.categories == ["duck", "cat"][: 1 + len(masks)]
    expected = [(10, 8, 30, 20), (50, 5, 40, 20)][: 1 + len(masks)]
    np.testing.assert_allclose([one.box for one in found.objects], expected, atol=0.01)
