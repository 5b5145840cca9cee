"""The segment stage: a mask for each of an image's labels."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.core.detected import Detection
from partgraph.core.detection.marks import with_marks
from partgraph.core.mask import Mask
from partgraph.core.model import Model
from partgraph.core.networks.devices import Device
from partgraph.core.networks.prompts import Encoding
from partgraph.core.picture import Picture
from partgraph.core.segmentation import views
from partgraph.core.segmentation.answers import EncodedImage
from partgraph.core.segmentation.style import MaskStyle, StyleExample, mask_in, style_example
from partgraph.core.segmentation.views import StoredEncoding, Window
from partgraph.data import weights
from partgraph.data.inputs import images
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.sources import Source
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import ARCHIVE, Damaged, Store
from partgraph.stages.batches import check_stop
from partgraph.stages.detect import ImageDetections

if TYPE_CHECKING:
    from partgraph.core.networks.sam import Sam

Styles = Mapping[str, MaskStyle]
"""By the names of the classes whose marks had masks."""

WINDOWS_KEPT = 4
"""An image's encodings in memory, at 4 MB each."""


@dataclass(frozen=True)
class Segmenter:
    """SAM, and where its encodings are kept.

    Attributes:
        weights: The networks' folder, if they are not to be downloaded.
        store: Keeps a file for each window that was encoded, in a folder for each image.
        threads: For one image.
    """

    weights: str | None = None
    device: Device = "auto"
    store: Store | None = None
    threads: int = 1

    def ingredients(self) -> dict[str, Any]:
        """All that an encoding depends on, apart from its image and window."""
        return {"encoder": (views.VERSION, images.VERSION), "weights": weights.SAM.digest}

    def folder(self, item: Item) -> str:
        """Where an image's encodings lie in the store."""
        return f"encode/{digest(self.ingredients(), item.digest)}"

    def network(self) -> "Sam":
        """Each process loads it once."""
        return weights.load_segmenter(self.weights, self.threads, self.device)

    def image(self, source: Source, size: tuple[int, int]) -> EncodedImage:
        """An item, whose pixels are read only for a window that the store lacks."""
        decoded = lru_cache(maxsize=1)(source.picture)

        def picture(window: Window) -> Picture:
            side = max(images.WORKING_SIDE, window.scale * views.SIDE)
            return decoded(side if source.item.frame is None else None)  # A video takes one pass.

        @lru_cache(WINDOWS_KEPT)
        def encoding(window: Window) -> Encoding:
            name = f"{self.folder(source.item)}/{digest(window)}{ARCHIVE}"
            if self.store:
                with contextlib.suppress(Damaged):
                    kept: StoredEncoding = self.store.load(name, StoredEncoding)
                    return kept.restored()
            check_stop()
            made = views.encode(self.network(), picture(window), window)
            if self.store:
                self.store.save(name, made)
            return made.restored()

        return EncodedImage(size, self.network, encoding)


def final_labels(
    found: ImageDetections, marks: AnnotationSet | None, model: Model
) -> ImageDetections:
    """The image's marks with their own masks, and the detections that they leave standing."""
    if marks is None:
        return found
    drawn = iter([one.mask for one in marks.objects if one.nodes is None])
    labels = [
        replace(one, mask=next(drawn)) if one.source == "user" else one
        for one in with_marks(found.detections, marks, model)
    ]
    return replace(found, detections=tuple(labels))


def masks_for(
    image: EncodedImage, labels: Sequence[Detection], styles: Styles
) -> tuple[Mask | None, ...]:
    """A mask for each label that has none yet."""
    wanted = [number for number, one in enumerate(labels) if one.mask is None]
    wanted.sort(key=lambda number: views.window_for(labels[number].box, image.size).box)
    made = {
        number: mask_in(image, labels[number].box, styles.get(labels[number].category, MaskStyle()))
        for number in wanted
    }
    return tuple(made.get(number) for number in range(len(labels)))


def with_masks(labels: Sequence[Detection], masks: Sequence[Mask | None]) -> tuple[Detection, ...]:
    """The labels, each with its own mask or else that from `masks_for`."""
    pairs = zip(labels, masks, strict=True)
    return tuple(replace(one, mask=one.mask or mask) for one, mask in pairs)


def segment(
    segmenter: Segmenter,
    model: Callable[[], Model],
    styles: Callable[[], Styles],
    marks: Mapping[str, AnnotationSet],
    min_score: float | None,
    source: Source,
    found: ImageDetections,
) -> tuple[Mask | None, ...]:
    """`masks_for` the labels of one item that pass the threshold."""
    least = model().threshold if min_score is None else min_score
    labels = final_labels(found, marks.get(source.item.digest), model())
    kept = labels.labelled(source.item, least).detections
    return masks_for(segmenter.image(source, found.size), kept, styles())


def style_examples(
    segmenter: Segmenter, job: tuple[Item, Sequence[Annotation]]
) -> list[tuple[str, StyleExample]]:
    """The class of each of an item's marks that has a mask, and what that teaches."""
    item, marks = job
    source = Source(item)
    image = segmenter.image(source, source.size())
    return [
        (one.category, style_example(image, one.box or one.mask.box, one.mask))
        for one in marks
        if one.mask
    ]
