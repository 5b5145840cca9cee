"""A label lands on the image that its tool meant, or on a copy of it, and on no other."""

import numpy as np
import pytest
from marking import coco, labelme, shape, voc, write_files
from PIL import Image
from samples import chart, saved

from partgraph.core.errors import InputError
from partgraph.data.annotations.reading import read_annotation
from partgraph.data.inputs.listing import scan

LABEL = "0 0.25 0.3 0.3 0.4"
DUCK = shape("duck", "rectangle", (20, 10), (80, 50))
SPLITS = "train: images/train\nval: images/val\nnames: [duck]"


def scene(number):
    """One backdrop, with a small object in a place of its own."""
    pixels = chart(200, 100)
    pixels[40:52, 15 * number : 15 * number + 12] = 255
    return pixels


A, B, C = (saved(scene(number), "JPEG") for number in range(3))


@pytest.fixture
def marked(tmp_path):
    def marked(files, input, path):
        write_files(tmp_path, files)
        inputs = scan(tmp_path / input)
        found = read_annotation(
            [tmp_path / path], inputs.names, lambda _: (200, 100), inputs=inputs
        )
        return [one.image for one in found.objects]

    return marked


@pytest.mark.parametrize("path", ["set", "set/data.yaml", "set/labels"])
@pytest.mark.parametrize("train", [{}, {"set/images/train/1.jpg": C}], ids=["labels", "whole"])
@pytest.mark.parametrize("blank", [{}, {"set/labels/val/1.txt": b""}], ids=["missing", "empty"])
@pytest.mark.parametrize(
    "folder, input", [("set/images/val",) * 2, ("set/images/val", "set"), ("copy/val",) * 2]
)
def test_one_split_gets_no_label_of_another(marked, path, train, blank, folder, input):
    labels = {"set/labels/train/1.txt": LABEL, "set/labels/val/2.txt": LABEL}
    files = {"set/data.yaml": SPLITS, f"{folder}/1.jpg": A, f"{folder}/2.jpg": B}
    found = marked(files | labels | train | blank, input, path)
    assert [name for name in found if "train" not in name] == [
        f"{folder}/2.jpg".removeprefix(f"{input}/")
    ]


@pytest.mark.parametrize(
    "path, files",
    [
        ("other", {"other/labels/1.txt": LABEL, "other/images/1.jpg": B}),
        ("other", {"other/1.txt": LABEL, "other/1.jpg": B}),
        ("other", {"other/1.json": labelme(DUCK, path="1.jpg"), "other/1.jpg": B}),
        ("other", {"other/Annotations/1.xml": voc("1.jpg"), "other/JPEGImages/1.jpg": B}),
        ("xml", {"xml/1.xml": voc("1.jpg", "<folder>day1</folder>"), "day1/1.jpg": B}),
        ("other/c.json", {"other/c.json": coco({}, images=["1.jpg"]), "other/1.jpg": B}),
        ("c.json", {"c.json": coco({}, images=["day1/1.jpg", "day2/2.jpg"])}),
        (
            "other",
            {"other/annotations/x_val.json": coco({}, images=["1.jpg"]), "other/val/1.jpg": B},
        ),
    ],
)
def test_a_namesake_that_shows_something_else_is_not_marked(marked, path, files):
    with pytest.raises(InputError, match=r"1\.jpg, which is another image than the input's 1\.jpg"):
        marked({"day2/1.jpg": A} | files, "day2", path)


@pytest.mark.parametrize(
    "copy", [A, saved(scene(0)), saved(Image.fromarray(scene(0)).resize((400, 200)), "JPEG"), b""]
)
def test_a_copy_is_marked_even_if_converted_or_resized(marked, copy):
    files = {"photos/day/1.jpg": A, "set/images/train/1.png": copy, "set/labels/train/1.txt": LABEL}
    assert marked(files, "photos", "set") == ["day/1.jpg"]


def test_frames_of_a_fixed_camera_differ_by_one_small_object(marked):
    frames = [chart(1280, 960) // 2 for _ in range(2)]
    for number, frame in enumerate(frames):
        frame[500:512, 300 + 200 * number :][:, :12] += 100
    files = {"set/1.png": saved(frames[0]), "set/1.txt": LABEL}
    files |= {f"photos/{n}/1.jpg": saved(frame, "JPEG") for n, frame in enumerate(frames)}
    assert marked(files, "photos", "set") == ["0/1.jpg"]
    with pytest.raises(InputError, match="another image"):
        marked({}, "photos/1", "set")


@pytest.mark.parametrize(
    "input, path, text",
    [
        ("set/images/day2", "set/labels/day1/1.txt", LABEL),
        ("a/labeled-data/day2", "t.csv", "bodyparts,a,a\ncoords,x,y\nlabeled-data/day1/1.jpg,5,5"),
    ],
)
def test_a_label_of_the_next_folder_is_not_used_even_if_its_image_is_gone(
    marked, input, path, text
):
    with pytest.raises(InputError, match="which is another image than the input's"):
        marked({f"{input}/1.jpg": A, path: text}, input, path)


def test_the_picture_chooses_between_namesakes(marked):
    files = {"photos/x/1.jpg": A, "photos/y/1.jpg": B, "set/1.jpg": B, "set/1.txt": LABEL}
    assert marked(files, "photos", "set") == ["y/1.jpg"]


def test_what_is_passed_over_is_said(marked, caplog):
    labels = {f"labels/{name}.txt": LABEL for name in ("a.1", "a.2", "b")} | {"labels/c.txt": b""}
    assert marked({"images/a.jpg": A, "images/a.1.jpg": B} | labels, "images", "labels") == [
        "a.1.jpg"
    ]
    assert "not in the input: 2 passed over, such as a.2." in caplog.text


def test_a_listed_namesake_makes_a_mark_doubtful(marked):
    files = {"photos/1.jpg": A, "c.json": coco({}, images=["x/1.jpg", "y/1.jpg"])}
    with pytest.raises(InputError, match=r"both x/1\.jpg and y/1\.jpg seem to be about 1\.jpg"):
        marked(files, "photos", "c.json")


def test_names_in_a_file_above_the_input_start_at_the_input(marked):
    files = {"1.jpg": B, "photos/1.jpg": A, "c.json": coco({}, images=["1.jpg"])}
    assert marked(files, "photos", "c.json") == ["1.jpg"]


def test_voc_files_that_were_renamed_or_gathered(marked):
    files = {"photos/1.jpg": A, "photos/2.jpg": B}
    assert marked(files | {"photos/1.xml": voc("2.jpg")}, "photos", "photos") == ["1.jpg"]
    with pytest.raises(InputError, match=r"names the image 2\.jpg, but is itself called after 1"):
        marked({"xml/1.xml": voc("2.jpg")}, "photos", "xml")
    files = {
        f"xml/{n}.xml": voc(f"{n}.jpg", f"<folder>{at}</folder>")
        for n, at in [(1, "photos"), (2, "old")]
    }
    assert marked(files, "photos", "xml") == ["1.jpg", "2.jpg"]


@pytest.mark.parametrize(
    "name",
    [
        "/data/upload/1/cb0618f6-my_é_1.jpg",
        "/data/upload/1/12345678-my_%C3%A9_1.jpg",
        "images/0a1b2c3d__cb0618f6-my_é_1.jpg",
        "/data/local-files/?d=photos/day/my%20%C3%A9%20(1).jpg",
        "s3://bucket/day/my%20é%20(1).jpg?signature=a/b.c",
    ],
)
def test_names_that_label_studio_changed(marked, name):
    files = {"photos/day/my é (1).jpg": A, "c.json": coco({}, images=[name])}
    assert marked(files, "photos", "c.json") == ["day/my é (1).jpg"]


def test_a_date_is_no_upload_prefix(marked):
    with pytest.raises(InputError, match="it names 20240131-a"):
        marked({"photos/a.jpg": A, "labels/20240131-a.txt": LABEL}, "photos", "labels")
    uploads = {"labels/cb0618f6-b.txt": LABEL, "photos/b.jpg": B}
    assert marked(uploads, "photos", "labels") == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize(
    "path, text",
    [
        ("cfg/ducks.yaml", "path: ../datasets/ducks\ntrain: train/images"),
        ("cfg/ducks.yaml", "path: ducks\ntrain: [train/images]\nval: nowhere\ntest: null"),
        ("cfg/ducks.yaml", "path: {root}/datasets/ducks\nval: train\\images\\"),
        ("cfg/ducks.yml", "train: ../datasets/ducks/train/images/1.jpg"),
        ("datasets/ducks/data.yaml", "train: ../train/images"),
        ("datasets/ducks/data.yaml", "path: /content/gone\ntrain: train/images"),
        ("datasets/ducks/data.yaml", "path: .\ntrain: list.txt"),
    ],
)
def test_a_yaml_file_leads_to_its_labels(marked, tmp_path, path, text):
    files = {
        path: text.format(root=tmp_path) + "\nnames: [duck]",
        "datasets/ducks/list.txt": "data/train/images/1.jpg\n\n./train/images/3.jpg",
        "datasets/ducks/train/images/1.jpg": A,
        "datasets/ducks/train/labels/1.txt": LABEL,
        "datasets/ducks/old/images/2.jpg": B,
        "datasets/ducks/old/labels/2.txt": LABEL,
    }
    assert marked(files, "datasets/ducks", path) == ["train/images/1.jpg"]


def test_a_yaml_file_that_leads_nowhere_says_where(marked):
    with pytest.raises(InputError, match="the labels of gone/images are not there"):
        marked(
            {"photos/1.jpg": A, "cfg/d.yaml": "path: gone\ntrain: images"}, "photos", "cfg/d.yaml"
        )


def test_pictures_in_memory_are_checked_too(tmp_path):
    write_files(tmp_path, {"1.txt": LABEL, "1.jpg": A, "2.txt": LABEL, "2.jpg": B})
    inputs = scan({"1": scene(0), "2": np.flipud(scene(1))})
    found = read_annotation([tmp_path], inputs.names, lambda _: (200, 100), inputs=inputs)
    assert [one.image for one in found.objects] == ["1"]
