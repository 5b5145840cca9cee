"""The user's examples, from settings or annotation files, checked against the input."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import BeforeValidator

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.data.annotations.labels import point_labels
from partgraph.data.inputs import graphs
from partgraph.data.inputs.images import image_size
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.data.inputs.sources import Source

OVERHANG = 0.1
"""How far a mark may reach past the image's edge, as a share of its side. Annotation tools allow
a little; much more means another image, or corners given in place of a size."""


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
        nodes: For a user's own graph, the ids of the nodes that form the template.
    """

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )

    template: Name
    box: BoxSetting | None = None
    points: Points | None = None
    nodes: Words | None = None


@dataclass(frozen=True)
class Examples:
    """Checked examples, with the item that each is on."""

    items: tuple[Item, ...]
    markings: tuple[Annotation, ...]
    point_names: tuple[str, ...]
    category: str


def from_annotation(
    paths: Sequence[str], inputs: Inputs, template: str | None, category: str | None
) -> tuple[list[Mark], tuple[str, ...], str]:
    """The marks in annotation files, with their point names and their category."""
    from partgraph.data.annotations.reading import read_annotation

    only = None if template is None else inputs.named(template).name
    found = read_annotation(paths, inputs.names, lambda n: _size(inputs.named(n)), only, category)
    marks = [Mark(template=m.image, box=m.box, points=_plain(m.points)) for m in found.marks]
    return marks, found.point_names, found.category


def check(
    marks: Sequence[Mark], inputs: Inputs, point_names: Sequence[str], category: str, source: Any
) -> Examples:
    """Find each mark's item, and refuse marks that cannot be meant, before any work is done.

    Args:
        source: The input as the user gave it, in which networkx graphs have their node ids.
    """
    items = [inputs.named(mark.template) for mark in marks]
    counts = {len(mark.points) for mark in marks if mark.points}
    if len(counts) > 1:
        raise InputError("All examples need the same points; give None for one that is hidden.")
    count = counts.pop() if counts else 0
    if point_names and len(point_names) != count:
        raise InputError(f"There are {len(point_names)} point names for {count} points.")
    markings = []
    for mark, item in zip(marks, items, strict=True):
        points = np.array([point or (np.nan, np.nan) for point in mark.points or [None] * count])
        if inputs.kind == "graph":
            unmarked = mark.box is None and not mark.points
            nodes = _nodes(mark.nodes, item, source) if mark.nodes or unmarked else None
            markings.append(Annotation(item.digest, mark.box, points if count else None, nodes))
        else:
            box = _checked_box(mark, item, points.reshape(-1, 2))
            markings.append(Annotation(item.digest, box, points if count else None))
    names = tuple(point_labels(point_names, count))
    return Examples(tuple(items), tuple(markings), names, category)


def _checked_box(mark: Mark, item: Item, points: Array) -> Box | None:
    if mark.nodes:
        raise InputError("Nodes mark a graph; mark an image with a box or points.")
    width, height = size = _size(item)
    image = f"{item.name}, which is {width} x {height} pixels"
    low, high = -OVERHANG * np.array(size), (1 + OVERHANG) * np.array(size)
    for point in points:
        if (point < low).any() or (point > high).any():
            raise InputError(f"The point {point[0]:g},{point[1]:g} is outside {image}.")
    if mark.box is None:
        return None if np.isfinite(points).any() else (0, 0, width, height)
    corner, sides = np.array(mark.box[:2]), np.array(mark.box[2:])
    box = ",".join(f"{number:g}" for number in mark.box)
    if (sides <= 0).any():
        raise InputError(f"The box {box} has no area; give x,y,width,height.")
    inside = np.clip(corner + sides, 0, size) - np.clip(corner, 0, size)
    beyond = (corner < low).any() or (corner + sides > high).any()
    if beyond or math.prod(inside / sides) < 0.5:
        raise InputError(f"The box {box} (x,y,width,height) reaches outside {image}.")
    return mark.box


def _size(item: Item) -> tuple[int, int]:
    if item.data is not None:
        return int(item.data.size[0]), int(item.data.size[1])
    return image_size(Source(item).content(), item.name)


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
