"""Queries off a plain backdrop, unknown objects, and detections as queries."""

import json

import numpy as np
import pytest
from PIL import Image
from shapes import clutter, creature, laid, write_gallery

from partgraph.core.mask import Mask
from partgraph.data.annotations.masks import write_segmentation
from partgraph.pipeline import index, load_index, mine, recognize

PLACED = [(0, 40, (70, 70)), (2, -100, (210, 80)), (9, 0, (340, 75))]
"""Creature, rotation and centre. The gallery lacks the last."""


def read(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("indexed")
    (root / "labels.csv").write_text(write_gallery(root / "gallery", azimuths=(0, 15, 30)))
    index(root / "gallery", root / "out", labels=root / "labels.csv")
    return root / "out" / "index.zarr"


@pytest.fixture
def scene(tmp_path):
    """A COCO data set of one image in tmp_path/photos, and each object's matrix and pixels."""
    pixels, annotations, truth = clutter(150, 420), [], []
    for seed, degrees, centre in PLACED:
        before, (pixels, matrix) = (
            pixels,
            laid(creature(seed, 15, 96), pixels, degrees, 1.2, centre),
        )
        mask = Mask.of((before != pixels).any(axis=2))
        annotations.append({"image_id": 1, "category_id": 1, "bbox": mask.box, "score": 0.5})
        truth.append((matrix, mask))
    (tmp_path / "photos").mkdir()
    Image.fromarray(pixels).save(tmp_path / "photos" / "scene.png")
    images = [{"id": 1, "file_name": "scene.png", "width": 420, "height": 150}]
    categories = [{"id": 1, "name": "creature"}]
    return {"images": images, "categories": categories, "annotations": annotations}, truth


@pytest.fixture
def ask(stored, tmp_path, cli):
    def run(document, *options):
        (tmp_path / "detections.json").write_text(json.dumps(document))
        paths = stored, tmp_path / "photos", "-o", tmp_path / "out", "--detections", tmp_path
        return cli("recognize", *paths, *options)

    return run


def test_a_picture_on_a_table_is_recognised_and_a_stranger_is_not(stored, tmp_path):
    table = np.full((200, 200, 3), (40, 120, 200), np.uint8)
    queries = [laid(creature(seed, 20), table, 130, 0.9, (95, 105), True)[0] for seed in (1, 9)]
    known, stranger = recognize(stored, queries, tmp_path)
    assert (known.object, known.best.azimuth, known.reason) == ("thing1", 15, None)
    assert known.best.rotation == pytest.approx(130, abs=4)
    assert stranger.object is None and stranger.matches and "unknown" in stranger.reason
    assert [entry["object"] for entry in read(tmp_path / "recognition.json")] == ["thing1", None]
    assert load_index(stored).recognize(queries[0]).matches == known.matches
    assert recognize(stored, queries, tmp_path, min_score=0)[1].object == stranger.best.object
    assert read(tmp_path / "run.json")["stages"]["recognize"]["computed"] == 0


def test_a_mask_is_never_replaced(stored):
    pixels = np.hstack([creature(1, 15), creature(9)])
    mask = pixels.any(axis=2) & (np.arange(256) >= 128)
    gallery = load_index(stored)
    assert gallery.recognize(pixels).object == "thing1"
    assert gallery.recognize(pixels, mask).object is None


@pytest.mark.parametrize("masked", [False, True])
def test_each_detection_gets_an_identity_and_a_pose(scene, ask, tmp_path, masked):
    document, truth = scene
    for entry, (_, mask) in zip(document["annotations"], truth, strict=True):
        entry["segmentation"] = write_segmentation(mask if masked else None)
    status, said = ask(document)
    assert status == 0 and "Matched 2 detections" in said and "Unknown: 1 detection" in said
    entries = read(tmp_path / "out" / "recognition.json")
    assert [entry["object"] for entry in entries] == ["thing0", "thing2", None]
    for entry, (matrix, mask), (_, degrees, _) in zip(entries[:2], truth, PLACED, strict=False):
        best = entry["matches"][0]
        assert (entry["file"], best["azimuth"]) == ("scene.png", 15)
        assert entry["detection"] == {"bbox": list(mask.box), "category": "creature", "score": 0.5}
        assert (best["rotation"], best["scale"]) == pytest.approx((degrees, 1.2), rel=0.06)
        pairs = best["correspondences"]
        misses = [np.hypot(*(matrix @ [*p["view_point"], 1] - p["query_point"])) for p in pairs]
        assert np.median(misses) < 3


def test_detections_that_do_not_fit_the_images_are_named(scene, ask, tmp_path):
    document, _ = scene
    first, [image] = document["annotations"][0], document["images"]
    status, _ = ask(document | {"annotations": [first, first | {"bbox": [500, 0, 20, 20]}]})
    [skipped] = read(tmp_path / "out" / "run.json")["skipped"]
    assert status == 3 and skipped["file"] == "scene.png, detection 2"
    for change, options, message in [
        ({"images": [image | {"file_name": "lost.png"}]}, (), "detections in lost.png"),
        ({"images": [image | {"width": 840}]}, (), "its detections are for 840 x 150"),
        ({"annotations": []}, (), "has no detections"),
        ({}, ("--masks", tmp_path / "photos"), "not both"),
    ]:
        status, said = ask(document | change, *options)
        assert status == 2 and message in said, said


def test_a_mining_run_keeps_its_files_when_its_detections_are_recognised(stored, tmp_path):
    table, out = np.full((150, 180, 3), 20, np.uint8), tmp_path / "out"
    frames = [laid(creature(1, 15), table, 8 * n, 1.2, (80 + 9 * n, 75))[0] for n in range(3)]
    mine(frames, out, template="0", box=(25, 20, 110, 110), features="sift", iterations=0)
    results = recognize(stored, frames, out, detections=out)
    assert [(one.file, one.object) for one in results] == [(name, "thing1") for name in "012"]
    assert [one.best.rotation for one in results] == pytest.approx([0, 8, 16], abs=2)
    assert (out / "detections.json").exists() and (out / "model.zarr").exists()
