"""What is left of the difference between two aligned figures after optical flow.

A neighbouring view differs everywhere, by a smooth motion. The far side of a nearly symmetric
object differs in a few details, which no motion explains. Only this comparison tells them apart.
"""

import cv2
import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.contents import LIGHT, OPACITY
from partgraph.core.shape.figure import SIDE
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.verify import warped

CHANNEL_WEIGHTS = np.array([0.3, 1, 2, 2], np.float32)
"""Opacity, lightness and the two opponent colours."""
SMOOTHING = 1.5
"""Of the flow, in canvas pixels. With less, it would explain away details too."""

_GRID = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32)


def residual(query: BlobGraph, view: BlobGraph, transform: Array) -> float:
    """The squared mean difference within the query's figure, from a rough `transform`."""
    ours = cv2.transform(query.figure.canvas.astype(np.float32), query.mixing)
    theirs = cv2.transform(warped([view], transform[None])[0].astype(np.float32), view.mixing)
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(0)
    flow.setVariationalRefinementIterations(0)
    greys = [cv2.convertScaleAbs(one[..., LIGHT], alpha=200) for one in (ours, theirs)]
    motion = flow.calc(*greys, None)  # type: ignore[call-overload]
    x, y = cv2.split(_GRID + cv2.GaussianBlur(motion, (0, 0), SMOOTHING))
    inside = ours[..., OPACITY] >= ours[..., OPACITY].max() / 2
    differences = (ours - cv2.remap(theirs, x, y, cv2.INTER_LINEAR))[inside]
    return float(np.linalg.norm(differences * CHANNEL_WEIGHTS, axis=1).mean() ** 2)
