"""Second looks in the cache: a folder for each image, and a graph for each crop of it."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.data import weights
from partgraph.data.inputs.items import Item
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import ARCHIVE, Damaged, Store
from partgraph.stages.batches import check_stop

STAGE = "look"


def recall(
    ingredients: Callable[[], dict[str, Any]],
    item: Item,
    store: Store,
    pixels: Array,
    large: bool,
    extract: Callable[[], Graph],
) -> Graph:
    """A `core.scene.LookCache`, given the front end's `ingredients`, the item and the store."""
    key = digest(ingredients(), large and weights.DINOV2_BASE.digest, pixels)
    name = f"{_folder(item)}/{key}{ARCHIVE}"
    with contextlib.suppress(Damaged):
        kept: Graph = store.load(name, Graph)
        return kept
    check_stop()
    graph = extract()
    store.save(name, graph)
    return graph


def folders(store: Store, items: Iterable[Item]) -> set[str]:
    """Those that hold looks at any of these items."""
    present = {name.rpartition("/")[0] for name in store.names(STAGE)}
    return present.intersection(map(_folder, items)) if present else present


def _folder(item: Item) -> str:
    return f"{STAGE}/{item.digest}"
