"""Place a class's points on one object, and say how sure each is."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE, Detection
from partgraph.core.detection import point_looks
from partgraph.core.detection.point_looks import Look, squared_distances
from partgraph.core.model import ClassModel
from partgraph.core.point_model import PointModel
from partgraph.core.scene import Scene

MIN_HEAT = 0.05
"""As a share of an anchor's highest. Below it, all tiles are equally unlike the anchor."""


@dataclass(frozen=True)
class Fit:
    """The anchors on one look.

    Attributes:
        places: (a, 2) in the object's frame.
        heat: (a,) at those places.
        spread: (a,) the deviation of the tiles that voted for each.
    """

    places: Array
    heat: Array
    spread: Array


def fit(model: PointModel, look: Look, marked: Array | None = None) -> Fit:
    """Mean shift on each anchor's heat, held together by the shape (after Saragih et al.).

    Args:
        marked: (k, 2) the user's points in the image. Those that are not NaN are kept.
    """
    settings, heat = model.settings, look.features @ model.weights
    shares = np.maximum(heat / np.maximum(heat.max(axis=0), 1e-3), MIN_HEAT)
    evidence, places = settings.sharpness * np.log(shares), model.shape
    given = np.full(places.shape, np.nan)
    if marked is not None:
        given[: len(marked)] = transforms.apply(transforms.invert(look.frame), marked)
    free = np.isnan(given).any(axis=1)
    for reach in settings.reaches:
        exponents = evidence - squared_distances(look.places, places) / (2 * reach**2)
        votes = np.exp(exponents - exponents.max(axis=0))
        votes /= votes.sum(axis=0)
        means = votes.T @ look.places
        variances = (votes * squared_distances(look.places, means)).sum(axis=0) / 2
        noise = np.diag(free * (settings.noise**2 + variances) + 1e-8)
        shifts = np.where(free[:, None], means, given) - model.shape
        places = model.shape + model.covariance @ np.linalg.solve(model.covariance + noise, shifts)
    return Fit(places, (votes * heat).sum(axis=0), np.sqrt(np.abs(variances)))


def posed_look(
    mined: ClassModel, scene: Scene, box: Box, marked: Array | None = None
) -> Look | None:
    """The look at an object in its likeliest pose. Handedness in doubt gets a look each way."""
    model = mined.point_model
    assert model is not None
    if (seen := point_looks.glance(model, scene, box)) is None:
        return None
    best = []
    for mirrored in (False, True)[: 1 + mined.settings.mirror]:
        poses = point_looks.turns(mirrored, mined.settings.rotate)
        scores = point_looks.pose_scores(model, seen, poses, marked)
        best.append((poses[scores.argmax()], scores.max()))
    (pose, score), (rival, rival_score) = best[0], best[-1]
    look = point_looks.upright_look(model, scene, box, pose)
    if look is None or not rival.mirrored:
        return look
    settings = model.settings
    moved = transforms.apply(rival.transform - pose.transform, model.shape[: mined.point_count])
    apart = np.linalg.norm(moved, axis=1).mean()
    cost = np.interp(apart, settings.mirror_distances, settings.mirror_costs)
    lead = rival_score - score - cost
    if lead < -settings.mirror_doubt:
        return look
    other = point_looks.upright_look(model, scene, box, rival)
    if other is None:
        return look
    own, theirs = (max(fit(model, one).heat.mean(), 1e-6) for one in (look, other))
    return other if lead + np.log(theirs / own) > 0 else look


def cues(model: PointModel, found: Fit) -> Array:
    """(a, 4) a 1, and the logs of each anchor's heat, the object's, and its votes' spread."""
    shares = np.clip(found.heat / np.maximum(model.usual_heat, 1e-6), MIN_HEAT, 1.5)
    whole = np.full(len(shares), shares[model.usual_heat > 0].mean())
    logs = np.log([shares, whole, found.spread + model.settings.noise])
    return np.column_stack([np.ones(len(shares)), *logs])


def with_points(mined: ClassModel, scene: Scene, found: Detection) -> Detection:
    """The detection with its points from a second look, unless that shows nothing."""
    model, count, size = mined.point_model, mined.point_count, scene.graph.size
    if model is None or (look := posed_look(mined, scene, found.box)) is None:
        return found
    settings, fitted = model.settings, fit(model, look)
    places, known = (
        transforms.apply(look.frame, fitted.places[:count]),
        model.usual_heat[:count] > 0,
    )
    evidence = cues(model, fitted)[:count]
    usable = known & in_image(places, size)
    scores = expit(evidence @ settings.cue_weights) * usable
    own, whole = np.exp(evidence[:, 1:3].T)
    covered = usable & (own < settings.covered_heat) & (whole > settings.clear_heat)
    flags = np.select([covered, scores >= settings.min_score], [HIDDEN, VISIBLE], UNLABELLED)
    points = np.column_stack([np.clip(places, 0, size), flags]) * known[:, None]
    assert found.keypoint_scores is not None
    scores = np.concatenate([scores, found.keypoint_scores[count:]])
    return replace(found, points=points, keypoint_scores=scores, mirrored=look.mirrored)


def in_image(places: Array, size: tuple[int, int]) -> Array:
    """Whether each of (k, 2) points lies in the image, or so near that its edge can stand in."""
    return boxes.contains(boxes.padded((0, 0, *size), 0.01 * max(size)), places)
