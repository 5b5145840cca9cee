"""Results are joined from what the workers encoded, whatever the batches and the earlier runs."""

import gc
import shutil
import weakref
from dataclasses import replace

import numpy as np
import planted
import pytest
from samples import detection

from partgraph.core.detection.point_tracks import with_neighbours
from partgraph.data.annotations.labels import LabelledImage
from partgraph.data.inputs.items import Item
from partgraph.data.store import records
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import Store
from partgraph.pipeline import detect, mine
from partgraph.pipeline.engine.progress import Progress
from partgraph.pipeline.engine.workers import Threads
from partgraph.pipeline.jobs import publishing
from partgraph.stages.batches import LARGEST_BATCH, fill_packs, split


def test_a_rerun_reads_only_the_added_image_s_detections(reference, scenes, tmp_path, monkeypatch):
    model, out, read, load = reference / "out" / "model.zarr", tmp_path / "out", [], Store.load
    shutil.copy(scenes / "2.png", scenes / "copy.png")
    detect(model, scenes, out, workers=2)
    planted.write_scenes(scenes, [10])
    with monkeypatch.context() as patch:
        patch.setattr(Store, "load", lambda *given: read.append(given[1]) or load(*given))
        grown = detect(model, scenes, out)
    assert sum(name.startswith("detect/") for name in read) == 1
    changes = planted.record(out)["changes"]
    assert changes == {"added": 1, "removed": 0, "reclassified": 0, "kept": 6}
    fresh = detect(model, scenes, tmp_path / "fresh", workers=1)
    assert planted.results(out) == planted.results(tmp_path / "fresh")
    assert list(grown.reasons.items()) == list(fresh.reasons.items())
    assert planted.is_card(grown["copy.png"].best.box, 2)


def test_a_result_outlives_its_cache_and_its_folder(scenes, out, monkeypatch):
    monkeypatch.setattr(records, "SPOOL_BYTES", 100)
    result = mine(scenes, out, **planted.settings())
    shutil.rmtree(out)
    assert all(planted.is_card(image.best.box, number) for number, image in enumerate(result))
    assert result["0.png"].best.source == "user" and result["3.png"] in result.least_certain()


def test_damaged_labels_are_encoded_again(reference, scenes, out):
    pack = next((out / "cache" / "report").rglob("*.zip"))
    pack.write_bytes(pack.read_bytes()[:-1])
    (out / "detections.json").unlink()
    mine(scenes, out, **planted.settings())
    assert planted.results(out) == planted.results(reference / "out")


def test_a_video_in_stretches_is_steadied_as_it_is_whole(monkeypatch):
    monkeypatch.setattr(publishing, "FRAMES_AT_ONCE", 3)
    steady = replace(detection((10.0, 8.0, 30.0, 20.0)), keypoint_scores=np.ones(5))
    jumped = replace(steady, points=steady.points + np.array([20, 0, 0]))
    found = [(jumped if number in (2, 6) else steady,) for number in range(10)]
    frames = [LabelledImage(str(n), (96, 64), own, n) for n, own in enumerate(found)]
    stretches = [one.detections for one in publishing._steadied(frames)]
    assert digest(stretches) == digest(with_neighbours(found)) != digest(found)


@pytest.mark.parametrize(("count", "workers"), [(0, 2), (5, 1), (300, 2), (5000, 16)])
def test_batches_cover_all_and_the_workers_end_together(count, workers):
    batches, loads = split(range(count), workers), [0] * workers
    for batch in batches:
        loads[loads.index(min(loads))] += len(batch)
    assert [number for batch in batches for number in batch] == list(range(count))
    assert all(len(batch) <= LARGEST_BATCH for batch in batches) and max(loads) - min(loads) <= 1


def test_written_values_do_not_wait_for_the_collector(tmp_path):
    made, workers = [], Threads(1, Progress())

    def make(source):
        made.append(weakref.ref(values := np.zeros(10)))
        return values

    items = [Item(str(number), str(number)) for number in range(8)]
    gc.disable()
    try:
        fill_packs(workers, Store(str(tmp_path)), "stage", make, items, [], "")
        assert [one() is None for one in made] == [True] * 8
    finally:
        gc.enable()
        workers.close()
