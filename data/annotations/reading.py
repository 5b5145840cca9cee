"""Examples to mine from, out of COCO, LabelMe, Pascal VOC, YOLO and CSV files."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.data.annotations import yolo
from partgraph.data.annotations.coco import coco_sheets
from partgraph.data.annotations.labelme import labelme_sheet
from partgraph.data.annotations.labels import Marked, Sheet
from partgraph.data.annotations.table import table_sheets
from partgraph.data.annotations.voc import voc_sheet
from partgraph.data.files import locations
from partgraph.data.files.names import NameIndex, base_name, has_suffix, printable
from partgraph.data.files.text import read_file, read_json, read_xml
from partgraph.data.store.outputs import STATE, Outputs

MAX_EXAMPLES = 2_000
"""Mining holds all of its examples in memory, and a handful is enough."""

_FORMATS = "COCO or LabelMe .json, Pascal VOC .xml, YOLO .txt, or .csv"


@dataclass(frozen=True)
class Mark:
    """One example, in pixels of its image.

    Attributes:
        points: (k, 2) in the order of `point_names`, with NaN for those not placed.
    """

    image: str
    box: Box | None
    points: Array | None


@dataclass(frozen=True)
class Annotation:
    """Examples of one kind of object, in the order of their files."""

    marks: tuple[Mark, ...]
    point_names: tuple[str, ...]
    category: str


def read_annotation(
    paths: Sequence[str | os.PathLike[str]],
    names: Sequence[str],
    size_of: Callable[[str], tuple[int, int]],
    template: str | None = None,
    category: str | None = None,
) -> Annotation:
    """The objects that these files, or folders of files, mark on the input's images.

    Args:
        names: The input's images. A file may also cover others, which are passed over.
        size_of: Gives an image's upright width and height.
        template: Keeps only the marks on this image.
        category: Says which kind of object to keep, where there are several.
    """
    index = NameIndex(names)
    sheets: list[tuple[str, Sheet]] = []
    for path in paths:
        sheets += _on_images(_read(locations.absolute(path), index), index, str(path)).items()
    source = ", ".join(map(str, paths))
    if template is not None:
        wanted = index.find(template)
        sheets = [(image, sheet) for image, sheet in sheets if image == wanted]
        if not sheets:
            raise InputError(f"{source} marks nothing on the template, {printable(template)}.")
    category = _choose([one for _, sheet in sheets for one in sheet.objects], category, source)
    chosen = [
        (image, sheet, one)
        for image, sheet in sheets
        for one in sheet.objects
        if one.category in (category, "")
    ]
    if len(chosen) > MAX_EXAMPLES:
        raise InputError(
            f"{source} marks {len(chosen):,} objects, over the limit of {MAX_EXAMPLES:,}. "
            "Choose one image with --template, or give fewer."
        )
    points = [point for _, _, one in chosen for point in one.points.items()]
    placed = {label for label, (x, _) in points if not np.isnan(x)}
    point_names = tuple(dict.fromkeys(label for label, _ in points if label in placed))
    size_of = functools.cache(size_of)
    marks = [_mark(image, sheet, one, point_names, size_of(image)) for image, sheet, one in chosen]
    return Annotation(tuple(marks), point_names, category or "object")


def _read(path: str, index: NameIndex) -> list[Sheet]:
    path = path if locations.is_url(path) else PurePath(path).as_posix()
    describe: Callable[[str], yolo.Description] = functools.cache(yolo.find_description)
    if path.lower().endswith((".yaml", ".yml")):
        description = yolo.read_description(path)
        path, describe = path.rpartition("/")[0], lambda folder: description
    files = [] if locations.is_file(path) else list(locations.list_files(path))
    if not files:
        if os.path.isdir(path):
            raise UnreadableFile(path, "the folder is empty")
        if (sheets := _read_file(path, describe)) is None:
            raise UnreadableFile(path, f"this is not an annotation file ({_FORMATS})")
        return sheets
    return _read_folder(path, files, index, describe)


def _read_folder(
    folder: str, files: list[str], index: NameIndex, describe: Callable[[str], yolo.Description]
) -> list[Sheet]:
    """It may be the folder of the images, with all sorts of other files and results in it."""
    outputs = {name.partition(f"{STATE}/")[0] for name in files if f"{STATE}/" in name}
    results = tuple(at + name for at in outputs for name in Outputs(f"{folder}/{at}").owned())
    sheets = []
    for name in files:
        if name.startswith(results):
            continue
        file = f"{folder}/{name}"
        label = has_suffix(name, {".txt"}) and _find(yolo.image_paths(file), index, file)
        if label or has_suffix(name, {".json", ".xml"}):
            sheets += _read_file(file, describe) or []
    if not sheets:
        raise UnreadableFile(folder, "the folder has no annotation files for the input's images")
    formats = {sheet.format: base_name(sheet.file) for sheet in sheets if sheet.objects}
    if len(formats) > 1:
        listed = " and ".join(f"{name} ({file})" for name, file in formats.items())
        raise UnreadableFile(folder, f"the folder mixes {listed}; give the files of one format")
    return sheets


def _read_file(path: str, describe: Callable[[str], yolo.Description]) -> list[Sheet] | None:
    content, suffix = read_file(path), os.path.splitext(path)[1].lower()
    if suffix == ".txt":
        return [yolo.yolo_sheet(content, path, describe(path.rpartition("/")[0]))]
    if suffix in (".csv", ".tsv"):
        return table_sheets(content, path)
    if suffix == ".xml":
        root = read_xml(content, path)
        return [voc_sheet(root, path)] if root.tag == "annotation" else None
    if suffix == ".json" and isinstance(document := read_json(content, path), dict):
        if "shapes" in document:
            return [labelme_sheet(document, path)]
        if "annotations" in document or "images" in document:
            return coco_sheets(document, path)
    return None


def _find(paths: Sequence[str], index: NameIndex, file: str) -> tuple[int, str] | None:
    """The first of these paths that is an image of the input: its rank, and the image's name."""
    doubt = None
    for rank, path in enumerate(paths):
        try:
            if path and (name := index.find(path)):
                return (-1 if name == path else rank), name
        except InputError as error:
            doubt = error
    if doubt:
        raise UnreadableFile(file, str(doubt))
    return None


def _on_images(sheets: list[Sheet], index: NameIndex, source: str) -> dict[str, Sheet]:
    """The sheet for each of the input's images that has marks."""
    marked = [sheet for sheet in sheets if sheet.objects]
    if not marked:
        raise UnreadableFile(source, "nothing is marked in it")
    claims: dict[str, list[tuple[int, Sheet]]] = {}
    for sheet in marked:
        if found := _find(sheet.image, index, sheet.file):
            claims.setdefault(found[1], []).append((found[0], sheet))
    if not claims:
        paths = marked[0].image
        example = printable(paths[0] if len(paths) == 1 else base_name(next(filter(None, paths))))
        raise UnreadableFile(source, f"it marks no image of the input; it names {example}")
    for image, rivals in claims.items():
        rivals.sort(key=lambda claim: claim[0])
        if len(rivals) > 1 and rivals[0][0] == rivals[1][0]:
            (_, one), (_, other) = rivals[:2]
            both = (one.file, other.file) if one.file != other.file else one.image + other.image
            reason = f"both {both[0]} and {both[1]} seem to be about {image}; keep one"
            raise UnreadableFile(source, printable(reason))
    return {image: rivals[0][1] for image, rivals in claims.items()}


def _choose(objects: list[Marked], wanted: str | None, source: str) -> str:
    present = list(dict.fromkeys(one.category for one in objects if one.category))
    listed = printable(", ".join(present[:20]) + (", ..." if len(present) > 20 else ""))
    if wanted is None:
        if len(present) > 1:
            raise InputError(f"{source} marks {listed}. Choose one of them with --category.")
        return present[0] if present else ""
    for spelling in (str, str.casefold):
        for category in present:
            if spelling(category) in (spelling(wanted), f"class {wanted}"):
                return category
    if present:
        raise InputError(f"{source} marks no {wanted!r} on these images, only {listed}.")
    return wanted


def _mark(
    image: str, sheet: Sheet, marked: Marked, point_names: tuple[str, ...], size: tuple[int, int]
) -> Mark:
    if sheet.size and all(sheet.size) and tuple(sheet.size) != tuple(size):
        turned = sheet.size[::-1] == tuple(size)
        advice = (
            "mark it in a tool that applies EXIF rotation" if turned else "mark this very image"
        )
        raise UnreadableFile(
            sheet.file,
            f"it takes {printable(image)} to be {sheet.size[0]:g} x {sheet.size[1]:g}, but that "
            f"is {size[0]} x {size[1]} upright; {advice}",
        )
    across, down = size if sheet.relative else (1, 1)
    box = None
    if marked.box and min(marked.box[2:]) > 0:
        x, y, width, height = map(float, marked.box)
        box = x * across, y * down, width * across, height * down
    rows = [marked.points.get(label, (np.nan, np.nan)) for label in point_names]
    points = np.reshape(rows, (-1, 2)) * (across, down)
    if box is None and np.isnan(points).all():
        raise UnreadableFile(sheet.file, f"an object on {printable(image)} has no box or points")
    return Mark(image, box, None if np.isnan(points).all() else points)
