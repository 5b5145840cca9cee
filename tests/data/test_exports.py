from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from samples import chart, detection, distance, labels_for, saved, several_classes

from partgraph.core.errors import InputError
from partgraph.data.annotations.exports import DataSets
from partgraph.data.annotations.labels import Category, LabelledImage, Labels
from partgraph.data.annotations.poses import with_parts
from partgraph.data.annotations.reading import read_annotation
from partgraph.data.annotations.table import write_detection_table, write_node_table
from partgraph.data.annotations.yolo import YoloWriter

FILES = {
    "a.png": saved(chart()),
    "a.jpg": saved(np.rot90(chart()), "JPEG", 6),
    "sub/a.webp": saved(chart(), "WEBP"),
    "=<b>&é 猫.v2.jpg": saved(chart(), "JPEG"),
    "caf\udce9.png": saved(chart()),
    "train/a.png": saved(chart()),
    "images/a.png": saved(chart()),
    "none.png": saved(chart()),
}
LABELS = labels_for(list(FILES))


def export(folder, labels=LABELS, images=True):
    sets = DataSets(
        folder, labels, ["yolo", "yolo-pose", "labelme", "voc", "crops"], val={"sub/a.webp"}
    )
    for name, content in FILES.items():
        sets.add(name, content if images else None)
    sets.finish()
    (folder / "table.csv").write_bytes(write_detection_table(labels))


@pytest.mark.parametrize("images", [True, False])
@pytest.mark.parametrize("kind", ["yolo", "yolo-pose/data.yaml", "labelme", "voc", "table.csv"])
@pytest.mark.parametrize("cat", [None, "0", "=<a>: ../no"])
def test_what_is_exported_reads_back(tmp_path, kind, images, cat):
    labels = several_classes(list(FILES), cat) if cat else LABELS
    export(tmp_path, labels, images)
    back = read_annotation([tmp_path / kind], list(FILES), lambda name: (96, 64))
    for image in labels.images:
        marks = [mark for mark in back.objects if mark.image == image.name]
        for mark, one in zip(marks, image.detections, strict=True):
            assert mark.category == one.category and mark.box == pytest.approx(one.box, abs=0.01)
            names = () if kind in ("yolo", "voc") else labels.category_of(one).point_names
            names = names[:2] if kind == "labelme" else names  # It has only the placed ones.
            assert mark.point_names == names
            if names:
                expected = np.where(one.points[:, 2:], one.points[:, :2], np.nan)
                np.testing.assert_allclose(mark.points, expected[: len(names)], atol=0.01)


def test_poses_of_all_classes_have_one_shape(tmp_path):
    export(tmp_path, several_classes(list(FILES)), images=False)
    description = yaml.safe_load((tmp_path / "yolo-pose/data.yaml").read_bytes())
    assert description["names"] == {0: "duck", 1: "cat", 2: "owl"}
    assert description["kpt_shape"] == [3, 3]
    lines = (tmp_path / "yolo-pose/labels/train/a.png.txt").read_text().splitlines()
    assert [(line[0], len(line.split())) for line in lines] == [("1", 14), ("0", 14), ("0", 14)]


def test_each_class_has_a_folder_of_crops_whatever_its_name(tmp_path):
    names = ["cat", "Cat", "../../x", "..", "/x", "a\\b", "", "nul", "猫" * 300, "a\0\udce9"]
    found = tuple(replace(detection((1, 1, 9, 9)), category=name) for name in names)
    labels = Labels([LabelledImage("a.png", (96, 64), found)], tuple(map(Category, names)))
    (out := tmp_path / "deep/out").mkdir(parents=True)
    DataSets(out, labels, ["crops"]).add("a.png", FILES["a.png"])
    files = list(tmp_path.rglob("*.jpg"))
    assert {file.parent.parent for file in files} == {out / "crops"}
    assert len({file.parent.name.casefold() for file in files}) == len(names)
    assert (out / "crops/cat/a_1.jpg").exists() and (out / "crops/_nul/a_8.jpg").exists()


def test_the_table_of_nodes_names_the_class():
    table = write_node_table(several_classes(["a.json", "b.json"]), lambda name: list("abcdefgh"))
    assert table.decode("utf-8-sig").replace('"', "").splitlines() == [
        "file,category,score,part_1,part_2,part_3",
        "a.json,cat,1,a,b,c",
        "a.json,duck,0.9,h,,",
        "a.json,duck,0.55,h,,",
        "b.json,,,,,",
    ]


def test_exported_images_are_upright_and_paired_with_their_labels(tmp_path):
    export(tmp_path)
    images = [path for path in (tmp_path / "yolo/images").rglob("*.*") if path.suffix != ".txt"]
    assert len(images) == len(FILES)
    for path in images:
        assert distance(np.asarray(Image.open(path)), chart()) < 3
        label = Path("/labels/".join(path.as_posix().rsplit("/images/", 1)))
        assert bool(label.with_suffix(".txt").read_text()) == (path.name != "none.png")
    assert len(list((tmp_path / "crops").rglob("*.jpg"))) == 8
    assert (
        distance(np.asarray(Image.open(tmp_path / "crops/a.jpg_1.jpg")), chart()[8:28, 11:41]) < 3
    )


def test_parts_can_be_exported_as_points(tmp_path):
    export(tmp_path, with_parts(LABELS), images=False)
    assert yaml.safe_load((tmp_path / "yolo-pose/data.yaml").read_bytes())["kpt_shape"] == [5, 3]
    line = (tmp_path / "yolo-pose/labels/train/a.png.txt").read_text().splitlines()[0]
    assert line.endswith(" 0.260417 0.281250 2 0 0 0")


def test_yolo_labels_stay_inside_the_image():
    image = LabelledImage("a", (100, 100), (detection((-20.0, 50.0, 60.0, 90.0)),))
    expected = b"0 0.200000 0.750000 0.400000 0.500000 0 0 0 0.390000 0.510000 1 0 0 0\n"
    assert YoloWriter("yolo-pose", LABELS).labels(image) == expected


def test_a_changed_image_and_an_outside_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="has changed"):
        DataSets(tmp_path, LABELS, ["yolo"]).add("a.png", saved(chart(50, 50)))
    with pytest.raises(InputError, match="outside"):
        DataSets(tmp_path, Labels([LabelledImage("../a.jpg", (1, 1))]), ["voc"])
