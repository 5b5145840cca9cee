"""`index.zarr`: a gallery's labelled views and their blob graphs. docs/formats.md describes it."""

import os
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import FiniteFloat, PositiveInt

from partgraph.core.arrays import Array
from partgraph.core.shape.calibration import Calibration
from partgraph.core.shape.contents import HARMONICS, PART_WIDTH, ROOT_RINGS, ROOT_WEIGHTS
from partgraph.core.shape.figure import SIDE, Figure
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.nodes import COLUMNS
from partgraph.core.shape.views import View
from partgraph.data.recognition.shapes import Shape
from partgraph.data.store.portable import Format, Record, array, require

Contents = tuple[tuple[View, ...], tuple[Shape, ...], tuple[float, ...], Calibration | None]
"""Views, their shapes, the band weights that those were found with, and how they score."""


class _FrontEnd(Record):
    name: Literal["blobs"] = "blobs"
    version: Literal[1] = 1
    band_weights: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _View(Record):
    file: str
    object: str
    category: str
    azimuth: FiniteFloat | None
    elevation: FiniteFloat | None
    size: tuple[PositiveInt, PositiveInt]
    nodes: Annotated[Array, array(np.float32, None, COLUMNS)]
    node_contents: Annotated[Array, array(np.float32, None, PART_WIDTH)]
    root_content: Annotated[
        Array, array(np.complex64, HARMONICS, len(ROOT_RINGS) * len(ROOT_WEIGHTS))
    ]
    canvas: Annotated[Array, array(np.uint8, SIDE, SIDE, 4)]
    frame: Annotated[Array, array(np.float64, 3)]
    on_light: bool
    preview: Annotated[Array, array(np.uint8, None)]

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        require(len(self.nodes) == len(self.node_contents), "each node needs one content")
        return self


class _Calibration(Record):
    genuine: float | None = pydantic.Field(ge=0, le=1)
    impostor: float | None = pydantic.Field(ge=0, le=1)


class _IndexFile(Record):
    front_end: _FrontEnd
    views: tuple[_View, ...] = pydantic.Field(min_length=1)
    calibration: _Calibration | None


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    views = []
    for view, shape in zip(old["views"], old["shapes"], strict=True):
        graph = shape["graph"]
        contents = {"node_contents": graph["parts"], "root_content": graph["root"]}
        rest = {"size": graph["size"], "nodes": graph["nodes"], "preview": shape["preview"]}
        views.append(view | graph["figure"] | contents | rest)
    return {"front_end": {"band_weights": old["band_weights"]}, "views": views}


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"calibration": None}


FORMAT = Format("index", _IndexFile, [_from_format_1, _from_format_2])


def write_index(
    path: str | os.PathLike[str],
    views: Sequence[View],
    shapes: Sequence[Shape],
    band_weights: Sequence[float],
    calibration: Calibration | None,
) -> None:
    """Write a new folder."""
    records = tuple(
        _View(
            file=view.file,
            object=view.object,
            category=view.category,
            azimuth=view.azimuth,
            elevation=view.elevation,
            size=shape.graph.size,
            nodes=shape.graph.nodes,
            node_contents=shape.graph.parts,
            root_content=shape.graph.root,
            canvas=shape.graph.figure.canvas,
            frame=shape.graph.figure.frame,
            on_light=bool(shape.graph.figure.on_light),
            preview=shape.preview,
        )
        for view, shape in zip(views, shapes, strict=True)
    )
    front_end = _FrontEnd.model_validate({"band_weights": band_weights})
    scores = _Calibration(**vars(calibration)) if calibration else None
    FORMAT.save(path, _IndexFile(front_end=front_end, views=records, calibration=scores))


def read_index(path: str | os.PathLike[str]) -> Contents:
    """Read an index; a damaged one, or one of a newer format, is refused by name."""
    stored = FORMAT.load(path)
    views, shapes = [], []
    for one in stored.views:
        views.append(View(one.file, one.object, one.category, one.azimuth, one.elevation))
        figure = Figure(one.canvas, one.frame, one.on_light)
        graph = BlobGraph(one.nodes, one.node_contents, one.root_content, figure, one.size)
        shapes.append(Shape(graph, one.preview))
    calibration = Calibration(**dict(stored.calibration)) if stored.calibration else None
    return tuple(views), tuple(shapes), stored.front_end.band_weights, calibration
