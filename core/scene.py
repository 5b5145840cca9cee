"""Images as the miner sees them: one scene, and a collection that may live on other machines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.features import Network
from partgraph.core.graph import Graph
from partgraph.core.keypoints import Keypoints
from partgraph.core.picture import Picture
from partgraph.core.proposals import Proposals

Result = TypeVar("Result")


class Mapper(Protocol):
    """Applies a function to things in this process's memory, perhaps in several threads."""

    def __call__(self, function: Callable[[Any], Result], things: Sequence[Any]) -> list[Result]:
        """The results, in order."""


def serial(function: Callable[[Any], Result], things: Sequence[Any]) -> list[Result]:
    """The `Mapper` of one thread."""
    return [function(one) for one in things]


class LookCache(Protocol):
    """The graphs of the crops of one image that a network has seen."""

    def __call__(self, pixels: Array, large: bool, extract: Callable[[], Graph]) -> Graph:
        """The graph of these pixels by the usual or the large network, which `extract` makes."""


@dataclass(frozen=True)
class Scene:
    """A graph, and the means to take a second look at the image behind it.

    Attributes:
        picture: Gives the image, decoding it at most once. None for a user's own graph.
        network: Given when the front end needs one.
        proposals: Given when the model, or its training, starts from them.
        keypoints: Given beside the proposals, when there are several classes.
        large_network: Gives better tokens for points, at about three times the cost.
        looks: Keeps the graphs of second looks. Without it, each runs the network.
        name: What its `Collection` calls it.
    """

    graph: Graph
    picture: Callable[[], Picture] | None = None
    network: Network | None = None
    proposals: Proposals | None = None
    keypoints: Keypoints | None = None
    large_network: Network | None = None
    looks: LookCache | None = None
    name: str = ""


class Collection(Protocol):
    """Scenes in a fixed order. Functions go to the scenes, so they must be picklable."""

    @property
    def names(self) -> Sequence[str]:
        """What an `Annotation` calls each scene."""

    def __len__(self) -> int: ...

    def map(self, function: Callable[[Scene], Result], indices: Sequence[int]) -> list[Result]:
        """Apply `function` to each of these scenes, in parallel where possible."""

    def gather(self, function: Callable[[list[Scene]], Result], indices: Sequence[int]) -> Result:
        """Apply `function` once, to these scenes together."""


@dataclass(frozen=True)
class SceneList:
    """A collection in memory, whose scenes are named "0", "1" and so on."""

    scenes: Sequence[Scene]
    mapper: Mapper = serial

    @property
    def names(self) -> Sequence[str]:
        """What an `Annotation` calls each scene."""
        return [str(index) for index in range(len(self))]

    def __len__(self) -> int:
        return len(self.scenes)

    def map(self, function: Callable[[Scene], Result], indices: Sequence[int]) -> list[Result]:
        """Apply `function` to each of these scenes."""
        return self.mapper(function, self._named(indices))

    def gather(self, function: Callable[[list[Scene]], Result], indices: Sequence[int]) -> Result:
        """Apply `function` once, to these scenes together."""
        return function(self._named(indices))

    def _named(self, indices: Sequence[int]) -> list[Scene]:
        return [replace(self.scenes[index], name=str(index)) for index in indices]


def indices_of(collection: Collection, marks: Sequence[Annotation]) -> list[int]:
    """The index of each mark's scene."""
    index = {name: number for number, name in enumerate(collection.names)}
    return [index[mark.image] for mark in marks]
