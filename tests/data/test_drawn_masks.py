"""Polygons and painted masks from labelling tools are the marks' masks."""

import base64
import json
from dataclasses import replace

import numpy as np
import pytest
from exporting import PAIR, pair, ring, runs
from samples import saved

from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.reading import read_annotation

PIECES = np.reshape(PAIR, (2, 4, 2)).tolist()
PAINT = ring()[8:52, 4:48]


def labelme(*shapes):
    listed = [{"label": "a", "group_id": 1} | shape for shape in shapes]
    return json.dumps({"shapes": listed, "imagePath": "a.png", "imageWidth": 96, "imageHeight": 64})


def painted(left):
    png = base64.b64encode(saved(PAINT)).decode()
    return {"shape_type": "mask", "points": [[left, 8], [left + 43, 51]], "mask": png}


def cvat(shapes):
    return f'<annotations><image name="a.png" width="96" height="64">{shapes}</image></annotations>'


def cvat_mask(counts):
    rle = ", ".join(map(str, counts))
    return cvat(f'<mask label="a" rle="{rle}" left="4" top="8" width="44" height="44"/>')


def label_studio(corners):
    value = {"points": (np.array(corners) * 100 / (96, 64)).tolist(), "polygonlabels": ["a"]}
    result = {"original_width": 96, "original_height": 64, "value": value}
    return json.dumps([{"data": {"image": "a.png"}, "annotations": [{"result": [result]}]}])


def mark(folder, name, content):
    (folder / name).write_text(content)
    (one,) = read_annotation([folder / name], ["a.png"], lambda _: (96, 64)).objects
    return one


FIRST = pair() & (np.arange(96) < 70)
CASES = {
    "pieces.json": (labelme(*({"points": piece} for piece in PIECES)), pair()),
    "painted.json": (labelme(painted(4)), ring()),
    "overhanging.json": (labelme(painted(-6)), np.pad(ring()[:, 10:], [(0, 0), (0, 10)])),
    "mixed.json": (labelme(painted(4), {"points": PIECES[0]}), ring() | FIRST),
    "polygon.xml": (cvat('<polygon label="a" points="56,10;68,10;68,40;56,40"/>'), FIRST),
    "mask.xml": (cvat_mask(runs(PAINT.T)["counts"]), ring()),
    "studio.json": (label_studio(PIECES[0]), FIRST),
}


@pytest.mark.parametrize("name", CASES)
def test_the_mask_is_what_was_drawn(tmp_path, name):
    content, expected = CASES[name]
    mask = replace(mark(tmp_path, name, content).mask, size=(96, 64))
    assert (np.asarray(mask) == expected).all()


def test_boxes_upright_or_turned_are_no_masks(tmp_path):
    box = {"shape_type": "rectangle", "points": [[1, 1], [9, 9]]}
    assert mark(tmp_path, "a.json", labelme(box)).mask is None
    (tmp_path / "classes.txt").write_text("a")
    assert mark(tmp_path, "a.txt", "0 0.5 0.1 0.9 0.5 0.5 0.9 0.1 0.5").mask is None


def test_runs_that_are_too_long_are_refused(tmp_path):
    with pytest.raises(UnreadableFile, match="image 1: the mask's rle"):
        mark(tmp_path, "a.xml", cvat_mask([3, 1 << 40]))
