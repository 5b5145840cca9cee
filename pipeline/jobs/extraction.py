"""The tasks that take each item through its front end and the networks."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from partgraph.core.errors import UnreadableFile
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.keypoints import Keypoints
from partgraph.core.mining import Mining
from partgraph.core.proposals import Proposals
from partgraph.core.windows import scale_for
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.data.inputs.sources import Source
from partgraph.pipeline.engine.artifacts import PerItem
from partgraph.pipeline.engine.flow import Run
from partgraph.stages import looks
from partgraph.stages.collection import PackedScenes
from partgraph.stages.extract import Extractor
from partgraph.stages.keypoints import KeypointMaker
from partgraph.stages.propose import ProposalMaker

SIZES_READ = 48
"""The images whose sizes decide whether an input needs windows."""


def uses_proposals(features: str, settings: Mining) -> bool:
    """Whether mining starts from OWL-ViT's boxes."""
    return settings.proposals and not settings.published and front_end(features).grid is not None


def effective_size(object_size: float | None, items: Sequence[Item]) -> float | None:
    """The object size if a sample of the items needs windows for it, and otherwise None.

    It is in the networks' keys, so where it changes nothing, marks of any size share one cache.
    """
    if object_size is None:
        return None
    for item in sorted(items, key=lambda item: item.digest)[:SIZES_READ]:
        with contextlib.suppress(UnreadableFile):
            if scale_for(Source(item).size(), object_size) > 1:
                return object_size
    return None


class _Extract(PerItem[Graph]):
    def files(self) -> set[str]:
        """With the folders of the images' second looks, so that `clean` keeps those."""
        return super().files() | looks.folders(self.owner.store, self.inputs.distinct)


@dataclass(frozen=True)
class Extraction:
    """The extract task of one input, and its propose and keypoints tasks if it has them."""

    extractor: Extractor
    graphs: PerItem[Graph]
    proposals: PerItem[Proposals] | None
    keypoints: PerItem[Keypoints] | None

    @classmethod
    def of(
        cls, run: Run, inputs: Inputs, extractor: Extractor, propose: bool, named: bool = False
    ) -> "Extraction":
        """Plan the tasks, on the job's device. Objects that are `named` by class need keypoints."""
        # A cache that ends with the run would only fill the memory with looks.
        store = run.store if run.job.cache or run.job.output else None
        extractor = replace(extractor, device=run.job.device, store=store)
        graphs = _Extract(run, "extract", Graph, inputs, extractor, extractor.ingredients())
        proposals = keypoints = None
        if propose:
            sizes = extractor.object_size, extractor.resolution
            maker = ProposalMaker(*sizes, extractor.weights, device=extractor.device)
            uses = maker.ingredients()
            proposals = PerItem(run, "propose", Proposals, inputs, maker, uses, after=[graphs])
        if propose and named:
            sift = KeypointMaker(extractor.object_size)
            uses = sift.ingredients()
            keypoints = PerItem(run, "keypoints", Keypoints, inputs, sift, uses, after=[graphs])
        return cls(extractor, graphs, proposals, keypoints)

    @property
    def tasks(self) -> list[PerItem]:
        """In the order of a `Scene`'s fields."""
        return [self.graphs, *filter(None, [self.proposals, self.keypoints])]

    def scenes(self, items: Sequence[Item]) -> PackedScenes:
        """These extracted items, in this order, as the miner takes them."""
        packs = [task.packs() for task in self.tasks]
        return PackedScenes(items, packs, self.extractor, self.graphs.owner.workers)
