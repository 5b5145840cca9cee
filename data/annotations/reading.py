"""Examples to mine from: what other tools' files say of the input's images, in their pixels."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from partgraph.core.annotation import DEFAULT_CATEGORY, Annotation, AnnotationSet
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.data.annotations.formats import read_source
from partgraph.data.annotations.marked import ImageAnnotations, all_point_names, tidy, with_points
from partgraph.data.annotations.pairing import Pairing
from partgraph.data.files import locations
from partgraph.data.files.names import NameIndex, printable
from partgraph.data.inputs.listing import Inputs

MAX_EXAMPLES = 20_000
"""Mining holds all of its examples in memory. This allows twenty images of 1,000 objects."""

_log = logging.getLogger(__name__)


def read_annotation(
    paths: Sequence[str | os.PathLike[str]],
    names: Sequence[str],
    size_of: Callable[[str], tuple[int, int]],
    template: str | None = None,
    category: str | None = None,
    complete: bool = False,
    inputs: Inputs | None = None,
) -> AnnotationSet:
    """What these files, or folders of files, say about the input's images, in their pixels.

    All objects of a class have the same points, in the order that the files declare. Marks that
    are not used are named in a logged warning.

    Args:
        names: The input's images. A file may also cover others, which are passed over.
        size_of: Gives an image's upright width and height.
        template: Keeps only what is said about this image.
        category: Keeps only this class, and is the class of objects that have none.
        complete: Whether each image that has an object, kept or not, has all its objects marked.
        inputs: The input itself. With it, labels are paired with images by where those lie and
            what they show, and not by name alone.
    """
    pairing = Pairing(names, inputs)
    found: list[tuple[str, ImageAnnotations]] = []
    for path in paths:
        entries = read_source(locations.absolute(path), pairing.may_name)
        paired, passed_over = pairing.pair(entries, str(path))
        found += paired.items()
        if passed_over and template is None:
            first = pairing.describe(passed_over[0])
            _warn(f"{path}: images that are marked, but not in the input", len(passed_over), first)
    source = ", ".join(map(str, paths))
    if template is not None:
        wanted = NameIndex(names).find(template)
        found = [(image, said) for image, said in found if image == wanted]
        if not found:
            raise InputError(f"{source} marks nothing on the template, {printable(template)}.")
    _report_left_out(found, source)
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


def _report_left_out(found: list[tuple[str, ImageAnnotations]], source: str) -> None:
    unused = [f"{what} on {image}" for image, said in found for what in said.left_out]
    if unused and not any(said.objects or said.rejected or said.complete for _, said in found):
        raise UnreadableFile(source, f"no mark can be an example; it has {printable(unused[0])}")
    if unused:
        _warn(f"{source}: marks that cannot be examples", len(unused), unused[0])


def _warn(what: str, count: int, first: str) -> None:
    text = f"{what}: {count:,} passed over, {'namely' if count == 1 else 'such as'} {first}."
    _log.warning(printable(locations.without_password(text)))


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
    if box is None and not _has_points(one):
        raise UnreadableFile(file, f"an object on {printable(image)} has no box or points")
    points = None if one.points is None else one.points * scale
    mask = one.mask and replace(one.mask, polygons=tuple(p * scale for p in one.mask.polygons))
    return replace(one, image=image, box=box, points=points, mask=mask)


def _has_points(one: Annotation) -> bool:
    return one.points is not None and not np.isnan(one.points).all()


def _aligned(objects: list[Annotation]) -> tuple[Annotation, ...]:
    """The objects, each with the points of its class, unless none of those is ever placed."""
    everything, names = AnnotationSet(tuple(objects)), {}
    for category in everything.categories:
        members = everything.of(category)
        names[category] = all_point_names(members) if any(map(_has_points, members)) else ()
    return tuple(with_points(one, names[one.category]) for one in objects)
