"""The recognition methods, by name."""

from collections.abc import Sequence
from dataclasses import dataclass

from partgraph.core.baselines.recognition import EmdRecognizer, HogRecognizer, SiddiqiRecognizer
from partgraph.core.errors import InputError
from partgraph.core.shape.aligned import AlignedRecognizer
from partgraph.core.shape.dag import ALPHA, BETA, GAMMA, DagRecognizer
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.matches import Recognizer

_PLAIN = {
    "siddiqi": SiddiqiRecognizer,
    "emd": EmdRecognizer,
    "hog": HogRecognizer,
}
METHODS = ("aligned", "dag", "siddiqi", "emd", "hog")


@dataclass(frozen=True)
class Method:
    """One of `METHODS`. The three numbers are the settings of `dag`: see `DagRecognizer`."""

    name: str = "aligned"
    alpha: float = ALPHA
    beta: float = BETA
    gamma: float = GAMMA

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise InputError(f"There is no method '{self.name}'; choose from {', '.join(METHODS)}.")

    def prepare(self, graphs: Sequence[BlobGraph], categories: Sequence[str]) -> Recognizer:
        """The method, ready for this gallery."""
        if self.name == "aligned":
            return AlignedRecognizer(graphs, categories)
        if self.name == "dag":
            return DagRecognizer(graphs, self.alpha, self.beta, self.gamma)
        recognizer: Recognizer = _PLAIN[self.name](graphs)
        return recognizer
