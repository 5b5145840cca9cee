import json

import numpy as np
import pytest
from samples import chart

from partgraph.core.errors import InputError
from partgraph.data.inputs.listing import scan
from partgraph.pipeline.jobs.marks import Mark, gather_examples

IMAGES = {name: chart() // (number + 1) for number, name in enumerate("abcd")}
INPUTS = scan(IMAGES)
DIGESTS = {item.name: item.digest for item in INPUTS.items}
BOX = 10, 10, 30, 20
NAN = [np.nan, np.nan]


def gather(*marks, files=(), **options):
    marks = [Mark(**{"template": "b", "box": BOX} | mark) for mark in marks]
    return gather_examples(INPUTS, IMAGES, marks, files, **options)


@pytest.fixture
def files(tmp_path):
    document = {
        "categories": [{"id": 1, "name": "duck", "keypoints": ["beak"]}, {"id": 2, "name": "cat"}],
        "images": [{"id": name, "file_name": name, "complete": name == "d"} for name in IMAGES],
        "annotations": [
            {"image_id": "a", "category_id": 1, "bbox": BOX, "keypoints": [12, 14, 2]},
            {"image_id": "a", "category_id": 2, "bbox": BOX},
        ],
        "rejected": [{"image_id": "c", "bbox": BOX}],
    }
    (tmp_path / "marks.json").write_text(json.dumps(document))
    return [str(tmp_path / "marks.json")]


def test_images_go_by_their_digests(files):
    examples = gather({"category": "duck"}, files=files)
    said = examples.annotations
    assert [item.name for item in examples.items] == ["b", "a", "c", "d"]
    assert [one.image for one in said.objects] == [DIGESTS[name] for name in "baa"]
    assert (said.rejected[0].image, said.complete) == (DIGESTS["c"], (DIGESTS["d"],))
    assert [one.point_names for one in said.objects] == [("beak",), ("beak",), ()]
    np.testing.assert_array_equal([one.points for one in said.of("duck")], [[NAN], [[12, 14]]])
    assert said.of("cat")[0].points is None


def test_complete_covers_the_images_that_have_objects(files):
    said = gather({"category": "owl"}, files=files, complete=True).annotations
    assert set(said.complete) == {DIGESTS[name] for name in "abd"}


def test_a_mark_with_no_class_takes_the_only_one(files):
    assert gather({}).annotations.categories == ["object"]
    assert gather({}, {"category": "owl"}).annotations.categories == ["owl"]
    assert gather({}, {"category": "owl"}, category="bat").annotations.categories == ["bat", "owl"]
    assert gather({}, files=files, category="Duck").annotations.categories == ["duck"]
    with pytest.raises(InputError, match="on b could be any of duck, cat"):
        gather({}, files=files)


def test_named_points_go_by_name_and_others_by_order():
    objects = gather(
        {"points": "1,1 2,2", "point_names": "head,tail"},
        {"points": "4,4", "point_names": "tail"},
        {"points": [(5, 5), None]},
    ).annotations.objects
    assert {one.point_names for one in objects} == {("head", "tail")}
    expected = [[[1, 1], [2, 2]], [NAN, [4, 4]], [[5, 5], NAN]]
    np.testing.assert_array_equal([one.points for one in objects], expected)


def test_the_point_names_setting(files):
    renamed = gather(files=files, category="duck", point_names=["bill"]).annotations
    assert renamed.objects[0].point_names == ("bill",)
    mixed = gather({"category": "owl", "points": "1,1"}, files=files, point_names=["eye"])
    assert [one.point_names for one in mixed.annotations.objects] == [("eye",), ("beak",), ()]


@pytest.mark.parametrize(
    "marks, options, message",
    [
        ([{"points": "1,1"}, {"points": "1,1 2,2"}], {}, "of 'object' need the same points"),
        ([{"points": "1,1", "point_names": "a,b"}], {}, "2 point names for 1 points"),
        ([{"category": "a"}, {"category": "b"}], {"point_names": ["x"]}, "no points that need"),
    ],
)
def test_points_that_cannot_be_meant(marks, options, message):
    with pytest.raises(InputError, match=message):
        gather(*marks, **options)


def test_a_box_outside_its_image_names_the_file(tmp_path):
    (tmp_path / "t.csv").write_text("file,x,y,width,height\na,90,10,50,20")
    with pytest.raises(InputError, match=r"t\.csv: The box 90,10,50,20 .* outside a"):
        gather(files=[str(tmp_path / "t.csv")])
