import json

import numpy as np
import pytest
from marking import coco, read_files

from partgraph.core.errors import InputError
from partgraph.core.mask import Mask
from partgraph.data.annotations.coco import read_coco, write_coco
from partgraph.data.annotations.masks import read_segmentation, write_segmentation


@pytest.mark.parametrize("share", [0.002, 0.5, 0.99, 1])
def test_runs_agree_with_pycocotools(share):
    tools = pytest.importorskip("pycocotools.mask")
    for seed in range(10):
        pixels = np.random.default_rng(seed).random((70, 50)) < share
        expected = tools.encode(np.asfortranarray(pixels, np.uint8))
        written = write_segmentation(Mask.of(pixels))
        assert written == expected | {"counts": expected["counts"].decode()}
        mask = read_segmentation(written, (50, 70))
        assert np.array_equal(mask, pixels) and mask.area == pixels.sum()


@pytest.mark.parametrize(
    "written",
    [
        [[20.125, 10, 80, 30, 50, 50], [1, 1, 5, 1, 3, 4]],
        {"size": [100, 200], "counts": [2010, 40, 17950]},
        {"size": [100, 200], "counts": "jn1X1n`a0"},
    ],
)
def test_a_segmentation_is_written_as_it_was_read(written):
    labels = read_coco(json.dumps(coco({"segmentation": written})).encode(), "c.json", masks=True)
    assert json.loads(write_coco(labels))["annotations"][0]["segmentation"] == written


@pytest.mark.parametrize("written", [[], [[]], [[1, 2, 3, 4]], {"size": [9, 9], "counts": [81]}])
def test_an_empty_segmentation_is_no_mask(tmp_path, written):
    assert read_files(tmp_path, {"c.json": coco({"segmentation": written})}).objects[0].mask is None


@pytest.mark.parametrize(
    "written", [[[1, 2, 3]], [["a", "b"]], "mask", {"size": [2, 2], "counts": [1, 9]}]
)
def test_a_damaged_segmentation_is_refused_by_its_place(tmp_path, written):
    with pytest.raises(InputError, match=r"c\.json.*annotation 1"):
        read_files(tmp_path, {"c.json": coco({"segmentation": written})})
