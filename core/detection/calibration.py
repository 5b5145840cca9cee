"""Turn the strength of a match into a score at which 0.5 separates present from absent."""

from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core.detection.searches import search_for
from partgraph.core.mining.loop import sample
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel
from partgraph.core.scene import Collection, Scene, indices_of

SUREST = 10
"""The object's strength is the mean of this many best images, or of the best third if fewer."""

THRESHOLD_FRACTION = 0.52
"""Where the score is 0.5, from clutter's usual strength (0) to the object's (1). Higher labels
fewer images by mistake, and misses more."""


def calibrate(
    model: ClassModel, collection: Collection, settings: Mining, negatives: Collection | None
) -> ClassModel:
    """Set the model's calibration, from the collection and from any images without the object."""
    others = sample(model, collection, settings) or indices_of(collection, model.examples[:1])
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
        if search_for(model).tests_parts:  # Exact copies all tie, and would score just 0.5.
            rare = min(rare, (median + 3 * present) / 4)
    usual = float(np.median(clutter))
    floor = search_for(model).min_strength
    middle = max(usual + THRESHOLD_FRACTION * (present - usual), min(rare, present), floor)
    return replace(model, calibration=(middle, max((present - usual) / 8, present / 40, 1e-6)))


def _best_and_rest(model: ClassModel, scene: Scene) -> tuple[float, float]:
    """The strength of the best match, and of clutter: the best match beside it."""
    if not len(scene.graph):
        return 0.0, 0.0
    search = search_for(model)
    best = search.best_instance(model, scene.graph)
    return best.strength, search.clutter(model, best)


def _strongest(model: ClassModel, scene: Scene) -> float:
    if not len(scene.graph):
        return 0.0
    return max(
        (one.strength for one in search_for(model).instances(model, scene, np.inf)), default=0.0
    )
