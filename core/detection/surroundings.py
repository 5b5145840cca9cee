"""Whether a match in an image is one of the object, or of the scene behind it."""

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.matching import squared_distances

REACH = 0.1
"""A node recurs in place if the one most like it lies this near, as a share of the image's side."""

MIN_RECURRENCE = 0.25
"""The share of the surroundings that recurs in one scene. Lower also takes photographs of different
objects for one scene, where the objects reach beyond the box."""

MIN_RELATIVE_RECURRENCE = 0.5
"""The surroundings explain a match if they also recur at this share of the box's rate. Lower also
refuses an object that moves slowly over its background."""


def explain_match(example: Graph, box: Box, graph: Graph, transform: Array) -> bool:
    """Whether the example's nodes outside the box follow a match's transform as those inside do.

    Background in the box then recurs too, and more exactly than an object that moves or bends.
    """
    carried, reach = transforms.apply(transform, example.points), REACH * max(graph.size)
    distances = squared_distances(graph.schema, example.attributes(), graph.attributes())
    recurs = np.linalg.norm(graph.points[distances.argmin(axis=1)] - carried, axis=1) < reach
    inside = boxes.contains(box, example.points)
    around = ~inside & boxes.contains((0, 0, *graph.size), carried)
    if not around.any() or not inside.any():
        return False
    least = max(MIN_RECURRENCE, MIN_RELATIVE_RECURRENCE * recurs[inside].mean())
    return bool(recurs[around].mean() >= least)
