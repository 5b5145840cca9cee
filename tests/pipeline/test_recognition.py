import csv
import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from browsing import open_page
from PIL import Image
from shapes import creature, moved, write_gallery

from partgraph.pipeline import (
    InputError,
    View,
    evaluate_recognition,
    index,
    load_index,
    recognize,
    run,
)

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "index-1.zarr"
MARKUP = "=<img src=x onerror=alert(1)>&<script>.png"


def read(path):
    return json.loads(path.read_text())


def counts(out, stage="extract"):
    entry = read(out / "run.json")["stages"][stage]
    return entry["computed"], entry["reused"]


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    root = tmp_path_factory.mktemp("indexed")
    (root / "labels.csv").write_text(write_gallery(root / "gallery"))
    index(root / "gallery", root / "out", labels=root / "labels.csv")
    return root


@pytest.fixture
def gallery(indexed, tmp_path):
    return shutil.copytree(indexed / "gallery", tmp_path / "gallery")


@pytest.fixture
def queries(tmp_path):
    folder = tmp_path / "queries"
    folder.mkdir()
    Image.fromarray(moved(creature(1, 29, 96), 60, 2)[0]).save(folder / MARKUP)
    Image.new("RGB", (50, 40), "white").save(folder / "blank.jpg")
    return folder


@pytest.mark.parametrize("method", ["aligned", "dag"])
def test_recognition_json(indexed, queries, tmp_path, cli, method):
    out, stored = tmp_path / "out", indexed / "out" / "index.zarr"
    status, said = cli("recognize", stored, queries, "-o", out, "--method", method, "--top", 4)
    assert status == 0 and "thing1 (1)" in said and "No match for blank.jpg" in said
    turned, blank = read(out / "recognition.json")
    assert blank["matches"] == [] and "blank" in blank["reason"]
    assert turned["file"] == MARKUP and len(turned["matches"]) == 4
    best = turned["matches"][0]
    labels = [best[key] for key in ("file", "object", "category", "azimuth", "elevation")]
    assert labels == ["thing1/030.png", "thing1", "kind0", 30, 0]
    assert (best["rotation"], best["scale"]) == pytest.approx((60, 2), rel=0.07)
    matrix = moved(creature(1, 29, 96), 60, 2)[1]
    misses = [
        np.hypot(*(matrix @ [*pair["view_point"], 1] - pair["query_point"]))
        for pair in best["correspondences"]
    ]
    assert len(misses) > 8 and np.median(misses) < 5


def test_only_new_views_and_queries_are_computed(gallery, queries, tmp_path):
    out, found = tmp_path / "out", tmp_path / "found"
    index(gallery, out)
    recognize(out / "index.zarr", queries, found)
    assert counts(out) == (12, 0)
    Image.fromarray(creature(7)).save(queries / "new.png")
    recognize(out / "index.zarr", queries, found)
    assert counts(found) == counts(found, "recognize") == (1, 2)
    (gallery / "thing0").rename(gallery / "renamed")
    Image.fromarray(creature(7)).save(gallery / "seven.png")
    assert list(index(gallery, out).objects) == ["renamed", "seven", "thing1", "thing2"]
    assert counts(out) == (1, 12)
    assert recognize(out / "index.zarr", queries, found)["new.png"].best.object == "seven"
    assert counts(found) == (0, 3)


def test_blank_and_broken_views_are_skipped_by_name(gallery, tmp_path, cli):
    Image.new("L", (30, 30)).save(gallery / "thing0" / "blank.png")
    (gallery / "thing1" / "empty.png").touch()
    status, said = cli("index", gallery, "-o", tmp_path / "out")
    assert status == 3 and "Indexed 12 views of 3 objects" in said
    skipped = [entry["file"] for entry in read(tmp_path / "out" / "run.json")["skipped"]]
    assert skipped == ["thing0/blank.png", "thing1/empty.png"]
    assert evaluate_recognition(gallery, protocols="view-out").trials[0].row[2:] == (12, 1, None)


def test_mistakes_get_one_sentence(indexed, gallery, tmp_path, cli):
    (tmp_path / "labels.csv").write_text("file,object\nthing0/000.png,a\nlost.png,b\n")
    stored = indexed / "out" / "index.zarr"
    for arguments, message in [
        (["index", gallery, "--labels", tmp_path / "labels.csv"], "line 3: there is no image"),
        (["index", gallery, "--masks", gallery / "thing0"], "has no mask"),
        (["index", gallery, "--band-weights", "1,2"], "four weights"),
        (["recognize", gallery, gallery], "There is no index"),
        (["recognize", stored, gallery, "--method", "best"], "no method 'best'"),
        (["recognize", stored, gallery, "--alpha", "0.5"], "a setting of the method dag"),
        (["evaluate", "recognition", gallery, "--protocol", "object-out"], "two objects of one"),
        (["evaluate", "recognition", gallery / "thing0"], "two images of one category"),
    ]:
        status, said = cli(*arguments, "-o", tmp_path / "out")
        assert status == 2 and message in said and said.count("\n") == 1, said


def test_the_first_format_is_read_and_others_are_refused(tmp_path):
    match = load_index(FORMAT_1).recognize(moved(creature(1), -100, 1.5)[0]).best
    assert (match.object, match.azimuth, round(match.rotation)) == ("thing1", 0, -100)
    newer, damaged = (shutil.copytree(FORMAT_1, tmp_path / name) for name in ("newer", "damaged"))
    metadata = read(newer / "zarr.json")
    metadata["attributes"]["format"] = 99
    (newer / "zarr.json").write_text(json.dumps(metadata))
    next(damaged.glob("*canvas*/c/0")).unlink()
    for path, message in ((newer, "newer has format 99"), (damaged, "damaged is damaged")):
        with pytest.raises(InputError, match=message):
            recognize(path, [creature(1)])


def test_arrays_with_masks_and_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = [creature(seed) for seed in range(3)]
    masks = [pixels.any(axis=2) for pixels in clean]
    noise = np.random.default_rng(0).integers(0, 256, clean[0].shape, np.uint8)
    noisy = [np.where(m[..., None], pixels, noise) for m, pixels in zip(masks, clean, strict=True)]
    built = index(noisy, masks=masks, labels=["a", "b", View("", "c", "letters", 90)])
    results = recognize(built, np.array(noisy[::-1]), masks=masks[::-1], top=2)
    assert [result.best.object for result in results] == ["c", "b", "a"]
    assert (results[0].best.azimuth, results[0].best.score) == (90, pytest.approx(1, abs=1e-3))
    [single] = recognize(built, noisy[1], masks=masks[1], top=2)
    assert single.matches == results["1"].matches
    assert results[0].draw(2).size == (768, 280) and results.draw().height > 3 * 280
    assert all(one._repr_png_().startswith(b"\x89PNG") for one in (built, results, single))
    with pytest.raises(InputError, match="its image's shape"):
        built.recognize(clean[0], masks[0][:5])
    assert not list(tmp_path.iterdir())
    built.save("saved.zarr")
    assert load_index("saved.zarr").recognize(noisy[1], masks[1], top=2).matches == single.matches


@pytest.mark.parametrize("layout", ["ours", "eth"])
def test_data_set_layouts_bring_their_masks(tmp_path, layout):
    places = {
        "ours": ("images/cow1-090-{:03}.png", "masks/cow1-090-{:03}.png"),
        "eth": ("cow1/cow1-090-{:03}.png", "cow1/maps/cow1-090-{:03}-map.png"),
    }[layout]
    for azimuth in (0, 45):
        mask = creature(azimuth).any(axis=2)
        for place, pixels in zip(places, (np.full((128, 128), 200, np.uint8), mask), strict=True):
            (tmp_path / place).parent.mkdir(exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / place.format(azimuth))
    built = index(tmp_path)
    assert [(view.object, view.azimuth) for view in built.views] == [("cow1", 0), ("cow1", 45)]
    assert built.recognize(creature(45, silhouette=True)).best.azimuth == 45


def test_a_job_file_indexes_and_recognises(gallery, queries, tmp_path):
    (tmp_path / "job.toml").write_text(
        '[[index]]\ngallery = "gallery"\noutput = "one"\n'
        '[[recognize]]\nindex = "one/index.zarr"\nqueries = "queries"\noutput = "two"\ntop = 1\n'
    )
    run(tmp_path / "job.toml")
    [match] = read(tmp_path / "two" / "recognition.json")[0]["matches"]
    assert match["object"] == "thing1"


def test_a_cluster_gives_the_same_result(indexed, queries, tmp_path):
    from distributed import LocalCluster

    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with LocalCluster(n_workers=1, dashboard_address=None, **options) as cluster:
        there = {"scheduler": cluster.scheduler_address}
        index(indexed / "gallery", tmp_path / "out", labels=indexed / "labels.csv", **there)
        far = recognize(tmp_path / "out" / "index.zarr", queries, tmp_path / "far", **there)
    assert list(far) == list(recognize(indexed / "out" / "index.zarr", queries, workers=1))


def test_evaluation_writes_tables_and_pictures(indexed, gallery, tmp_path, cli):
    shutil.copy(indexed / "labels.csv", gallery)
    out = tmp_path / "out"
    status, said = cli(
        "evaluate", "recognition", gallery, "-o", out, "--method", "all", "--workers", 1
    )
    assert status == 0 and "deleted-50" in said
    trials = {(t["method"], t["protocol"]): t for t in read(out / "evaluation.json")["trials"]}
    assert len(trials) == 5 * 11
    assert trials["aligned", "turned"]["confusion"] == [[8, 0], [0, 4]]
    assert trials["aligned", "turned"]["pose"] == 1 > trials["hog", "turned"]["pose"]
    assert [trials["dag", name]["queries"] for name in ("eight-views", "object-out")] == [6, 8]
    with open(out / "answers.csv", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            assert row["file"] != row["match"]
            if "object-out" in row["protocol"]:
                assert row["file"][:6] != row["match"][:6]
    with open_page(out / "report.html") as page:
        assert page.locator("#cards figure").count() == 12
        assert page.locator("#cards line").count() > 60
        page.select_option("#list", label="dag, object-out")
        page.fill("#filter", "thing0/015")
        assert page.locator("#cards figure").count() == 1


def test_names_stay_text_in_the_report(indexed, queries, tmp_path):
    recognize(indexed / "out" / "index.zarr", queries, tmp_path / "out")
    with open_page(tmp_path / "out" / "report.html") as page:
        assert MARKUP in page.locator("#cards").inner_text()
        assert page.locator("img").count() == 0
        page.goto((indexed / "out" / "report.html").as_uri())
        assert page.locator("#cards figure").count() == 12


def test_a_failed_report_loses_no_matches(indexed, queries, tmp_path, cli, monkeypatch):
    out = tmp_path / "out"
    arguments = "recognize", indexed / "out" / "index.zarr", queries, "-o", out
    with monkeypatch.context() as patch:
        failing = Mock(side_effect=MemoryError)
        patch.setattr("partgraph.data.report.recognition.recognition_report", failing)
        status, said = cli(*arguments)
    assert status == 1 and "report.html could not be made" in said
    assert len(read(out / "recognition.json")) == 2 and not (out / "report.html").exists()
    assert cli(*arguments)[0] == 0 and (out / "report.html").exists()
