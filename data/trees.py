"""Trees of dataclasses, containers and arrays, as JSON plus flat arrays. No pickle.

Only the type hints that the reader gives decide what is built, so a file cannot run code.
"""

import dataclasses
import enum
import math
import types
import typing
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from partgraph.core.arrays import Array

Arrays = dict[str, Array]
_Builder = Callable[[Any, Arrays], Any]
_ARRAY = "@array"


def flatten(value: object) -> tuple[Any, Arrays]:
    """Split `value` into JSON data and one flat array for each field that holds arrays.

    The arrays of one field, in however many objects, are concatenated, and the JSON data keeps
    each one's offset and shape.
    """
    pieces: dict[str, list[Array]] = {}
    lengths: dict[str, int] = {}

    def visit(node: Any, field: str) -> Any:
        if isinstance(node, enum.Enum):
            return node.value
        if isinstance(node, np.generic):
            return node.item()
        if node is None or isinstance(node, str | int | float):
            return node
        if isinstance(node, np.ndarray) and not node.dtype.hasobject:
            name = f"{field}{node.dtype.name}"
            start = lengths.get(name, 0)
            lengths[name] = start + node.size
            pieces.setdefault(name, []).append(node.ravel())
            return {_ARRAY: [name, start, node.shape]}
        if isinstance(node, tuple | list):
            return [visit(child, field) for child in node]
        if isinstance(node, Mapping):
            return {key: visit(child, field) for key, child in node.items()}
        if dataclasses.is_dataclass(node):
            names = [entry.name for entry in dataclasses.fields(node) if entry.init]
            return {name: visit(getattr(node, name), f"{field}{name}.") for name in names}
        raise TypeError(f"A {type(node).__name__} cannot be stored (in {field or 'the root'}).")

    tree = visit(value, "")
    return tree, {name: np.concatenate(parts) for name, parts in pieces.items()}


def restore(tree: Any, arrays: Arrays, hint: Any) -> Any:
    """Undo `flatten`. Fields that the tree lacks take their defaults."""
    return _builder(hint)(tree, arrays)


def _untyped(node: Any, arrays: Arrays) -> Any:
    if isinstance(node, list):
        return tuple(_untyped(child, arrays) for child in node)
    if not isinstance(node, dict):
        return node
    if _ARRAY not in node:
        return {key: _untyped(child, arrays) for key, child in node.items()}
    name, start, shape = node[_ARRAY]
    return arrays[name][start : start + math.prod(shape)].reshape(shape).copy()


@cache
def _builder(hint: Any) -> _Builder:
    origin, members = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        options = [member for member in members if member is not types.NoneType]
        build = _builder(options[0]) if len(options) == 1 else _untyped
        return lambda node, arrays: None if node is None else build(node, arrays)
    if not isinstance(origin, type):
        return _untyped
    if dataclasses.is_dataclass(origin):
        hints = typing.get_type_hints(origin)
        return lambda node, arrays: origin(
            **{name: _builder(hints[name])(child, arrays) for name, child in node.items()}
        )
    if issubclass(origin, enum.Enum):
        return lambda node, arrays: origin(node)
    if issubclass(origin, np.ndarray) or not members:
        return _untyped
    builders = [_builder(member) for member in members if member is not Ellipsis]
    if issubclass(origin, Mapping):
        return lambda node, arrays: {key: builders[1](child, arrays) for key, child in node.items()}
    if len(builders) > 1:
        return lambda node, arrays: tuple(
            build(child, arrays) for build, child in zip(builders, node, strict=True)
        )
    container = list if origin is list else tuple
    return lambda node, arrays: container(builders[0](child, arrays) for child in node)
