"""`model.zarr`, the mined classes with all that detection needs. docs/formats.md describes it."""

import os
from collections.abc import Mapping
from typing import Any

from partgraph.core import proposals
from partgraph.core.annotation import Annotation
from partgraph.core.classifier import Classifier, FeatureSpace
from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.graph import Attribute, Schema
from partgraph.core.keypoints import Keypoints
from partgraph.core.model import ClassModel, Model, Prototype, Region, Step, Surface
from partgraph.core.naming import Namer
from partgraph.core.pattern import Pattern
from partgraph.core.point_model import PointModel
from partgraph.core.segmentation.style import MaskStyle
from partgraph.core.tuning import (
    AlignmentSettings,
    CandidateSettings,
    NamingSettings,
    PointSettings,
    RegionSettings,
    SearchSettings,
)
from partgraph.data import weights
from partgraph.data.store import model_schema as stored
from partgraph.data.store.model_checks import disagreements
from partgraph.data.store.model_migrations import MIGRATIONS
from partgraph.data.store.portable import Format, fields_of

FORMAT = Format("model", stored.ModelFile, MIGRATIONS)


def save_model(
    path: str | os.PathLike[str], model: Model, styles: Mapping[str, MaskStyle] | None = None
) -> None:
    """Write `model` as a new folder, with the mask `styles` of its classes."""
    document = {
        "front_end": _front_end(model.schema.front_end),
        "object_size": model.object_size,
        "resolution": model.resolution,
        "proposer": model.classifier and _proposer(),
        "classifier": model.classifier,
        "threshold": model.threshold,
        "classes": [_stored_class(one) for one in model.classes],
        "masks": {"network": weights.SAM, "styles": dict(styles)} if styles else None,
    }
    FORMAT.save(path, stored.ModelFile.model_validate(document, from_attributes=True))


def load_model(path: str | os.PathLike[str]) -> Model:
    """The part of a model that finds objects."""
    return load_with_styles(path)[0]


def load_with_styles(path: str | os.PathLike[str]) -> tuple[Model, dict[str, MaskStyle]]:
    """Read a model; one that is damaged, or that this version cannot apply, is refused by name."""
    document = FORMAT.load(path)
    features = document.front_end.name
    try:
        ours = _front_end(features)
        earlier = [ours.model_copy(update={"version": n}) for n in front_end(features).compatible]
        usable = document.front_end in (ours, *earlier) and document.proposer in (None, _proposer())
    except InputError:
        usable = False
    masks = document.masks
    if not usable or (masks and masks.network.digest != weights.SAM.digest):
        raise InputError(
            f"{os.fspath(path)} was mined with version {document.front_end.version} of the "
            f"{features!r} features, or with a network, that this partgraph does not have. "
            "Upgrade partgraph."
        )
    classes = tuple(_class(one, features) for one in document.classes)
    classifier = _classifier(document.classifier) if document.classifier else None
    model = Model(
        classes, document.threshold, classifier, document.object_size, document.resolution
    )
    for fault in disagreements(model):
        raise InputError(f"{os.fspath(path)} is not a valid model: {fault}.")
    styles = masks.styles if masks else {}
    return model, {name: MaskStyle(one.weights, one.bias) for name, one in styles.items()}


def _proposer() -> stored.FrontEnd:
    """This version's source of proposals."""
    network = stored.Network.model_validate(weights.OWLVIT, from_attributes=True)
    return stored.FrontEnd(name="owlvit", version=proposals.VERSION, network=network)


def _classifier(one: stored.Classifier) -> Classifier:
    parts: dict[str, Any] = {"settings": CandidateSettings(**fields_of(one.space.settings))}
    space = FeatureSpace(**fields_of(one.space) | parts)
    parts = {"space": space, "namer": one.namer and _namer(one.namer)}
    return Classifier(**fields_of(one) | parts)


def _namer(one: stored.Namer) -> Namer:
    parts: dict[str, Any] = {
        "keypoints": Keypoints(**fields_of(one.keypoints)),
        "settings": NamingSettings(**fields_of(one.settings)),
    }
    return Namer(**fields_of(one) | parts)


def _front_end(name: str) -> stored.FrontEnd:
    """This version's front end of that name."""
    chosen, network = front_end(name), None
    if chosen.needs_network:
        network = stored.Network.model_validate(weights.DINOV2, from_attributes=True)
    return stored.FrontEnd(name=name, version=chosen.version, network=network)


def _stored_class(one: ClassModel) -> stored.MinedClass:
    document = {
        "name": one.name,
        "point_names": one.point_names,
        "prototypes": [_stored_prototype(each) for each in one.prototypes],
        "extra_examples": one.extra_examples,
        "search": one.settings,
        "objectness": one.objectness,
        "calibration": one.calibration,
        "history": one.history,
        "converged": one.converged,
        "point_model": one.point_model,
    }
    return stored.MinedClass.model_validate(document, from_attributes=True)


def _stored_prototype(one: Prototype) -> stored.Prototype:
    pattern = one.pattern
    document = {
        "unary_attributes": pattern.schema.unary,
        "pairwise_attributes": pattern.schema.pairwise,
        "swap": pattern.schema.swap,
        "unary": pattern.unary,
        "pairwise": pattern.pairwise,
        "dummy_unary": pattern.dummy_unary,
        "dummy_pairwise": pattern.dummy_pairwise,
        "tau": one.tau,
        "example": one.example,
        "nodes": one.nodes,
        "layout": one.layout,
        "box": one.box,
        "growth_mask": one.growth_mask,
        "box_padding": one.box_padding,
        "surface": one.surface,
        "points": one.points,
    }
    return stored.Prototype.model_validate(document, from_attributes=True)


def _class(one: stored.MinedClass, features: str) -> ClassModel:
    parts: dict[str, Any] = {
        "regions": RegionSettings(**fields_of(one.search.regions)),
        "alignment": AlignmentSettings(**fields_of(one.search.alignment)),
    }
    model = ClassModel(
        prototypes=tuple(_prototype(each, features) for each in one.prototypes),
        extra_examples=tuple(Annotation(**fields_of(each)) for each in one.extra_examples),
        settings=SearchSettings(**fields_of(one.search) | parts),
        objectness=one.objectness,
        calibration=one.calibration,
        history=tuple(Step(**fields_of(each)) for each in one.history),
        converged=one.converged,
        point_model=_point_model(one.point_model) if one.point_model else None,
    )
    return model.named(one.name, one.point_names)


def _point_model(one: stored.PointModel) -> PointModel:
    parts: dict[str, Any] = {"settings": PointSettings(**fields_of(one.settings))}
    return PointModel(**fields_of(one) | parts)


def _prototype(one: stored.Prototype, features: str) -> Prototype:
    unary, pairwise = (
        tuple(Attribute(**fields_of(each)) for each in attributes)
        for attributes in (one.unary_attributes, one.pairwise_attributes)
    )
    schema = Schema(features, unary, pairwise, one.swap)
    return Prototype(
        pattern=Pattern(schema, one.unary, one.pairwise, one.dummy_unary, one.dummy_pairwise),
        example=Annotation(**fields_of(one.example)),
        nodes=one.nodes,
        layout=one.layout,
        tau=one.tau,
        box=one.box,
        growth_mask=Region(**fields_of(one.growth_mask)) if one.growth_mask else None,
        box_padding=one.box_padding,
        surface=Surface(**fields_of(one.surface)) if one.surface else None,
        points=one.points,
    )
