import http.client
import json
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from browsing import open_page
from samples import chart

from partgraph.core.errors import InputError
from partgraph.core.picture import Picture
from partgraph.data.annotations.reading import read_annotation
from partgraph.pipeline.picker.server import Picker

NAMES = ["<b>a.jpg", "caf\udce9.jpg"]
SIZE = 960, 640
STATE = {
    "category": "duck",
    "pointNames": ["beak"],
    "marks": {"1": {"size": SIZE, "box": None, "points": [[5, 6]]}},
}


@contextmanager
def serving(file, names=NAMES):
    with Picker(names, lambda name, side: Picture(chart(), SIZE), file) as picker:
        thread = threading.Thread(target=picker.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield picker
        finally:
            picker.shutdown()
            thread.join()


def status(picker, path, state=None):
    connection = http.client.HTTPConnection(*picker.server_address)
    connection.request("POST" if state else "GET", path, state and json.dumps(state))
    with connection.getresponse() as response:
        return response.status


def test_marks_made_in_the_browser_are_in_original_pixels(tmp_path):
    file = tmp_path / "marks.json"
    with serving(file) as picker, open_page(picker.url) as page:

        def move(x, y):
            frame = page.locator("#canvas image").bounding_box()
            scale = frame["width"] / SIZE[0]
            page.mouse.move(frame["x"] + x * scale, frame["y"] + y * scale)

        def gesture(start, end):
            move(*start)
            page.mouse.down()
            move(*end)
            page.mouse.up()

        gesture((500, 400), (100, 200))
        gesture((150, 250), (150, 250))
        page.fill("#points input", "beak")
        page.fill("#category", "duck")
        page.click("#save")
        page.wait_for_selector("#status.good")
        page.reload()
        page.wait_for_selector("#canvas rect")
        page.click("#thumbnails button:nth-child(2)")
        page.wait_for_selector("#caption:has-text('caf')")
        gesture((700, 50), (700, 50))
        gesture((800, 60), (800, 60))
        page.click("#finish")
        page.wait_for_selector("#done")
    first, second = read_annotation([file], NAMES, lambda name: SIZE).objects
    assert (first.category, first.point_names) == ("duck", ("beak", "point_2"))
    assert first.box == pytest.approx((100, 200, 400, 200), abs=2) and second.box is None
    np.testing.assert_allclose(first.points, [[150, 250], [np.nan, np.nan]], atol=2)
    np.testing.assert_allclose(second.points, [[700, 50], [800, 60]], atol=2)


def test_only_the_images_are_served_and_only_under_the_secret(tmp_path):
    with serving(tmp_path / "marks.json") as picker:
        assert picker.server_address[0] == "127.0.0.1"
        assert status(picker, picker.prefix + "image/1") == 200
        for path in ("image/2", "image/-1", "image/../marks.json", "marks.json"):
            assert status(picker, picker.prefix + path) == 404
        assert status(picker, "/") == status(picker, "/image/1") == 404
        assert status(picker, "/save", STATE) == 404
        assert status(picker, picker.prefix + "save", {"marks": 1}) == 400
    assert not list(tmp_path.iterdir())


def test_saving_never_loses_other_work(tmp_path):
    file = tmp_path / "marks.json"
    with serving(file) as picker:
        assert status(picker, picker.prefix + "save", STATE) == 200
        with serving(file) as again:
            assert again.saved.categories[0].point_names == ("beak",)
        with pytest.raises(InputError, match="would lose"), serving(file, NAMES[:1]):
            pass
        file.write_text(file.read_text().replace('"width"', '"complete":true,"width"'))
        with pytest.raises(InputError, match="would lose"), serving(file):
            pass
        file.write_text("{}")
        assert status(picker, picker.prefix + "save", STATE) == 409
    with pytest.raises(InputError, match="will not be replaced"), serving(file):
        pass
    assert file.read_text() == "{}"
