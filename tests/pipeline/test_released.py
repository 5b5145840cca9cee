"""The models and the index that the first release stored still do their jobs."""

import json
from pathlib import Path

import numpy as np
import pytest

from partgraph.core import boxes
from partgraph.pipeline import detect, recognize

SHARED = Path(__file__).parents[3] / "shared"
RELEASED, DATA = SHARED / "released", SHARED / "data"

pytestmark = pytest.mark.skipif(not RELEASED.is_dir(), reason="The public data sets are absent.")


def corloc(model, category, stride):
    folder = DATA / "willow" / category
    truth = json.loads((folder / "truth.json").read_text())
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    true_boxes = {names[one["image_id"]]: one["bbox"] for one in truth["annotations"]}
    result = detect(RELEASED / model, folder / "images", min_score=0, stride=stride)
    return result, np.mean([boxes.overlap(i.best.box, true_boxes[i.name]) >= 0.5 for i in result])


def test_the_patches_model_finds_ducks_with_its_points():
    result, right = corloc("duck-patches-1.zarr", "duck", stride=2)
    assert right >= 0.95
    assert result.model.model.classes[0].point_names == ("bill", "eye", "crown", "tail", "belly")
    assert all(image.best.points[:, 2].all() for image in result)


def test_the_sift_model_finds_faces():
    assert corloc("face-sift-1.zarr", "face", stride=1)[1] >= 0.95


def test_the_index_matches_a_neighbouring_view():
    [query] = recognize(RELEASED / "coil-1.zarr", [DATA / "coil-20" / "images" / "obj3__10.png"])
    assert query.matches[0].file == "obj3__9.png"
