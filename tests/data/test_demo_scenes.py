import numpy as np
from samples import chart, detection

from partgraph.core.picture import Picture
from partgraph.data.demo import compose_demo
from partgraph.data.inputs.images import decode_image
from partgraph.data.report.drawing import contact_sheet, draw_detections, draw_pattern, neighbours


def test_the_truth_points_at_the_cup():
    demo = compose_demo(8)
    assert demo.images == compose_demo(8).images != compose_demo(8, seed=1).images
    assert [len(image.detections) for image in demo.truth.images] == [1, 1, 1, 1, 1, 0, 1, 1]
    for image in demo.truth.images:
        pixels = decode_image(demo.images[image.name], image.name).pixels.astype(int)
        for cup in image.detections:
            x, y, width, height = cup.box
            assert min(x, y) >= 0 and x + width <= 640 and y + height <= 480
            column, row, _ = cup.points[demo.truth.point_names.index("coffee")].astype(int)
            red, green, blue = pixels[row, column]
            assert red > green + 40 > blue + 80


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
