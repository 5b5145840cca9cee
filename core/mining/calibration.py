"""Turn the strength of a match into a score at which 0.5 separates present from absent."""

from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core.mining.instances import best_instance, remaining
from partgraph.core.mining.loop import sample
from partgraph.core.mining.model import Model
from partgraph.core.mining.settings import Mining
from partgraph.core.scene import Collection, Scene

BAR = 0.5
"""Where the score is 0.5, from clutter's usual strength (0) to the object's (1). Higher labels
fewer images by mistake, and misses more."""


def calibrate(
    model: Model, collection: Collection, settings: Mining, negatives: Collection | None
) -> Model:
    """Set the model's calibration."""
    others = sample(model, collection, settings) or [model.examples[0].scene]
    best, rest = np.array(collection.map(partial(_best_and_rest, model), others)).T
    present = float(np.sort(best)[-min(len(best), settings.images) :].mean())
    clutter = min(float(np.median(rest)), 0.9 * present)
    middle = clutter + BAR * (present - clutter)
    return replace(model, calibration=(middle, max((present - clutter) / 8, 1e-6)))


def _best_and_rest(model: Model, scene: Scene) -> tuple[float, float]:
    """The strength of the best match, and of the best beside it, which is mostly clutter."""
    if not len(scene.graph):
        return 0.0, 0.0
    best = best_instance(model, scene.graph)
    return best.strength, best_instance(model, scene.graph, remaining(best)).strength
