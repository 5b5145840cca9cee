"""The user's examples, from settings or annotation files, checked against the input."""

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from partgraph.core.annotation import DEFAULT_CATEGORY, Annotation, AnnotationSet
from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.core.mask import Mask
from partgraph.data.annotations.marked import (
    NOT_PLACED,
    all_point_names,
    point_labels,
    tidy,
    with_points,
)
from partgraph.data.annotations.masks import read_segmentation, write_segmentation
from partgraph.data.files.names import printable
from partgraph.data.inputs import graphs
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.data.inputs.sources import Source

OVERHANG = 0.1
"""How far a mark may reach past the image's edge, as a share of its side. Annotation tools allow
a little; much more means another image, or corners given in place of a size."""

SizeOf = Callable[[str], tuple[int, int]]
"""Gives the upright width and height of a named image."""


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _numbers(text: str, form: str) -> list[float]:
    try:
        return [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text)]
    except ValueError:
        raise ValueError(f"give numbers, as {form}") from None


def _box(value: Any) -> Any:
    box = _numbers(value, "x,y,width,height") if isinstance(value, str) else _plain(value)
    if isinstance(box, Sequence) and len(box) != 4:
        raise ValueError("give four numbers, as x,y,width,height")
    return box


def _points(value: Any) -> Any:
    if isinstance(value, str):
        numbers = _numbers(value, '"x,y x,y"')
        if len(numbers) % 2:
            raise ValueError('give pairs of numbers, as "x,y x,y"')
        value = list(zip(numbers[::2], numbers[1::2], strict=True))
    if not isinstance(value := _plain(value), Sequence):
        return value
    rows = [_plain(row) for row in value]
    unseen = [isinstance(row, Sequence) and any(x != x for x in row) for row in rows]
    return [None if hidden else row for row, hidden in zip(rows, unseen, strict=True)]


def _words(value: Any) -> Any:
    words = value.split(",") if isinstance(value, str) else _plain(value)
    return [str(word).strip() for word in words] if isinstance(words, Sequence) else words


def _mask(value: Any) -> Mask | None:
    if value is None or isinstance(value, Mask):
        return value
    try:
        if isinstance(value, Mapping | list | tuple):
            mask = read_segmentation(dict(value) if isinstance(value, Mapping) else value, (0, 0))
        else:
            (_, _), pixels = np.shape(value), np.asarray(value)
            mask = Mask.of(pixels) if pixels.any() else None
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError("give a (height, width) array, or COCO's polygons or runs") from None
    if mask is None:
        raise ValueError("it is empty")
    return mask


MaskSetting = Annotated[
    Any, PlainValidator(_mask), PlainSerializer(write_segmentation, when_used="unless-none")
]
Name = Annotated[str, BeforeValidator(str)]
BoxSetting = Annotated[tuple[float, float, float, float], BeforeValidator(_box)]
Points = Annotated[tuple[tuple[float, float] | None, ...], BeforeValidator(_points)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class Mark(pydantic.BaseModel):
    """One example.

    Attributes:
        template: An image's path within the input, a frame number, or an index in a list.
        box: x, y, width and height. With no marks at all, the whole image is the example.
        points: x and y of each; None for a point that this example does not show.
        mask: A (height, width) array that is not 0 on the object, or COCO's `segmentation`. Its
            extent is the box, unless that is given.
        nodes: For a user's own graph, the ids of the nodes that form the template.
        category: Its class. It may be left out where there is only one.
        point_names: One for each of `points`. Named points are matched across a class's examples
            by name, and others by their order.
    """

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )

    template: Name
    box: BoxSetting | None = None
    points: Points | None = None
    mask: MaskSetting = None
    nodes: Words | None = None
    category: Name | None = None
    point_names: Words | None = None


@dataclass(frozen=True)
class Examples:
    """All that the user said, checked.

    Attributes:
        items: Each item that `annotations` mentions, once; the first object's is the first.
        annotations: Images go by their items' digests. Every object has its class's point names
            and, if there are any, a row for each.
    """

    items: tuple[Item, ...]
    annotations: AnnotationSet


def gather_examples(
    inputs: Inputs,
    source: Any,
    marks: Sequence[Mark] = (),
    files: Sequence[str] = (),
    *,
    template: str | None = None,
    category: str | None = None,
    point_names: Sequence[str] = (),
    complete: bool = False,
) -> Examples:
    """Join the marks and the annotation files, and refuse what cannot be meant, before any work.

    Args:
        source: The input as the user gave it, in which networkx graphs have their node ids.
        template: Keeps only what the files say about this image.
        category: The class of marks that have none, and the only one to keep from the files.
        point_names: For the only class, or else for those whose marks do not name their points.
        complete: Whether each image that has an object has all its objects marked.
    """
    size_of = functools.cache(lambda name: Source(inputs.named(name)).size())
    read = AnnotationSet()
    if files:
        only = None if template is None else inputs.named(template).name
        read = _read(files, inputs, size_of, only, category, complete)
    given = [_annotation(mark, inputs, source, size_of) for mark in marks]
    if not all(one.category for one in given):
        usual = _usual_class(category, read.categories, given)
        given = [replace(one, category=one.category or usual) for one in given]
    objects = _with_class_points(AnnotationSet((*given, *read.objects)), point_names)
    whole = [*(one.image for one in given if complete), *read.complete]
    mentioned = [*(one.image for one in (*objects, *read.rejected)), *whole]
    items = {name: inputs.named(name) for name in dict.fromkeys(mentioned)}
    annotations = AnnotationSet(
        tuple(replace(one, image=items[one.image].digest) for one in objects),
        tuple(replace(one, image=items[one.image].digest) for one in read.rejected),
        tuple(dict.fromkeys(items[name].digest for name in whole)),
    )
    return Examples(tuple(items.values()), annotations)


def _read(
    files: Sequence[str],
    inputs: Inputs,
    size_of: SizeOf,
    template: str | None,
    category: str | None,
    complete: bool,
) -> AnnotationSet:
    from partgraph.data.annotations.reading import read_annotation

    read = read_annotation(files, inputs.names, size_of, template, category, complete, inputs)
    try:
        for one in (*read.objects, *read.rejected):
            check_inside(one, size_of(one.image))
        objects = tuple(_with_sized_mask(one, size_of(one.image)) for one in read.objects)
    except InputError as error:
        raise InputError(f"{', '.join(files)}: {error}") from None
    return replace(read, objects=objects)


def _annotation(mark: Mark, inputs: Inputs, source: Any, size_of: SizeOf) -> Annotation:
    """A mark on its item's name. Its class and point names are empty if it gives none."""
    item, count = inputs.named(mark.template), len(mark.points or ())
    points = np.array([point or NOT_PLACED for point in mark.points]) if mark.points else None
    names = _point_names(mark.point_names, count) if mark.point_names else ()
    box = mark.box or (mark.mask and mark.mask.box)
    one = Annotation(item.name, box, points, None, tidy(mark.category or ""), names, mark.mask)
    if inputs.kind == "graph":
        if mark.mask:
            raise InputError("A mask marks an image; mark a graph with nodes, a box or points.")
        if mark.nodes or (mark.box is None and points is None):
            return replace(one, nodes=_nodes(mark.nodes, item, source))
        return one
    if mark.nodes:
        raise InputError("Nodes mark a graph; mark an image with a box or points.")
    width, height = size = size_of(item.name)
    one = _with_sized_mask(one, size)
    check_inside(one, size)
    if box is None and not any(mark.points or ()):
        return replace(one, box=(0, 0, width, height))
    return one


def _usual_class(category: str | None, in_files: list[str], given: Sequence[Annotation]) -> str:
    """The class of marks that name none."""
    if category is not None:  # Files have only this class by now, in their own spelling.
        return in_files[0] if in_files else tidy(category) or DEFAULT_CATEGORY
    named = list(dict.fromkeys([*(one.category for one in given if one.category), *in_files]))
    if len(named) > 1:
        image = next(one.image for one in given if not one.category)
        raise InputError(
            printable(f"The mark on {image} could be any of {', '.join(named)}; give its category.")
        )
    return named[0] if named else DEFAULT_CATEGORY


def _with_class_points(marked: AnnotationSet, given: Sequence[str]) -> list[Annotation]:
    """The objects, each with all the points of its class, in one order."""
    unnamed = [one for one in marked.objects if one.points is not None and not one.point_names]
    renamed = {one.category for one in unnamed} if marked.categories[1:] else {*marked.categories}
    if given and not renamed:
        raise InputError(f"There are {len(given)} point names, but no points that need them.")
    orders, names = {}, {}
    for category in marked.categories:
        own = all_point_names(marked.of(category))
        counts = {len(_rows(one)) for one in unnamed if one.category == category}
        counts |= {len(own)} if own else set()
        if len(counts) > 1:
            raise InputError(
                f"All examples of {category!r} need the same points; "
                "give None for one that is hidden."
            )
        count = max(counts, default=0)
        orders[category] = own or tuple(point_labels((), count))
        use_given = given and category in renamed
        names[category] = _point_names(given, count) if use_given else orders[category]
    objects = []
    for one in marked.objects:
        order = orders[one.category]
        aligned = with_points(replace(one, point_names=one.point_names or order), order)
        objects.append(replace(aligned, point_names=names[one.category]))
    return objects


def _point_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    if len(names) != count:
        raise InputError(f"There are {len(names)} point names for {count} points.")
    return tuple(point_labels(names, count))


def _rows(one: Annotation) -> Array:
    return np.zeros((0, 2)) if one.points is None else one.points


def _with_sized_mask(one: Annotation, size: tuple[int, int]) -> Annotation:
    return replace(one, mask=one.mask and sized_mask(one.mask, one.image, size))


def sized_mask(mask: Mask, image: str, size: tuple[int, int]) -> Mask:
    """The mask on an image of this size. Runs that were made for another are refused."""
    if mask.runs is not None and mask.size != tuple(size):
        raise InputError(
            f"A mask is {mask.size[0]} x {mask.size[1]} pixels, but its image, "
            f"{image}, is {size[0]} x {size[1]}."
        )
    return replace(mask, size=size)


def check_inside(one: Annotation, size: tuple[int, int]) -> None:
    """Refuse a mark that lies too far outside its image."""
    image = f"{one.image}, which is {size[0]} x {size[1]} pixels"
    low, high = -OVERHANG * np.array(size), (1 + OVERHANG) * np.array(size)
    for point in _rows(one):
        if (point < low).any() or (point > high).any():
            raise InputError(f"The point {point[0]:g},{point[1]:g} is outside {image}.")
    if one.box is None:
        return
    corner, sides = np.array(one.box[:2]), np.array(one.box[2:])
    box = ",".join(f"{number:g}" for number in one.box)
    if (sides <= 0).any():
        raise InputError(f"The box {box} on {one.image} has no area; give x,y,width,height.")
    inside = np.clip(corner + sides, 0, size) - np.clip(corner, 0, size)
    beyond = (corner < low).any() or (corner + sides > high).any()
    if beyond or math.prod(inside / sides) < 0.5:
        raise InputError(f"The box {box} (x,y,width,height) reaches outside {image}.")


def _nodes(wanted: Sequence[str] | None, item: Item, source: Any) -> Array:
    if item.file is not None:
        ids = graphs.node_ids(Source(item).content(), item.name)
    else:
        given = source.items() if hasattr(source, "items") else enumerate(source)
        graph = next(one for name, one in given if str(name) == item.name)
        ids = [str(node) for node in (range(len(graph)) if isinstance(graph, Graph) else graph)]
    index = {name: number for number, name in enumerate(ids)}
    for name in wanted or ():
        if name not in index:
            raise InputError(f"{item.name} has no node '{name}'.")
    return np.array([index[name] for name in dict.fromkeys(wanted or ids)], np.int64)
