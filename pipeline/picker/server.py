"""A page on this machine for marking examples, which it saves as a COCO file."""

import contextlib
import json
import secrets
import threading
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

from partgraph.core.annotation import DEFAULT_CATEGORY
from partgraph.core.detected import VISIBLE
from partgraph.core.errors import InputError, PartgraphError
from partgraph.core.picture import Picture
from partgraph.data.annotations.coco import coco_annotations, read_coco, write_coco
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, labelled_object
from partgraph.data.annotations.marked import point_labels
from partgraph.data.files import locations
from partgraph.data.files.names import printable
from partgraph.data.files.text import read_file, read_json, to_number
from partgraph.data.inputs.images import encode_jpeg
from partgraph.data.report import page
from partgraph.data.store.cache import write_atomically

SIGNATURE = "Marked with partgraph pick"
SIDES = {"thumbnail": 240, "image": 2000}
MAX_REQUEST_BYTES = 16 << 20


class Picker(ThreadingHTTPServer):
    """Listens on loopback, under a secret path. It serves images by number, never files by name.

    Attributes:
        saved: The marks in `file`, if there are any.
    """

    def __init__(
        self,
        names: Sequence[str],
        picture: Callable[[str, int], Picture],
        file: Path,
        port: int = 0,
        start: Labels | None = None,
    ) -> None:
        """
        Args:
            names: The images, in the order to show them.
            picture: Gives a named image, no longer than a number of pixels.
            file: Where to save. Marks saved there before are taken up again.
            start: The marks to begin with, if the file has none.
        """
        self.names, self.picture, self.file = list(names), picture, file
        self._content = self._read()
        self.saved = self._earlier_marks(self._content) if self._content is not None else None
        self._start = start or Labels([])
        self._saving = threading.Lock()
        self.prefix = f"/{secrets.token_urlsafe(16)}/"
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"Port {port} cannot be used ({locations.cause(error)}).") from error

    @property
    def url(self) -> str:
        """The page's address."""
        return f"http://127.0.0.1:{self.server_port}{self.prefix}"

    def _read(self) -> bytes | None:
        return read_file(self.file) if self.file.exists() else None

    def _earlier_marks(self, content: bytes) -> Labels:
        if SIGNATURE.encode() not in content[:200]:
            raise InputError(
                f"{self.file} was not written by partgraph pick, so it will not be replaced. "
                "Choose another file with -o."
            )
        file, names = str(self.file), set(self.names)
        labels, entries = read_coco(content, file), coco_annotations(read_json(content, file), file)
        for image, said in zip(labels.images, entries, strict=True):
            plain = [one.category for one in image.detections] == [labels.categories[0].name]
            if image.name not in names or not plain or said.complete or said.rejected:
                raise InputError(
                    f"Saving would lose what {self.file} marks on {printable(image.name)}. "
                    "Choose another file with -o."
                )
        return labels

    def page(self) -> bytes:
        """The page, with the marks saved so far."""
        saved = self.saved or self._start
        marks = {
            self.names.index(image.name): {
                "size": image.size,
                "box": one.box if all(one.box[2:]) else None,
                "points": [(x, y) if flag else None for x, y, flag in one.points.tolist()],
            }
            for image in saved.images
            for one in image.detections
        }
        category = saved.categories[0]
        state = {"category": category.name, "pointNames": category.point_names, "marks": marks}
        names = [printable(name) for name in self.names]
        return page.render("pick.html", title="Mark examples", data={"names": names, **state})

    def save(self, state: Any) -> None:
        """Write the page's marks to the file."""
        names = point_labels(state["pointNames"], len(state["pointNames"]))
        category = Category(state["category"].strip() or DEFAULT_CATEGORY, tuple(names))
        images = []
        for number, mark in state["marks"].items():
            rows = np.zeros((len(names), 3))
            for row, point in zip(rows, mark["points"], strict=False):
                row[:] = (*map(to_number, point), VISIBLE) if point else 0
            x, y, width, height = map(to_number, mark["box"] or (0, 0, 0, 0))
            found = labelled_object((x, y, width, height), rows, category.name)
            images.append(LabelledImage(self.names[int(number)], tuple(mark["size"]), (found,)))
        labels = Labels(images, (category,))
        content = write_coco(labels, SIGNATURE)
        with self._saving:
            if self._read() not in (None, self._content):
                raise InputError(f"Something else has changed {self.file}. Move it and save again.")
            write_atomically(self.file, content)
            self.saved, self._content = labels, content


class _Handler(BaseHTTPRequestHandler):
    server: Picker

    def do_GET(self) -> None:
        match self._route():
            case [""]:
                self._send(self.server.page(), "text/html; charset=utf-8")
            case [kind, number] if kind in SIDES and self._is_image(number):
                self._send_image(self.server.names[int(number)], SIDES[kind])
            case _:
                self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        route, length = self._route(), self.headers.get("Content-Length", "")
        if route not in (["save"], ["finish"]):
            return self.send_error(HTTPStatus.NOT_FOUND)
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            self.server.save(read_json(self.rfile.read(int(length)), "the request"))
        except (PartgraphError, OSError) as error:
            return self._say(str(error), HTTPStatus.CONFLICT)
        except (ValueError, TypeError, LookupError, AttributeError):
            return self._say("These are not marks from the page.", HTTPStatus.BAD_REQUEST)
        self._say(f"Saved to {self.server.file}")
        if route == ["finish"]:
            self.server.shutdown()

    def _route(self) -> list[str] | None:
        prefix = self.server.prefix
        if secrets.compare_digest(self.path[: len(prefix)].encode(), prefix.encode()):
            return self.path.removeprefix(prefix).split("/")
        return None

    def _is_image(self, number: str) -> bool:
        return number.isdecimal() and len(number) < 12 and int(number) < len(self.server.names)

    def _send_image(self, name: str, side: int) -> None:
        try:
            picture = self.server.picture(name, side)
        except PartgraphError as error:
            return self._say(str(error), HTTPStatus.UNPROCESSABLE_ENTITY)
        self._send(encode_jpeg(picture.pixels, 90), "image/jpeg", size=picture.size)

    def _say(self, text: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(printable(text).encode(), "text/plain; charset=utf-8", status)

    def _send(
        self,
        content: bytes,
        kind: str,
        status: HTTPStatus = HTTPStatus.OK,
        size: tuple[int, int] | None = None,
    ) -> None:
        with contextlib.suppress(ConnectionError):  # The page has moved on.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("X-Content-Type-Options", "nosniff")
            if size:
                self.send_header("Original-Size", json.dumps(size))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the terminal quiet."""
