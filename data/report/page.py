"""Self-contained HTML pages with one look. Whatever a template prints is escaped."""

import base64
import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from partgraph.data.files.names import printable
from partgraph.data.inputs.images import as_picture, encode_jpeg

if TYPE_CHECKING:
    import jinja2

PALETTE = (
    *("#2f6fed", "#e8710a", "#12a37f", "#d6409f", "#8a63d2"),
    *("#c49a00", "#0fa3c4", "#d93a3a", "#7a8699", "#7cb342"),
)
"""Colours for series, readable on the light and the dark theme."""


def render(template: str, /, **context: Any) -> bytes:
    """A page from one of the files in `templates`, as UTF-8."""
    pieces = _environment().get_template(template).generate(context)
    return b"".join(piece.encode("utf-8", "replace") for piece in pieces)


def image_url(pixels: Any, max_side: int = 320, quality: int = 80) -> str:
    """An array or a Pillow image, no longer than `max_side`, as a URL that holds its JPEG."""
    content = encode_jpeg(as_picture(pixels, max_side).pixels, quality)
    return "data:image/jpeg;base64," + base64.b64encode(content).decode()


def url_path(name: str) -> str:
    """A relative path as part of a URL."""
    return quote(os.fsencode(name))


def folder_link(folder: str | Path, out: str | Path) -> str | None:
    """How a page in `out` reaches the files of `folder`, if both are on this machine."""
    if not folder or "://" in str(out) or not os.path.isdir(folder):
        return None
    try:
        return url_path(Path(os.path.relpath(folder, out)).as_posix()) + "/"
    except ValueError:  # They are on different Windows drives.
        return Path(folder).absolute().as_uri() + "/"


def _shown(value: Any) -> Any:
    return printable(value) if type(value) is str else value


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["palette"] = PALETTE
    return environment
