import json

import numpy as np
import pytest
from samples import labels_for

from partgraph.core.errors import InputError
from partgraph.data.annotations.coco import read_coco, write_coco
from partgraph.data.annotations.reading import read_annotation
from partgraph.data.store.outputs import Outputs

NAMES = ["a.jpg", "left/b.jpg", "right/b.jpg"]
BOX = (20, 10, 60, 40)
VOC = """<annotation><folder>right</folder><filename>b.jpg</filename>
<size><width>200</width><height>100</height></size>
<object><name>duck</name>
<part><name>beak</name><bndbox><xmin>29</xmin><ymin>19</ymin><xmax>32</xmax><ymax>22</ymax></bndbox></part>
<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>80</xmax><ymax>50</ymax></bndbox></object></annotation>"""


@pytest.fixture
def read(tmp_path):
    def read(files, path=None, **options):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
        path = tmp_path / (next(iter(files)) if path is None else path)
        return read_annotation([path], NAMES, lambda name: (200, 100), **options)

    return read


def shape(label, kind, *points, group=None):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group}


def labelme(*shapes, path="a.jpg", size=(200, 100)):
    return {"shapes": shapes, "imagePath": path, "imageWidth": size[0], "imageHeight": size[1]}


def coco(*objects, images=("a.jpg",)):
    return {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(images)],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": BOX} | one for one in objects],
        "categories": [{"id": 1, "name": "duck", "keypoints": ["beak"]}, {"id": 2, "name": "cat"}],
    }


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
    annotation = read(files)
    (mark,) = annotation.marks
    assert (annotation.category, annotation.point_names) == ("duck", ("beak",))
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
    assert annotation.category == "duck" and annotation.marks[0].points is None
    assert annotation.marks[0].box == pytest.approx(BOX)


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
    assert annotation.point_names == ("beak", "tail")
    assert [(mark.image, mark.box) for mark in annotation.marks] == [
        (NAMES[0], BOX),
        (NAMES[1], None),
    ]
    np.testing.assert_array_equal(annotation.marks[0].points, [[30, 20], [np.nan, np.nan]])
    np.testing.assert_array_equal(annotation.marks[1].points, [[30, 20], [70, 40]])
    assert [mark.image for mark in read(files, "", template="left/b.jpg").marks] == [NAMES[1]]


def test_results_in_the_folder_are_not_taken_for_marks(read, tmp_path):
    for out in (tmp_path, tmp_path / "out"):
        with Outputs(out).staging() as staged:
            (staged / "detections.json").write_bytes(write_coco(labels_for(NAMES, (200, 100))))
    assert [mark.box for mark in read({"a.json": labelme(DUCK)}, "").marks] == [BOX]
    with pytest.raises(InputError, match=r"mixes LabelMe \(a.json\) and COCO \(c.json\)"):
        read({"c.json": coco({})}, "")


def test_a_point_stays_with_its_own_object(read):
    cat, ear = shape("cat", "circle", (150, 50), (170, 50)), shape("ear", "point", (172, 28))
    files = {"a.json": labelme(ear, DUCK, cat, BEAK)}
    assert read(files, category="Duck").point_names == ("beak",)
    annotation = read(files, category="cat")
    assert annotation.point_names == ("ear",) and annotation.marks[0].box == (130, 30, 40, 40)


@pytest.mark.parametrize(
    "files, message",
    [
        ({"c.json": coco({}, {"category_id": 2})}, "marks duck, cat. Choose one"),
        ({"c.json": coco({}, images=["z.jpg"])}, "no image of the input; it names z.jpg"),
        ({"c.json": coco({}, images=["b.jpg"])}, "could be left/b.jpg or right/b.jpg"),
        ({"c.json": coco({}, {"image_id": 1}, images=["x/a.jpg", "y/a.jpg"])}, "keep one"),
        ({"c.json": coco({"bbox": [1, 2, 3]})}, "annotation 1: bbox"),
        ({"c.json": coco({"image_id": 9})}, "no image has the id 9"),
        ({"c.json": coco({"bbox": [5, 5, 0, 0]})}, "has no box or points"),
        ({"c.json": coco(*[{}] * 2001)}, "over the limit"),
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


def test_detections_survive_coco():
    labels = labels_for(["caf\udce9.jpg", "猫/a.png", "none.jpg"])
    content = write_coco(labels)
    back = read_coco(content, "d")
    assert content.isascii() and write_coco(back) == content
    assert (back.point_names, back.part_count, back.category) == (labels.point_names, 2, "duck")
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
