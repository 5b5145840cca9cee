import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from samples import DUCK, chart, detection, film, labels_for, saved

from partgraph.core.errors import InputError
from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.reading import read_annotation
from partgraph.data.demo import compose_demo
from partgraph.data.inputs.graphs import decode_graph
from partgraph.data.inputs.items import File
from partgraph.data.inputs.listing import scan
from partgraph.data.inputs.video import frame_name, read_frames, scan_video
from partgraph.pipeline.jobs.exporting import export, load_labels, load_record

NAMES = ["a.png", "sub/b.png", "c.png"]
COMMAND = [sys.executable, "-m", "partgraph.pipeline"]


def finished(out, labels, source):
    out.mkdir()
    (out / "detections.json").write_bytes(write_coco(labels))
    files = [path for path in source.rglob("*") if path.is_file()] or [source]
    root = source if source.is_dir() else source.parent
    digests = {path.relative_to(root).as_posix(): File.of(str(path)).digest for path in files}
    record = {"input": str(source), "threshold": 0.5, "digests": digests}
    (out / "run.json").write_text(json.dumps(record))
    return out


@pytest.fixture
def out(tmp_path):
    (tmp_path / "photos/sub").mkdir(parents=True)
    for name in NAMES:
        (tmp_path / "photos" / name).write_bytes(saved(chart()))
    return finished(tmp_path / "out", labels_for(NAMES), tmp_path / "photos")


def test_the_command_exports_and_names_what_it_skipped(out):
    (out.parent / "photos/c.png").unlink()
    arguments = ["export", out, "yolo,csv", "crops", "--min-score", "0.6"]
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == 3 and "c.png" in done.stderr and "detections.csv" in done.stdout
    marks = read_annotation([out / "yolo"], NAMES, lambda name: (96, 64)).objects
    assert [mark.image for mark in marks] == NAMES[:2]
    assert (out / "yolo/images/train/sub/b.png").read_bytes() == saved(chart())
    assert (out / "crops/sub/b_1.jpg").exists()


def test_nothing_of_the_users_is_replaced(out):
    (out / "detections.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by partgraph"):
        export(out, ["labelme", "csv"])
    assert (out / "detections.csv").read_text() == "mine" and not (out / "labelme").exists()
    export(out, "labelme")
    assert not export(out, "labelme", parts=True).set_aside
    (out / "labelme/a.json").write_text("corrected")
    (kept,) = export(out, "labelme").set_aside
    assert (kept / "a.json").read_text() == "corrected"


def test_a_replaced_picture_of_the_same_size_is_refused(out):
    export(out, "yolo")
    (out.parent / "photos/sub/b.png").write_bytes(saved(chart()[::-1]))
    for name in ("yolo", "crops"):
        with pytest.raises(InputError, match=r"sub/b\.png has changed since it was labelled"):
            export(out, name)
    assert (out / "yolo/images/train/sub/b.png").read_bytes() == saved(chart())


def test_another_runs_export_is_not_replaced(out, tmp_path):
    other = finished(tmp_path / "other", labels_for(NAMES[1:]), tmp_path / "photos")
    for folder in (tmp_path / "set", out):
        export(out, "yolo", folder)
        with pytest.raises(InputError, match="yolo is an export of the"):
            export(other, ["voc", "yolo"], folder)
        assert (folder / "yolo/labels/train/a.txt").exists() and not (folder / "voc").exists()
        assert not export(out, "yolo", folder, min_score=0.6).set_aside
        export(other, "voc", folder)
    (out / "run.json").write_text(json.dumps({"input": "other photos"}))
    with pytest.raises(InputError, match="yolo is an export of the run in"):
        export(out, "yolo", tmp_path / "set", images=False)
    shutil.rmtree(tmp_path / "set/yolo")
    assert export(other, "yolo", tmp_path / "set").paths["yolo"].exists()


def test_exports_inside_the_input_are_neither_images_nor_marks(out):
    photos = out.parent / "photos"
    export(out, ["labelme", "crops"], photos)
    (photos / "labelme/.partgraph-export").unlink()
    (kept,) = export(out, "labelme", photos).set_aside
    kept.rename(photos / "corrected")
    (photos / "crops").rename(photos / "cut out")
    assert scan(photos).names == sorted(NAMES)
    (photos / "c.txt").write_text("0 0.5 0.5 0.5 0.5")
    (mark,) = read_annotation([photos], NAMES, lambda name: (96, 64)).objects
    assert mark.image == "c.png"


def test_images_that_have_moved(out):
    moved = shutil.move(out.parent / "photos", out.parent / "moved")
    with pytest.raises(InputError, match="--input"):
        export(out, "voc")
    assert not (export(out, "voc", images=False).paths["voc"] / "JPEGImages").exists()
    assert (export(out, "voc", input=moved).paths["voc"] / "JPEGImages/a.png").exists()


@pytest.mark.parametrize(
    "name, message",
    [("kitti", "Choose formats"), ("video", "not of a video"), ("graphml", "no model")],
)
def test_formats_that_do_not_apply(out, name, message):
    with pytest.raises(InputError, match=message):
        export(out, name)


def test_results_of_graphs_name_their_nodes(tmp_path):
    nodes = [{"id": f"atom {number}"} for number in range(8)]
    (tmp_path / "a.json").write_text(json.dumps({"nodes": nodes, "edges": []}))
    out = finished(tmp_path / "out", labels_for(["a.json", "none.json"]), tmp_path)
    lines = export(out, "csv").paths["csv"].read_text("utf-8-sig").replace('"', "").splitlines()
    assert lines == [
        "file,score,part_1,part_2",
        "a.json,0.9,atom 7,",
        "a.json,0.55,atom 7,",
        "none.json,,,",
    ]
    (tmp_path / "a.json").write_text(json.dumps({"nodes": nodes[::-1], "edges": []}))
    with pytest.raises(InputError, match=r"a\.json has changed"):
        export(out, "csv")


def test_a_video_gives_an_overlay_and_frames(tmp_path):
    grey = [np.full((240, 320, 3), 10 * number, np.uint8) for number in range(9)]
    (tmp_path / "clip.mp4").write_bytes(film(grey))
    frames = [
        LabelledImage(frame_name(n), (320, 240), (detection((20.0 * n, 50, 90, 90)),), n, n / 10)
        for n in (0, 4, 8)
    ]
    out = finished(tmp_path / "out", Labels(frames, (DUCK,)), tmp_path / "clip.mp4")
    paths = export(out, ["video", "yolo", "csv"]).paths
    file = io.BytesIO(paths["video"].read_bytes())
    video = scan_video(file, "overlay")
    assert video.times == pytest.approx([0, 0.4, 0.8])
    for number, picture in read_frames(file, video, range(3)):
        assert picture.pixels[200].mean() == pytest.approx(40 * number, abs=3)
        assert picture.pixels[100, 80 * number, 1] > 140
    assert (paths["yolo"] / "images/val/frame_000008.jpg").exists()
    assert '"frame_000004.jpg",4,0.4,' in paths["csv"].read_text("utf-8")
    (tmp_path / "clip.mp4").write_bytes(film(grey[::-1]))
    with pytest.raises(InputError, match=r"clip\.mp4 has changed"):
        export(out, "yolo")


def test_a_mined_folder_exports_its_pattern_and_records_its_inputs(tmp_path):
    demo = compose_demo(4)
    mark = demo.marks[0]
    for name, content in demo.images.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "truth.json").write_bytes(write_coco(demo.truth))
    out, options = tmp_path / "out", ["--features", "sift", "--iterations", "1"]
    marks = [
        "--annotation",
        tmp_path / "truth.json",
        "--template",
        mark["template"],
        "--category",
        "cup",
    ]
    subprocess.run([*COMMAND, "mine", tmp_path, "-o", out, *marks, *options], check=True)
    labels = load_labels(out)
    assert labels.categories[0].point_names == mark["point_names"]
    pattern = decode_graph(export(out, "graphml").paths["graphml"].read_bytes(), "pattern.graphml")
    assert len(pattern) == labels.categories[0].part_count
    assert load_record(out)["digests"].keys() == demo.images.keys()
