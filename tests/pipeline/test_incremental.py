"""A rerun computes only what has changed, and `status` says so beforehand."""

import os
import shutil
from unittest import mock

import planted
import pytest
from PIL import Image

from partgraph.data.files import locations
from partgraph.data.inputs.items import File
from partgraph.pipeline import InputError, clean, detect, mine, status


def to_do(out):
    [job] = status(out).jobs
    return {stage.stage: (stage.to_do, stage.reason) for stage in job.stages if stage.to_do}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_nothing_changed_nothing_computed(scenes, out, cli):
    before = snapshot(out)
    assert cli("status", out)[1].splitlines()[0].endswith("up to date")
    assert snapshot(out) == before
    stages = mine(scenes, out, **planted.settings(workers=1)).stages
    assert planted.computed(out) == {}
    assert (stages["extract"]["reused"], stages["mine"]["reused"]) == (5, 2)


def test_adding_one_image_extracts_one(scenes, out, tmp_path):
    detect(out / "model.zarr", scenes, tmp_path / "found", cache=out / "cache")
    planted.write_scenes(scenes, [7])
    assert to_do(out)["extract"] == (1, "the inputs changed")
    detect(out / "model.zarr", scenes, tmp_path / "found", cache=out / "cache")
    assert planted.computed(tmp_path / "found") == {"extract": 1, "detect": 1, "report": 1}


def test_an_edit_with_the_same_size_and_time_is_noticed(reference, scenes, tmp_path):
    file = planted.write_scenes(tmp_path / "in", [1], suffix=".bmp") / "1.bmp"
    model, before = reference / "out" / "model.zarr", file.stat()
    detect(model, file.parent, tmp_path / "out")
    Image.fromarray(planted.scene(8)).save(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert planted.is_card(detect(model, file.parent, tmp_path / "out")["1.bmp"].best.box, 8)


def test_renaming_or_a_new_threshold_only_writes_the_results_again(scenes, out):
    (scenes / "3.png").rename(scenes / "other.png")
    assert to_do(out) == {"report": (1, "the names changed")}
    assert planted.is_card(mine(scenes, out, **planted.settings())["other.png"].best.box, 3)
    assert planted.computed(out) == {"report": 1}
    mine(scenes, out, **planted.settings(min_score=0.01))
    assert planted.computed(out) == {"report": 1}


def test_a_new_tau_keeps_the_graphs(scenes, out):
    mine(scenes, out, **planted.settings(tau=1.5))
    assert "extract" not in planted.computed(out) and planted.computed(out)["template"] == 1


def test_more_iterations_go_on_from_the_last_and_stop_at_convergence(scenes, out, tmp_path):
    mine(scenes, out, **planted.settings(iterations=3))
    assert planted.record(out)["stages"]["mine"] | {"seconds": 0} == {
        "computed": 1,
        "reused": 2,
        "seconds": 0,
    }
    mine(scenes, tmp_path / "fresh", **planted.settings(iterations=3))
    assert planted.results(out) == planted.results(tmp_path / "fresh")
    result = mine(scenes, out, **planted.settings(iterations=40))
    assert result.model.model.classes[0].converged
    assert (
        planted.computed(out).get("mine", 0) == len(result.model.model.classes[0].history) - 3 < 37
    )


def test_images_beyond_the_sample_leave_the_model_standing(scenes, out):
    settings = planted.settings(mining=planted.QUICK | {"sample": 3})
    result = mine(scenes, out, **settings)
    unread = [item.name for item in result.inputs.distinct[3:] if item.name != "0.png"]
    (scenes / unread[0]).unlink()
    assert len(mine(scenes, out, **settings)) == 4 and planted.computed(out) == {"report": 1}


@pytest.mark.parametrize("inside", ["", "results"])
def test_an_input_does_not_ingest_its_own_results(scenes, out, cli, inside):
    for _ in range(2):
        result = mine(scenes, scenes / inside, cache=out / "cache", **planted.settings())
        assert len(result) == 5
        assert cli("export", scenes / inside, "crops")[0] == 0
    assert len(mine(scenes, out, **planted.settings())) == 5


def test_foreign_files_are_never_replaced(scenes, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("my own")
    with pytest.raises(InputError, match=r"report\.html was not written by partgraph"):
        mine(scenes, tmp_path / "mine", **planted.settings())
    assert snapshot(tmp_path / "mine") == {tmp_path / "mine" / "report.html": b"my own"}


def test_an_edited_result_is_kept_and_a_deleted_one_comes_back(reference, scenes, out, cli):
    (out / "detections.json").write_text("corrected")
    shutil.rmtree(out / "model.zarr")
    _, said = cli("mine", scenes, "-o", out, *planted.options())
    assert (out / "detections.edited-1.json").read_text() == "corrected" and "edited-1" in said
    assert planted.results(out) == planted.results(reference / "out")


def test_clean_frees_only_what_no_result_needs(scenes, out, tmp_path):
    shared = {"cache": out / "cache"}
    mine(scenes, tmp_path / "other", **planted.settings(tau=1.5), **shared)
    mine(scenes, out, **planted.settings(iterations=1))
    foreign = [out / "notes.txt", out / "cache" / "a.zarr.zip", out / "cache" / "mine" / "b.txt"]
    for file in foreign:
        file.write_text("mine")
    leftover = out / "cache" / "mine" / f"{'0' * 32}.zarr.zip.{'1' * 32}.partial"
    leftover.write_bytes(b"half")
    before, planned = snapshot(out / "cache"), clean(out, dry_run=True)
    assert snapshot(out / "cache") == before
    assert clean(out) == planned and planned.files > 2 and not leftover.exists()
    assert all(file.read_text() == "mine" for file in foreign)
    assert to_do(out) == to_do(tmp_path / "other") == {}
    shutil.rmtree(tmp_path / "other")
    assert clean(out).files > 2 and to_do(out) == {}
    with pytest.raises(InputError, match="not the output folder"):
        clean(scenes)


def test_status_follows_a_moved_folder_and_explains_a_lost_input(scenes, out, tmp_path, cli):
    moved = out.rename(tmp_path / "moved")
    clean(moved)
    assert to_do(moved) == {}
    shutil.rmtree(scenes)
    code, said = cli("status", moved)
    assert code == 0 and f"no folder or file at {scenes}" in said


def test_settled_files_are_not_read_again_and_a_hidden_edit_is_still_seen(
    reference, tmp_path, monkeypatch
):
    folder, found = planted.write_scenes(tmp_path / "in", [1, 2], suffix=".bmp"), tmp_path / "found"

    def files_read():
        with mock.patch.object(File, "of", side_effect=File.of) as spy:
            detect(reference / "out" / "model.zarr", folder, found)
        return sorted(os.path.basename(call.args[0]) for call in spy.call_args_list)

    monkeypatch.setattr(locations, "SETTLED_SECONDS", 3600)
    assert files_read() == files_read() == ["1.bmp", "2.bmp"]
    monkeypatch.setattr(locations, "SETTLED_SECONDS", 0)
    assert [files_read(), files_read()] == [["1.bmp", "2.bmp"], []]
    file, before = folder / "2.bmp", (folder / "2.bmp").stat()
    file.write_bytes(file.read_bytes()[:-9] + bytes(range(9)))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files_read() == ["2.bmp"] and planted.computed(found)["extract"] == 1
