"""Labelled data sets for evaluating mining: COCO truth, and perhaps masks and depth."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partgraph.core.arrays import Box
from partgraph.core.errors import InputError
from partgraph.core.evaluation.protocol import ImageTruth
from partgraph.data.annotations.coco import coco_categories, read_coco
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.marked import tidy
from partgraph.data.files import locations
from partgraph.data.files.names import base_name
from partgraph.data.files.text import read_file, read_json


@dataclass(frozen=True)
class TruthFile:
    """One category of one COCO file.

    Attributes:
        group: The name of the data set that it is averaged in.
        name: Its folder within the data set, and its category if the file has several.
        folder: Where the file is.
        beside: The names of the files and folders there.
        images: In the file's order, which decides the templates.
        image_ids: The file's own id of each.
    """

    group: str
    name: str
    folder: str
    beside: frozenset[str]
    images: Sequence[LabelledImage]
    image_ids: Sequence[int | str]
    category_id: int | str

    @property
    def aliases(self) -> set[str]:
        """The names by which a user may choose it."""
        return {self.name, posixpath.basename(self.name), f"{self.group}/{self.name}"}

    def part(self, name: str) -> str | None:
        """The location of `images`, `masks` or `depth`, if it is there."""
        return f"{self.folder}/{name}" if name in self.beside else None


@dataclass(frozen=True)
class TruthFolder:
    """A folder that holds a truth file.

    Attributes:
        relative: Its path within the data set; empty if it is the data set.
        beside: The names of the files and folders in it.
    """

    location: str
    relative: str
    beside: frozenset[str]

    @property
    def name(self) -> str:
        """What to call it in a table."""
        return self.relative or base_name(self.location)

    @property
    def shown(self) -> str:
        """Its whole location, fit to print."""
        return locations.without_password(self.location)


def truth_folders(dataset: str, file_name: str) -> list[TruthFolder]:
    """The folders at or below `dataset` that hold a file of this name."""
    files = locations.list_files(dataset)
    folders = [posixpath.dirname(f) for f in sorted(files) if posixpath.basename(f) == file_name]
    if not folders:
        raise InputError(f"There is no {file_name} in {dataset} or below it; name it with --truth.")
    found = []
    for relative in folders:
        folder, prefix = posixpath.join(dataset, relative).rstrip("/"), posixpath.join(relative, "")
        below = (name.removeprefix(prefix) for name in files if name.startswith(prefix))
        beside = frozenset(name.partition("/")[0] for name in below)
        found.append(TruthFolder(folder, relative, beside))
    return found


def read_truth(location: str) -> Labels:
    """All the classes of a truth file, with their names spelled as those of marks are."""
    truth = read_coco(read_file(location), location)
    images = []
    for image in truth.images:
        objects = (replace(one, category=tidy(one.category)) for one in image.detections)
        images.append(replace(image, detections=tuple(objects)))
    return Labels(images, tuple(replace(one, name=tidy(one.name)) for one in truth.categories))


def find_truth(dataset: str, file_name: str) -> list[TruthFile]:
    """The categories that have objects in the truth files at or below `dataset`."""
    group, found = base_name(dataset), []
    for folder in truth_folders(dataset, file_name):
        location = f"{folder.location}/{file_name}"
        document = read_json(read_file(location), location)
        categories = coco_categories(document, location)
        image_ids = [image["id"] for image in document["images"]]
        for category_id, labels in categories.items():
            name = folder.name
            if len(categories) > 1:
                name = posixpath.join(folder.relative, labels.categories[0].name)
            place = group, name, folder.location, folder.beside
            found.append(TruthFile(*place, labels.images, image_ids, category_id))
    return found


def truth_of(image: LabelledImage) -> ImageTruth:
    """An image's boxes, and its first object's points."""
    objects = [one for one in image.detections if min(one.box[2:]) > 0]
    points = None
    if objects and objects[0].points[:, 2].any():
        rows = objects[0].points
        points = np.where(rows[:, 2:] > 0, rows[:, :2], np.nan)
    return ImageTruth(tuple(one.box for one in objects), points)


def coco_results(
    file: TruthFile, found: Mapping[str, Sequence[tuple[Box, float]]]
) -> list[dict[str, Any]]:
    """Boxes and scores by image name, as the results that `COCO.loadRes` takes for this truth."""
    return [
        {"image_id": image_id, "category_id": file.category_id, "bbox": box, "score": score}
        for image, image_id in zip(file.images, file.image_ids, strict=True)
        for box, score in found.get(image.name, ())
    ]
