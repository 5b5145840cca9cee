"""The template stage: a class's first model, which `core.mining.mine` then improves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from partgraph.core import detection
from partgraph.core.annotation import Annotation
from partgraph.core.detection.classify import ClassCrops
from partgraph.core.detection.template import MarkError
from partgraph.core.errors import InputError
from partgraph.core.graph import Schema
from partgraph.core.mining import Mining
from partgraph.core.model import ClassModel
from partgraph.core.scene import Collection, Result, Scene
from partgraph.data.inputs.graphs import check_schemas
from partgraph.stages.collection import PackedScenes
from partgraph.stages.extract import OWN_GRAPHS


def from_crops(crops: ClassCrops, settings: Mining, uniform: bool = False) -> ClassModel:
    """The model of the examples as drawn, each in its crop."""
    scenes = _Uniform(crops.scenes()) if uniform else crops.scenes()
    return detection.start(scenes, crops.examples, settings, crops.tiles)


def from_scenes(
    scenes: PackedScenes, marks: Sequence[Annotation], settings: Mining, uniform: bool = False
) -> ClassModel:
    """The model of the user's examples as drawn, or of the one that the miner chooses.

    Args:
        uniform: Start with every attribute's weight at 1.
    """
    if scenes.extractor.features == OWN_GRAPHS:
        schemas = scenes.map(_schema, range(len(scenes)))
        check_schemas({item.name: one for item, one in zip(scenes.items, schemas, strict=True)})
    try:
        return detection.start(_Uniform(scenes) if uniform else scenes, marks, settings)
    except MarkError as error:
        name = scenes.items[scenes.names.index(error.image)].name
        raise InputError(f"{name}: {error}") from None


def _schema(scene: Scene) -> Schema:
    return scene.graph.schema


@dataclass(frozen=True)
class _Uniform:
    """A collection whose graphs weight all attributes alike. A template inherits that."""

    scenes: Collection

    @property
    def names(self) -> Sequence[str]:
        return self.scenes.names

    def __len__(self) -> int:
        return len(self.scenes)

    def map(self, function: Callable[[Scene], Result], indices: Sequence[int]) -> list[Result]:
        return self.scenes.map(function, indices)

    def gather(self, function: Callable[[list[Scene]], Result], indices: Sequence[int]) -> Result:
        return self.scenes.gather(partial(_with_uniform_weights, function), indices)


def _with_uniform_weights(function: Callable[[list[Scene]], Result], scenes: list[Scene]) -> Result:
    schema = scenes[0].graph.schema
    schema = schema.with_weights(np.ones_like(schema.weights))
    return function([replace(one, graph=replace(one.graph, schema=schema)) for one in scenes])
