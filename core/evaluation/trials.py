"""The result of evaluating mining, and its averages."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from partgraph.core.arrays import Box
from partgraph.core.evaluation.protocol import Scores, mean_scores
from partgraph.core.model import Step

OURS = "partgraph"


@dataclass(frozen=True)
class MiningTrial:
    """One class, mined from one template.

    Attributes:
        template: The image that mining started from, also when it chose that itself.
        scores: By method: `OURS`, and the rivals if they ran.
        images: Our scores on each tested image that holds the object.
        found: Each tested image's boxes and their scores, best first.
        weights: Each attribute's final weight.
        failure: Why mining could not start. The trial then misses every object.
    """

    dataset: str
    category: str
    template: str
    scores: dict[str, Scores]
    images: dict[str, Scores]
    found: dict[str, list[tuple[Box, float]]]
    history: tuple[Step, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)
    failure: str = ""


@dataclass(frozen=True)
class MiningEvaluation:
    """All trials. Scores are averaged over templates, and then over classes.

    Attributes:
        growth: For the first trial, each tau and the number of parts that it gave.
    """

    trials: Sequence[MiningTrial]
    growth: Sequence[tuple[float, int]] = ()

    @property
    def methods(self) -> list[str]:
        """The methods that ran, ours first."""
        return list(dict.fromkeys([OURS, *(name for t in self.trials for name in t.scores)]))

    def by_class(self, method: str = OURS) -> dict[tuple[str, str], Scores]:
        """Mean scores for each data set and class."""
        rows: dict[tuple[str, str], list[Scores]] = {}
        for trial in self.trials:
            rows.setdefault((trial.dataset, trial.category), []).append(
                trial.scores.get(method, {})
            )
        return {key: mean_scores(scores) for key, scores in rows.items()}

    def by_dataset(self, method: str = OURS) -> dict[str, Scores]:
        """Mean scores for each data set."""
        rows: dict[str, list[Scores]] = {}
        for (dataset, _), scores in self.by_class(method).items():
            rows.setdefault(dataset, []).append(scores)
        return {key: mean_scores(scores) for key, scores in rows.items()}
