"""Labelled images as records, which workers encode and the client only joins.

A record holds an image in each form that is needed: its rows, its COCO text, and its exact
detections. It holds no name, so it outlives renaming and serves all copies of the image.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, overload

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.detected import Detection
from partgraph.core.ragged import RaggedBuilder
from partgraph.data.annotations import coco_writing
from partgraph.data.annotations.columns import (
    IMAGE,
    LabelColumns,
    image_row,
    object_rows,
    object_type,
)
from partgraph.data.annotations.labels import Category, LabelledImage, Labels
from partgraph.data.store.records import Spool, from_record, join_fields, split_fields, to_record

_DETECTIONS = tuple[Detection, ...]


class _Fields(NamedTuple):
    image: bytes
    objects: bytes
    annotations: bytes
    detections: bytes


def encode_image(image: LabelledImage, categories: tuple[Category, ...]) -> bytes:
    """The record of one image."""
    return join_fields(
        _Fields(
            image_row(image),
            object_rows(image, categories),
            coco_writing.annotation_lines(image, categories),
            to_record(image.detections) if image.detections else b"",
        )
    )


class EncodedImages(Sequence[LabelledImage]):
    """Images that are decoded when they are asked for. It needs neither the cache nor OUT.

    Args:
        numbers: Each image's record in the spool.
    """

    def __init__(self, columns: LabelColumns, spool: Spool, numbers: Array) -> None:
        self.columns, self._spool, self._numbers = columns, spool, numbers

    @classmethod
    def of(cls, labels: Labels) -> "EncodedImages":
        """The images of these labels, which may be encoded already."""
        images = labels.images
        if isinstance(images, EncodedImages) and images.columns.categories == labels.categories:
            return images
        return cls.encode(images, labels.categories)

    @classmethod
    def encode(
        cls, images: Iterable[LabelledImage], categories: tuple[Category, ...]
    ) -> "EncodedImages":
        """Takes one image at a time."""
        names, records = [], Records(categories)
        for image in images:
            names.append(image.name)
            records.append(encode_image(image, categories))
        return records.images(names, np.arange(len(names)))

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> LabelledImage: ...

    @overload
    def __getitem__(self, index: slice) -> list[LabelledImage]: ...

    def __getitem__(self, index: int | slice) -> LabelledImage | list[LabelledImage]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        image = self.columns.image(index)
        if not self.columns.objects.counts[index]:
            return image
        return replace(image, detections=from_record(self._fields(index).detections, _DETECTIONS))

    def coco(self) -> Iterator[bytes]:
        """`write_coco` in pieces, with no detection decoded."""
        found = np.flatnonzero(self.columns.objects.counts).tolist()
        lines = ((index, self._fields(index).annotations) for index in found)
        return coco_writing.pieces(self.columns.categories, self.columns.batches(), lines)

    def _fields(self, index: int) -> _Fields:
        return _Fields(*split_fields(self._spool[self._numbers[index]]))


class Records:
    """Takes records in any order, and keeps only their rows in memory."""

    def __init__(self, categories: tuple[Category, ...]) -> None:
        self._categories, self._spool = categories, Spool()
        self._images, self._objects = bytearray(), RaggedBuilder(object_type(categories))

    def append(self, record: bytes) -> None:
        """Add what `encode_image` gave."""
        fields = _Fields(*split_fields(record))
        self._images += fields.image
        self._objects.append(fields.objects)
        self._spool.append(record if fields.objects else b"")

    def images(self, names: Sequence[str], numbers: Array) -> EncodedImages:
        """The records with these numbers, under these names."""
        rows, objects = np.frombuffer(self._images, IMAGE), self._objects.build()
        columns = LabelColumns(self._categories, names, rows[numbers], objects.take(numbers))
        return EncodedImages(columns, self._spool, numbers)
