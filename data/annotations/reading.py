"""Examples to mine from, out of COCO, LabelMe, Pascal VOC, YOLO and CSV files."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from partgraph.core.annotation import DEFAULT_CATEGORY, Annotation, AnnotationSet
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.data.annotations import yolo
from partgraph.data.annotations.coco import coco_annotations
from partgraph.data.annotations.labelme import labelme_annotations
from partgraph.data.annotations.marked import ImageAnnotations, all_point_names, tidy, with_points
from partgraph.data.annotations.table import table_annotations
from partgraph.data.annotations.voc import voc_annotations
from partgraph.data.files import locations
from partgraph.data.files.names import NameIndex, base_name, has_suffix, printable
from partgraph.data.files.text import read_file, read_json, read_xml
from partgraph.data.store.outputs import STATE, Outputs

MAX_EXAMPLES = 20_000
"""Mining holds all of its examples in memory. This allows twenty images of 1,000 objects."""

_FORMATS = "COCO or LabelMe .json, Pascal VOC .xml, YOLO .txt, or .csv"


def read_annotation(
    paths: Sequence[str | os.PathLike[str]],
    names: Sequence[str],
    size_of: Callable[[str], tuple[int, int]],
    template: str | None = None,
    category: str | None = None,
    complete: bool = False,
) -> AnnotationSet:
    """What these files, or folders of files, say about the input's images, in their pixels.

    All objects of a class have the same points: those that are placed on any of them.

    Args:
        names: The input's images. A file may also cover others, which are passed over.
        size_of: Gives an image's upright width and height.
        template: Keeps only what is said about this image.
        category: Keeps only this class, and is the class of objects that have none.
        complete: Whether each image that has an object, kept or not, has all its objects marked.
    """
    index = NameIndex(names)
    found: list[tuple[str, ImageAnnotations]] = []
    for path in paths:
        found += _on_images(_read(locations.absolute(path), index), index, str(path)).items()
    source = ", ".join(map(str, paths))
    if template is not None:
        wanted = index.find(template)
        found = [(image, said) for image, said in found if image == wanted]
        if not found:
            raise InputError(f"{source} marks nothing on the template, {printable(template)}.")
    whole = [image for image, said in found if said.complete or (complete and said.objects)]
    found = _with_classes(found, category, source)
    count = sum(len(said.objects) + len(said.rejected) for _, said in found)
    if count > MAX_EXAMPLES:
        raise InputError(
            f"{source} marks {count:,} objects, over the limit of {MAX_EXAMPLES:,}. "
            "Choose one image with --template, or give fewer."
        )
    objects: list[Annotation] = []
    rejected: list[Annotation] = []
    for image, said in found:
        if said.objects or said.rejected:
            scale = _scale(image, said, size_of(image))
            objects += (_in_pixels(one, image, scale, said.file) for one in said.objects)
            rejected += (_in_pixels(one, image, scale, said.file) for one in said.rejected)
    return AnnotationSet(_aligned(objects), tuple(rejected), tuple(dict.fromkeys(whole)))


def _read(path: str, index: NameIndex) -> list[ImageAnnotations]:
    path = path if locations.is_url(path) else PurePath(path).as_posix()
    describe: Callable[[str], yolo.Description] = functools.cache(yolo.find_description)
    if path.lower().endswith((".yaml", ".yml")):
        description = yolo.read_description(path)
        path, describe = path.rpartition("/")[0], lambda folder: description
    files = [] if locations.is_file(path) else list(locations.list_files(path))
    if not files:
        if os.path.isdir(path):
            raise UnreadableFile(path, "the folder is empty")
        if (entries := _read_file(path, describe)) is None:
            raise UnreadableFile(path, f"this is not an annotation file ({_FORMATS})")
        return entries
    return _read_folder(path, files, index, describe)


def _read_folder(
    folder: str, files: list[str], index: NameIndex, describe: Callable[[str], yolo.Description]
) -> list[ImageAnnotations]:
    """It may be the folder of the images, with all sorts of other files and results in it."""
    outputs = {name.partition(f"{STATE}/")[0] for name in files if f"{STATE}/" in name}
    results = tuple(at + name for at in outputs for name in Outputs(f"{folder}/{at}").owned())
    entries = []
    for name in files:
        if name.startswith(results):
            continue
        file = f"{folder}/{name}"
        label = has_suffix(name, {".txt"}) and _find(yolo.image_paths(file), index, file)
        if label or has_suffix(name, {".json", ".xml"}):
            entries += _read_file(file, describe) or []
    if not entries:
        raise UnreadableFile(folder, "the folder has no annotation files for the input's images")
    formats = {said.format: base_name(said.file) for said in entries if not said.is_blank}
    if len(formats) > 1:
        listed = " and ".join(f"{name} ({file})" for name, file in formats.items())
        raise UnreadableFile(folder, f"the folder mixes {listed}; give the files of one format")
    return entries


def _read_file(
    path: str, describe: Callable[[str], yolo.Description]
) -> list[ImageAnnotations] | None:
    content, suffix = read_file(path), os.path.splitext(path)[1].lower()
    if suffix == ".txt":
        return [yolo.yolo_annotations(content, path, describe(path.rpartition("/")[0]))]
    if suffix in (".csv", ".tsv"):
        return table_annotations(content, path)
    if suffix == ".xml":
        root = read_xml(content, path)
        return [voc_annotations(root, path)] if root.tag == "annotation" else None
    if suffix == ".json" and isinstance(document := read_json(content, path), dict):
        if "shapes" in document:
            return [labelme_annotations(document, path)]
        if "annotations" in document or "images" in document:
            return coco_annotations(document, path)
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


def _on_images(
    entries: list[ImageAnnotations], index: NameIndex, source: str
) -> dict[str, ImageAnnotations]:
    """The entry for each of the input's images of which something is said."""
    marked = [said for said in entries if not said.is_blank]
    if not marked:
        raise UnreadableFile(source, "nothing is marked in it")
    claims: dict[str, list[tuple[int, ImageAnnotations]]] = {}
    for said in marked:
        if found := _find(said.paths, index, said.file):
            claims.setdefault(found[1], []).append((found[0], said))
    if not claims:
        paths = marked[0].paths
        example = printable(paths[0] if len(paths) == 1 else base_name(next(filter(None, paths))))
        raise UnreadableFile(source, f"it marks no image of the input; it names {example}")
    for image, rivals in claims.items():
        rivals.sort(key=lambda claim: claim[0])
        if len(rivals) > 1 and rivals[0][0] == rivals[1][0]:
            (_, one), (_, other) = rivals[:2]
            both = (one.file, other.file) if one.file != other.file else one.paths + other.paths
            reason = f"both {both[0]} and {both[1]} seem to be about {image}; keep one"
            raise UnreadableFile(source, printable(reason))
    return {image: rivals[0][1] for image, rivals in claims.items()}


def _with_classes(
    found: list[tuple[str, ImageAnnotations]], wanted: str | None, source: str
) -> list[tuple[str, ImageAnnotations]]:
    """Give each object a class and, if one class is wanted, drop the others."""
    named = (one.category for _, said in found for one in said.objects if one.category)
    present = list(dict.fromkeys(named))
    kept = present if wanted is None else [_choose(present, tidy(wanted), source)]
    usual = kept[0] if kept and kept[0] else DEFAULT_CATEGORY
    result = []
    for image, said in found:
        if len(kept) > 1 and not all(one.category for one in said.objects):
            raise UnreadableFile(
                said.file,
                f"an object on {printable(image)} has no class, and could be any of "
                f"{_listed(kept)}; give it one, or choose one with --category",
            )
        objects = [
            replace(one, category=one.category or usual)
            for one in said.objects
            if wanted is None or one.category in (usual, "")
        ]
        rejected = [one for one in said.rejected if wanted is None or one.category in (usual, "")]
        result.append((image, replace(said, objects=objects, rejected=rejected)))
    return result


def _choose(present: list[str], wanted: str, source: str) -> str:
    for spelling in (str, str.casefold):
        for category in present:
            if spelling(category) in (spelling(wanted), f"class {wanted}"):
                return category
    if present:
        raise InputError(f"{source} marks no {wanted!r} on these images, only {_listed(present)}.")
    return wanted


def _listed(categories: list[str]) -> str:
    return printable(", ".join(categories[:20]) + (", ..." if len(categories) > 20 else ""))


def _scale(image: str, said: ImageAnnotations, size: tuple[int, int]) -> tuple[int, int]:
    """The pixels in a unit of the file's coordinates, once the size that it states is checked."""
    if said.size and all(said.size) and tuple(said.size) != tuple(size):
        turned = said.size[::-1] == tuple(size)
        advice = (
            "mark it in a tool that applies EXIF rotation" if turned else "mark this very image"
        )
        raise UnreadableFile(
            said.file,
            f"it takes {printable(image)} to be {said.size[0]:g} x {said.size[1]:g}, but that "
            f"is {size[0]} x {size[1]} upright; {advice}",
        )
    return size if said.relative else (1, 1)


def _in_pixels(one: Annotation, image: str, scale: tuple[int, int], file: str) -> Annotation:
    box = None
    if one.box and min(one.box[2:]) > 0:
        x, y, width, height = map(float, one.box)
        box = x * scale[0], y * scale[1], width * scale[0], height * scale[1]
    if box is None and not _placed(one):
        raise UnreadableFile(file, f"an object on {printable(image)} has no box or points")
    points = None if one.points is None else one.points * scale
    return replace(one, image=image, box=box, points=points)


def _placed(one: Annotation) -> set[str]:
    """The names of the points that this object shows."""
    xs = () if one.points is None else one.points[:, 0]
    return {name for name, x in zip(one.point_names, xs, strict=True) if not np.isnan(x)}


def _aligned(objects: list[Annotation]) -> tuple[Annotation, ...]:
    """The objects, each with the points of its class in one order."""
    everything, names = AnnotationSet(tuple(objects)), {}
    for category in everything.categories:
        members = everything.of(category)
        placed = set().union(*map(_placed, members))
        names[category] = tuple(name for name in all_point_names(members) if name in placed)
    return tuple(with_points(one, names[one.category]) for one in objects)
