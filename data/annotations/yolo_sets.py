"""The layout of a YOLO data set: its classes, its splits, and which label goes with which image."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from partgraph.data.annotations.marked import faults_in
from partgraph.data.files import locations
from partgraph.data.files.names import IMAGE_SUFFIXES, base_name, has_suffix, stem
from partgraph.data.files.text import read_file, read_json, read_text, read_yaml

DESCRIPTIONS = (
    *("data.yaml", "dataset.yaml", "data.yml", "dataset.yml"),
    *("classes.txt", "obj.names", "classes.names", "_darknet.labels"),
)
"""Files that name the classes."""

MAX_DESCRIPTION_BYTES = 4 << 20
"""The 21,000 classes of ImageNet take a quarter of this, and YAML is slow to read."""

SPLIT = r"(?i:train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)\d*"
"""The name of a split's folder, as a pattern."""

_CVAT_FOLDER = r"obj_[^/]*_data"


@dataclass(frozen=True)
class Description:
    """What a data set says about its labels, by class number.

    Attributes:
        point_shape: The number of points, and of values for each.
        root, splits: `path`, and all that `train`, `val` and `test` name, as they are written.
    """

    classes: dict[int, str] = field(default_factory=dict)
    point_shape: tuple[int, int] | None = None
    point_names: dict[int, list[str]] = field(default_factory=dict)
    root: str = ""
    splits: tuple[str, ...] = ()


def label_path(image: str) -> str:
    """Where Ultralytics looks for an image's labels. `image` is its path without the suffix."""
    return "/labels/".join(image.rsplit("/images/", 1)) + ".txt"


def image_stems(label: str) -> list[str]:
    """Where the image of this label file may be, without its suffix: at last, beside it."""
    path = stem(label)
    starts = [found.start() for found in re.finditer("(?=/labels/)", path)]
    twins = [f"{path[:at]}/images/{path[at + len('/labels/') :]}" for at in reversed(starts)]
    return [*(twin for twin in twins if label_path(twin) == f"{path}.txt"), path]


def image_paths(label: str) -> tuple[str, ...]:
    """What the image may be called in another folder: its path in its split, then whole ones."""
    stems = image_stems(label)
    in_split = re.match(rf".*?/(?:images/{SPLIT}|{_CVAT_FOLDER})/(.+)", stems[0])
    twin = len(stems) > 1
    within = in_split[1] if in_split else stems[0].rpartition("/images/" if twin else "/")[2]
    return within, *stems


def in_label_folder(file: str) -> bool:
    """Whether this file lies where only labels do."""
    return bool(re.search(rf"/(labels|{_CVAT_FOLDER})/", file))


def find_description(folder: str, given: str) -> Description:
    """The nearest description of the labels in `folder`.

    It is beside them, or up to two levels above `labels` or one above CVAT's `obj_train_data`, or
    anywhere up to the folder that the user has `given`.
    """
    parts = folder.split("/")
    top = min(len(parts), len(given.split("/")))
    for depth, part in reversed(list(enumerate(parts))):
        if part == "labels" or re.fullmatch(_CVAT_FOLDER, part):
            top = min(top, depth - (part == "labels"))
            break
    for depth in range(len(parts), max(top, 1) - 1, -1):
        for file in DESCRIPTIONS:
            path = "/".join([*parts[:depth], file])
            if locations.is_file(path):
                return read_description(path)
    return Description()


def read_description(name: str) -> Description:
    """The description in a YAML file, or in a list of classes."""
    content = read_file(name, MAX_DESCRIPTION_BYTES)
    if not name.lower().endswith((".yaml", ".yml")):
        listed = dict(enumerate(line.strip() for line in read_text(content, name).splitlines()))
        return _label_studio_notes(posixpath.dirname(name)) or Description(listed)
    document = read_yaml(content, name)
    with faults_in(name, "the file", "YOLO"):
        keys = "train", "val", "validation", "test"
        named = [
            value for key in keys if (value := document.get(key) or "null") not in ("null", "~")
        ]
        splits = [path for one in named for path in ([one] if isinstance(one, str) else one)]
        root, *splits = (path.replace("\\", "/") for path in (document.get("path", ""), *splits))
    with faults_in(name, "names", "YOLO"):
        classes = {int(number): label.strip() for number, label in _pairs(document.get("names"))}
    with faults_in(name, "nc", "YOLO"):  # A set may count its classes, and not name them.
        classes = classes or ({0: ""} if int(document.get("nc") or 0) else {})
    with faults_in(name, "kpt_shape", "YOLO"):
        count, width = map(int, document.get("kpt_shape") or (0, 0))
    with faults_in(name, "kpt_names", "YOLO"):
        numbers = {label: number for number, label in classes.items()}
        numbers |= {str(number): number for number in classes}  # Class 0 may be called "1".
        point_names = {
            int(numbers.get(kind, kind)): [label.strip() for _, label in _pairs(labels)]
            for kind, labels in (document.get("kpt_names") or {}).items()
        }
    shape = (count, width) if count else None
    return Description(classes, shape, point_names, root, tuple(dict.fromkeys(splits)))


def _pairs(names: Any) -> list[tuple[Any, Any]]:
    if names and isinstance(names, str):
        raise ValueError("it must be a list")
    return list(names.items() if isinstance(names, dict) else enumerate(names or ()))


def _label_studio_notes(folder: str) -> Description | None:
    """Its classes.txt has neither the classes' own numbers nor their points."""
    name = f"{folder}/notes.json"
    notes = read_json(read_file(name), name) if locations.is_file(name) else None
    if not (isinstance(notes, dict) and notes.keys() >= {"categories", "info"}):
        return None
    with faults_in(name, "a category", "Label Studio"):
        classes = {int(one["id"]): str(one["name"]) for one in notes["categories"]}
        points = {
            int(one["id"]): [*map(str, one.get("keypoints", ()))] for one in notes["categories"]
        }
    return Description(classes, None, points)


def label_files(name: str, description: Description) -> dict[str, bool]:
    """The label files of the splits that the YAML file `name` gives, and whether each has text."""
    for root in _roots(posixpath.dirname(name), description.root):
        found: dict[str, bool] = {}
        for split in description.splits:
            # Roboflow writes `../train/images` for `train/images`, and Ultralytics allows it.
            nearer = _labels_of(_joined(root, split.removeprefix("../")), root)
            found |= nearer or _labels_of(_joined(root, split), root)
        if found:
            return found
    return {}


def _roots(folder: str, path: str) -> Iterator[str]:
    """Ultralytics takes `path` from the working folder, or from one called `datasets`."""
    starts = folder, ".", f"{folder}/datasets", f"{folder}/../datasets", "datasets"
    if path:
        yield from (_joined(start, path) for start in starts)
    yield folder  # A set that has moved keeps its old `path`.


def _joined(folder: str, path: str) -> str:
    if os.path.isabs(path) or not locations.is_url(folder):
        return locations.absolute(os.path.join(folder, os.path.expanduser(path)))
    scheme, _, rest = folder.partition("://")
    return f"{scheme}://{posixpath.normpath(f'{rest}/{path}')}"


def _labels_of(split: str, root: str) -> dict[str, bool]:
    """Those of a folder of images, of one image, or of the images that a text file lists."""
    if has_suffix(base_name(split), IMAGE_SUFFIXES):
        images = [split]
    elif locations.is_file(split):
        lines = read_text(read_file(split), split).replace("\\", "/").splitlines()
        # CVAT starts each line with a folder `data` that its export does not have.
        listed = [line.strip() for line in lines if line.strip()]
        paths = {path for line in listed for path in (line, line.removeprefix("data/"))}
        images = [_joined(at, path) for at in {posixpath.dirname(split), root} for path in paths]
    else:
        folders = dict.fromkeys([posixpath.dirname(label_path(f"{split}/")), split])
        return {
            f"{folder}/{file}": size > 0
            for folder in folders
            for file, size in locations.list_files(folder).items()
            if has_suffix(file, {".txt"})
        }
    labels = sorted({label_path(stem(image)) for image in images})
    return {label: bool(read_file(label)) for label in labels if locations.is_file(label)}
