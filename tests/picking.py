"""Sessions of `pick`, runs to correct, and a user's hand on the page."""

import json
import uuid
from contextlib import contextmanager

from PIL import Image
from samples import chart

from partgraph.data.annotations.coco import write_coco
from partgraph.data.inputs.listing import scan
from partgraph.pipeline.picker.edits import Edit
from partgraph.pipeline.picker.importing import marks_in_files
from partgraph.pipeline.picker.places import Places
from partgraph.pipeline.picker.server import Picker
from partgraph.pipeline.picker.session import Session


def write_photos(folder, names, size=(96, 64)):
    folder.mkdir()
    for number, name in enumerate(names):
        image = Image.fromarray(chart()).resize(size)
        image.putpixel((0, 0), (number, 0, 0))
        image.save(folder / name, compress_level=1)
    return folder


def write_run(out, labels, **record):
    """The results of a run that never was."""
    out.mkdir()
    (out / "detections.json").write_bytes(write_coco(labels))
    (out / "run.json").write_text(json.dumps({"command": "mine", "threshold": 0.5, **record}))
    return out


def session(photos, file="marks.json", after=None, annotation=(), **settings):
    """With its files beside `photos`."""
    out = None if after else str(photos.parent / "out")
    places = Places.choose(str(photos), str(photos.parent / file), after and str(after), out)
    return Session(str(photos), places, [str(one) for one in annotation], **settings)


@contextmanager
def serving(*arguments, **options):
    with Picker(session(*arguments, **options)) as picker:
        yield picker


def edit(opened, *changes):
    return opened.edit(Edit(id=uuid.uuid4().hex, changes=changes))


def new_class(name):
    return {"kind": "class", "key": name, "value": name}


def shape(image, key, box=None, category="duck", **more):
    value = {"category": category, "box": box, **more}
    return {"kind": "shape", "image": image, "key": key, "value": value}


def saved_marks(photos, file="marks.json"):
    """As `mine` reads them."""
    inputs = scan(photos, kinds=("image", "video"))
    return marks_in_files(inputs, [str(photos.parent / file)])


class Hand:
    """Works a tab of the page, in the image's pixels."""

    def __init__(self, window, picker):
        self.page, self.picker = window.new_page(), picker
        self.page.goto(picker.url)
        self.page.wait_for_selector("#caption b")

    def on_screen(self, place):
        return self.page.evaluate(
            """async (place) => {
                const { canvas, toScreen } = await import("./viewport.js");
                const [x, y] = toScreen(place), { left, top } = canvas.getBoundingClientRect();
                return [left + x, top + y];
            }""",
            place,
        )

    def drag(self, start, end, button="left"):
        start, end = self.on_screen(start), self.on_screen(end)
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end)
        self.page.mouse.up(button=button)

    def click(self, place, button="left"):
        self.page.mouse.click(*self.on_screen(place), button=button)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def add(self, what, name):
        self.page.fill(f"#new-{what} input", name)
        self.press("Enter")

    def sees(self, text, where="#caption"):
        from playwright.sync_api import expect

        expect(self.page.locator(where)).to_contain_text(text, timeout=20_000)

    def marks(self):
        """What `mine` reads, once the page says that it is saved."""
        self.page.wait_for_selector("#saved:text-is('Saved')")
        session = self.picker.session
        return marks_in_files(session.inputs, [str(session.file.path)])
