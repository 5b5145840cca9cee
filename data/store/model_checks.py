"""What a model must share with its front end. The schema checks only its fields among themselves.

The compiled kernels check no bounds, so a model that passed with other widths would read beyond
its arrays.
"""

import importlib
from collections.abc import Iterator

from partgraph.core.features import front_end
from partgraph.core.graph import Schema
from partgraph.core.model import Model, Prototype


def disagreements(model: Model) -> Iterator[str]:
    """Each way in which the model cannot be applied to its front end's graphs."""
    features = model.schema.front_end
    module = importlib.import_module(f"partgraph.core.features.{features}")
    expected: Schema = getattr(module, "SCHEMA", model.schema)  # A user's graphs bring their own.
    if model.classifier and front_end(features).grid is None:
        yield f"the {features!r} features cannot have a classifier"
    for one in model.classes:
        for prototype in one.prototypes:
            if _columns(prototype.pattern.schema) != _columns(expected):
                yield f"the attributes of {one.name!r} are not those of the {features!r} features"
            yield from (f"{one.name!r} has {fault}" for fault in _faults(prototype))
        if one.point_model and front_end(features).grid is None:
            yield f"the {features!r} features cannot have a point model"
        if one.settings.candidate_tiles and one.objectness is None:
            yield f"{one.name!r} is matched in crops, and has no objectness"


def _columns(schema: Schema) -> object:
    """All of a schema but its weights, which are learned."""
    return schema.with_weights(schema.weights * 0)


def _faults(prototype: Prototype) -> Iterator[str]:
    if min(prototype.box[2:]) <= 0:
        yield "a box of no size"
    if prototype.surface is not None and not len(prototype.surface.points):
        yield "a surface with no tiles"
