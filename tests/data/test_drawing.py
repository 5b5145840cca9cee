from dataclasses import replace

import numpy as np
from PIL import ImageColor
from samples import DUCK, chart, detection

from partgraph.core.picture import Picture
from partgraph.data.annotations.labels import Category, labelled_object
from partgraph.data.report.drawing import (
    CROWD,
    class_colour,
    contact_sheet,
    draw_detections,
    draw_pattern,
    neighbours,
)

BLACK = np.zeros((600, 800, 3), np.uint8)


def test_drawings_follow_the_original_coordinates():
    halved = Picture(np.zeros((200, 300, 3), np.uint8), (600, 400))
    drawn = np.asarray(draw_detections(halved, [detection((200.0, 100.0, 200.0, 200.0))]))
    rows, columns = np.nonzero(drawn[70:].any(axis=2))
    assert (columns.min(), columns.max(), rows.max() + 70) == (100, 200, 150)
    assert drawn[100, 150].any() and not halved.pixels.any()


def test_a_pattern_joins_only_neighbours():
    layout = np.array([[10.0, 30], [40, 30], [80, 30]])
    assert neighbours(layout) == [(0, 1), (1, 2)]
    drawn = draw_pattern(chart() * 0, layout, points=np.array([[np.nan, np.nan]]))
    assert np.asarray(drawn)[29:31, 60].any()
    assert contact_sheet([drawn] * 3, columns=2, side=48).size == (98, 66)


def test_classes_have_their_colours_and_marks_a_white_frame():
    mark = labelled_object((400, 200, 100, 100), category="cat")
    found = [mark, detection((100, 200, 100, 100))]
    row = np.asarray(draw_detections(BLACK, found, [DUCK, Category("cat")]))[280]
    assert [tuple(row[x]) for x in (101, 401)] == [
        ImageColor.getrgb(class_colour(n)) for n in (0, 1)
    ]
    assert row[398].min() == 255 and row[98].max() == 0
    assert len({class_colour(number) for number in range(80)}) == 80


def test_tiny_and_crowded_boxes_get_no_label_or_parts():
    def has_label_and_part(side, count):
        one = replace(detection((300, 300, side, side)), points=np.zeros((0, 3)))
        drawn = np.asarray(draw_detections(BLACK, [one] * count))
        return bool(drawn[:298].any()), bool(drawn[300 + side // 2, 300 + side // 2].any())

    assert has_label_and_part(100, CROWD) == (True, True)
    assert has_label_and_part(100, CROWD + 1) == has_label_and_part(20, 1) == (False, False)


def test_a_small_pattern_is_enlarged():
    image = BLACK.copy()
    image[570:600, 770:800] = 90
    drawn = np.asarray(
        draw_pattern(image, np.array([[780.0, 580], [790, 590]]), (770, 570, 30, 30))
    )
    assert (drawn == 90).all(axis=2).mean() > 0.2
