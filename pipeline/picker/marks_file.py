"""The COCO file in which the page keeps its marks. Each edit is written at once."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from partgraph.core.detected import VISIBLE
from partgraph.core.errors import PartgraphError, UnreadableFile
from partgraph.data.files import locations
from partgraph.data.files.text import read_file, read_json
from partgraph.data.store.cache import write_atomically
from partgraph.pipeline.picker.edits import MarkedClass, MarkedImage, MarkSet, Shape

SIGNATURE = "Marked with partgraph pick"
_SIGNED_WITHIN = 200


def is_ours(path: Path) -> bool:
    """Whether `pick` wrote this file."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return SIGNATURE.encode() in file.read(_SIGNED_WITHIN)


def marked_input(path: Path) -> str | None:
    """The input on which a file of ours was marked, if it says so."""
    return _read(path)[1] if is_ours(path) else None


class MarksFile:
    """The marks, in step with their file even if another `pick` writes it too.

    With nothing marked there is no file, since `mine` would refuse it.

    Attributes:
        revision: Rises with every change.
    """

    def __init__(self, path: Path, input: str) -> None:
        self.path, self._input = path, locations.without_password(input)
        self.revision = 0
        self._marks = MarkSet()
        self._stamp: tuple[int, int, int] | None = None
        self._lock = threading.RLock()
        self.current()

    def current(self) -> tuple[MarkSet, int]:
        """The marks, which the caller must not change, and their revision."""
        with self._lock:
            stamp = self._stamp_now()
            if stamp not in (None, self._stamp) and is_ours(self.path):
                self._marks, self._stamp = _read(self.path)[0], stamp
                self.revision += 1
            return self._marks, self.revision

    def change(self, change: Callable[[MarkSet], MarkSet]) -> tuple[int, int]:
        """Save `change(marks)`. Gives the revisions before and after."""
        with self._lock:
            marks, before = self.current()
            if (changed := change(marks)) != marks:
                if changed.images or marks.images:
                    self._write(changed)
                self._marks = changed
                self.revision += 1
            return before, self.revision

    def restore(self) -> None:
        """Write the file again if it has been removed."""
        with self._lock:
            if self._marks.images and not self.path.exists():
                self._write(self._marks)

    def _write(self, marks: MarkSet) -> None:
        if self.path.exists() and not is_ours(self.path):
            raise PartgraphError(f"Something else has replaced {self.path}. Move it away.")
        try:
            if marks.images:
                write_atomically(self.path, _encode(marks, self._input))
            else:
                self.path.unlink(missing_ok=True)
        except OSError as error:
            reason = locations.cause(error)
            raise PartgraphError(f"{self.path} cannot be written ({reason}).") from error
        self._stamp = self._stamp_now()

    def _stamp_now(self) -> tuple[int, int, int] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_mtime_ns, found.st_size, found.st_ino


def _encode(marks: MarkSet, input: str) -> bytes:
    ids = {key: number for number, key in enumerate(marks.classes, 1)}
    images: list[dict[str, Any]] = []
    objects: list[dict[str, Any]] = []
    rejected: list[dict[str, Any]] = []
    for number, (name, image) in enumerate(marks.images.items(), 1):
        listed = {"id": number, "file_name": name, "width": image.size[0], "height": image.size[1]}
        images.append(listed | ({"complete": True} if image.complete else {}))
        for key, shape in image.shapes.items():
            entry: dict[str, Any] = {"key": key, "image_id": number, "bbox": shape.box or [0] * 4}
            if shape.category is not None:
                entry["category_id"] = ids[shape.category]
            if shape.rejected or shape.category is None:
                rejected.append(entry)
            else:
                details = _details(shape, marks.classes[shape.category])
                objects.append({"id": len(objects) + 1, **entry, **details})
    categories = [
        {
            "id": ids[key],
            "key": key,
            "name": one.name,
            "keypoints": list(one.points.values()),
            "keypoint_keys": list(one.points),
            "skeleton": [],
        }
        for key, one in marks.classes.items()
    ]
    document = {
        "info": {"description": SIGNATURE, "input": input, "imported": sorted(marks.imported)},
        "licenses": [],
        "categories": categories,
        "images": images,
        "annotations": objects,
        "rejected": rejected,
    }
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode() + b"\n"


def _details(shape: Shape, category: MarkedClass) -> dict[str, Any]:
    rows = [
        (*shape.points[k], VISIBLE) if k in shape.points else (0, 0, 0) for k in category.points
    ]
    return {
        "area": round(shape.box[2] * shape.box[3], 2) if shape.box else 0,
        "iscrowd": 0,
        "source": "user",
        "segmentation": shape.mask or [],
        "keypoints": [value for row in rows for value in row],
        "num_keypoints": len(shape.points),
    }


def _read(path: Path) -> tuple[MarkSet, str | None]:
    """The marks, and their input."""
    document = read_json(read_file(path), str(path))
    try:
        return _decode(document), document["info"].get("input")
    except (LookupError, TypeError, ValueError, AttributeError):
        reason = "it is no longer as pick wrote it; open it with --annotation, and give -o another"
        raise UnreadableFile(str(path), reason) from None


def _decode(document: Any) -> MarkSet:
    """Files of earlier releases, and entries added by hand, have no keys."""
    classes, keys = {}, {None: None}
    for entry in document["categories"]:
        key = keys[entry["id"]] = entry.get("key", entry["name"])
        names = entry.get("keypoints", [])
        own = entry.get("keypoint_keys", [])[: len(names)]
        points = dict(zip(own + names[len(own) :], names, strict=True))
        classes[key] = MarkedClass(entry["name"], points)
    images = {
        entry["id"]: MarkedImage((entry["width"], entry["height"]), {}, bool(entry.get("complete")))
        for entry in document["images"]
    }
    for part in ("annotations", "rejected"):
        for number, entry in enumerate(document.get(part, [])):
            category, flat = keys[entry.get("category_id")], entry.get("keypoints", [])
            rows = [flat[start : start + 3] for start in range(0, len(flat), 3)]
            named = zip(classes[category].points, rows, strict=False) if rows else ()
            shapes, key = images[entry["image_id"]].shapes, entry.get("key")
            shapes[f"{part}-{number}" if key is None or key in shapes else key] = Shape(
                category=category,
                box=entry["bbox"] if all(entry["bbox"][2:]) else None,
                points={point: (x, y) for point, (x, y, flag) in named if flag},
                mask=entry.get("segmentation") or None,
                rejected=part == "rejected",
            )
    by_name = {entry["file_name"]: images[entry["id"]] for entry in document["images"]}
    said = {name: one for name, one in by_name.items() if one.shapes or one.complete}
    return MarkSet(classes, said, frozenset(document["info"].get("imported", ())))
