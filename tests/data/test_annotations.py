import json
from functools import partial

import numpy as np
import pytest
from marking import BOX, NAMES, coco, labelme, read_files, shape
from samples import labels_for, several_classes

from partgraph.core.errors import InputError
from partgraph.data.annotations.coco import read_coco, write_coco
from partgraph.data.store.outputs import Outputs

VOC = """<annotation><folder>right</folder><filename>b.jpg</filename>
<size><width>200</width><height>100</height></size>
<object><name>duck</name>
<part><name>beak</name><bndbox><xmin>29</xmin><ymin>19</ymin><xmax>32</xmax><ymax>22</ymax></bndbox></part>
<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>80</xmax><ymax>50</ymax></bndbox></object></annotation>"""


@pytest.fixture
def read(tmp_path):
    return partial(read_files, tmp_path)


def rejecting(**changes):
    return coco({}) | {"rejected": [{"image_id": 0, "bbox": BOX} | changes]}


def completing(document, number, value=True):
    document["images"][number]["complete"] = value
    return document


HEADER = "file,category,x,y,width,height\n"
DUCK, BEAK = shape("duck", "rectangle", (80, 50), (20, 10)), shape("beak", "point", (30, 20))
POSE = "names: [cat, duck]\nkpt_shape: [1, 2]\nkpt_names: {1: [beak]}"


@pytest.mark.parametrize(
    "files",
    [
        {"c.json": coco({"keypoints": [30, 20, 2]}, {"iscrowd": 1}, images=["set/right/b.jpg"])},
        {"b.json": labelme(BEAK, DUCK, path="..\\right\\b.jpg")},
        {"right/b.json": labelme(BEAK, DUCK, path="b.jpg")},
        {"b.xml": VOC},
        {"labels/right/b.txt": "\n1 0.25 0.3 0.3 0.4 0.15 0.2\n", "data.yaml": POSE},
        {"t.csv": "File;Category;x;y;width;height;beak_x;beak_y\nright/b;duck;20;10;60;40,0;30;20"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_every_format_gives_the_same_example(read, files):
    (mark,) = read(files).objects
    assert (mark.category, mark.point_names) == ("duck", ("beak",))
    assert mark.image == "right/b.jpg" and mark.box == pytest.approx(BOX)
    np.testing.assert_allclose(mark.points, [[30, 20]])


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": labelme({"label": "duck", "points": [(20, 10), (80, 30), (50, 50)]})},
        {"c.json": coco({"bbox": [], "segmentation": [[20, 10, 80, 30, 50, 50]]})},
        {"a.txt": "0 0.1 0.1 0.4 0.3 0.25 0.5", "data.yaml": "names: [duck]"},
        {"a.txt": "0 0.25 0.3 0.3 0.4 0.97", "classes.txt": "duck"},
    ],
)
def test_outlines_and_predictions_give_boxes(read, files):
    annotation = read(files)
    assert annotation.categories == ["duck"] and annotation.objects[0].points is None
    assert annotation.objects[0].box == pytest.approx(BOX)


def test_points_are_matched_by_name_across_a_folder(read):
    tail = shape("tail", "point", (70, 40))
    files = {
        "a.json": labelme(DUCK, BEAK),
        "left/b.json": labelme(tail, BEAK, path="b.jpg"),
        "other.json": labelme(DUCK, path="elsewhere.jpg"),
        "camera.json": {"fx": 1},
        "notes.txt": "buy bread",
    }
    annotation = read(files, "")
    assert {mark.point_names for mark in annotation.objects} == {("beak", "tail")}
    assert [(mark.image, mark.box) for mark in annotation.objects] == [
        (NAMES[0], BOX),
        (NAMES[1], None),
    ]
    np.testing.assert_array_equal(annotation.objects[0].points, [[30, 20], [np.nan, np.nan]])
    np.testing.assert_array_equal(annotation.objects[1].points, [[30, 20], [70, 40]])
    assert [mark.image for mark in read(files, "", template="left/b.jpg").objects] == [NAMES[1]]


def test_results_in_the_folder_are_not_taken_for_marks(read, tmp_path):
    for out in (tmp_path, tmp_path / "out"):
        with Outputs(out).staging() as staged:
            (staged / "detections.json").write_bytes(write_coco(labels_for(NAMES, (200, 100))))
    assert [mark.box for mark in read({"a.json": labelme(DUCK)}, "").objects] == [BOX]
    with pytest.raises(InputError, match=r"mixes LabelMe \(a.json\) and COCO \(c.json\)"):
        read({"c.json": coco({})}, "")


def test_a_point_stays_with_its_own_object(read):
    cat, ear = shape("cat", "circle", (150, 50), (170, 50)), shape("ear", "point", (172, 28))
    files = {"a.json": labelme(ear, DUCK, cat, BEAK)}
    assert read(files, category="Duck").objects[0].point_names == ("beak",)
    (mark,) = read(files, category="cat").objects
    assert mark.point_names == ("ear",) and mark.box == (130, 30, 40, 40)


@pytest.mark.parametrize(
    "files, message",
    [
        ({"t.csv": f"{HEADER}a.jpg,x,1,1,5,5\na.jpg,y,1,1,5,5\na.jpg,,1,1,5,5"}, "has no class"),
        ({"c.json": coco({}) | {"rejected": {"bbox": BOX}}}, "rejected must be a list"),
        ({"c.json": rejecting(image_id=7)}, "rejected box 1: no image has the id 7"),
        ({"c.json": rejecting(category_id=7)}, "rejected box 1: no category has the id 7"),
        ({"c.json": rejecting(bbox=None)}, "rejected box 1: it needs a bbox"),
        ({"c.json": completing(coco({}), 0, "yes")}, "image 1: complete must be true or false"),
        ({"c.json": coco({}, images=["z.jpg"])}, "no image of the input; it names z.jpg"),
        ({"c.json": coco({}, images=["b.jpg"])}, "could be left/b.jpg or right/b.jpg"),
        ({"c.json": coco({}, {"image_id": 1}, images=["x/a.jpg", "y/a.jpg"])}, "keep one"),
        ({"c.json": coco({"bbox": [1, 2, 3]})}, "annotation 1: bbox"),
        ({"c.json": coco({"image_id": 9})}, "no image has the id 9"),
        ({"c.json": coco({"bbox": [5, 5, 0, 0]})}, "has no box or points"),
        ({"c.json": coco(*[{}] * 20_001)}, "over the limit"),
        ({"c.json": coco()}, "nothing is marked"),
        ({"c.json": [1]}, "not an annotation file"),
        ({"a.json": labelme(DUCK, size=(100, 200))}, "EXIF rotation"),
        ({"a.json": labelme({"label": "duck"})}, "shape 1"),
        ({"b.xml": VOC.replace("<ymax>50</ymax>", "")}, "object 1: its bndbox has no ymax"),
        ({"a.txt": "0 50 30 60 40"}, "line 1: YOLO's coordinates are shares"),
        ({"a.txt": "\n0 0.1 0.1 0.4 0.3 0.25 0.5"}, "line 2: this could be an outline or points"),
        ({"t.csv": "file,x,y,width,height\na.jpg,1,2,,4"}, "line 2: width is missing"),
    ],
)
def test_faults_name_the_file_and_the_cause(read, files, message):
    with pytest.raises(InputError, match=message) as caught:
        read(files)
    assert next(iter(files)) in str(caught.value)


def test_each_class_has_its_own_points(read):
    cats = {"category_id": 2, "keypoints": [0, 0, 0, 50, 30, 2]}, {"category_id": 2}
    found = read({"c.json": coco({"keypoints": [30, 20, 2]}, *cats)})
    assert found.categories == ["duck", "cat"]
    assert [one.point_names for one in found.objects] == [("beak",), *[("point_1", "point_2")] * 2]
    rows = [one.points[-1] for one in found.objects]
    np.testing.assert_array_equal(rows, [[30, 20], [50, 30], [np.nan, np.nan]])


def test_complete_images_and_rejected_boxes(read):
    document = completing(coco({}, {"image_id": 1, "category_id": 2}, images=NAMES), 2)
    document["images"].append({"id": 3, "file_name": "elsewhere.jpg", "complete": True})
    document["rejected"] = [
        {"image_id": 0, "bbox": [1, 2, 3, 4]},
        {"image_id": 1, "bbox": BOX, "category_id": 1},
    ]
    files = {"c.json": document}
    found = read(files)
    assert found.complete == (NAMES[2],)
    assert [(one.image, one.box, one.category) for one in found.rejected] == [
        (NAMES[0], (1, 2, 3, 4), ""),
        (NAMES[1], BOX, "duck"),
    ]
    cats = read(files, category="cat", complete=True)
    assert cats.categories == ["cat"] and cats.complete == tuple(NAMES)
    assert [one.category for one in cats.rejected] == [""]
    alone = read(files, template=NAMES[0])
    assert (len(alone.objects), len(alone.rejected), alone.complete) == (1, 1, ())


def test_an_image_that_is_only_listed_says_nothing(read):
    assert read({"c.json": coco({}, images=NAMES)}, complete=True).complete == (NAMES[0],)
    empty = read({"c.json": completing(coco(images=NAMES), 1)})
    assert (empty.objects, empty.complete) == ((), (NAMES[1],))


def test_without_a_source_only_scored_objects_are_the_models():
    labels = read_coco(json.dumps(coco({"score": 0.7}, {})).encode(), "d")
    assert [one.source for one in labels.images[0].detections] == ["model", "user"]
    assert labels.counts() == {"duck": 2, "cat": 0}
    assert labels.images[0].detections[0].points.tolist() == [[0, 0, 0]]


def test_two_different_categories_cannot_share_a_name():
    content = json.dumps(coco({})).replace('cat"', 'duck"').encode()
    with pytest.raises(InputError, match=r"d\.json: two categories are called 'duck'"):
        read_coco(content, "d.json")


def test_detections_survive_coco():
    labels = several_classes(["caf\udce9.jpg", "猫/a.png", "none.jpg"])
    content = write_coco(labels)
    back = read_coco(content, "d")
    assert content.isascii() and write_coco(back) == content
    assert back.categories == labels.categories
    kinds = [(one.category, one.source) for one in back.images[0].detections]
    assert kinds == [("cat", "user"), ("duck", "model"), ("duck", "model")]
    assert all(entry["segmentation"] == [] for entry in json.loads(content)["annotations"])
    assert [image.name for image in back.images] == [image.name for image in labels.images]
    assert np.array_equal(back.images[0].detections[1].parts, labels.images[0].detections[1].parts)


@pytest.mark.parametrize("kind", ["bbox", "keypoints"])
def test_detections_load_and_score_in_pycocotools(tmp_path, kind):
    tools = pytest.importorskip("pycocotools.coco")
    from pycocotools.cocoeval import COCOeval

    (tmp_path / "d.json").write_bytes(write_coco(labels_for(["a", "b\udce9", "c"])))
    truth, found = (tools.COCO(str(tmp_path / "d.json")) for _ in range(2))
    scoring = COCOeval(truth, truth.loadRes(found.dataset["annotations"]), kind)
    scoring.params.kpt_oks_sigmas = np.full(5, 0.05)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)
