"""Trees of dataclasses, containers and arrays, as JSON plus flat arrays. No pickle.

Only the type hints that the reader gives decide what is built, so a file cannot run code.
"""

import dataclasses
import enum
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from partgraph.core.arrays import Array

Arrays = dict[str, Array]
_ARRAY = "@array"
_PLAIN = {type(None), str, bool, int, float}


def flatten(value: object) -> tuple[Any, Arrays]:
    """Split `value` into JSON data and one flat array for each field that holds arrays.

    The arrays of one field, in however many objects, are concatenated, and the JSON data keeps
    each one's offset and shape.
    """
    pieces: dict[str, list[Array]] = {}
    lengths: dict[str, int] = {}

    def visit(node: Any, field: str) -> Any:
        if type(node) in _PLAIN:
            return node
        if isinstance(node, np.ndarray) and not node.dtype.hasobject:
            name = field + _name_of(node.dtype)
            start = lengths.get(name, 0)
            lengths[name] = start + node.size
            pieces.setdefault(name, []).append(node.ravel())
            return {_ARRAY: [name, start, node.shape]}
        if isinstance(node, enum.Enum):
            return node.value
        if isinstance(node, np.generic):
            return node.item()
        if isinstance(node, (tuple, list)):
            return [visit(child, field) for child in node]
        if (names := _fields_of(node.__class__)) is not None:
            return {name: visit(getattr(node, name), f"{field}{name}.") for name in names}
        if isinstance(node, Mapping):
            return {key: visit(child, field) for key, child in node.items()}
        if isinstance(node, str | int | float):
            return node
        raise TypeError(f"A {type(node).__name__} cannot be stored (in {field or 'the root'}).")

    tree = visit(value, "")
    # `visit` is in a reference cycle, and would hold the pieces until the collector's next round.
    return tree, {name: np.concatenate(pieces.pop(name)) for name in lengths}


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name


@cache
def _fields_of(kind: type) -> tuple[str, ...] | None:
    if not dataclasses.is_dataclass(kind):
        return None
    return tuple(entry.name for entry in dataclasses.fields(kind) if entry.init)


def unflatten(tree: Any, arrays: Arrays) -> Any:
    """Undo `flatten`, as dictionaries, tuples and arrays."""
    if isinstance(tree, list):
        return tuple([unflatten(child, arrays) for child in tree])
    if not isinstance(tree, dict):
        return tree
    if _ARRAY not in tree:
        return {key: unflatten(child, arrays) for key, child in tree.items()}
    name, start, shape = tree[_ARRAY]
    return arrays[name][start : start + math.prod(shape)].reshape(shape).copy()


def structure(plain: Any, hint: Any) -> Any:
    """The value of type `hint` in what `unflatten` gave."""
    return _converter().structure(plain, hint)


@cache
def _converter() -> Any:
    from cattrs.preconf.json import make_converter

    converter = make_converter(detailed_validation=False)
    converter.register_structure_hook_func(lambda hint: hint == Array, lambda array, _: array)
    return converter
