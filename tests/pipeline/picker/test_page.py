from unittest import mock

import numpy as np
import planted
import pytest
from browsing import open_browser, open_window
from masking import ellipse, iou, stand_in_sam
from picking import Hand, serving, write_photos, write_run
from samples import labels_for, several_classes

from partgraph.core.errors import InputError
from partgraph.data import weights
from partgraph.data.annotations.masks import write_segmentation
from partgraph.data.annotations.reading import read_annotation
from partgraph.pipeline import mine

MARKUP = "<img src=x onerror=window.ran=1>"
NAMES = [f"{MARKUP}.png", "b.png", "caf\udce9.png", "d.png"]


@pytest.fixture(scope="module")
def shared_window():
    with open_browser() as browser, open_window(browser) as opened:
        opened.new_page()  # Keeps the window open, since a new one takes long.
        yield opened


@pytest.fixture
def window(shared_window):
    yield shared_window
    for tab in shared_window.pages[1:]:
        tab.close()


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", NAMES)


def near(*numbers, within=0.3):
    return pytest.approx(numbers, abs=within)


def test_boxes_and_points_are_drawn_changed_and_undone(window, photos):
    with serving(photos) as picker:
        hand = Hand(window, picker)
        hand.click((5, 5))
        hand.drag((40, 30), (10, 10))
        hand.add("class", MARKUP)
        hand.add("point", "beak")
        hand.click((15, 15))
        hand.click((90, 60))
        hand.drag((50, 10), (70, 30))
        hand.drag((60, 20), (65, 40))
        hand.drag((40, 30), (45, 35))
        hand.drag((15, 15), (20, 25))
        first, second = hand.marks().objects
        assert (first.image, first.category, first.point_names) == (NAMES[0], MARKUP, ("beak",))
        assert first.box == near(10, 10, 35, 25) and second.box == near(55, 30, 20, 20)
        assert tuple(first.points[0]) == near(20, 25) and np.isnan(second.points).all()

        hand.click((20, 25), "right")
        assert hand.marks().objects[0].points is None
        assert hand.page.text_content("#points span") == "beak"
        hand.press("Delete")
        assert len(hand.marks().objects) == 1 and not hand.marks().rejected
        hand.press("d")
        hand.sees("b.png")
        hand.press(*["Control+z"] * 4, "Control+Shift+z")
        hand.sees(MARKUP)
        (first,) = (one for one in hand.marks().objects if one.box == first.box)
        assert tuple(first.points[0]) == near(15, 15)
        assert hand.page.evaluate("window.ran") is None


def test_a_click_or_a_box_makes_a_mask_that_clicks_correct(window, photos):
    with stand_in_sam(), serving(photos) as picker:
        hand = Hand(window, picker)
        hand.press("m")
        hand.drag((50, 10), (90, 50))
        (boxed,) = hand.marks().objects
        assert iou(boxed.mask, ellipse((50, 10, 40, 40), (96, 64))) > 0.95
        hand.click((70, 30), "right")
        hand.press("Escape")
        hand.click((15, 30))
        hand.click((28, 30))
        hand.press("d")  # The masks may be still to come.
        holed, clicked = hand.marks().objects
        assert holed.box == boxed.box and not np.asarray(holed.mask)[30, 70]
        assert clicked.image == NAMES[0]
        assert clicked.box == clicked.mask.box == near(5.4, 23.6, 32.2, 12.8, within=1.5)
        hand.press(*["Control+z"] * 3)
        assert np.array_equal(hand.marks().objects[0].mask, boxed.mask)
        drawn = hand.page.evaluate(
            """async (mask) => {
                const pen = new OffscreenCanvas(96, 64).getContext("2d");
                pen.fill((await import("./mask_paths.js")).pathsOf(mask).area);
                return [...pen.getImageData(0, 0, 96, 64).data.filter((_, n) => n % 4 === 3)];
            }""",
            write_segmentation(holed.mask),
        )
        assert np.array_equal(np.reshape(drawn, (64, 96)) > 0, holed.mask)

        hand.sees(MARKUP)
        with mock.patch.object(weights, "load_segmenter", side_effect=InputError("No weights.")):
            hand.drag((5, 5), (30, 20))
            hand.sees("No mask: No weights.", "#message")
        assert [one.mask is None for one in hand.marks().objects] == [False, True]


def test_points_with_no_box_are_saved_once_they_fix_an_object(window, photos):
    with serving(photos) as picker:
        hand = Hand(window, picker)
        for name in ("a", "b", "c"):
            hand.add("point", name)
        hand.press("p")
        hand.click((10, 10))
        hand.click((50, 10))
        hand.sees("Not saved yet", "#hint")
        assert not picker.session.file.path.exists()
        hand.click((30, 40))
        (one,) = hand.marks().objects
        assert one.box is None and tuple(one.points.ravel()) == near(10, 10, 50, 10, 30, 40)


def test_a_slip_of_a_key_or_a_selection_makes_no_wrong_mark(window, photos):
    with serving(photos) as picker:
        hand = Hand(window, picker)
        hand.press("Enter")
        hand.sees("Nothing is marked here", "#message")
        hand.add("class", "duck")
        hand.drag((10, 10), (30, 30))
        hand.add("class", "owl")
        hand.page.click("#objects button")
        hand.sees("duck ✓, 20", "#object-text")
        hand.drag((50, 10), (70, 30))
        hand.page.once("dialog", lambda question: question.dismiss())
        hand.press("e")
        marks = hand.marks()
        assert [one.category for one in marks.objects] == ["duck", "owl"] and not marks.complete
        hand.page.once("dialog", lambda question: question.accept())
        hand.press("e")
        marks = hand.marks()
        assert not marks.objects and marks.complete == (NAMES[0],)


def test_a_tiny_object_in_a_large_photograph_and_a_small_window(window, tmp_path):
    photos = write_photos(tmp_path / "photos", ["large.jpg"], (4000, 3000))
    with serving(photos) as picker:
        hand = Hand(window, picker)
        hand.drag((1000, 1000), (1018, 1016))
        assert hand.marks().objects[0].box == near(1000, 1000, 18, 16, within=6)
        hand.page.mouse.move(*hand.on_screen((3000, 2000)))
        with hand.page.expect_response(lambda response: "region" in response.url):
            for _ in range(5):
                hand.page.mouse.wheel(0, -300)
        hand.drag((3000, 2000), (2990, 1990), "right")
        hand.drag((3000, 2000), (3018, 2016))
        assert hand.marks().objects[1].box == near(3000, 2000, 18, 16, within=0.6)
        hand.page.set_viewport_size({"width": 640, "height": 700})
        assert hand.page.locator("#canvas").bounding_box()["width"] == 640


def test_a_run_is_corrected_in_review_order(window, photos):
    cat = {"template": NAMES[0], "box": (60, 4, 30, 20), "category": "cat"}
    record = {
        "settings": {"examples": [cat]},
        "least_certain": [{"file": NAMES[2], "score": 0.7, "reason": MARKUP}],
        "estimates": {"duck": {"precision": 0.914, "recall": None, "marks": 3}},
        "changes": {"added": 4, "removed": 3, "reclassified": 2, "kept": 1},
    }
    out = write_run(photos.parent / "run", several_classes(NAMES), **record)
    with serving(photos, after=out) as picker:
        hand = Hand(window, picker)
        listed = hand.page.locator("#rows b").all_text_contents()
        assert listed == ["caf\\xe9.png", NAMES[0], "b.png", "d.png"]
        hand.sees(MARKUP)
        hand.sees("duck: precision 91%; too few marks to tell recall", "#estimates")
        hand.sees("4 added, 3 removed, 2 reclassified, 1 kept", "#changes")
        hand.press("Enter")
        hand.sees("2 found")
        hand.press("]", "]")
        hand.sees("1 found")
        hand.press("[", "[")
        hand.click((70, 45))
        hand.press("Delete", "n", "3", "d")
        hand.sees("b.png")
        hand.press("e")
        marks = hand.marks()
        assert set(marks.complete) == {NAMES[2], "b.png"}
        assert {(one.image, one.category, one.box) for one in marks.objects} == {
            (NAMES[2], "duck", (12, 8, 30, 20)),
            (NAMES[0], "owl", (10, 8, 30, 20)),
            (NAMES[0], "cat", (60, 4, 30, 20)),
        }
        assert [(one.category, one.box) for one in marks.rejected] == [("", (50, 30, 40, 25))]
        assert hand.page.evaluate("window.ran") is None


def test_many_crops_are_decided_at_once(window, photos):
    with serving(photos, after=write_run(photos.parent / "run", labels_for(NAMES))) as picker:
        hand = Hand(window, picker)
        hand.press("g")
        hand.sees("duck: 1 to 4 of 4", "#grid-position")
        hand.page.click("#crops button >> nth=0")
        hand.page.click("#crops button >> nth=1", modifiers=["Shift"])
        hand.press("x")
        hand.sees("of 2", "#grid-position")
        hand.press("Control+a", "Enter")
        hand.sees("Nothing of this class is left", "#crops")
        marks = hand.marks()
        assert {(one.image, one.category, one.box[0]) for one in marks.rejected} == {
            (NAMES[0], "duck", 50),
            (NAMES[2], "duck", 12),
        }
        assert sorted(one.box[0] for one in marks.objects) == [10, 11] and not marks.complete
        hand.page.select_option("#grid-order", "marked")
        hand.page.dispatch_event("#crops button[title='b.png']", "dblclick")
        hand.sees("b.png")


def test_no_mark_is_lost_to_a_second_tab_a_reload_or_a_stopped_server(window, photos):
    with serving(photos) as picker:
        one, other = Hand(window, picker), Hand(window, picker)
        other.drag((30, 10), (40, 20))
        one.page.bring_to_front()
        one.drag((10, 10), (20, 20))
        one.page.reload()
        one.sees("2 marks")
        other.sees("2 marks")
        other.page.close()
    one.drag((50, 10), (60, 20))
    one.sees("keeps your last 1 edit", "#trouble")
    one.page.close()
    with serving(photos) as picker:
        marks = Hand(window, picker).marks()
    assert sorted(round(one.box[0]) for one in marks.objects) == [10, 30, 50]


def test_from_a_bare_folder_to_an_export(window, scenes, tmp_path):
    with serving(scenes, features="sift", iterations=2, mining=planted.QUICK) as picker:
        hand = Hand(window, picker)
        x, y, width, height = planted.box(0)
        hand.add("class", "card")
        hand.drag((x, y), (x + width, y + height))
        hand.page.click("#update")
        hand.sees("in 5 of 5 images", "#summary")
        hand.page.click("#rows [title='3.png']")
        hand.sees("3.png")
        hand.press("e")
        hand.page.click("#export")
        hand.page.check("#formats [value=voc]")
        hand.page.click("#export-start")
        hand.sees("Exported", "#outcome")
        hand.press("Escape")
        hand.page.click("#finish")
        assert picker.finished.wait(30)
    found = read_annotation([tmp_path / "out/voc"], picker.session.names, lambda _: planted.SIZE)
    assert [one.image for one in found.objects] == ["0.png", "1.png", "2.png", "4.png"]
    assert all(planted.is_card(one.box, int(one.image[0])) for one in found.objects)


def test_the_slider_reaches_under_the_runs_threshold(window, scenes, out):
    mine(scenes, out, **planted.settings(min_score=1))
    with serving(scenes, after=out) as picker:
        hand = Hand(window, picker)
        hand.page.click("#rows [title='3.png']")
        hand.sees("3.png")
        assert "found" not in hand.page.text_content("#caption")
        hand.page.fill("#threshold", "0.5")
        hand.sees("1 found")
