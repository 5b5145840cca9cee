"""A gallery's labels: from a table, from its folders, or from the names in a published set."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.evaluation.recognition import ETH_CATEGORIES
from partgraph.core.shape.views import View
from partgraph.data.files.names import NameIndex, stem
from partgraph.data.files.text import Row, read_table

_COIL = re.compile(r"(obj(\d+))__(\d+)")
_COIL_20_OBJECTS, _COIL_VIEWS, _COIL_STEP = 20, 72, 5
_ETH = re.compile(
    rf"(({'|'.join(sorted(ETH_CATEGORIES))})\d\d?)"
    r"-(000|022|035|045|066|068|090)-([0-2]\d\d|3[0-5]\d)"
)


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

    COIL's and ETH-80's file names give the object and the pose, where they are certain. Otherwise
    an image's folder is its object and the outermost folder its category; an image in no folder is
    an object of its own.
    """
    stems = [stem(posixpath.basename(name)) for name in images]
    published = _coil_views(images, stems) or _eth_views(images, stems)
    if published and _folders_agree(published):
        return published
    labels = [posixpath.dirname(name) or stem(name) for name in images]
    return [
        View(name, label, label.split("/")[0]) for name, label in zip(images, labels, strict=True)
    ]


def _coil_views(images: Sequence[str], stems: Sequence[str]) -> list[View]:
    """COIL-20 numbers its views, and COIL-100 names them in degrees. Some names fit both."""
    names = [found for found in map(_COIL.fullmatch, stems) if found]
    if not names or len(names) < len(images):
        return []
    numbers = [int(found[3]) for found in names]
    counted = max(numbers) < _COIL_VIEWS and all(int(n[2]) <= _COIL_20_OBJECTS for n in names)
    in_degrees = max(numbers) < 360 and not any(number % _COIL_STEP for number in numbers)
    certain = counted != in_degrees or not any(numbers)
    step = float(_COIL_STEP if counted else 1)
    return [
        View(name, found[1], found[1], *((step * number, 0.0) if certain else (None, None)))
        for name, found, number in zip(images, names, numbers, strict=True)
    ]


def _eth_views(images: Sequence[str], stems: Sequence[str]) -> list[View]:
    names = [found for found in map(_ETH.fullmatch, stems) if found]
    if len(names) < len(images):
        return []
    return [
        View(name, found[1], found[2], float(found[4]), 90.0 - int(found[3]))
        for name, found in zip(images, names, strict=True)
    ]


def _folders_agree(views: Sequence[View]) -> bool:
    """Whether the folders leave the labels to the file names, and give none of their own.

    They do if there is one folder, or if each holds several objects or is named for its one.
    """
    folders: dict[str, list[View]] = defaultdict(list)
    for view in views:
        folders[posixpath.dirname(view.file)].append(view)
    if len(folders) == 1:
        return True
    distinct = len({posixpath.basename(view.file) for view in views}) == len(views)
    return distinct and all(
        any(view.object != own[0].object for view in own)
        or {own[0].object, own[0].category, own[0].object.removeprefix("obj")} & {*path.split("/")}
        for path, own in folders.items()
    )


def published_mask(image: str) -> str:
    """Where ETH-80 keeps this image's mask."""
    folder, file = posixpath.split(image)
    return posixpath.join(folder, "maps", f"{stem(file)}-map.png")
