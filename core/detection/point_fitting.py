"""Place a class's points on one object, and say how sure each is."""

from dataclasses import dataclass, replace

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.arrays import Array, Box, unit
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE, Detection
from partgraph.core.detection import point_looks
from partgraph.core.detection.point_looks import Look, squared_distances
from partgraph.core.model import ClassModel
from partgraph.core.point_model import PointModel
from partgraph.core.scene import Scene

MIN_HEAT = 0.05
"""As a share of an anchor's highest. Below it, all tiles are equally unlike the anchor."""

TOKEN_REACH = 0.045
"""Of the tiles that say what lies at a place, in sides of the object."""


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


def fit(
    model: PointModel, look: Look, marked: Array | None = None, unseen: Array | None = None
) -> Fit:
    """Mean shift on each anchor's heat, held together by the shape (after Saragih et al.).

    Args:
        marked: (k, 2) the user's points in the image. Those that are not NaN are kept.
        unseen: (a,) the anchors whose heat says nothing, which only follow the others.
    """
    settings, heat = model.settings, look.features @ model.weights
    shares = np.maximum(heat / np.maximum(heat.max(axis=0), 1e-3), MIN_HEAT)
    evidence, places = settings.sharpness * np.log(shares), model.shape
    given = np.full(places.shape, np.nan)
    if marked is not None:
        given[: len(marked)] = transforms.apply(transforms.invert(look.frame), marked)
    free = np.isnan(given).any(axis=1)
    ignored = ~model.known if unseen is None else unseen | ~model.known
    for reach in settings.reaches:
        exponents = evidence - squared_distances(look.places, places) / (2 * reach**2)
        votes = np.exp(exponents - exponents.max(axis=0))
        votes /= votes.sum(axis=0)
        means = votes.T @ look.places
        variances = (votes * squared_distances(look.places, means)).sum(axis=0) / 2
        noise = np.diag(free * (settings.noise**2 + variances + ignored) + 1e-8)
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
    moved = transforms.apply(rival.transform - pose.transform, model.shape)
    apart = np.linalg.norm(moved, axis=1).mean()
    cost = np.interp(apart, settings.mirror_distances, settings.mirror_costs)
    if point_looks.stands(rival.transform):
        cost = min(cost, settings.upright_mirror_cost)
    lead = rival_score - score - cost
    if lead < -settings.mirror_doubt:
        return look
    other = point_looks.upright_look(model, scene, box, rival)
    if other is None:
        return look
    own, theirs = (max(fit(model, one).heat.mean(), 1e-6) for one in (look, other))
    gain = float(np.log(theirs / own))
    return replace(other if lead + gain > 0 else look, asymmetry=abs(gain))


def tokens_at(look: Look, places: Array) -> Array:
    """(a, D) the mean token about each place, at unit length."""
    distances = squared_distances(look.places, places)
    weights = np.exp((distances.min(axis=0) - distances) / (2 * TOKEN_REACH**2))
    return unit(weights.T.astype(np.float32) @ look.features[:, :-1])


def cues(model: PointModel, found: Fit, likeness: Array) -> Array:
    """(a, 5) what `PointSettings.cue_weights` weigh."""
    ones, spread = np.ones(len(likeness)), np.log(found.spread + model.settings.noise)
    shifts = np.linalg.norm(found.places - model.shape, axis=1)
    return np.column_stack([ones, likeness, spread, shifts, ones * shifts.mean()])


def with_points(mined: ClassModel, scene: Scene, found: Detection) -> Detection:
    """The detection with its points from a second look, unless that shows nothing."""
    from scipy.special import expit

    model, count, size = mined.point_model, mined.point_count, scene.graph.size
    if model is None or (look := posed_look(mined, scene, found.box)) is None:
        return found
    settings, fitted, known = model.settings, fit(model, look), model.known
    likeness = (tokens_at(look, fitted.places) * model.tokens).sum(axis=1)
    shares = likeness / np.where(known, model.usual_likeness, 1)
    unseen = shares < settings.unseen_likeness
    if unseen[known].any():
        fitted = fit(model, look, unseen=unseen)
    places = transforms.apply(look.frame, fitted.places)
    usable = known & in_image(places, size)
    scores = expit(cues(model, fitted, likeness) @ settings.cue_weights) * usable
    scores *= np.where(unseen, np.maximum(shares, 0), 1)
    clear = np.quantile(shares[known], 0.75) > settings.clear_likeness
    sure = (scores >= settings.min_score) & ~unseen
    flags = np.select([sure, usable & unseen & clear], [VISIBLE, HIDDEN], UNLABELLED)
    points = np.column_stack([np.clip(places, 0, size), flags]) * known[:, None]
    assert found.keypoint_scores is not None
    scores = np.concatenate([scores[:count], found.keypoint_scores[count:]])
    return replace(found, points=points[:count], keypoint_scores=scores, mirrored=look.mirrored)


def in_image(places: Array, size: tuple[int, int]) -> Array:
    """Whether each of (k, 2) points lies in the image, or so near that its edge can stand in."""
    return boxes.contains(boxes.padded((0, 0, *size), 0.01 * max(size)), places)
