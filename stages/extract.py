"""The extract stage: one item to one graph."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from partgraph.core import windows
from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.features import Network, front_end
from partgraph.core.graph import Graph
from partgraph.core.keypoints import Keypoints
from partgraph.core.networks.devices import Device
from partgraph.core.picture import Camera, Picture
from partgraph.core.proposals import SIDE, Proposals
from partgraph.core.scene import Scene
from partgraph.data import weights
from partgraph.data.inputs import depth, graphs, images
from partgraph.data.inputs.sources import Source
from partgraph.data.store.cache import Store
from partgraph.stages import looks

OWN_GRAPHS = "graphs"


def scale_of(source: Source, object_size: float | None) -> int:
    """The windows along the item's longer side."""
    return 1 if object_size is None else windows.scale_for(source.size(), object_size)


def working_side(scale: int) -> int:
    """The longest side at which to decode an image."""
    return max(images.WORKING_SIDE, scale * SIDE)


@dataclass(frozen=True)
class Extractor:
    """A front end, and what it needs beside each item.

    Attributes:
        weights: The network's folder, if it is not to be downloaded.
        object_size: As `windows.scale_for` takes it, for a grid of tiles.
        resolution: As `Mining` has it, for the same.
        device: Resolved by the process that runs the network. It is in no key.
        store: Keeps second looks, if it is given.
    """

    features: str
    weights: str | None = None
    camera: Camera | None = None
    depth_unit: depth.Unit = None
    object_size: float | None = None
    resolution: float = 1.0
    device: Device = "auto"
    store: Store | None = None

    def ingredients(self) -> dict[str, Any]:
        """All that a graph depends on, apart from its item."""
        chosen = front_end(self.features)
        reader = graphs.VERSION if self.features == OWN_GRAPHS else images.VERSION
        return {
            "features": self.features,
            "version": (chosen.version, reader),
            "weights": weights.weights_digest(self.weights) if chosen.needs_network else None,
            "camera": (self.camera, self.depth_unit),
            "object size": self.object_size,
            "resolution": self.resolution if chosen.grid else None,
        }

    def __call__(self, source: Source) -> Graph:
        if grid := front_end(self.features).grid:
            scale = scale_of(source, self.object_size)
            return grid.scaled(self.picture(source), self.network(), scale, self.resolution)
        if self.features != OWN_GRAPHS:
            return front_end(self.features).extract(self.picture(source), self.network())
        if isinstance(source.item.data, Graph):
            return source.item.data
        try:
            return graphs.decode_graph(source.content(), source.item.name)
        except UnreadableFile as error:
            raise InputError(str(error)) from None

    def scene(
        self,
        source: Source,
        graph: Graph,
        proposals: Proposals | None = None,
        keypoints: Keypoints | None = None,
    ) -> Scene:
        """The graph, with the means to look at its image again."""
        if self.features == OWN_GRAPHS:
            return Scene(graph, name=source.item.digest)
        seen: list[Picture] = []

        def picture() -> Picture:
            if not seen:
                seen.append(self.picture(source))
            return seen[0]

        def network(large: bool, pixels: Array) -> tuple[Array, Array]:
            """Loaded only for a second look, which most runs on a full cache never take."""
            loaded = self.network(large)
            assert loaded is not None
            return loaded(pixels)

        usual, larger = partial(network, False), partial(network, True)
        recall = partial(looks.recall, self.ingredients, source.item)
        kept = partial(recall, self.store) if self.store else None
        return Scene(graph, picture, usual, proposals, keypoints, larger, kept, source.item.digest)

    def network(self, large: bool = False) -> Network | None:
        """The network, if the front end has one. Each process loads it once."""
        needed = front_end(self.features).needs_network
        load = weights.load_large_network if large else weights.load_network
        return load(self.weights, device=self.device) if needed else None

    def picture(self, source: Source) -> Picture:
        """The item's pixels, with its depth if it has any."""
        picture = source.picture(working_side(scale_of(source, self.object_size)))
        companion = source.companion("depth")
        if companion is None or self.camera is None:
            return picture
        try:
            return depth.with_depth(picture, *companion, self.camera, self.depth_unit)
        except UnreadableFile as error:
            # Not skipped: wrong depth is a fault in the set-up, which all images may share.
            raise InputError(str(error)) from None
