"""What the miner asks of whoever knows the graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel, Prototype
from partgraph.core.pattern import Match, Pattern
from partgraph.core.transforms import Pose


@dataclass(frozen=True)
class Placement:
    """One of a class's prototypes, matched in a graph.

    Attributes:
        transform: From the example's pixels to this image's.
        trust: (m,) from 0 to 1, how well each part agrees with the transform.
        quality: The share of the all-dummy energy that the match saves.
    """

    prototype: int
    pose: Pose
    match: Match
    transform: Array
    trust: Array
    box: Box
    quality: float


class Search(Protocol):
    """All that differs from one kind of graph to another.

    Attributes:
        complete_example: Whether the example's graph has a node for every part of the object, so
            that a new part needs one there.
        tests_parts: Whether parts must beat chance (`significance`). It is for graphs in which no
            region bounds the object, and a true part fits its nodes clearly best.
    """

    complete_example: bool
    tests_parts: bool

    def comparable(self, pattern: Pattern, graph: Graph) -> Graph:
        """The graph as the pattern is matched with it, and learns from it."""

    def locate(self, model: ClassModel, graph: Graph) -> Placement:
        """The best match of any of the prototypes."""

    def locate_marked(self, model: ClassModel, graph: Graph, mark: Annotation) -> Placement:
        """The best match on an object that the user marked."""

    def informative(
        self, model: ClassModel, graphs: Sequence[Graph], found: Sequence[Placement]
    ) -> list[bool]:
        """Which placements say anything about the object.

        `graphs` are the prototypes' own, and then one for each placement.
        """

    def unary_costs(self, model: ClassModel, pattern: Pattern, graph: Graph) -> Array:
        """(m, n) the unary penalties that `locate` matches with."""

    def penalties(self, pattern: Pattern, evidence: Evidence) -> tuple[Pattern, float]:
        """The pattern with its dummy penalties (Eq. 11), and the tau that suits them."""

    def growth_masks(
        self,
        prototype: Prototype,
        graphs: Sequence[Graph],
        carriers: Sequence[Array],
        settings: Mining,
        /,
    ) -> list[Array]:
        """For each graph, the example's first, (n,) the nodes that a new part may take.

        `carriers` are the transforms from the example to each graph.
        """

    def update(
        self, model: ClassModel, graphs: Sequence[Graph], found: Sequence[Box], shares: Array
    ) -> ClassModel:
        """The model with what the search itself learns from an iteration's graphs and boxes."""


def tests_chance(search: Search, settings: Mining) -> bool:
    """Whether parts must beat chance in this run. The published method has no such test."""
    return search.tests_parts and not settings.published
