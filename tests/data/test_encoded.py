"""Labels as records: nothing is lost, and little stays in memory."""

import gc
import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from samples import DUCK, chart, detection, several_classes

from partgraph.core.mask import Mask
from partgraph.data.annotations import columns
from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.encoded import EncodedImages
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.store import records
from partgraph.data.store.archive import digest


@pytest.fixture
def labels(monkeypatch):
    """Frames with masks, marks and odd names, in several batches, most of them spooled."""
    monkeypatch.setattr(columns, "BATCH", 4)
    monkeypatch.setattr(records, "SPOOL_BYTES", 2000)
    whole = several_classes([f'caf\udce9 "{n}"\n.jpg' for n in range(11)], "c\nat")
    first, *others = whole.images
    masked = replace(first.detections[1], mask=Mask.of(chart()[..., 0] > 99), energy=np.inf)
    images = [replace(first, detections=(replace(first.detections[0], score=1.0), masked)), *others]
    images[3:] = [replace(one, frame=n, time=n / 3) for n, one in enumerate(images[3:])]
    return Labels(images, whole.categories)


def test_images_come_back_exactly_from_any_thread_and_from_a_copy(labels):
    encoded = EncodedImages.of(labels)
    first = labels.images[0]
    exact = replace(first.detections[0], energy=0.0), first.detections[1]
    expected = [digest(one) for one in (replace(first, detections=exact), *labels.images[1:])]
    with ThreadPoolExecutor(4) as pool:
        assert list(map(digest, pool.map(encoded.__getitem__, range(11)))) == expected
    assert list(map(digest, pickle.loads(pickle.dumps(encoded)))) == expected
    assert list(map(digest, [*encoded[2:9:3], encoded[-1]])) == [*expected[2:9:3], expected[-1]]


def test_the_columns_and_the_joined_text_agree_with_the_plain_labels(labels):
    encoded = EncodedImages.of(labels)
    text = b"".join(encoded.coco())
    assert text == write_coco(labels)
    assert [(one["id"], one["image_id"]) for one in json.loads(text)["annotations"]] == list(
        enumerate([1, *range(1, 11)], 1)
    )
    assert encoded.columns.counts() == labels.counts()
    assert encoded.columns.scores.tolist() == [image.score for image in labels.images]


def test_memory_does_not_grow_by_an_image_s_parts(monkeypatch):
    monkeypatch.setattr(records, "SPOOL_BYTES", 1 << 14)
    large = replace(detection((1.0, 2.0, 30.0, 20.0)), parts=np.ones((200, 3)))
    images = (LabelledImage(f"{n}.jpg", (96, 64), (large,)) for n in range(200))
    tracemalloc.start()
    try:
        encoded = EncodedImages.encode(images, (replace(DUCK, part_count=200),))
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / len(encoded) < large.parts.nbytes / 5
    assert encoded[77].detections[0].parts.shape == (200, 3)
