"""The tasks that take each item through its front end and the networks."""

from collections.abc import Sequence
from dataclasses import dataclass

from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.mining import Mining
from partgraph.core.proposals import Proposals
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.pipeline.engine.artifacts import PerItem
from partgraph.pipeline.engine.flow import Run
from partgraph.stages.collection import PackedScenes
from partgraph.stages.extract import Extractor
from partgraph.stages.propose import ProposalMaker


def uses_proposals(features: str, settings: Mining) -> bool:
    """Whether mining starts from OWL-ViT's boxes."""
    return settings.proposals and not settings.published and front_end(features).grid is not None


@dataclass(frozen=True)
class Extraction:
    """The extract task of one input, and its propose task if it has one."""

    extractor: Extractor
    graphs: PerItem[Graph]
    proposals: PerItem[Proposals] | None

    @classmethod
    def of(cls, run: Run, inputs: Inputs, extractor: Extractor, propose: bool) -> "Extraction":
        """Plan the tasks."""
        graphs = PerItem(run, "extract", Graph, inputs, extractor, extractor.ingredients())
        maker, proposals = ProposalMaker(extractor.scale, extractor.weights), None
        if propose:
            uses = maker.ingredients()
            proposals = PerItem(run, "propose", Proposals, inputs, maker, uses, after=[graphs])
        return cls(extractor, graphs, proposals)

    @property
    def tasks(self) -> list[PerItem]:
        """In the order of a `Scene`'s fields."""
        return [self.graphs, *filter(None, [self.proposals])]

    def scenes(self, items: Sequence[Item]) -> PackedScenes:
        """These extracted items, in this order, as the miner takes them."""
        packs = [task.packs() for task in self.tasks]
        return PackedScenes(items, packs, self.extractor, self.graphs.owner.workers)
