"""Learn each class's points from its marks, and from the sure objects of the collection."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.core.arrays import Array, Box, unit
from partgraph.core.detection import point_looks
from partgraph.core.detection.detect import find_objects
from partgraph.core.detection.marks import with_marks
from partgraph.core.detection.point_fitting import fit, posed_look, tokens_at
from partgraph.core.detection.point_looks import Look, squared_distances
from partgraph.core.detection.points import MAX_MARKS, lacks_points
from partgraph.core.detection.samples import spaced
from partgraph.core.model import ClassModel, Model
from partgraph.core.point_model import PointModel
from partgraph.core.scene import Collection, Scene, indices_of
from partgraph.core.transforms import UPRIGHT, Pose

EXTRA_ANCHORS = 16
"""Beside the user's points. They carry a point whose own surroundings say little."""

HEAT_WIDTH, POSE_HEAT_WIDTH = 0.045, 0.1
"""The deviations of an anchor's heat, in sides of the object. Less is more exact, and is missed
more often."""

RIDGE, POSE_RIDGE = 5e-4, 2e-3
"""More makes the heat of unfamiliar tiles smoother, and tells neighbouring anchors apart less."""

SHIFT, STRETCH, BEND, BEND_LENGTH, JITTER = 0.06, 0.13, 0.06, 0.25, 0.045
"""The deviations of the shape, in sides of the object: as a whole, by an affine map, by a smooth
warp of that length, and of each anchor alone. More trusts the heat, and less the box."""

FIRST_POSES = [Pose(mirrored, turn) for mirrored in (False, True) for turn in range(0, 360, 45)]
LATER_POSES = [UPRIGHT, Pose(True, 45), Pose(False, 135), Pose(True, 270)]
"""In which the first mark, and each other, teach the glance. Time is in proportion."""

MAX_SURE, SURE_AN_IMAGE, IMAGES_AT_ONCE, MAX_IMAGES = 20, 3, 10, 100
"""The unmarked objects that a class learns from, and the images that are searched for them."""

ROUNDS, SURE_SHARE = 2, 0.35
"""Of self-training, and the weight of all sure objects against that of all marks. More drifts from
what the user marked."""

MIN_STANDING = 0.8
"""The share of a class's objects that stand upright, if it is seen from the side."""

MIN_ASYMMETRY = 0.06
"""A class is symmetric if half of its objects have less `Look.asymmetry` than this."""

NEW_LIKENESS = 0.65
"""The usual likeness of a new object's tokens to the marks', where no sure objects tell it."""


class _Labelled(NamedTuple):
    """A look, and its (a, 2) anchors in its frame; NaN for a point that the object lacks."""

    look: Look
    places: Array


class _Marked(NamedTuple):
    upright: _Labelled
    glances: list[_Labelled]


def with_point_models(
    model: Model, collection: Collection, marks: AnnotationSet, large: bool = False
) -> Model:
    """The model with a `PointModel` for each class that has points, and may take second looks.

    Args:
        large: Take those with the larger network.
    """
    if not any(map(needs_point_model, model.classes)):
        return model
    said = {one.image for one in marks.objects if not lacks_points(one)}
    said |= {one.image for one in marks.rejected}
    unmarked = [k for k, name in enumerate(collection.names) if name not in said][:MAX_IMAGES]
    taught, classes = {}, list(model.classes)
    for index, mined in enumerate(model.classes):
        if needs_point_model(mined):
            own = [one for one in mined.examples if not lacks_points(one)]
            own = own[:1] + [own[k] for k in spaced(np.arange(1, len(own)), MAX_MARKS)]
            learn = partial(_from_marks, model, index, own, large)
            first, taught[index] = collection.gather(learn, indices_of(collection, own))
            classes[index] = replace(mined, point_model=first)
    model = replace(model, classes=tuple(classes))
    wanted = [k for k, marked in taught.items() if marked and classes[k].history]
    for index, looks in _sure_looks(model, wanted, collection, unmarked).items():
        if looks and (first := classes[index].point_model):
            trained = _self_trained(first, [one.upright for one in taught[index]], looks)
            classes[index] = replace(classes[index], point_model=_with_mirror_costs(trained, looks))
    return replace(model, classes=tuple(classes))


def needs_point_model(mined: ClassModel) -> bool:
    """Whether its first pattern has points, in an image that the network may look at again."""
    tiled = mined.objectness is not None
    return tiled and mined.settings.zoom and not lacks_points(mined.examples[0])


def _from_marks(
    model: Model, index: int, marks: Sequence[Annotation], large: bool, scenes: list[Scene]
) -> tuple[PointModel | None, list[_Marked]]:
    """The first mark says what upright is, and finds the pose of the others."""
    mined = model.classes[index]
    box, points = mined.prototypes[0].box, marks[0].points
    assert points is not None
    side = max(box[2:])
    sides = max(box[2], 1) / side, max(box[3], 1) / side
    own = (points - boxes.centre(box)) / side
    places = np.vstack([own, _extra_anchors(sides, own[np.isfinite(own).all(axis=1)])])
    shape, empty = np.nan_to_num(places), np.empty(0)
    first = PointModel(sides, shape, _prior(shape), empty, empty, empty, empty, large)
    if (look := point_looks.upright_look(first, scenes[0], box, UPRIGHT)) is None:
        return None, []
    upright = _Labelled(look, places)
    taught = [_Marked(upright, _glances(first, scenes[0], box, upright, FIRST_POSES))]
    first = _trained(first, taught)
    mined = replace(mined, point_model=first)
    for mark, scene in zip(marks[1:], scenes[1:], strict=True):
        assert mark.points is not None
        alone = AnnotationSet((mark,))
        box = mark.box or with_marks(find_objects(model, scene), alone, model)[0].box
        if look := posed_look(mined, scene, box, mark.points):
            places = fit(first, look, mark.points).places
            places[: len(points)] = transforms.apply(transforms.invert(look.frame), mark.points)
            upright = _Labelled(look, places)
            taught.append(_Marked(upright, _glances(first, scene, box, upright, LATER_POSES)))
    return _trained(first, taught), taught


def _extra_anchors(sides: tuple[float, float], points: Array) -> Array:
    """Spread over the ellipse in the box, away from the user's points."""
    lattice = np.indices((11, 11)).reshape(2, -1).T / 10 - 0.5
    lattice = lattice[np.linalg.norm(lattice, axis=1) < 0.51] * sides
    return np.asarray(
        lattice[transforms.spread(lattice, np.ones(len(lattice)), EXTRA_ANCHORS, points)]
    )


def _prior(shape: Array) -> Array:
    bends = np.exp(-squared_distances(shape, shape) / (2 * BEND_LENGTH**2))
    affine = SHIFT**2 + STRETCH**2 * shape @ shape.T
    return np.asarray(affine + BEND**2 * bends + JITTER**2 * np.eye(len(shape)))


def _glances(
    model: PointModel, scene: Scene, box: Box, upright: _Labelled, poses: Sequence[Pose]
) -> list[_Labelled]:
    """With their frames rescaled, so that widths are in sides of the object there too."""
    places = transforms.apply(upright.look.frame, upright.places) - boxes.centre(box)
    looks = filter(None, (point_looks.glance(model, scene, box, pose) for pose in poses))
    side = max(*box[2:], 1)
    return [
        _Labelled(replace(one, places=one.places * one.frame[0, 0] / side), places / side)
        for one in looks
    ]


def _trained(model: PointModel, marks: Sequence[_Marked]) -> PointModel:
    """From the marks alone."""
    upright = [one.upright for one in marks]
    places = np.ma.masked_invalid([one.places for one in upright])
    shape = places.mean(axis=0).filled(0)
    shifts = np.hstack(list((places - shape).filled(0)))
    glances = [each for one in marks for each in one.glances] or upright
    return replace(
        model,
        shape=shape,
        covariance=_prior(shape) + shifts @ shifts.T / shifts.shape[1],
        pose_weights=_ridge(_gram(glances), _targets(glances, POSE_HEAT_WIDTH), POSE_RIDGE),
        weights=_ridge(_gram(upright), _targets(upright, HEAT_WIDTH), RIDGE),
        tokens=unit(np.nansum([tokens_at(*one) for one in upright], axis=0)),
        usual_likeness=NEW_LIKENESS * (places.count(axis=0)[:, 0] > 0),
    )


def _sure_looks(
    model: Model, classes: Sequence[int], collection: Collection, indices: Sequence[int]
) -> dict[int, list[Look]]:
    looks: dict[int, list[Look]] = {index: [] for index in classes}
    for start in range(0, len(indices), IMAGES_AT_ONCE):
        if not (short := [index for index in classes if len(looks[index]) < MAX_SURE]):
            break
        some = indices[start : start + IMAGES_AT_ONCE]
        for each in collection.map(partial(_looks_in, model, short), some):
            for index, look in each:
                looks[index].append(look)
    return looks


def _looks_in(model: Model, classes: Sequence[int], scene: Scene) -> list[tuple[int, Look]]:
    sure = [one for one in find_objects(model, scene) if one.score >= model.threshold]
    return [
        (index, look)
        for index in classes
        for one in [one for one in sure if one.category == model.classes[index].name][
            :SURE_AN_IMAGE
        ]
        if (look := posed_look(model.classes[index], scene, one.box))
    ]


def _self_trained(model: PointModel, marks: Sequence[_Labelled], looks: list[Look]) -> PointModel:
    """Each sure object is fitted again without its own labels, which would only confirm it."""
    sure = [_Labelled(look, fit(model, look).places) for look in looks]
    share, known = SURE_SHARE * min(1, len(looks) / 4), model.known
    gram = (1 - share) * _gram(marks) + share * _gram(sure)
    inverse = _ridge(gram, np.eye(len(gram)), RIDGE)
    own = (1 - share) * inverse @ _targets(marks, HEAT_WIDTH)
    for _ in range(ROUNDS):
        each = share * inverse @ np.array([_targets([one], HEAT_WIDTH) for one in sure])
        others = (each.sum(axis=0) - each) / max(len(sure) - 1, 1)
        fits = [
            fit(replace(model, weights=own + weights), look)
            for look, weights in zip(looks, others, strict=True)
        ]
        sure = [_Labelled(look, one.places) for look, one in zip(looks, fits, strict=True)]
    weights = (own + share * inverse @ _targets(sure, HEAT_WIDTH)) * known
    # Likeness too is measured without the object's own share of the mean.
    seen = np.array([tokens_at(*one) for one in sure])
    total = model.tokens * len(marks) + seen.sum(axis=0)
    likeness = (unit(total - seen) * seen).sum(axis=2)
    usual = np.maximum(np.median([model.usual_likeness, *likeness], axis=0), 0.1) * known
    return replace(model, weights=weights, tokens=unit(total), usual_likeness=usual)


def _with_mirror_costs(model: PointModel, looks: Sequence[Look]) -> PointModel:
    """Objects that lie at any heading are seen from above, and then are seldom mirrored.

    Nor are symmetric ones, such as faces, whose left and right would swap by chance.
    """
    settings, (most, least) = model.settings, model.settings.mirror_costs
    standing = np.mean([point_looks.stands(one.frame) for one in looks]) > MIN_STANDING
    if standing and np.mean([one.asymmetry < MIN_ASYMMETRY for one in looks]) < 0.5:
        settings = replace(settings, mirror_costs=(most / 2, least))
    else:
        settings = replace(settings, mirror_costs=(most, most / 2), upright_mirror_cost=most)
    return replace(model, settings=settings)


def _gram(labelled: Sequence[_Labelled]) -> Array:
    grams = (one.look.features.T @ one.look.features / len(one.look.places) for one in labelled)
    return np.asarray(sum(grams)) / len(labelled)


def _targets(labelled: Sequence[_Labelled], width: float) -> Array:
    """(D + 1, a) the mean product of a tile's features and its wanted heat."""
    products = []
    for look, places in labelled:
        heat = np.nan_to_num(np.exp(-squared_distances(look.places, places) / (2 * width**2)))
        products.append(look.features.T @ heat.astype(np.float32) / len(heat))
    return np.asarray(np.mean(products, axis=0))


def _ridge(gram: Array, targets: Array, ridge: float) -> Array:
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), targets).astype(np.float32)
