"""What `model.zarr` holds in the current format. A change here needs a migration."""

from typing import Annotated, Literal, Self

import numpy as np
import pydantic
from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt

from partgraph.core.arrays import Array
from partgraph.data.store.portable import Record, array, require

Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Penalty = Annotated[float, Field(ge=-1e-6)]
"""It may be infinite, and rounding may leave it just under 0."""


class Network(Record):
    repository: str
    revision: str
    digest: str


class FrontEnd(Record):
    name: str
    version: PositiveInt
    network: Network | None


class Attribute(Record):
    name: str
    width: NonNegativeInt
    weight: Weight


class Example(Record):
    image: str
    box: Box | None
    points: Annotated[Array, array(np.float64, None, 2, finite=False)] | None
    nodes: Annotated[Array, array(np.int64, None)] | None
    source: Literal["user", "model"]


class Region(Record):
    box: Box
    nodes: Annotated[Array, array(np.bool_, None)]


class Surface(Record):
    points: Annotated[Array, array(np.float32, None, 2)]
    presence: Annotated[Array, array(np.float32, None)]
    attributes: Annotated[Array, array(np.float32, None, None)]

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        lengths = {len(self.points), len(self.presence), len(self.attributes)}
        require(len(lengths) == 1, "each tile needs a position, a presence and attributes")
        return self


class Prototype(Record):
    unary_attributes: tuple[Attribute, ...]
    pairwise_attributes: tuple[Attribute, ...]
    swap: tuple[NonNegativeInt, ...]
    unary: Annotated[Array, array(np.float32, None, None)]
    pairwise: Annotated[Array, array(np.float32, None, None, None)]
    dummy_unary: Penalty
    dummy_pairwise: Penalty
    tau: Penalty
    example: Example
    nodes: Annotated[Array, array(np.int64, None)]
    layout: Annotated[Array, array(np.float64, None, 2)]
    box: Box
    growth_mask: Region | None
    box_padding: tuple[Positive, Positive]
    surface: Surface | None
    points: Annotated[Array, array(np.float64, None, 2, finite=False)] | None

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        parts, width = self.unary.shape
        edges = sum(one.width for one in self.pairwise_attributes)
        require(parts, "it needs a part")
        require(width == sum(one.width for one in self.unary_attributes), "unary has other columns")
        require(self.pairwise.shape == (parts, parts, edges), "pairwise has another shape")
        require(len(self.nodes) == len(self.layout) == parts, "each part needs a node and a place")
        require(not self.swap or sorted(self.swap) == list(range(width)), "swap is no permutation")
        fits = self.surface is None or self.surface.attributes.shape[1] == width
        require(fits, "the surface has other columns")
        return self


class RegionSettings(Record):
    background_cost: Weight
    min_relative_score: Share
    min_objectness: FiniteFloat
    outline_level: Share
    core_level: Share
    parts_share: Share
    min_tiles: Weight
    max_looks: NonNegativeInt
    look_tiles: int = Field(ge=16, le=4096)
    look_context: Weight
    turn_gain: Weight
    part_softness: Positive
    part_reach: Positive


class AlignmentSettings(Record):
    temperature: Positive
    reaches: tuple[Positive, ...] = Field(min_length=1)
    balance: Share
    bend: Positive
    stiffness: Positive
    start: Share
    shown_margin: Positive
    min_shown: Share
    unseen_mass: Share


class SearchSettings(Record):
    solver: Literal["anchored", "trws"]
    mirror: bool
    rotate: bool
    zoom: bool
    candidate_tiles: int = Field(ge=0, le=4096)
    mirror_cost: Weight
    turn_cost: Weight
    max_instances: PositiveInt
    max_overlap: Share
    regions: RegionSettings
    alignment: AlignmentSettings


class PointSettings(Record):
    glance_tiles: int = Field(ge=16, le=4096)
    look_tiles: int = Field(ge=16, le=4096)
    context: Share
    pose_stiffness: Weight
    turn_cost: Weight
    mirror_distances: tuple[Weight, Weight]
    mirror_costs: tuple[Weight, Weight]
    upright_mirror_cost: Weight
    mirror_doubt: Weight
    sharpness: Positive
    reaches: tuple[Positive, ...] = Field(min_length=1)
    noise: Positive
    cue_weights: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    min_score: float = Field(gt=0, le=1)
    unseen_likeness: Share
    clear_likeness: Share


class PointModel(Record):
    sides: tuple[Positive, Positive]
    shape: Annotated[Array, array(np.float64, None, 2)]
    covariance: Annotated[Array, array(np.float64, None, None)]
    pose_weights: Annotated[Array, array(np.float32, None, None)]
    weights: Annotated[Array, array(np.float32, None, None)]
    tokens: Annotated[Array, array(np.float32, None, None)]
    usual_likeness: Annotated[Array, array(np.float64, None)]
    large: bool
    settings: PointSettings

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        columns = self.pose_weights.shape[1], self.weights.shape[1], *self.covariance.shape
        fits = {*columns, len(self.tokens), len(self.usual_likeness)} == {len(self.shape)}
        require(fits, "its arrays differ in their number of anchors")
        widths = {len(self.pose_weights) - 1, len(self.weights) - 1, self.tokens.shape[1]}
        require(widths == {768 if self.large else 384}, "its tokens are not its network's")
        require((self.usual_likeness > 0).any(), "it knows no anchor")
        require((np.linalg.eigvalsh(self.covariance) > 0).all(), "its covariance is not positive")
        return self


class Step(Record):
    parts: NonNegativeInt
    added: NonNegativeInt
    deleted: NonNegativeInt
    energy: float
    images: NonNegativeInt


class MinedClass(Record):
    name: str
    point_names: tuple[str, ...]
    prototypes: tuple[Prototype, ...] = Field(min_length=1)
    extra_examples: tuple[Example, ...]
    search: SearchSettings
    objectness: Annotated[Array, array(np.float32, None)] | None
    calibration: tuple[FiniteFloat, Positive]
    history: tuple[Step, ...]
    converged: bool
    point_model: PointModel | None

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        [width, *others] = {one.unary.shape[1] for one in self.prototypes}
        require(not others, "its prototypes have different columns")
        fits = self.objectness is None or len(self.objectness) == width + 1
        require(fits, "objectness needs a weight for each column, and a bias")
        examples = [one.example for one in self.prototypes] + list(self.extra_examples)
        each = [one.points for one in examples] + [one.points for one in self.prototypes]
        counts = {len(points) for points in each if points is not None}
        named = {len(self.point_names)} if self.point_names else set()
        require(len(counts | named) <= 1, "its examples and names differ in their number of points")
        fits = not self.point_model or 0 < max(counts, default=0) <= len(self.point_model.shape)
        require(fits, "a point model needs points, and an anchor for each")
        return self


class CandidateSettings(Record):
    core: Positive
    ring: float = Field(ge=1, le=10)
    cue_weights: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    kept_share: float = Field(gt=0, le=1)
    image_share: Share
    block_weights: tuple[Weight, Weight, Weight]
    sharpness: Positive
    wide_share: Share
    objectness_power: Weight
    max_objectness_gain: Weight
    pooling: Share
    max_overlap: float = Field(ge=0, lt=1)
    nested_share: Share
    nested_decay: Share
    group_share: Share
    vote_overlap: float = Field(ge=0, lt=1)
    vote_power: float = Field(ge=0, le=16)
    vote_objectness: float = Field(ge=0, le=32)
    part_likeness: tuple[Share, Share]
    pattern_share: Share
    score_power: Positive
    min_score: Share
    min_matched: Share
    max_objects: PositiveInt


class FeatureSpace(Record):
    centre: Annotated[Array, array(np.float32, None)]
    trend: Annotated[Array, array(np.float32, 10, None)]
    projection: Annotated[Array, array(np.float32, None, None)]
    objectness: FiniteFloat
    settings: CandidateSettings


class Keypoints(Record):
    frames: Annotated[Array, array(np.float32, None, 4)]
    descriptors: Annotated[Array, array(np.uint8, None, 128)]


class NamingSettings(Record):
    sharpness: Positive
    half_agreement: Positive
    classifier_share: Weight
    temperature: float = Field(ge=0.05, le=100)
    pooling: Share
    say: tuple[Weight, Weight]


class Namer(Record):
    tokens: Annotated[Array, array(np.float32, None, 384)]
    keypoints: Keypoints
    counts: Annotated[Array, array(np.int64, None)]
    coefficients: Annotated[Array, array(np.float32, None, None)]
    settings: NamingSettings

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        marks, rows = len(self.tokens), len(self.keypoints.frames)
        fits = len(self.counts) == marks and ((self.counts >= 0) & (self.counts <= rows)).all()
        require(fits and self.counts.sum() == rows, "the counts do not add up to the keypoints")
        require(len(self.keypoints.descriptors) == rows, "each keypoint needs a descriptor")
        require(len(self.coefficients) == marks, "each mark needs coefficients")
        require(self.coefficients.any(), "it votes for no class")
        return self


class Classifier(Record):
    space: FeatureSpace
    support: Annotated[Array, array(np.float32, None, None)]
    coefficients: Annotated[Array, array(np.float32, None, None)]
    thresholds: Annotated[Array, array(np.float64, None)]
    box_offsets: Annotated[Array, array(np.float64, None, 4)]
    namer: Namer | None

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        rows, columns = self.space.projection.shape
        require(len(self.space.centre) == rows, "the projection needs a row for each feature")
        require(self.space.trend.shape[1] <= rows, "the trend has more columns than the features")
        require(self.support.shape[1] == columns + 1, "the support has other columns")
        shape = len(self.support), len(self.thresholds)
        require(self.coefficients.shape == shape, "the coefficients have another shape")
        require(len(self.box_offsets) == len(self.thresholds), "each class needs box offsets")
        require((self.thresholds > 0).all(), "its thresholds must be above 0")
        fits = not self.namer or self.namer.coefficients.shape[1] == len(self.thresholds)
        require(fits, "the namer needs a column for each class")
        return self


class MaskStyle(Record):
    weights: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    bias: FiniteFloat


class Masks(Record):
    network: Network
    styles: dict[str, MaskStyle]


class ModelFile(Record):
    front_end: FrontEnd
    object_size: Positive | None
    resolution: Annotated[float, Field(ge=0.5, le=1)]
    proposer: FrontEnd | None
    classifier: Classifier | None
    threshold: Share
    classes: tuple[MinedClass, ...] = Field(min_length=1)
    masks: Masks | None

    @pydantic.model_validator(mode="after")
    def _agree(self) -> Self:
        names = {one.name for one in self.classes}
        require(len(names) == len(self.classes), "two classes have one name")
        styled = self.masks.styles.keys() if self.masks else set()
        require(styled <= names, "a mask style belongs to no class")
        sizes = {one.search.candidate_tiles for one in self.classes}
        require(not sizes & {*range(1, 9)}, "candidate_tiles must be 0, or 9 or more")
        cropped = any(one.search.candidate_tiles for one in self.classes)
        needed = cropped == bool(self.classifier) == bool(self.proposer)
        require(needed, "candidates, a classifier and a proposer go together")
        fits = not self.classifier or len(self.classifier.thresholds) == len(self.classes)
        require(fits, "the classifier needs a column for each class")
        return self
