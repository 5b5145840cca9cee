"""The last step of `mine` and `detect`: each image's final labels, and the order of review.

Workers encode an image once. A rerun then joins bytes, and decodes no detection.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from partgraph.core.annotation import AnnotationSet
from partgraph.core.arrays import Array
from partgraph.core.mask import Mask
from partgraph.core.model import Model
from partgraph.core.ragged import RaggedBuilder
from partgraph.core.review import DOUBT, image_doubts, review_order
from partgraph.data.annotations.encoded import EncodedImages, Records, encode_image
from partgraph.data.annotations.labels import Category, LabelledImage
from partgraph.data.annotations.marked import point_labels
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.sources import Source
from partgraph.data.store.records import join_fields, split_fields
from partgraph.stages.detect import ImageDetections
from partgraph.stages.segment import final_labels, with_masks

VERSION = 1
"""Raise it when `encode` changes its bytes: with marks, doubts, columns or COCO's annotations."""


def categories_of(model: Model) -> tuple[Category, ...]:
    """Each class's name, point names and number of parts."""
    return tuple(
        Category(one.name, tuple(point_labels(one.point_names, one.point_count)), one.part_count)
        for one in model.classes
    )


def finalise(
    item: Item,
    found: ImageDetections,
    marks: AnnotationSet | None,
    model: Model,
    classes: Sequence[str],
    min_score: float,
) -> tuple[LabelledImage, bytes, str]:
    """An image with its marks and the labels that pass, and what `ReviewQueue` takes of it."""
    final = final_labels(found, marks, model)
    doubts, reason = image_doubts(final.detections, classes, model.threshold)
    return final.labelled(item, min_score), doubts.tobytes(), reason


def encode(
    load: Callable[[], Model],
    marks: Mapping[str, AnnotationSet],
    min_score: float | None,
    source: Source,
    found: ImageDetections,
    masks: Sequence[Mask | None] | None = None,
) -> Array:
    """The bytes of all that `finalise` gives for one item, with its masks."""
    model, item = load(), source.item
    categories, least = categories_of(model), model.threshold if min_score is None else min_score
    names = [one.name for one in categories]
    image, doubts, reason = finalise(item, found, marks.get(item.digest), model, names, least)
    if masks is not None:
        image = replace(image, detections=with_masks(image.detections, masks))
    fields = encode_image(image, categories), doubts, reason.encode()
    return np.frombuffer(join_fields(fields), np.uint8)


class ReviewQueue:
    """Takes each image's doubts in any order."""

    def __init__(self) -> None:
        self._doubts, self._reasons = RaggedBuilder(DOUBT), list[str]()

    def append(self, doubts: bytes, reason: str) -> None:
        """Add what `finalise` gave."""
        self._doubts.append(doubts)
        self._reasons.append(sys.intern(reason))

    def reasons(
        self, items: Sequence[Item], numbers: Array, complete: Collection[str]
    ) -> dict[str, str]:
        """Why to look at each item that is not complete, by name, in the order of review.

        Args:
            numbers: When each item was appended.
        """
        done = set(complete)
        left = np.flatnonzero([item.digest not in done for item in items])
        order = left[review_order(self._doubts.build().take(numbers[left]))]
        pairs = zip(order.tolist(), numbers[order].tolist(), strict=True)
        return {items[index].name: self._reasons[number] for index, number in pairs}


def gather(
    encoded: Iterable[tuple[str, Array]],
    items: Sequence[Item],
    categories: tuple[Category, ...],
    complete: Collection[str],
) -> tuple[EncodedImages, dict[str, str]]:
    """The images in the order of `items`, and `ReviewQueue.reasons`.

    Args:
        encoded: What `encode` gave, by the items' digests, in any order.
    """
    records, review, places = Records(categories), ReviewQueue(), dict[str, int]()
    for number, (digest, content) in enumerate(encoded):
        record, doubts, reason = split_fields(content.tobytes())
        records.append(record)
        review.append(doubts, reason.decode())
        places[digest] = number
    items = [item for item in items if item.digest in places]
    numbers = np.array([places[item.digest] for item in items], np.int64)
    images = records.images([item.name for item in items], numbers)
    return images, review.reasons(items, numbers, complete)
