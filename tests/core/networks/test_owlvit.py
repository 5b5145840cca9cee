from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from skimage import data

from partgraph.core.errors import InputError
from partgraph.core.networks.owlvit import PATCH, SIDE
from partgraph.data.weights import load_proposer

PLANTED = np.array([[40, 60, 300, 200], [420, 450, 330, 220], [90, 480, 240, 160]])
"""Where a cat, the same cat, and a cup lie."""


@pytest.fixture(scope="module")
def proposer():
    try:
        return load_proposer()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def scene():
    canvas = Image.new("RGB", (SIDE, SIDE), "white")
    photographs = [data.chelsea(), data.chelsea(), data.coffee()]
    for photograph, (x, y, *size) in zip(photographs, PLANTED.tolist(), strict=True):
        canvas.paste(Image.fromarray(photograph).resize(size), (x, y))
    return np.asarray(canvas)


@pytest.fixture(scope="module")
def proposals(proposer, scene):
    return proposer(scene)


def test_each_patch_gives_a_box_in_the_image_and_a_unit_embedding(proposals):
    boxes, embeddings, _, scales = proposals
    assert [array.shape for array in proposals] == [(576, 4), (576, 512), (576,), (576,)]
    assert all(array.dtype == np.float32 for array in proposals)
    assert boxes.min() >= 0 and (boxes[:, :2] + boxes[:, 2:]).max() <= 1
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx(1, abs=1e-5)
    assert scales.min() > 0


def test_planted_objects_get_boxes_and_like_ones_get_like_embeddings(proposals):
    boxes, embeddings, _, _ = proposals
    errors = np.abs(boxes * SIDE - PLANTED[:, None]).max(axis=2)
    assert errors.min(axis=1).max() < PATCH
    cat, other_cat, cup = embeddings[errors.argmin(axis=1)]
    assert cat @ other_cat > cat @ cup


def test_threads_share_the_network(proposer, scene, proposals):
    with ThreadPoolExecutor(2) as pool:
        same, mirrored = pool.map(proposer, [scene, scene[:, ::-1]])
    assert all(map(np.array_equal, same, proposals))
    assert not np.array_equal(mirrored[0], proposals[0])


@pytest.mark.parametrize(("height", "width"), [(288, 384), (SIDE, 384)])
def test_a_smaller_image_gets_boxes_in_its_own_shares(proposer, scene, height, width):
    boxes = proposer(scene[:height, :width])[0] * (width, height, width, height)
    assert len(boxes) == height * width // PATCH**2
    assert np.abs(boxes - PLANTED[0]).max(axis=1).min() < PATCH


@pytest.mark.parametrize(
    ("side", "dtype"), [(SIDE - 1, np.uint8), (SIDE + PATCH, np.uint8), (SIDE, np.float32)]
)
def test_other_sizes_and_types_are_refused(proposer, side, dtype):
    with pytest.raises(ValueError, match="takes uint8 pixels in whole patches"):
        proposer(np.zeros((side, side, 3), dtype))
