from types import SimpleNamespace

import numpy as np
import pytest
from browsing import open_browser, open_window
from PIL import Image
from samples import DUCK, chart, detection, labels_for, saved, several_classes
from shapes import creature, write_gallery

from partgraph.core.picture import Picture
from partgraph.data.annotations.labels import Category, LabelledImage, Labels
from partgraph.data.report import charts
from partgraph.data.report.mining import PAGE, Template, mining_report
from partgraph.data.report.page import folder_link
from partgraph.pipeline import index, recognize

MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1<!--&amp;'\""
LAYOUT = np.array([[20.0, 20], [40, 30]])
HISTORY = [SimpleNamespace(parts=2, added=n, deleted=0, energy=1 / n, images=3) for n in (1, 2)]


@pytest.fixture(scope="module")
def open_page():
    """Opens a file, in one tab for all these tests."""
    with open_browser() as browser, open_window(browser) as window:
        page = window.new_page()

        def opened(file):
            page.goto(file.as_uri())
            return page

        yield opened


def pictures(names, side):
    return [(name, Picture.of(chart())) for name in names]


def captions(page, where="#gallery"):
    return page.locator(f"{where} figcaption span").all_text_contents()


def test_the_report_shows_results_and_keeps_names_as_text(tmp_path, open_page):
    names = [f"</script>{MARKUP}.jpg", "caf\udce9.jpg", "weak.jpg", "none.jpg"]
    labels, points = labels_for(names), np.array([[12, 9], [np.nan] * 2])
    content = mining_report(
        Labels(labels.images, (Category("duck", (MARKUP, "b", "c"), 2),)),
        pictures,
        title=MARKUP,
        threshold=0.5,
        templates={"duck": Template(names[0], LAYOUT, (10, 8, 30, 20), points, history=HISTORY)},
        stages={"extract": {"computed": 4, "reused": 0, "seconds": 1.25}},
        skipped=[{"file": MARKUP + "\udcff", "reason": MARKUP}],
        settings={"input": MARKUP},
    )
    (tmp_path / "report.html").write_bytes(content)
    page = open_page(tmp_path / "report.html")
    assert page.text_content("h1") == MARKUP
    assert captions(page) == [names[0], "caf\\xe9.jpg", "weak.jpg"]
    assert captions(page, "#doubts")[:2] == ["weak.jpg", "none.jpg"]
    assert page.text_content("#skipped td") == MARKUP + "\\xff"
    assert page.locator("#pattern .part").count() == 2
    assert page.locator("#mining svg").count() == 3
    assert "1.25" in page.text_content("#stages")
    # The first part's crop in the best image is centred on (25, 18) of the chart.
    crop = page.locator(".strips canvas").nth(3)
    colour = crop.evaluate("c => [...c.getContext('2d').getImageData(46, 48, 1, 1).data]")
    assert np.abs(chart()[18, 25] - np.array(colour[:3])).max() < 8
    page.click("text=Not found")
    assert captions(page) == ["none.jpg"]
    page.click("#doubts figure")
    page.keyboard.press("ArrowRight")
    assert captions(page, "#viewer") == ["none.jpg"]
    assert page.evaluate("window.ran") is None


def test_several_classes_are_counted_drawn_and_filtered(tmp_path, open_page):
    names = ["a.jpg", "b.jpg", "none.jpg"]
    labels = several_classes(names, MARKUP)
    template = Template("a.jpg", LAYOUT, (10, 8, 30, 20), history=HISTORY)
    templates = dict.fromkeys(labels.class_index, template)
    content = mining_report(labels, pictures, title="pond", threshold=0.5, templates=templates)
    (tmp_path / "report.html").write_bytes(content)
    page = open_page(tmp_path / "report.html")
    assert page.locator("#classes td").all_text_contents() == [
        *("duck", "3", "0", "2", "2"),
        *(MARKUP, "1", "1", "1", "3"),
        *("owl", "0", "0", "0", "0"),
    ]
    assert page.locator("#patterns svg").count() == 3
    page.wait_for_selector("[data-parts='1'] canvas")
    assert page.locator("#parts h3").all_text_contents() == ["duck", MARKUP]
    assert page.locator("[data-parts='1'] canvas").count() == 4
    assert page.locator("#mining .legend").first.text_content() == f"duck{MARKUP}owl"
    boxes = page.locator("#gallery figure").first.locator(".boxes path:last-child")
    assert len({path.get_attribute("stroke") for path in boxes.all()}) == 2
    page.click("[data-class='1']")
    assert captions(page) == ["a.jpg"]
    assert page.locator("#gallery .boxes").count() == 1
    assert page.locator("#gallery .marked").count() == 1
    page.click("text=Not found")
    assert captions(page) == ["b.jpg", "none.jpg"]
    page.click("text=All classes")
    assert captions(page) == ["none.jpg"]
    assert page.evaluate("window.ran") is None


def test_crowds_have_boxes_but_no_labels_or_parts(tmp_path, open_page):
    crowd = tuple(detection((n % 40 * 2.0, n // 40 * 2.0, 12.0, 12.0)) for n in range(1000))
    labels = Labels([LabelledImage(f"{n}.jpg", (96, 64), crowd) for n in range(3)], (DUCK,))
    content = mining_report(labels, pictures, title="flock", threshold=0.5)
    (tmp_path / "report.html").write_bytes(content)
    page = open_page(tmp_path / "report.html")
    assert page.locator("#gallery *").count() < 50
    page.click("#gallery figure")
    assert page.get_attribute("#viewer .boxes path", "d").count("M") == 1000
    assert page.locator("#viewer text, #viewer .part").count() == 0
    page.wait_for_selector(".strips canvas")


def test_a_large_report_embeds_few_images_and_links_the_rest(tmp_path, open_page):
    names = [f"set #1/{number:05d}.png" for number in range(10_000)]
    (tmp_path / "in put/set #1").mkdir(parents=True)
    (tmp_path / "in put" / names[5000]).write_bytes(saved(chart()))
    (tmp_path / "out").mkdir()
    asked = []
    content = mining_report(
        labels_for(names),
        lambda names, side: asked.extend(names) or pictures(names, side),
        title="ducks",
        threshold=0.5,
        link=folder_link(tmp_path / "in put", tmp_path / "out"),
    )
    assert len(asked) <= 3 * PAGE and len(content) < 3_000_000
    (tmp_path / "out/report.html").write_bytes(content)
    page = open_page(tmp_path / "out/report.html")
    assert page.locator("*").count() < 3000
    page.click("#next")
    assert page.text_content("#position") == "41 to 80 of 9,999"
    page.fill("#search", "05000")
    assert captions(page) == [names[5000]]
    source = page.get_attribute("#gallery image", "href")
    width = "async src => { const i = new Image(); i.src = src; await i.decode(); return i.width }"
    assert page.evaluate(width, source) == 96


def test_a_report_with_no_pictures_and_no_detections(tmp_path, open_page):
    frames = [LabelledImage(f"{n}", (96, 64), frame=n, time=n / 10) for n in range(2)]
    content = mining_report(
        Labels(frames), None, title="", threshold=0, templates={"object": Template(None, LAYOUT)}
    )
    (tmp_path / "report.html").write_bytes(content)
    page = open_page(tmp_path / "report.html")
    assert captions(page) == ["frame 0, 0.00 s", "frame 1, 0.10 s"]
    assert page.locator("#pattern .part").count() == 2


def test_charts_place_values_and_escape_labels():
    line = charts.line_chart({MARKUP: ([0, 5, 10], [0, np.nan, 1]), "empty": ([], [])})
    assert 'points="62.0,200.0 406.0,12.0 "' in line
    bars = charts.bar_chart({MARKUP: 2, "half": 1, "unknown": np.nan})
    assert "width:100.0%" in bars and "width:50.0%" in bars
    heat = charts.heat_map([[3, 0], [1, 2]], [MARKUP, "b"], ["a", "b"])
    assert heat.count("<rect") == 3
    assert "<script" not in line + bars + heat
    assert "<polyline" in charts.line_chart({"flat": ([1], [0.3])})


def test_the_report_leads_to_corrections_and_leaves_the_keys_alone(tmp_path, open_page):
    names = ["a.jpg", "a long name " * 8 + ".jpg", "none.jpg"]
    facts = {
        "least_certain": [{"file": names[1], "score": 0.8, "reason": MARKUP}],
        "estimates": {"duck": {"precision": 0.914, "recall": None, "marks": 3}},
        "changes": {"kept": 1000, "added": 4, "removed": 3, "reclassified": 2},
    }
    settings = {"input": str(tmp_path / "my photos"), "output": "/out"}
    content = mining_report(
        several_classes(names), pictures, title="", threshold=0.5, settings=settings, **facts
    )
    (tmp_path / "report.html").write_bytes(content)
    page = open_page(tmp_path / "report.html")
    command = page.text_content("#command")
    assert command == f"partgraph pick '{tmp_path}/my photos' --after /out"
    assert captions(page, "#doubts") == [names[1]]
    assert page.text_content("#doubts small") == MARKUP
    name = page.locator("#doubts figcaption span").first
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    cells = page.locator("#quality td").all_text_contents()
    assert cells == ["duck", "91%", "too few marks to tell", "3"]
    assert "4 added, 3 removed, 2 reclassified, 1,000 kept" in page.text_content("#changes")

    page.focus("#gallery figure")
    page.keyboard.press("Tab")
    assert captions(page, "#gallery figure:focus") == [names[1]]
    page.click("[data-list=marked]")
    assert page.text_content("#gallery figcaption b") == "1 marked, 2 found, 0.90"
    page.uncheck("#show-parts")
    page.press("#gallery figure", "Enter")
    assert "cat marked" in page.text_content("#viewer")
    assert page.locator("#viewer .part").count() > 0
    assert page.locator("#viewer .part:visible").count() == 0
    page.keyboard.press("Escape")
    page.wait_for_selector("#viewer", state="hidden")


def test_recognition_cards_say_what_they_show_and_can_be_enlarged(tmp_path, open_page):
    write_gallery(tmp_path / "gallery")
    (tmp_path / "queries").mkdir()
    for number in range(2):
        Image.fromarray(creature(number, 29, 96)).save(tmp_path / f"queries/{number}.png")
    index(tmp_path / "gallery", tmp_path / "index")
    recognize(tmp_path / "index/index.zarr", tmp_path / "queries", tmp_path / "out")
    page = open_page(tmp_path / "out/report.html")
    first, second = page.locator("#cards figure").all()
    assert first.locator("small").all_text_contents()[:2] == ["query", "match 1"]
    assert "score 0." in first.text_content()
    first.click()
    page.keyboard.press("ArrowRight")
    large = page.locator("#viewer figure")
    assert large.text_content() == second.text_content()
    assert large.bounding_box()["width"] > 1.5 * second.bounding_box()["width"]
    page.keyboard.press("Escape")
    page.wait_for_selector("#viewer", state="hidden")
