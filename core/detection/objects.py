"""The objects that a classifier finds among one image's proposals."""

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Box
from partgraph.core.candidates import describe, likelier
from partgraph.core.classifier import Classifier, as_drawn, pooled
from partgraph.core.detection.suppression import suppress
from partgraph.core.keypoints import Keypoints
from partgraph.core.proposals import Proposals
from partgraph.core.tiles import TileSums

MAX_RUNNER_UP = 0.99
"""A runner-up class keeps under this share of the score that gives a label."""

RUNNERS_UP = 2
"""The namer's next choices that a likely object keeps, however low they score."""


def objects(
    classifier: Classifier,
    proposals: Proposals,
    tiles: TileSums,
    keypoints: Keypoints | None = None,
) -> list[tuple[Box, int, float]]:
    """Boxes, class indices and scores, best first. There is always one.

    A box appears again for each other class that it may be of, with a score under 0.5.
    """
    space, settings = classifier.space, classifier.space.settings
    candidates = likelier(describe(proposals, tiles, settings), settings)
    outputs = classifier.outputs(space.embed(candidates))
    outputs = pooled(outputs, settings) * classifier.coefficients.any(axis=0)
    least = classifier.thresholds.min() * settings.min_score ** (1 / settings.score_power)
    least = min(least, 0.999 * outputs.max())
    found, outputs = suppress(candidates, outputs, settings, settings.max_objects, least)
    if classifier.namer:
        tokens = candidates.tokens[boxes.nearest(found, candidates.boxes)]
        outputs = classifier.namer.named(outputs, tokens, keypoints or Keypoints.joined(), found)
    scores = classifier.scores(outputs)
    beaten = np.arange(scores.shape[1]) != outputs.argmax(axis=1)[:, None]
    scores[beaten] = np.minimum(scores[beaten], MAX_RUNNER_UP / 2 * scores[beaten] ** 0.25)
    kept = scores >= min(settings.min_score, scores.max())
    if classifier.namer:
        rivals = np.argsort(np.argsort(-outputs, axis=1), axis=1) <= RUNNERS_UP
        kept |= rivals & (outputs > 0) & (scores.max(axis=1, keepdims=True) >= settings.min_matched)
    rows, classes = np.nonzero(kept)
    drawn, size = as_drawn(found[rows], classifier.box_offsets[classes]), tiles.graph.size
    return [
        (
            boxes.clipped(boxes.of_row(drawn[k]), size),
            int(classes[k]),
            float(scores[rows[k], classes[k]]),
        )
        for k in np.argsort(-scores[rows, classes], kind="stable")
    ]
