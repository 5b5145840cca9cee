"""The propose stage: one image to its boxes of any class."""

from dataclasses import dataclass
from typing import Any

from partgraph.core import proposals
from partgraph.core.networks.devices import Device
from partgraph.core.proposals import Proposals
from partgraph.data import weights
from partgraph.data.inputs import images
from partgraph.data.inputs.sources import Source
from partgraph.stages.extract import scale_of, working_side


@dataclass(frozen=True)
class ProposalMaker:
    """OWL-ViT, for objects of one size.

    Attributes:
        object_size: As `windows.scale_for` takes it.
        resolution: As `Mining` has it.
        weights: The networks' folder, if they are not to be downloaded.
        threads: For one image.
        device: As for `Extractor`.
    """

    object_size: float | None
    resolution: float = 1.0
    weights: str | None = None
    threads: int = 1
    device: Device = "auto"

    def ingredients(self) -> dict[str, Any]:
        """All that an image's proposals depend on, apart from the image."""
        versions = proposals.VERSION, images.VERSION
        return {
            "object size": self.object_size,
            "resolution": self.resolution,
            "version": versions,
            "weights": weights.OWLVIT.digest,
        }

    def __call__(self, source: Source) -> Proposals:
        scale = scale_of(source, self.object_size)
        picture = source.picture(working_side(scale))
        return proposals.propose(picture, self.network(), scale, self.resolution)

    def network(self) -> proposals.Proposer:
        """Each process loads it once."""
        return weights.load_proposer(self.weights, self.threads, self.device)
