"""A gallery's labels: from a table, from its folders, or from the names in a published set."""

import posixpath
import re
from collections.abc import Sequence

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.shape.views import View
from partgraph.data.files.names import NameIndex, stem
from partgraph.data.files.text import Row, read_table

_COIL = re.compile(r"(obj\d+)__(\d+)")
_ETH = re.compile(r"(([a-z]+)\d+)-(\d{3})-(\d{3})")
_COIL_20_VIEWS = 72


def read_views(content: bytes, name: str, images: Sequence[str]) -> list[View]:
    """The views in a CSV table, by file name.

    The table needs `file` and `object`; `category`, `azimuth` and `elevation` are optional.

    Raises:
        UnreadableFile: With the line, if a column, a label or an image is missing.
    """
    names = NameIndex(images)
    views: dict[str, tuple[View, int]] = {}
    for row in read_table(content, name, ("file", "object")):
        view = _view(row, names)
        earlier, line = views.setdefault(view.file, (view, row.line))
        if earlier != view:
            raise row.error(f"{view.file} has other labels on line {line}")
    if not views:
        raise UnreadableFile(name, "there are no rows under the header")
    return [views[file][0] for file in sorted(views)]


def _view(row: Row, names: NameIndex) -> View:
    for column in ("file", "object"):
        if not row.text(column):
            raise row.error(f"the column '{column}' is empty")
    try:
        file = names.find(row.text("file"))
    except InputError as error:
        raise row.error(str(error)) from None
    if file is None:
        raise row.error(f"there is no image '{row.text('file')}' in the gallery")
    azimuth, elevation = row.number("azimuth"), row.number("elevation")
    if elevation is not None and abs(elevation) > 90:
        raise row.error(f"elevation {elevation:g} is not between -90 and 90 degrees")
    label = row.text("object")
    return View(file, label, row.text("category") or label, azimuth, elevation)


def named_views(images: Sequence[str]) -> list[View]:
    """Views labelled by their paths alone.

    COIL's and ETH-80's file names give the object and the pose. Otherwise an image's folder is its
    object and the outermost folder its category; an image in no folder is an object of its own.
    """
    stems = [stem(posixpath.basename(name)) for name in images]
    coil = [found for found in map(_COIL.fullmatch, stems) if found]
    if len(coil) == len(images):
        # COIL-20 numbers its views; COIL-100 names them in degrees.
        step = 5.0 if all(int(found[2]) < _COIL_20_VIEWS for found in coil) else 1.0
        return [
            View(name, found[1], found[1], step * int(found[2]), 0.0)
            for name, found in zip(images, coil, strict=True)
        ]
    eth = [found for found in map(_ETH.fullmatch, stems) if found]
    if len(eth) == len(images):
        return [
            View(name, found[1], found[2], float(found[4]), 90.0 - int(found[3]))
            for name, found in zip(images, eth, strict=True)
        ]
    labels = [posixpath.dirname(name) or stem(name) for name in images]
    return [
        View(name, label, label.split("/")[0]) for name, label in zip(images, labels, strict=True)
    ]


def published_mask(image: str) -> str:
    """Where ETH-80 keeps this image's mask."""
    folder, file = posixpath.split(image)
    return posixpath.join(folder, "maps", f"{stem(file)}-map.png")
