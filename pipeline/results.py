"""What `mine` and `detect` return. Each result can draw itself, and shows itself in a notebook."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from PIL import Image

from partgraph.core.detected import Detection
from partgraph.core.detection.estimates import Estimate
from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.model import ClassModel, Model
from partgraph.core.networks.devices import Device, resolve_device
from partgraph.core.picture import Picture
from partgraph.data.annotations.encoded import EncodedImages
from partgraph.data.annotations.labels import Category, LabelledImage, Labels
from partgraph.data.inputs.images import encode_png
from partgraph.data.inputs.listing import Inputs, scan
from partgraph.data.inputs.sources import Source
from partgraph.data.report import drawing
from partgraph.data.store import models
from partgraph.stages.detect import find
from partgraph.stages.extract import OWN_GRAPHS, Extractor
from partgraph.stages.keypoints import KeypointMaker
from partgraph.stages.labels import categories_of
from partgraph.stages.propose import ProposalMaker
from partgraph.stages.segment import Segmenter, Styles, masks_for, with_masks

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
        detections: Best first, of all classes. Empty if there is no object.
        best_score: Of the best guess, even if that was under the threshold; None if there is none.
    """

    name: str
    size: tuple[int, int]
    detections: tuple[Detection, ...]
    frame: int | None
    time: float | None
    best_score: float | None
    categories: tuple[Category, ...] = field(repr=False)
    picture: Callable[[], Picture] = field(repr=False)

    @classmethod
    def of(
        cls, image: LabelledImage, inputs: Inputs, categories: tuple[Category, ...]
    ) -> "ImageResult":
        """A labelled image that can reach its pixels."""
        fields: dict[str, Any] = vars(image) | {"categories": categories}
        return cls(**fields, picture=lambda: _picture(inputs, image.name))

    @property
    def best(self) -> Detection | None:
        """The best detection, if there is any."""
        return self.detections[0] if self.detections else None

    def draw(self, parts: bool = True) -> Image.Image:
        """The image with its boxes, masks, points and parts."""
        return drawing.draw_detections(self.picture(), self.detections, self.categories, parts)


@dataclass(frozen=True)
class Detector:
    """A mined model in memory.

    Attributes:
        weights: The network's folder, if it is not to be downloaded.
        device: Where `detect` runs the networks.
        styles: What the user's masks taught, for each class that had any.
    """

    model: Model = field(repr=False)
    weights: str | None = None
    device: Device = "auto"
    styles: Styles = field(default_factory=dict, repr=False)

    @property
    def classes(self) -> tuple[ClassModel, ...]:
        """What was mined for each class."""
        return self.model.classes

    @property
    def categories(self) -> tuple[Category, ...]:
        """Each class's name, point names and number of parts, in the order of `classes`."""
        return categories_of(self.model)

    def detect(
        self, image: Any, min_score: float | None = None, segment: bool | None = None
    ) -> ImageResult:
        """Look for objects in one array, Pillow image, `Picture` or graph. No file is used.

        Args:
            segment: Whether each gets a mask. By default, if the model learned from masks.
        """
        features = self.model.schema.front_end
        inputs = scan([image], kinds=("graph",) if features == OWN_GRAPHS else ("image",))
        check_depth(features, inputs)
        source, size = Source(inputs.items[0]), self.model.object_size
        extractor = Extractor(
            features,
            self.weights,
            object_size=size,
            resolution=self.model.resolution,
            device=self.device,
        )
        maker = self._proposal_maker()
        proposals = maker(source) if maker else None
        keypoints = KeypointMaker(size)(source) if self.model.needs_keypoints else None
        found = find(lambda: self.model, extractor, source, extractor(source), proposals, keypoints)
        least = self.model.threshold if min_score is None else min_score
        kept = found.labelled(source.item, least)
        if self.styles if segment is None else segment:
            check_pixels(inputs)
            encoded = self._segmenter().image(source, kept.size)
            masks = masks_for(encoded, kept.detections, self.styles)
            kept = replace(kept, detections=with_masks(kept.detections, masks))
        return ImageResult.of(kept, inputs, self.categories)

    def load_networks(self) -> None:
        """Fetch and build what `detect` needs, so that its first call is as quick as the rest."""
        extractor = Extractor(self.model.schema.front_end, self.weights, device=self.device)
        extractor.network()
        if any(one.point_model and one.point_model.large for one in self.model.classes):
            extractor.network(large=True)
        if maker := self._proposal_maker():
            maker.network()
        if self.styles:
            self._segmenter().network()

    def _segmenter(self) -> Segmenter:
        from dask.system import CPU_COUNT

        return Segmenter(self.weights, self.device, threads=CPU_COUNT)

    def _proposal_maker(self) -> ProposalMaker | None:
        if self.model.classifier is None:
            return None
        from dask.system import CPU_COUNT

        sizes = self.model.object_size, self.model.resolution
        return ProposalMaker(*sizes, self.weights, CPU_COUNT, self.device)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a new folder, such as `duck.zarr`."""
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and will not be replaced.")
        models.save_model(path, self.model, self.styles)


def load_model(
    path: str | os.PathLike[str], weights: str | None = None, device: Device = "auto"
) -> Detector:
    """Read a `model.zarr`, and the networks that it needs."""
    model, styles = models.load_with_styles(path)
    detector = Detector(model, weights, resolve_device(device), styles)
    detector.load_networks()
    return detector


def check_pixels(inputs: Inputs) -> None:
    """Refuse to make masks of graphs."""
    if inputs.kind == "graph":
        raise InputError("Graphs have no pixels to make masks of; leave out --segment.")


def check_depth(features: str, inputs: Inputs) -> None:
    """Refuse images that have no depth, if these features need it."""
    if front_end(features).needs_depth:
        for item in inputs.items:
            if "depth" not in item.companions and getattr(item.data, "depth", None) is None:
                raise InputError(
                    f"The {features} features need depth: give --depth and --camera, "
                    "or in Python a Picture that has both."
                )


class _ImageResults(Mapping[str, ImageResult]):
    """A name gives the same object for as long as anything holds it."""

    def __init__(self, images: EncodedImages, inputs: Inputs) -> None:
        self._images, self._inputs = images, inputs
        self._numbers = {name: number for number, name in enumerate(images.columns.names)}
        self._held: WeakValueDictionary[str, ImageResult] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __getitem__(self, name: str) -> ImageResult:
        if (held := self._held.get(name)) is None:
            image, categories = self._images[self._numbers[name]], self._images.columns.categories
            held = self._held[name] = ImageResult.of(image, self._inputs, categories)
        return held


@dataclass(frozen=True, repr=False)
class Result(_Drawn):
    """The labels of a whole input. It iterates over its images, and finds one by name.

    An image is decoded when it is asked for, so memory holds only those that the caller keeps.

    Attributes:
        labels: The same as plain data, as in `detections.json`.
        threshold: The least score that was kept.
        reasons: Why to look at each image that is not complete, by name, in the order of review.
        estimates: After `mine`, how well held-out marks were found, by the class's name.
        examples: After `mine`, the image of each class's first example, by the class's name.
        stages, skipped: As in `run.json`.
        output: The folder that holds the files, if any were written.
    """

    labels: Labels
    model: Detector
    threshold: float
    inputs: Inputs
    examples: dict[str, str] = field(default_factory=dict)
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    skipped: Sequence[dict[str, str]] = ()
    output: Path | None = None
    reasons: dict[str, str] = field(default_factory=dict)
    estimates: dict[str, Estimate] = field(default_factory=dict)

    @property
    def example(self) -> str | None:
        """The name of the first class's first example, the user's or the miner's own."""
        return self.examples.get(self.labels.categories[0].name)

    @cached_property
    def encoded(self) -> EncodedImages:
        """The images of `labels`, with the columns that sum them up."""
        return EncodedImages.of(self.labels)

    @cached_property
    def images(self) -> Mapping[str, ImageResult]:
        """Each readable image, by name."""
        return _ImageResults(self.encoded, self.inputs)

    def __len__(self) -> int:
        return len(self.labels.images)

    def __iter__(self) -> Iterator[ImageResult]:
        return iter(self.images.values())

    def __getitem__(self, name: str | int) -> ImageResult:
        """By its name, its frame number, or its index in the list that was given."""
        return self.images[self.inputs.named(str(name)).name]

    def __repr__(self) -> str:
        found = np.count_nonzero(self.encoded.columns.objects.counts)
        return f"<Result: {', '.join(self.labels.class_index)} in {found:,} of {len(self):,}>"

    def least_certain(self, count: int | None = None) -> list[ImageResult]:
        """The images to check first: those whose correction would teach most."""
        complete = (name for name in self.images if name not in self.reasons)
        return [self.images[name] for name in [*self.reasons, *complete][:count]]

    def draw(self, images: Sequence[ImageResult] | None = None, columns: int = 4) -> Image.Image:
        """A contact sheet of these images, or of a dozen from all over the input."""
        if images is None:
            names = list(self.images)[:: max(1, len(self) // SHOWN)][:SHOWN]
            images = [self.images[name] for name in names]
        return drawing.contact_sheet([image.draw() for image in images], columns)

    def draw_pattern(self, category: str | None = None) -> Image.Image:
        """The mined parts of a class, by default the first, on its first example."""
        index = self.labels.class_index
        name = self.labels.categories[0].name if category is None else category
        if name not in index:
            raise InputError(f"There is no class {name!r}; choose {', '.join(index)}.")
        if name not in self.examples:
            raise InputError("Only the result of mine has the image that the pattern lies on.")
        mined, colour = self.model.classes[index[name]], drawing.class_colour(index[name])
        marks = mined.examples[0].box, mined.examples[0].points, mined.point_names
        picture = _picture(self.inputs, self.examples[name])
        return drawing.draw_pattern(picture, mined.layout, *marks, colour)


def _picture(inputs: Inputs, name: str) -> Picture:
    if inputs.kind == "graph":
        raise InputError("A graph has no picture to draw on; its matches are in Detection.nodes.")
    return Source(inputs.named(name)).picture()
