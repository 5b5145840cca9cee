"""What CVAT, Label Studio, VOC's tools and DeepLabCut write."""

from functools import partial

import numpy as np
import pytest
from marking import BOX, bndbox, coco, read_files, voc

from partgraph.core.errors import InputError
from partgraph.data.annotations.masks import read_segmentation

NAN = [np.nan, np.nan]
RUNS = {"size": [100, 200], "counts": [2010, *[40, 60] * 59, 40, 12050]}
CVAT = {"licenses": [{"name": "", "id": 0, "url": ""}]}
BY_CVAT = "<source><annotation>Unknown</annotation><image>Unknown</image></source>"


@pytest.fixture
def read(tmp_path):
    return partial(read_files, tmp_path)


def check(objects, *expected):
    """Each is a class, a box, and points by name."""
    assert len(objects) == len(expected)
    for one, (category, box, points) in zip(objects, expected, strict=True):
        assert (one.category, one.point_names) == (category, tuple(points))
        assert one.box == (box and pytest.approx(box, abs=0.01))
        if points:
            np.testing.assert_allclose(one.points, list(points.values()))


@pytest.mark.parametrize("bbox", [BOX, [], [0, 0, 0, 0]])
def test_cvats_masks_are_marks_and_crowds_are_named(read, caplog, bbox):
    mask = {"iscrowd": 1, "segmentation": RUNS, "bbox": bbox}
    for document in (coco({}, mask) | CVAT, coco({}, mask | {"attributes": {}}), coco(mask, mask)):
        assert [one.box for one in read({"c.json": document}).objects] == [BOX, BOX]
    assert not caplog.text
    assert len(read({"c.json": coco({}, mask)}).objects) == 1
    assert "1 passed over, namely a crowd (iscrowd is 1) on a.jpg" in caplog.text
    with pytest.raises(InputError, match="no mark can be an example; it has a crowd"):
        read({"c.json": coco({"iscrowd": 1})})


def test_the_boxes_of_masks_agree_with_pycocotools():
    tools = pytest.importorskip("pycocotools.mask")
    random = np.random.default_rng(0)
    for share in (0, 0.0005, 0.002, 0.5, 1):
        packed = tools.encode(np.asfortranarray(random.random((70, 50)) < share, np.uint8))
        mask = read_segmentation(packed | {"counts": packed["counts"].decode()}, (50, 70))
        assert (mask.box if mask else (0, 0, 0, 0)) == tuple(tools.toBbox(packed))


@pytest.mark.parametrize(
    "degrees, box", [(0, BOX), (180, BOX), (90, (30, 0, 40, 60)), (330, (14.02, 0, 71.96, 62.32))]
)
def test_a_turned_box_gives_its_extent_within_the_image(read, degrees, box):
    rotation = f"<attribute><name>rotation</name><value>{degrees}</value></attribute>"
    xml = voc(head=BY_CVAT, inside=f"<attributes>{rotation}</attributes>").replace("1<", "0<")
    for files in ({"c.json": coco({"attributes": {"rotation": degrees}})}, {"a.xml": xml}):
        check(read(files).objects, ("duck", box, {}))


def test_points_keep_their_declared_order_even_if_never_placed(read):
    document = coco({}, {"keypoints": [0, 0, 0, 30, 20, 2]})
    document["categories"][0]["keypoints"] = ["tail", "beak", "foot"]
    points = {"tail": NAN, "beak": [30, 20], "foot": NAN}
    check(read({"c.json": document}).objects[1:], ("duck", BOX, points))
    pose = "names: [duck]\nkpt_shape: [3, 2]\nkpt_names: {duck: [tail, beak, foot]}"
    files = {"a.txt": "0 0.25 0.3 0.3 0.4 0 0 0.15 0.2 -1 -1", "data.yaml": pose}
    check(read(files).objects, ("duck", BOX, points))
    header = (
        "file,category,x,y,width,height,tail_x,tail_y,tail_visibility,beak_x,beak_y,foot_x,foot_y"
    )
    table = f"{header}\na.jpg,duck,20,10,60,40,0,0,0,30,20,,"
    check(read({"t.csv": table}).objects, ("duck", BOX, points))


def test_repeated_voc_parts_are_numbered_by_their_own_count(read):
    def parts(*names):
        tags = (
            f"<name>{name}</name>{bndbox(n + 29, 19, n + 32, 22)}" for n, name in enumerate(names)
        )
        return "".join(f"<part>{tag}</part>" for tag in tags)

    files = {"a.xml": voc(inside=parts("head", "hand", "hand"))}
    files["b.xml"] = voc("left/b.jpg", inside=parts("hand", "hand"))
    check(
        read(files, "").objects,
        ("duck", BOX, {"head": [30, 20], "hand": [31, 20], "hand_2": [32, 20]}),
        ("duck", BOX, {"head": NAN, "hand": [30, 20], "hand_2": [31, 20]}),
    )


def test_masks_that_cvat_keeps_out_of_voc_are_named(read, caplog):
    read({"a.xml": voc(head=f"{BY_CVAT}<segmented>1</segmented>")})
    assert "a mask in SegmentationObject" in caplog.text


def test_erased_objects_are_no_marks_and_unread_points_are_named(read, caplog):
    erased = f"<object><name>cat</name><deleted>1</deleted>{bndbox(1, 1, 9, 9)}</object>"
    xml = voc(head=erased, inside="<point><x>30</x><y>20</y></point>")
    check(read({"a.xml": xml}).objects, ("duck", BOX, {}))
    assert "an object's <point> on a.jpg" in caplog.text


def test_outlines_of_classes_that_are_only_counted(read):
    files = {"a.txt": "0 0.1 0.1 0.4 0.1 0.4 0.5 0.1 0.5", "data.yaml": "nc: 2"}
    check(read(files).objects, ("class 0", BOX, {}))


def test_yolo_as_cvat_and_label_studio_write_it(read):
    files = {"cvat/obj_train_data/a.txt": "0 0.25 0.3 0.3 0.4", "cvat/obj.names": "duck"}
    for path in ("cvat", None):
        check(read(files, path).objects, ("duck", BOX, {}))
    files = {"ls/labels/a.txt": "0 0.1 0.1 0.4 0.1 0.4 0.5 0.1 0.5", "ls/classes.txt": "duck"}
    check(read(files, "ls").objects, ("duck", BOX, {}))
    notes = {"categories": [{"id": 3, "name": "duck", "keypoints": ["tail", "beak"]}], "info": {}}
    files = {"ls/labels/a.txt": "3 0.25 0.3 0.3 0.4 0 0 0 0.15 0.2 2", "ls/notes.json": notes}
    check(read(files, "ls").objects, ("duck", BOX, {"tail": NAN, "beak": [30, 20]}))


def test_cvats_own_xml(read, caplog):
    labels = "".join(f"<label><name>{n}</name><parent>owl</parent></label>" for n in ("ear", "eye"))
    owl = '<points label="eye" points="30,20"/><points label="ear" outside="1" points="1,1"/>'
    xml = f"""<annotations><meta><task><labels>{labels}</labels></task></meta>
    <image name="a.jpg" width="200" height="100"><tag label="day"/>
    <box label="a" xtl="30" ytl="0" xbr="70" ybr="60" rotation="90"/>
    <ellipse label="b" cx="150" cy="50" rx="10" ry="10" rotation="45"/>
    <points label="top" points="150,41"/>
    <polygon label="c" points="0,0;9,0;9,9" group_id="1"/>
    <mask label="c" left="10" top="10" width="5" height="5" rle="0, 25" group_id="1"/>
    <box label="owl" xtl="20" ytl="10" xbr="80" ybr="50" group_id="2"/>
    <skeleton label="owl" group_id="2">{owl}</skeleton><skeleton label="owl">{owl}</skeleton>
    <points label="worm" points="1,2;3,4"/></image></annotations>"""
    check(
        read({"annotations.xml": xml}).objects,
        ("a", BOX, {}),
        ("b", (140, 40, 20, 20), {"top": [150, 41]}),
        ("c", (0, 0, 15, 15), {}),
        ("owl", BOX, {"ear": NAN, "eye": [30, 20]}),
        ("owl", None, {"ear": NAN, "eye": [30, 20]}),
        ("worm", None, {"point_1": [1, 2], "point_2": [3, 4]}),
    )
    assert "the tag 'day' on a.jpg" in caplog.text


def test_cvats_tracks_mark_frames(read):
    box = '<box frame="{}" outside="{}" xtl="20" ytl="10" xbr="80" ybr="50"/>'
    track = f'<track label="duck">{box.format(1, 0)}{box.format(2, 1)}</track>'
    xml = f"<annotations>{track}</annotations>"
    (one,) = read({"a.xml": xml}, names=[f"frame_00000{n}.jpg" for n in range(3)]).objects
    assert (one.image, one.category, one.box) == ("frame_000001.jpg", "duck", BOX)


def test_label_studios_coco_gives_each_point_to_its_box(read):
    points = {
        "category_id": 3,
        "keypoints": [150, 20, 2, 0, 0, 0, 30, 20, 2],
        "bbox": [30, 20, 120, 0],
    }
    document = coco({"category_id": 2}, {"category_id": 2, "bbox": [140, 10, 30, 30]}, points)
    document["categories"].append({"id": 3, "name": "default", "keypoints": ["ear", "eye", "paw"]})
    document["info"] = {"contributor": "Label Studio"}
    check(
        read({"result.json": document}).objects,
        ("cat", BOX, {"ear": NAN, "eye": NAN, "paw": [30, 20]}),
        ("cat", (140, 10, 30, 30), {"ear": [150, 20], "eye": NAN, "paw": NAN}),
    )


def brush():
    """Label Studio's runs for the pixels of BOX: a flag, a choice of width, a length, a value."""
    lengths = [4 * 2020, *[4 * 60, 4 * 140] * 39, 4 * 60, 4 * 10120]
    bits = f"{4 * 20_000:032b}{7:05b}{'1111' * 4}"
    bits += "".join(f"100{length - 1:016b}{255 * (n % 2):08b}" for n, length in enumerate(lengths))
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    "value",
    [
        {"x": 10, "y": 10, "width": 30, "height": 40, "rectanglelabels": ["duck"]},
        {"x": 40, "y": 10, "width": 20, "height": 60, "rotation": 90, "labels": ["duck"]},
        {"points": [[10, 10], [40, 30], [25, 50]], "polygonlabels": ["duck"]},
        {"x": 25, "y": 30, "radiusX": 15, "radiusY": 20, "ellipselabels": ["duck"]},
        {"rle": brush(), "brushlabels": ["duck"]},
    ],
)
def test_label_studios_own_json(read, caplog, value):
    size, image = {"original_width": 200, "original_height": 100}, "/data/upload/1/00000001-a.jpg"
    beak = {"x": 15, "y": 20, "width": 0.5, "keypointlabels": ["beak"]}
    results = [
        {"id": "p", "value": beak, "parentID": "b"} | size,
        {"id": "b", "value": value} | size,
    ]
    annotations = [{"result": results[1:]}, {"result": results}, {"was_cancelled": True}]
    full = {"id": 1, "data": {"image": image}, "annotations": annotations}
    minimal = {"id": 1, "image": image, "label": [value | size], "kp": [beak | size]}
    for task in (full, minimal):
        check(read({"export.json": [task]}).objects, ("duck", BOX, {"beak": [30, 20]}))
    assert "an earlier annotation of the same task on a.jpg" in caplog.text


def two_images(*targets):
    box = {"x": 10, "y": 10, "width": 30, "height": 40, "original_width": 200}
    results = [{"to_name": name, "value": box, "original_height": 100} for name in targets]
    data = {"image": "a.jpg", "after": "left/b.jpg"}
    return [{"id": 1, "data": data, "annotations": [{"result": results}]}]


def test_a_label_studio_task_of_two_images_marks_each_by_its_name(read):
    found = read({"export.json": two_images("after", "image", "after")}).objects
    assert [one.image for one in found] == ["left/b.jpg", "left/b.jpg", "a.jpg"]


TWO_TASKS = '<annotations><track task_id="1"/><track task_id="2"/></annotations>'
DEEPLABCUT = "scorer,me,me,me,me\nbodyparts,tail,tail,snout,snout\ncoords,x,y,x,y\n"


@pytest.mark.parametrize(
    "text",
    [
        DEEPLABCUT + "labeled-data/left/b.png,,,30.5,20\nlabeled-data/left/c.png,,,,",
        DEEPLABCUT.replace(",", ";") + "labeled-data\\left\\b.png;NaN;nan;30,5;20",
        "scorer,,,me,me,me,me\nbodyparts,,,tail,tail,snout,snout\ncoords,,,x,y,x,y\n"
        "labeled-data,left,b.png,,,30.5,20",
        "scorer,net\nbodyparts,tail,tail,tail,snout,snout,snout\ncoords,x,y,likelihood,x,y,likelihood\n"
        "left/b.png,5,5,0.01,30.5,20,0.99",
    ],
)
def test_deeplabcut(read, text):
    for path in (None, ""):
        objects = read({"CollectedData_me.csv": text}, path, category="mouse").objects
        check(objects, ("mouse", None, {"tail": NAN, "snout": [30.5, 20]}))
        assert objects[0].image == "left/b.jpg"


def test_deeplabcut_with_several_animals(read, caplog):
    text = "scorer\nindividuals,m1,m1,m2,m2,m3,m3,single,single\n"
    text += f"bodyparts{',snout' * 6},corner,corner\ncoords{',x,y' * 4}\na.jpg,1,2,,,3,4,5,6"
    expected = [("object", None, {"snout": place}) for place in ([1, 2], [3, 4])]
    check(read({"t.csv": text}).objects, *expected)
    assert "a unique body part on a.jpg" in caplog.text


@pytest.mark.parametrize(
    "files, message",
    [
        ({"t.csv": DEEPLABCUT + "a.jpg,1,,3,4"}, "line 4: tail has only one of x and y"),
        ({"t.csv": DEEPLABCUT + "a.jpg,1,two,3,4"}, "line 4: tail y 'two' is not a number"),
        ({"t.csv": DEEPLABCUT + "a.jpg,1,5,2,3,4"}, "line 4: there are more cells"),
        ({"t.csv": "scorer,me\nbodyparts,a,a\na.jpg,1,2"}, "needs a row of bodyparts, then of"),
        ({"a.xml": '<annotations><image name="a.jpg"><box/></image></annotations>'}, "no 'xtl'"),
        ({"c.json": coco({"bbox": [], "segmentation": {"counts": [1]}})}, "1 has no 'size'"),
        ({"export.json": two_images("one", "two")}, "task 1: a mark could be on any of its"),
        ({"a.xml": TWO_TASKS}, "tracks of several tasks"),
        ({"task.zip": b"PK"}, "unpack it"),
        ({"d.yaml": "names: [[duck]]"}, "names is not laid out as YOLO requires"),
        ({"d.yaml": "names: duck"}, "names: it must be a list"),
        ({"a.txt": "0 0 0 1 1 30 40", "classes.txt": "duck"}, "coordinates are shares"),
    ],
)
def test_faults_name_the_file_and_the_cause(read, files, message):
    with pytest.raises(InputError, match=message) as caught:
        read(files)
    assert next(iter(files)) in str(caught.value)
