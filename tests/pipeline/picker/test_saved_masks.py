import json
from dataclasses import replace

import pytest
from masking import ellipse
from picking import edit, new_class, saved_marks, session, shape, write_photos, write_run

from partgraph.core.errors import InputError
from partgraph.core.mask import Mask
from partgraph.data.annotations.labels import LabelledImage, Labels, labelled_object
from partgraph.data.annotations.masks import write_segmentation
from partgraph.pipeline.picker.settings import command_line

BOX, TRIANGLE = (10, 10, 40, 30), [[10, 10, 50, 10.5, 30, 40]]
RUNS = write_segmentation(Mask.of(ellipse(BOX, (96, 64))))


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", ["a.png", "b.png"])


def masks_in(photos):
    return [write_segmentation(one.mask) for one in saved_marks(photos).objects]


def test_imported_masks_are_kept_as_they_came_even_for_a_box_that_came_earlier(photos, tmp_path):
    theirs = tmp_path / "theirs.json"
    for masks in ([[], TRIANGLE], [RUNS, TRIANGLE]):
        objects = [{"image_id": n, "bbox": BOX, "segmentation": m} for n, m in enumerate(masks)]
        images = [{"id": 0, "file_name": "a.png"}, {"id": 1, "file_name": "b.png"}]
        theirs.write_text(json.dumps({"images": images, "annotations": objects}))
        session(photos, annotation=[theirs])
        assert masks_in(photos) == masks
    opened = session(photos)
    (key,) = opened.file.current()[0].images["a.png"].shapes
    edit(opened, shape("a.png", key, BOX, "object"))
    session(photos, annotation=[theirs])
    assert masks_in(photos) == [[], TRIANGLE]


@pytest.mark.parametrize("mask", [[[1, 2, 3]], {"size": [9, 9], "counts": [1, 80]}, {"size": 1}])
def test_a_mask_that_mine_would_refuse_is_not_saved(photos, mask):
    with pytest.raises(InputError, match="A mask"):
        edit(session(photos), new_class("duck"), shape("a.png", "one", BOX, mask=mask))


def test_a_runs_masks_are_shown_and_its_choice_of_none_is_kept(photos, tmp_path):
    found = replace(labelled_object(BOX), source="model", mask=Mask.of(ellipse(BOX, (96, 64))))
    labels = Labels([LabelledImage("a.png", (96, 64), (found,))])
    opened = session(photos, after=write_run(tmp_path / "run", labels, settings={"segment": False}))
    assert [one.mask for one in opened.review.suggestions("a.png")] == [RUNS]
    assert "--no-segment" in command_line(opened.job()).split()
