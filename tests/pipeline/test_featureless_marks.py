"""A mark on which a front end finds no features."""

import planted
import pytest
from PIL import Image

from partgraph.core.errors import InputError
from partgraph.pipeline import load_model, mine

BLANK_BOX = {"template": "blank.png", "box": (20, 20, 60, 50)}
UNMARKED = planted.settings(template=None, box=None, points=None, workers=1)


@pytest.fixture
def folder(tmp_path):
    folder = planted.write_scenes(tmp_path / "scenes")
    image = planted.scene(9, card=False)
    image[:100, :110] = 128
    Image.fromarray(image).save(folder / "blank.png")
    return folder


@pytest.mark.parametrize("points", [None, [(30, 30)]])
def test_it_comes_out_as_drawn_and_grows_no_pattern(folder, tmp_path, points):
    marks = [BLANK_BOX | {"points": points}, {"template": "0.png", "box": planted.box(0)}]
    *cards, blank = mine(folder, tmp_path / "out", examples=marks, **UNMARKED)
    assert (blank.best.box, blank.best.source) == (BLANK_BOX["box"], "user")
    assert all(planted.is_card(image.best.box, k) for k, image in enumerate(cards))
    [mined] = load_model(tmp_path / "out" / "model.zarr").model.classes
    assert len(mined.prototypes) == 1


def test_a_class_with_no_other_mark_fails_and_names_the_image(folder):
    marks = [BLANK_BOX, BLANK_BOX | {"box": (10, 10, 30, 30)}]
    with pytest.raises(InputError, match=r"blank\.png: The box holds no features"):
        mine(folder, examples=marks, **UNMARKED)
