import pytest

from partgraph.data.annotations.labels import Category
from partgraph.data.annotations.poses import pose_layout


@pytest.mark.parametrize(
    "classes, expected",
    [
        (["nose left_ear right_ear"], [0, 2, 1]),
        (["snout leftear rightear tailbase"], [0, 2, 1, 3]),
        (["EarLeft bright_spot EarRight"], [2, 1, 0]),
        (["LEye REye paw_l paw_r earL earR L.hip r.hip"], [1, 0, 3, 2, 5, 4, 7, 6]),
        (["front-left back-left front-right back-right lear rear"], [2, 3, 0, 1, 4, 5]),
        (["nose left_ear right_ear", "beak", ""], [0, 2, 1]),
        (["left_ear right_ear nose", "beak"], [1, 0, 2, 3]),
        (["left_ear right_ear left_eye"], None),
        (["left_ear right_ear part_1"], None),
        (["ear1 ear2"], None),
    ],
)
def test_flip_idx(classes, expected):
    categories = [Category(str(n), tuple(names.split())) for n, names in enumerate(classes)]
    layout, flip_idx = pose_layout(categories)
    assert flip_idx == expected
    assert [" ".join(filter(None, places)) for places in layout] == classes
