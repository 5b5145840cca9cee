"""The template stage: the first model. Each iteration after it is `core.mining.iterate`."""

from collections.abc import Sequence

from partgraph.core import mining
from partgraph.core.annotation import Annotation
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.graph import Schema
from partgraph.core.mining import Mining, Model
from partgraph.core.scene import Example, Scene
from partgraph.data.inputs.graphs import check_schemas
from partgraph.stages.collection import PackedScenes
from partgraph.stages.extract import OWN_GRAPHS


def make_template(scenes: PackedScenes, markings: Sequence[Annotation], settings: Mining) -> Model:
    """The model of the user's examples as drawn, or of the one that the miner chooses."""
    if scenes.extractor.features == OWN_GRAPHS:
        schemas = scenes.map(_schema, range(len(scenes)))
        check_schemas({item.name: one for item, one in zip(scenes.items, schemas, strict=True)})
    index = {item.digest: number for number, item in enumerate(scenes.items)}
    examples = [Example(index[one.image], one.box, one.points, one.nodes) for one in markings]
    try:
        return mining.start(scenes, examples, settings)
    except InputError as error:
        if len(examples) != 1 or isinstance(error, UnreadableFile):
            raise
        raise InputError(f"{scenes.items[examples[0].scene].name}: {error}") from None


def _schema(scene: Scene) -> Schema:
    return scene.graph.schema
