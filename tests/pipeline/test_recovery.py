"""A fault that passes leaves no trace, and OUT never holds results that do not belong together."""

import errno
import shutil
import threading
from unittest.mock import Mock

import planted
import pytest

from partgraph.data.inputs import sources
from partgraph.data.inputs.decoders import ImageFile
from partgraph.data.inputs.items import content_digest
from partgraph.data.store.outputs import Outputs
from partgraph.pipeline import PartgraphError, detect, load_model, mine, status


def test_an_image_that_failed_once_is_mined_the_next_time(reference, tmp_path, monkeypatch):
    scenes, out, pixels = reference / "scenes", tmp_path / "out", ImageFile.pixels

    def failing(file):
        if file.content == (scenes / "3.png").read_bytes():
            raise OSError("broken data stream")  # As Pillow says when libjpeg runs out of memory.
        return pixels(file)

    with monkeypatch.context() as patch:
        patch.setattr(ImageFile, "pixels", failing)
        result = mine(scenes, out, **planted.settings())
        [skipped] = result.skipped
        assert result.stages["extract"]["computed"] == len(result) == 4
        assert status(out).jobs[0].up_to_date and "1 skipped" in list(status(out).lines())[1]
        assert mine(scenes, out, **planted.settings()).skipped == [skipped]
        assert planted.computed(out) == {}
    assert not mine(scenes, out, **planted.settings()).skipped
    assert planted.computed(out)["extract"] == 1
    assert planted.results(out) == planted.results(reference / "out")


def test_a_failed_report_loses_no_labels_and_leaves_no_old_report(scenes, out, monkeypatch):
    (scenes / "3.png").rename(scenes / "other.png")
    with monkeypatch.context() as patch:
        patch.setattr("partgraph.data.report.mining.mining_report", Mock(side_effect=MemoryError))
        with pytest.raises(PartgraphError, match=r"results are in .* but report\.html could not"):
            mine(scenes, out, **planted.settings())
    assert "other.png" in (out / "detections.json").read_text()
    digests = planted.record(out)["digests"]
    assert digests == {file.name: content_digest([file.read_bytes()]) for file in scenes.iterdir()}
    assert not (out / "report.html").exists() and not status(out).jobs[0].up_to_date
    mine(scenes, out, **planted.settings())
    assert "other.png" in (out / "report.html").read_text() and status(out).jobs[0].up_to_date


def test_the_report_decodes_on_no_more_threads_than_there_are_workers(scenes, out, monkeypatch):
    threads, decode = set(), sources.decode_image
    monkeypatch.setattr(
        sources, "decode_image", lambda *given: threads.add(threading.get_ident()) or decode(*given)
    )
    mine(scenes, out, **planted.settings(workers=1, min_score=0.01))
    assert planted.computed(out) == {"report": 1} and len(threads) == 1


def test_detect_leaves_in_out_only_the_model_that_made_its_detections(scenes, out, tmp_path, cli):
    copy, model = shutil.copytree(out / "model.zarr", tmp_path / "copy.zarr"), out / "model.zarr"
    for same in (model, copy):
        detect(same, scenes, out)
        assert model.exists() and status(out).jobs[0].up_to_date
    other = mine(scenes, cache=out / "cache", **planted.settings(iterations=1))
    other.model.save(tmp_path / "other.zarr")
    code, said = cli("detect", tmp_path / "other.zarr", scenes, "-o", out)
    assert code == 0 and not model.exists() and "model.earlier-1.zarr" in said
    assert load_model(out / "model.earlier-1.zarr").classes[0].history == (
        load_model(copy).classes[0].history
    )


def test_a_run_says_so_where_it_cannot_lock(scenes, out, cli, monkeypatch):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOLCK, "No locks")))
    code, said = cli("mine", scenes, "-o", out, *planted.options())
    assert code == 0 and "cannot be locked" in said


def test_status_completes_a_publication_that_was_cut_short(reference, scenes, out, monkeypatch):
    mine(scenes, out, **planted.settings(iterations=1))
    finish = Outputs._finish

    def stop(outputs):
        if outputs.recall("moving"):
            shutil.rmtree(out / "model.zarr", ignore_errors=True)
            raise KeyboardInterrupt
        finish(outputs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Outputs, "_finish", stop)
        mine(scenes, out, **planted.settings())
    assert not status(out).jobs[0].up_to_date  # The report is still to be made.
    assert planted.results(out) == planted.results(reference / "out")
