"""The tau stage: choose among models that were mined with different thresholds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from partgraph.core import matching
from partgraph.core.evaluation.mining import energy_ratio
from partgraph.core.model import ClassModel
from partgraph.core.pattern import Pattern
from partgraph.core.scene import Collection, Scene, indices_of


@dataclass(frozen=True)
class TauTrial:
    """One tau of a sweep, and its pattern's size and energy ratio (Zhang et al., section 6)."""

    tau: float
    parts: int
    energy_ratio: float | None


def judge(
    models: Sequence[ClassModel], positives: Collection, negatives: Collection
) -> tuple[TauTrial, ...]:
    """How well each model tells the mined images, apart from its examples, from the negatives."""
    examples = set(indices_of(positives, models[0].examples))
    others = [index for index in range(len(positives)) if index not in examples]
    energies = partial(_energies, [model.pattern for model in models])
    with_object = positives.map(energies, others)
    without = negatives.map(energies, range(len(negatives)))
    trials = []
    for n, model in enumerate(models):
        ratio = energy_ratio([e[n] for e in with_object if e], [e[n] for e in without if e])
        trials.append(
            TauTrial(model.tau, model.part_count, ratio if math.isfinite(ratio) else None)
        )
    return tuple(trials)


def best(trials: Sequence[TauTrial]) -> int:
    """The index of the lowest energy ratio; the first, if none is known."""
    ratios = [math.inf if one.energy_ratio is None else one.energy_ratio for one in trials]
    return ratios.index(min(ratios))


def _energies(patterns: Sequence[Pattern], scene: Scene) -> list[float]:
    if not len(scene.graph):
        return []
    return [matching.match(pattern, scene.graph).energy / len(pattern) for pattern in patterns]
