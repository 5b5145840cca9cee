"""The results in an output folder, written again for other tools."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.data.annotations.coco import read_coco
from partgraph.data.annotations.copies import image_signature
from partgraph.data.annotations.entries import with_entries
from partgraph.data.annotations.exports import DataSets, changed, write_overlay
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.poses import pose_layout, with_parts
from partgraph.data.annotations.table import write_detection_table, write_node_table
from partgraph.data.files import locations
from partgraph.data.files.names import printable
from partgraph.data.files.text import read_file, read_json
from partgraph.data.inputs.decoders import MAX_FILE_BYTES
from partgraph.data.inputs.graphs import node_ids, pattern_graphml
from partgraph.data.inputs.images import WORKING_SIDE
from partgraph.data.inputs.items import File, content_digest
from partgraph.data.inputs.video import read_frames, scan_video
from partgraph.data.store.outputs import EXPORT_MARKER, Changes, Outputs
from partgraph.pipeline.jobs.splitting import Split, split_labels

TARGETS = {name: name for name in DataSets.FORMATS} | {
    "csv": "detections.csv",
    "graphml": "pattern.graphml",
    "video": "overlay.mp4",
}
"""The folder or file that each format becomes."""

Place = str | os.PathLike[str]

MAX_THREADS, THREADED_PIXELS = 8, 500_000
"""Smaller images take mostly Python's own time, which threads only lengthen."""

_ORIGINS, _SPLIT = "exports", "split"
_USE_MASKS = {*DataSets.NEED_MASKS, "labelme", "video"}
_NEED_ENTRIES = {"coco", "labelme", "deeplabcut", "csv"}
"""The formats that hold more of an object than `read_coco` gives."""

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Exported:
    """What `export` did.

    Attributes:
        paths: The folder or file of each format.
        skipped: Images that could not be read, and are left out of the data sets.
        set_aside: Earlier exports that had been edited, under their new names.
        train, val: The names of the images on each side, if a format is split.
        warnings: What to know before training on the data sets.
    """

    paths: dict[str, Path]
    skipped: list[UnreadableFile]
    set_aside: list[Path]
    train: list[str] = field(default_factory=list)
    val: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Input:
    """Where a run's input is now, and the digest that each of its files had in the run."""

    location: str
    digests: Mapping[str, str]

    @classmethod
    def of(
        cls, origin: Path, record: Mapping[str, Any], given: Place | None, needed: bool
    ) -> "_Input | None":
        given = given or record.get("input")
        source = locations.absolute(given) if given else ""
        if locations.is_url(source) or os.path.exists(source):
            return cls(source, record.get("digests") or {})
        if needed:
            missing = f"{source} is not there" if source else f"{origin} does not record its input"
            raise InputError(f"{missing}. Say where the input is with --input.")
        return None

    @cached_property
    def _is_file(self) -> bool:
        return locations.is_file(self.location)

    def content(self, name: str) -> bytes:
        """The bytes of an image or a graph, which must be those that were labelled."""
        path = self.location if self._is_file else f"{self.location}/{name}"
        content = read_file(path, MAX_FILE_BYTES)
        if name in self.digests and content_digest([content]) != self.digests[name]:
            raise changed(name)
        return content

    def signatures(self, images: Sequence[LabelledImage]) -> list[Array | None]:
        """What these images' near-duplicates are found by, or None for one that cannot be read."""

        def signature(image: LabelledImage) -> Array | None:
            try:
                return image_signature(self.content(image.name), image.name, image.size)
            except InputError:  # If the export needs this image, it will say so.
                return None

        return self.map(signature, images)

    def map(
        self, function: Callable[[LabelledImage], _Value], images: Sequence[LabelledImage]
    ) -> list[_Value]:
        """Importing Dask for this would take longer than a small export."""
        pixels = sum(image.size[0] * image.size[1] for image in images)
        if pixels <= THREADED_PIXELS * len(images) and not locations.is_url(self.location):
            return [*map(function, images)]
        with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
            return [*pool.map(function, images)]

    def frames(self, labels: Labels, max_side: int | None) -> Iterator[tuple[str, Picture]]:
        """The labelled frames of a video, which must be the one that was labelled."""
        if not self._is_file:
            raise InputError(f"These results are of a video, but {self.location} is not a file.")
        if self.digests and File.of(self.location).digest not in self.digests.values():
            raise changed(locations.file_name(self.location))
        names = {image.frame: image.name for image in labels.images if image.frame is not None}
        with locations.open_file(self.location) as file:
            video = scan_video(file, self.location)
            for number, picture in read_frames(file, video, names, max_side):
                yield names[number], picture


def export(
    results: Place,
    formats: str | Iterable[str],
    output: Place | None = None,
    *,
    split: float = 0.2,
    parts: bool = False,
    min_score: float = 0.0,
    images: bool = True,
    input: Place | None = None,
) -> Exported:
    """Write what `mine` or `detect` left in the folder `results` in other formats.

    Args:
        formats: Any of yolo, yolo-pose, yolo-seg, yolo-obb, coco, png, voc, labelme, deeplabcut,
            crops, csv, graphml and video.
        output: The folder to write to, by default `results`.
        split: The share of the images that is for validation.
        parts: Whether the mined parts become points, after the user's own.
        min_score: Objects that score less are left out.
        images: Whether data sets get copies of their images.
        input: The images or the video, if they have moved since the run.
    """
    targets = _targets([formats] if isinstance(formats, str) else formats)
    if not 0 <= min_score <= 1:
        raise InputError(f"The least score must be from 0 to 1, not {min_score}.")
    if not 0 <= split < 1:
        raise InputError(f"The split is a share, such as 0.2, from 0 to under 1, and not {split}.")
    origin = Path(locations.absolute(results))
    with Outputs(origin).reading():
        (content, file), record = _read_detections(origin), load_record(origin)
        pattern = _pattern(origin) if "graphml" in targets else None
    labels, document = read_coco(content, file, masks=bool(targets.keys() & _USE_MASKS)), None
    if targets.keys() & _NEED_ENTRIES:
        labels = with_entries(labels, document := read_json(content, file))
    sets = [name for name in targets if name in DataSets.FORMATS]
    _check_formats(labels, sets, "video" in targets, origin)
    labels = labels.where(lambda one: one.score >= min_score) if min_score else labels
    labels = with_parts(labels) if parts else labels
    needs_pixels = "crops" in sets or (images and bool(sets))
    needs_input = (
        needs_pixels or "video" in targets or (labels.kind == "graph" and "csv" in targets)
    )
    source = _Input.of(origin, record, input, needs_input)

    outputs, skipped, changes = Outputs(origin if output is None else output), [], Changes()
    outputs.check_free(targets.values())
    sides, is_split = Split(), bool(DataSets.SPLIT.intersection(sets))
    with outputs.staging(changes) as folder:
        changes.notes[_ORIGINS] = _origins(outputs, targets.values(), origin, record)
        if pattern:
            (folder / targets["graphml"]).write_bytes(pattern)
        if "csv" in targets:
            (folder / targets["csv"]).write_bytes(_table(labels, source))
        if source and "video" in targets:
            with open(folder / targets["video"], "wb") as video:
                write_overlay(video, labels, source.frames(labels, WORKING_SIDE))
        if is_split and split and labels.images:
            digests, signatures = record.get("digests") or {}, source.signatures if source else None
            sides = split_labels(labels, split, digests, signatures, outputs.recall(_SPLIT))
            changes.notes[_SPLIT] = sides.memory
        if sets:
            writer = DataSets(folder, labels, sets, images, sides.val, document)
            skipped = _fill(writer, labels, source if needs_pixels else None)
            writer.finish()
    for path in filter(Path.is_dir, outputs.set_aside):
        (path / EXPORT_MARKER).touch()
    paths = {name: outputs.folder / target for name, target in targets.items()}
    lost = {error.file for error in skipped}
    names = [image.name for image in labels.images if is_split and image.name not in lost]
    train, val = ([name for name in names if (name in sides.val) == side] for side in (False, True))
    warnings = sides.warnings + _warnings(labels, sets)
    return Exported(paths, skipped, outputs.set_aside, train, val, warnings)


def load_labels(results: Place) -> Labels:
    """The detections in an output folder."""
    return read_coco(*_read_detections(results))


def _read_detections(results: Place) -> tuple[bytes, str]:
    path = Path(locations.absolute(results), "detections.json")
    with Outputs(results).reading():
        if not path.is_file():
            advice = "Give the folder of a mine or detect."
            raise InputError(f"{results} has no detections.json. {advice}")
        return read_file(path, limit=16 << 30), str(path)


def load_record(results: Place) -> dict[str, Any]:
    """The `run.json` of an output folder, or nothing."""
    path = Path(locations.absolute(results), "run.json")
    with Outputs(results).reading():
        record = read_json(read_file(path), str(path)) if path.is_file() else None
    return record if isinstance(record, dict) else {}


def _targets(formats: Iterable[str]) -> dict[str, str]:
    names = [name for words in formats for name in words.lower().replace(",", " ").split()]
    for name in names or [""]:
        if name not in TARGETS:
            raise InputError(f"Choose formats from {', '.join(TARGETS)}, not {name!r}.")
    return {name: TARGETS[name] for name in names}


def _check_formats(labels: Labels, sets: list[str], overlay: bool, origin: Path) -> None:
    if overlay and labels.kind != "frame":
        raise InputError(f"The results in {origin} are not of a video, so there is no overlay.")
    if sets and labels.kind == "graph":
        raise InputError(f"The results in {origin} are of graphs. Export them as csv or graphml.")
    for image in labels.images:
        if any(one.mask and one.mask.size != image.size for one in image.detections):
            reason = f"a mask on {printable(image.name)} does not have the image's size"
            raise UnreadableFile(str(origin / "detections.json"), reason)
    if masked := [name for name in sets if name in DataSets.NEED_MASKS]:
        found = [one for image in labels.images for one in image.detections]
        found = [one for one in found if one.source == "model"] or found
        if found and not any(one.mask for one in found):
            raise InputError(
                f"The {masked[0]} export needs masks, and the objects found in {origin} have none. "
                "Run mine or detect again with --segment."
            )
    if "deeplabcut" in sets and not any(one.keypoint_names for one in labels.categories):
        raise InputError(f"The results in {origin} have no points. Mark some, as with --points.")


def _warnings(labels: Labels, sets: list[str]) -> list[str]:
    warnings = []
    if any(name in DataSets.NEED_MASKS for name in sets) and (
        count := sum(not one.mask for image in labels.images for one in image.detections)
    ):
        warnings.append(f"Objects with no mask, which are exported as their boxes: {count:,}")
    if "yolo-pose" in sets and not pose_layout(labels.categories)[1]:
        warnings.append(
            "The points' names do not all say what they are in a mirror, as left_ear and right_ear "
            "do. data.yaml has no flip_idx, so Ultralytics will not flip images."
        )
    return warnings


def _origins(
    outputs: Outputs, targets: Iterable[str], origin: Path, record: Mapping[str, Any]
) -> dict[str, Any]:
    """The run that each export in the folder will be of. Another run's is not replaced.

    A folder's own results are one run. Any other is known by its folder and its input.
    """
    run, origins = (
        f"the run in {origin.resolve()}, on {record.get('input')}",
        outputs.recall(_ORIGINS),
    )
    if origin.resolve() == outputs.folder.resolve():
        run = "the results beside it"
    for target in targets:
        if origins.get(target, run) != run and (outputs.folder / target).exists():
            raise InputError(
                f"{outputs.folder / target} is an export of {origins[target]}, so it will not be "
                "replaced. Delete it, or choose another folder with -o."
            )
        origins[target] = run
    return origins


def _table(labels: Labels, source: _Input | None) -> bytes:
    if source is None or labels.kind != "graph":
        return write_detection_table(labels)
    return write_node_table(labels, lambda name: node_ids(source.content(name), name))


def _pattern(origin: Path) -> bytes:
    from partgraph.data.store.models import load_model

    if not (origin / "model.zarr").exists():
        raise InputError(f"{origin} has no model.zarr. Export graphml from the folder of a mine.")
    classes = load_model(origin / "model.zarr").classes
    return pattern_graphml([(p.pattern, p.layout) for one in classes for p in one.prototypes])


def _fill(writer: DataSets, labels: Labels, source: _Input | None) -> list[UnreadableFile]:
    """Add every image to the data sets. Returns those that could not be read."""
    if source is None or labels.kind == "frame":
        blanks = ((image.name, None) for image in labels.images)
        for name, frame in blanks if source is None else source.frames(labels, None):
            writer.add(name, frame)
        return []

    def add(image: LabelledImage) -> UnreadableFile | None:
        try:
            writer.add(image.name, source.content(image.name), image.name in source.digests)
        except UnreadableFile as error:
            return UnreadableFile(image.name, error.reason)
        return None

    skipped = list(filter(None, source.map(add, labels.images)))
    if skipped and len(skipped) == len(labels.images):
        where = f"{source.location} ({skipped[0]})"
        raise InputError(f"No image could be read from {where}. Give --input.")
    return skipped
