"""Turn the strength of a match into a score at which 0.5 separates present from absent."""

from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core.mining.instances import best_instance, instances, remaining
from partgraph.core.mining.loop import sample
from partgraph.core.mining.model import Model
from partgraph.core.mining.settings import Mining
from partgraph.core.scene import Collection, Scene

SUREST = 10
"""The object's strength is the mean of this many best images, or of the best third if fewer."""

BAR = 0.52
"""Where the score is 0.5, from clutter's usual strength (0) to the object's (1). Higher labels
fewer images by mistake, and misses more."""

TILE_FLOOR = 0.25
"""Among tiles, clutter has a strength near 0 and seldom reaches this."""


def calibrate(
    model: Model, collection: Collection, settings: Mining, negatives: Collection | None
) -> Model:
    """Set the model's calibration, from the collection and from any images without the object."""
    others = sample(model, collection, settings) or [model.examples[0].scene]
    best, clutter = np.array(collection.map(partial(_best_and_rest, model), others)).T
    present = float(np.sort(best)[-min(SUREST, -(-len(best) // 3)) :].mean())
    if negatives is not None and len(negatives):
        some = range(min(len(negatives), settings.sample))
        clutter = np.array(negatives.map(partial(_strongest, model), some))
        rare = float(np.quantile(clutter, 0.98))
    else:
        # What lies beside the best match may be further instances, so read only its lower half.
        lower, median = np.minimum(np.quantile(clutter, [0.16, 0.5]), 0.75 * present)
        clutter, rare = np.array([median]), median + 2.5 * (median - lower)
    usual = float(np.median(clutter))
    floor = TILE_FLOOR if model.objectness is not None else 0.0
    middle = max(usual + BAR * (present - usual), min(rare, present), floor)
    return replace(model, calibration=(middle, max((present - usual) / 8, present / 40, 1e-6)))


def _best_and_rest(model: Model, scene: Scene) -> tuple[float, float]:
    """The strength of the best match, and of clutter: the best match beside it."""
    if not len(scene.graph):
        return 0.0, 0.0
    best = best_instance(model, scene.graph)
    if model.objectness is not None:
        return best.strength, 0.0
    return best.strength, best_instance(model, scene.graph, remaining(best)).strength


def _strongest(model: Model, scene: Scene) -> float:
    return max((found.strength for found in instances(model, scene, np.inf)), default=0.0)
