"""The last stage of mining: settle the pattern, and calibrate its scores."""

from dataclasses import replace
from functools import partial

import numpy as np

from partgraph.core.mining.loop import locate_in, sample
from partgraph.core.mining.model import Model
from partgraph.core.mining.settings import Mining
from partgraph.core.scene import Collection


def finish(
    model: Model, collection: Collection, settings: Mining, negatives: Collection | None = None
) -> Model:
    """The model that detection uses."""
    found = collection.map(partial(locate_in, model), sample(model, collection, settings))
    typical = float(np.quantile([each.quality for each in found] or [0.5], 0.75))
    return replace(model, calibration=(0.4 * typical, max(0.1 * typical, 1e-3)))


def tau_sweep(model: Model) -> tuple[float, ...]:
    """Other values of tau worth mining with, when negatives can judge among them (section 6)."""
    missing = model.pattern.dummy_unary + model.pattern.dummy_pairwise
    room = max(missing - model.tau, 0.1 * model.tau)
    return max(model.tau - room, model.tau / 2), model.tau + room / 2
