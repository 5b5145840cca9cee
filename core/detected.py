"""One found object."""

from dataclasses import dataclass

from partgraph.core.annotation import DEFAULT_CATEGORY, Source
from partgraph.core.arrays import Array, Box
from partgraph.core.mask import Mask

UNLABELLED, HIDDEN, VISIBLE = 0, 1, 2
"""COCO's visibility flags."""


@dataclass(frozen=True)
class Detection:
    """An instance of a class, in pixels of the original image.

    Attributes:
        box: The user's box carried here, or the mined object's extent.
        score: From 0 to 1.
        points: (k, 3) x, y and visibility of the user's points, in their order. One that is
            in doubt has visibility 0, and keeps its likeliest position.
        parts: (m, 3) x, y and visibility of the model's parts; unmatched ones are all zeros.
        nodes: (m,) the graph node under each part, or -1.
        energy: The match's energy a part (Eq. 1 over the pattern's size).
        mirrored: Whether the object appears as the template's mirror image.
        category: The name of its class.
        source: Whether it is the user's own mark, or the model's finding.
        mask: Its pixels, if the user drew them or the run made masks.
        keypoint_scores: (k + m,) from 0 to 1, for the points and then the parts. A mark has none.
    """

    box: Box
    score: float
    points: Array
    parts: Array
    nodes: Array
    energy: float
    mirrored: bool = False
    category: str = DEFAULT_CATEGORY
    source: Source = "model"
    mask: Mask | None = None
    keypoint_scores: Array | None = None
