"""What `mine` and `detect` return. Each result can draw itself, and shows itself in a notebook."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from partgraph.core.detected import Detection
from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.mining import Model
from partgraph.core.picture import Picture
from partgraph.data.annotations.labels import LabelledImage, Labels, least_certain
from partgraph.data.inputs.images import encode_png
from partgraph.data.inputs.listing import Inputs, scan
from partgraph.data.inputs.sources import Source
from partgraph.data.report import drawing
from partgraph.data.store import models
from partgraph.stages.detect import find
from partgraph.stages.extract import OWN_GRAPHS, Extractor

SHOWN = 12
"""Images on a contact sheet."""


class _Drawn:
    def draw(self) -> Image.Image:
        raise NotImplementedError

    def _repr_png_(self) -> bytes | None:

        try:
            return encode_png(np.asarray(self.draw()))
        except InputError:
            return None


@dataclass(frozen=True)
class ImageResult(_Drawn):
    """One image, frame or graph, and what was found in it.

    Attributes:
        detections: Best first. Empty if the object is absent.
        best_score: Of the best guess, even if that was under the threshold; None if there is none.
    """

    name: str
    size: tuple[int, int]
    detections: tuple[Detection, ...]
    frame: int | None
    time: float | None
    best_score: float | None
    point_names: tuple[str, ...] = field(repr=False)
    picture: Callable[[], Picture] = field(repr=False)

    @classmethod
    def of(cls, image: LabelledImage, inputs: Inputs, model: Model) -> "ImageResult":
        """A labelled image that can reach its pixels."""
        fields: dict[str, Any] = vars(image) | {"point_names": model.point_names}
        return cls(**fields, picture=lambda: _picture(inputs, image.name))

    @property
    def best(self) -> Detection | None:
        """The best detection, if there is any."""
        return self.detections[0] if self.detections else None

    def draw(self, parts: bool = True) -> Image.Image:
        """The image with its boxes, points and parts."""
        return drawing.draw_detections(self.picture(), self.detections, self.point_names, parts)


@dataclass(frozen=True)
class Detector:
    """A mined model in memory.

    Attributes:
        weights: The network's folder, if it is not to be downloaded.
    """

    model: Model = field(repr=False)
    weights: str | None = None

    def detect(self, image: Any, min_score: float | None = None) -> ImageResult:
        """Look for the object in one array, Pillow image, `Picture` or graph. No file is used."""
        features = self.model.schema.front_end
        inputs = scan([image], kinds=("graph",) if features == OWN_GRAPHS else ("image",))
        check_depth(features, inputs)
        source, extractor = Source(inputs.items[0]), Extractor(features, self.weights)
        found = find(lambda: self.model, extractor, source, extractor(source))
        least = self.model.threshold if min_score is None else min_score
        return ImageResult.of(found.labelled(source.item, least), inputs, self.model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a new folder, such as `duck.zarr`."""
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and will not be replaced.")
        models.save_model(path, self.model)


def load_model(path: str | os.PathLike[str], weights: str | None = None) -> Detector:
    """Read a `model.zarr`, and the network that it needs."""
    model = models.load_model(path)
    Extractor(model.schema.front_end, weights).network()
    return Detector(model, weights)


def check_depth(features: str, inputs: Inputs) -> None:
    """Refuse images that have no depth, if these features need it."""
    if front_end(features).needs_depth:
        for item in inputs.items:
            if "depth" not in item.companions and getattr(item.data, "depth", None) is None:
                raise InputError(
                    f"The {features} features need depth: give --depth and --camera, "
                    "or in Python a Picture that has both."
                )


@dataclass(frozen=True, repr=False)
class Result(_Drawn):
    """The labels of a whole input. It iterates over its images, and finds one by name.

    Attributes:
        labels: The same as plain data, as in `detections.json`.
        threshold: The least score that was kept.
        example: The name of the first example, the user's or the miner's own, after `mine`.
        stages, skipped: As in `run.json`.
        output: The folder that holds the files, if any were written.
    """

    labels: Labels
    model: Detector
    threshold: float
    inputs: Inputs
    example: str | None = None
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    skipped: Sequence[dict[str, str]] = ()
    output: Path | None = None

    @cached_property
    def images(self) -> dict[str, ImageResult]:
        """Each readable image, by name."""
        model = self.model.model
        return {one.name: ImageResult.of(one, self.inputs, model) for one in self.labels.images}

    def __len__(self) -> int:
        return len(self.labels.images)

    def __iter__(self) -> Iterator[ImageResult]:
        return iter(self.images.values())

    def __getitem__(self, name: str | int) -> ImageResult:
        """By its name, its frame number, or its index in the list that was given."""
        return self.images[self.inputs.named(str(name)).name]

    def __repr__(self) -> str:
        found = sum(bool(image.detections) for image in self.labels.images)
        return f"<Result: {self.labels.category} in {found:,} of {len(self):,}>"

    def least_certain(self, count: int | None = None) -> list[ImageResult]:
        """The images whose scores lie nearest the threshold: those to check first."""
        images = self.labels.images
        order = least_certain(images, self.threshold)[:count]
        return [ImageResult.of(images[number], self.inputs, self.model.model) for number in order]

    def draw(self, images: Sequence[ImageResult] | None = None, columns: int = 4) -> Image.Image:
        """A contact sheet of these images, or of a dozen from all over the input."""
        if images is None:
            images = list(self)[:: max(1, len(self) // SHOWN)][:SHOWN]
        return drawing.contact_sheet([image.draw() for image in images], columns)

    def draw_pattern(self) -> Image.Image:
        """The mined parts on the first example."""
        if self.example is None:
            raise InputError("Only the result of mine has the image that the pattern lies on.")
        model = self.model.model
        marks = model.examples[0].box, model.examples[0].points, model.point_names
        return drawing.draw_pattern(_picture(self.inputs, self.example), model.layout, *marks)


def _picture(inputs: Inputs, name: str) -> Picture:
    if inputs.kind == "graph":
        raise InputError("A graph has no picture to draw on; its matches are in Detection.nodes.")
    return Source(inputs.named(name)).picture()
