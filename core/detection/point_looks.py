"""The two looks that points need: a glance that finds an object's pose, and one in that pose."""

from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array, Box
from partgraph.core.detection import zoom
from partgraph.core.point_model import PointModel
from partgraph.core.scene import Scene
from partgraph.core.transforms import UPRIGHT, Pose

TURN_STEP = 15
"""Degrees between the poses that are tried. The shape's own freedom takes up the rest."""

SIZE_STEPS, PLACE_STEPS = 3, 8
"""A look's sides snap to this many sizes an octave, and its centre to this many places along its
longer side. A box that a new mark moves slightly then gets the look that is in the cache. Fewer
steps keep more looks, and frame the object less well."""

MAX_STRETCH = 2.0
"""Of one side against the whole box. It keeps a thin box's error from distorting the shape."""


@dataclass(frozen=True)
class Look:
    """An object's tiles.

    Attributes:
        features: (n, D + 1) each tile's token, and a 1.
        places: (n, 2) in the object's frame.
        frame: From the object's frame to the image.
        asymmetry: The log of the ratio of the heat in both handednesses, if both got a look.
    """

    features: Array
    places: Array
    frame: Array
    asymmetry: float = np.inf

    @property
    def mirrored(self) -> bool:
        """Whether the object is the first example's mirror image."""
        return bool(np.linalg.det(self.frame[:, :2]) < 0)


def frame_of(model: PointModel, box: Box, pose: Pose) -> Array:
    """From the object's frame to an image that has it in this box and pose."""
    linear, sides = pose.transform[:, :2], np.maximum(box[2:], 1)
    turned = np.linalg.norm(linear * model.sides, axis=1)
    scale = np.hypot(*sides) / np.hypot(*turned)
    stretch = np.clip(linear.T**2 @ (sides / turned), scale / MAX_STRETCH, scale * MAX_STRETCH)
    return np.column_stack([linear * stretch, boxes.centre(box)])


def upright_look(model: PointModel, scene: Scene, box: Box, pose: Pose) -> Look | None:
    """The object set upright and enlarged; None if its part of the image is blank."""
    frame = frame_of(model, box, pose)
    sides = model.extent * np.linalg.norm(frame[:, :2], axis=0)
    sides += 2 * model.settings.context * sides.max()
    return _look(model, scene, frame, pose, sides, model.settings.look_tiles)


def glance(model: PointModel, scene: Scene, box: Box, pose: Pose = UPRIGHT) -> Look | None:
    """A small square look, turned by `pose`. Its frame is the image's, with the diagonal as 1."""
    sides = np.maximum(box[2:], 1)
    frame = np.column_stack([np.hypot(*sides) * np.eye(2), boxes.centre(box)])
    side = np.linalg.norm(pose.transform[:, :2].T * sides, axis=1).max() * model.extent.max()
    side *= 1 + 2 * model.settings.context
    return _look(model, scene, frame, pose, np.full(2, side), model.settings.glance_tiles)


def _look(
    model: PointModel, scene: Scene, frame: Array, pose: Pose, sides: Array, count: int
) -> Look | None:
    middle = frame[:, 2] @ pose.transform[:, :2]
    sides = 2 ** (np.round(SIZE_STEPS * np.log2(sides)) / SIZE_STEPS)
    step = sides.max() / PLACE_STEPS
    middle = np.round(middle / step) * step
    region = boxes.from_corners(middle - sides / 2, middle + sides / 2)
    graph, to_image = zoom.look(scene, region, pose.transform, count, model.large)
    if not len(graph):
        return None
    places = transforms.apply(transforms.compose(transforms.invert(frame), to_image), graph.points)
    features = np.column_stack([graph.attributes(), np.ones(len(graph), np.float32)])
    return Look(features, places, frame)


def pose_scores(
    model: PointModel, seen: Look, poses: list[Pose], marked: Array | None = None
) -> Array:
    """For each pose, how much of their heat the anchors find near where it puts them.

    Args:
        seen: A glance.
        marked: (k, 2) the user's points in the image, which the pose must then fit too.
    """
    settings, heat = model.settings, seen.features @ model.pose_weights
    heat /= np.maximum(heat.max(axis=0), 1e-3).mean()
    scores = []
    for pose in poses:
        linear = pose.transform[:, :2]
        scale = np.linalg.norm(linear * model.sides)
        places, shape = seen.places * scale, model.shape @ linear.T
        score = (heat - settings.pose_stiffness * squared_distances(places, shape)).max(0).mean()
        if marked is not None:
            own = transforms.apply(transforms.invert(seen.frame), marked) * scale
            errors = np.square(own - shape[: len(own)]).sum(axis=1)
            errors = errors[np.isfinite(errors) & model.known[: len(own)]]
            score -= settings.pose_stiffness * errors.sum() / max(len(errors), 1)
        scores.append(score - settings.turn_cost * bool(pose.degrees))
    return np.array(scores)


def stands(transform: Array) -> bool:
    """Whether it keeps what is up within 40 degrees of up."""
    return bool(transform[1, 1] > np.cos(np.radians(40)) * np.linalg.norm(transform[:, 1]))


def turns(mirrored: bool, rotate: bool) -> list[Pose]:
    """The poses of one handedness."""
    return [Pose(mirrored, degrees) for degrees in range(0, 360 if rotate else 1, TURN_STEP)]


def squared_distances(first: Array, second: Array) -> Array:
    """(n, m) between (n, 2) and (m, 2) points."""
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.asarray(squares - 2 * first @ second.T)
