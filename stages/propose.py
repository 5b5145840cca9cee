"""The propose stage: one image to its boxes of any class."""

from dataclasses import dataclass
from typing import Any

from partgraph.core import proposals
from partgraph.core.proposals import Proposals
from partgraph.data import weights
from partgraph.data.inputs import images
from partgraph.data.inputs.sources import Source


@dataclass(frozen=True)
class ProposalMaker:
    """OWL-ViT at one scale.

    Attributes:
        weights: The networks' folder, if they are not to be downloaded.
        threads: For one image.
    """

    scale: int
    weights: str | None = None
    threads: int = 1

    def ingredients(self) -> dict[str, Any]:
        """All that an image's proposals depend on, apart from the image."""
        versions = proposals.VERSION, images.VERSION
        return {"scale": self.scale, "version": versions, "weights": weights.OWLVIT.digest}

    def __call__(self, source: Source) -> Proposals:
        picture = source.picture(max(images.WORKING_SIDE, self.scale * proposals.SIDE))
        return proposals.propose(picture, self.network(), self.scale)

    def network(self) -> proposals.Proposer:
        """Each process loads it once."""
        return weights.load_proposer(self.weights, self.threads)
