"""Learn from a folder, without its marks, the space in which candidates are compared."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core.candidates import Candidates
from partgraph.core.classifier import FeatureSpace
from partgraph.core.detection.samples import spaced
from partgraph.core.tuning import CandidateSettings

COMPONENTS, SAMPLES = 256, 2400
"""The dimensions that candidates are compared in, and the candidates that those are found from."""

TREND_SHARE = 0.75
"""Of what size and position explain, the share that is removed. The rest tells classes apart where
they do differ in size."""

TREND_RIDGE = 1e-3
"""For each candidate. It keeps a size that the folder hardly has from getting a trend."""


def learn_space(
    images: Sequence[Candidates], objectness: float, settings: CandidateSettings
) -> FeatureSpace:
    """The space of these images' candidates, given the `objectness` of the marked objects."""
    from scipy.linalg import eigh

    count = -(-SAMPLES // len(images))
    some = Candidates.joined([o.take(spaced(np.arange(-(-len(o) // 3)), count)) for o in images])
    means = [[block.mean(axis=0, dtype=np.float32) for block in one.features] for one in images]
    centre = np.mean([np.hstack(row) for row in means], axis=0)
    centre[-some.features[-1].shape[1] :] = 0  # A contrast has its own origin.

    usual = np.mean([one.places.mean(axis=0) for one in images], axis=0)
    places = some.places - some.places.mean(axis=0)
    normal = places.T @ places + TREND_RIDGE * len(places) * np.eye(len(usual), dtype=np.float32)
    trend = TREND_SHARE * np.linalg.solve(normal, places.T @ some.features[0])
    centre[: trend.shape[1]] -= usual @ trend

    space = FeatureSpace(centre, trend, np.empty((0, 0)), objectness, settings)
    rows = space.standardised(some)
    rows -= rows.mean(axis=0)
    last = len(centre) - 1
    _, axes = eigh(rows.T @ rows, subset_by_index=(max(last + 1 - COMPONENTS, 0), last))
    return replace(space, projection=np.ascontiguousarray(axes))
