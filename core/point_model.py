"""What places one class's points on a second look. docs/points.md has the method.

Positions are in the object's frame: upright as on the first example, with the centre of its box at
the origin, and that box stretched to the example's `sides`.
"""

from dataclasses import dataclass, field

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.tuning import PointSettings


@dataclass(frozen=True)
class PointModel:
    """A constrained local model (Cristinacce and Cootes) on tokens.

    Its a anchors are the user's points, and then more that are spread over the box.

    Attributes:
        sides: Of the first example's box, the longer being 1.
        shape: (a, 2) the anchors' mean positions.
        covariance: (a, a) of their displacements along either axis.
        pose_weights: (D + 1, a) from a token to each anchor's heat, however the object is turned.
        weights: The same for an upright object, and sharper.
        tokens: (a, D) the mean token at each anchor, at unit length.
        usual_likeness: (a,) its cosine with an object's that shows the anchor. It is 0 for a point
            that no mark has.
        large: Whether the tokens are the larger network's.
    """

    sides: tuple[float, float]
    shape: Array
    covariance: Array
    pose_weights: Array
    weights: Array
    tokens: Array
    usual_likeness: Array
    large: bool = False
    settings: PointSettings = field(default_factory=PointSettings)

    @property
    def known(self) -> Array:
        """(a,) whether some mark has each anchor."""
        return self.usual_likeness > 0

    @property
    def extent(self) -> Array:
        """The sides of the box about the origin that holds the object's box and its points."""
        return np.asarray(np.maximum(self.sides, 2 * np.abs(self.shape).max(axis=0)))
