"""The results in an output folder, written again for other tools."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.data.annotations.coco import read_coco
from partgraph.data.annotations.exports import DataSets, with_parts, write_overlay
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.table import write_detection_table, write_node_table
from partgraph.data.files import locations
from partgraph.data.files.text import read_file, read_json
from partgraph.data.inputs.graphs import node_ids, pattern_graphml
from partgraph.data.inputs.images import MAX_FILE_BYTES, WORKING_SIDE
from partgraph.data.inputs.video import read_frames, scan_video
from partgraph.data.store.outputs import Outputs

TARGETS = {name: name for name in DataSets.FORMATS} | {
    "csv": "detections.csv",
    "graphml": "pattern.graphml",
    "video": "overlay.mp4",
}
"""The folder or file that each format becomes."""

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Exported:
    """What `export` did.

    Attributes:
        paths: The folder or file of each format.
        skipped: Images that could not be read, and are left out of the data sets.
        set_aside: Earlier exports that had been edited, under their new names.
    """

    paths: dict[str, Path]
    skipped: list[UnreadableFile]
    set_aside: list[Path]


def export(
    results: Place,
    formats: str | Iterable[str],
    output: Place | None = None,
    *,
    parts: bool = False,
    min_score: float = 0.0,
    images: bool = True,
    input: Place | None = None,
) -> Exported:
    """Write what `mine` or `detect` left in the folder `results` in other formats.

    Args:
        formats: Any of yolo, yolo-pose, labelme, voc, csv, crops, graphml and video.
        output: The folder to write to, by default `results`.
        parts: Whether the mined parts become points, after the user's own.
        min_score: Objects that score less are left out.
        images: Whether data sets get copies of their images.
        input: The images or the video, if they have moved since the run.
    """
    targets = _targets([formats] if isinstance(formats, str) else formats)
    if not 0 <= min_score <= 1:
        raise InputError(f"The least score must be from 0 to 1, not {min_score}.")
    origin = Path(locations.absolute(results))
    labels = load_labels(origin).where(lambda one: one.score >= min_score)
    labels = with_parts(labels) if parts else labels
    sets = [name for name in targets if name in DataSets.FORMATS]
    _check_formats(labels, sets, "video" in targets, origin)
    needs_pixels = "crops" in sets or (images and bool(sets))
    source = _source(origin, input) if needs_pixels or "video" in targets else ""

    outputs, skipped = Outputs(origin if output is None else output), []
    outputs.check_free(targets.values())
    with outputs.staging() as folder:
        if "graphml" in targets:
            (folder / targets["graphml"]).write_bytes(_pattern(origin))
        if "csv" in targets:
            (folder / targets["csv"]).write_bytes(_table(labels, origin, input))
        if "video" in targets:
            with open(folder / targets["video"], "wb") as file:
                write_overlay(file, labels, _frames(source, labels, WORKING_SIDE))
        if sets:
            writer = DataSets(folder, labels, sets, images)
            skipped = _fill(writer, labels, source if needs_pixels else None)
    paths = {name: outputs.folder / target for name, target in targets.items()}
    return Exported(paths, skipped, outputs.set_aside)


def load_labels(results: Place) -> Labels:
    """The detections in an output folder."""
    path = Path(locations.absolute(results), "detections.json")
    if not path.is_file():
        raise InputError(f"{results} has no detections.json. Give the folder of a mine or detect.")
    return read_coco(read_file(path, limit=16 << 30), str(path))


def load_record(results: Place) -> dict[str, Any]:
    """The `run.json` of an output folder, or nothing."""
    path = Path(locations.absolute(results), "run.json")
    record = read_json(read_file(path), str(path)) if path.is_file() else None
    return record if isinstance(record, dict) else {}


def _targets(formats: Iterable[str]) -> dict[str, str]:
    names = [name for words in formats for name in words.lower().replace(",", " ").split()]
    for name in names or [""]:
        if name not in TARGETS:
            note = " detections.json is COCO already." if name == "coco" else ""
            raise InputError(f"Choose formats from {', '.join(TARGETS)}, not {name!r}.{note}")
    return {name: TARGETS[name] for name in names}


def _check_formats(labels: Labels, sets: list[str], overlay: bool, origin: Path) -> None:
    if overlay and labels.kind != "frame":
        raise InputError(f"The results in {origin} are not of a video, so there is no overlay.")
    if sets and labels.kind == "graph":
        raise InputError(f"The results in {origin} are of graphs. Export them as csv or graphml.")


def _source(origin: Path, given: Place | None) -> str:
    given = given or load_record(origin).get("input")
    source = locations.absolute(given) if given else ""
    if not (locations.is_url(source) or os.path.exists(source)):
        missing = f"{source} is not there" if source else f"{origin} does not record its input"
        raise InputError(f"{missing}. Say where the input is with --input.")
    return source


def _table(labels: Labels, origin: Path, given: Place | None) -> bytes:
    if labels.kind != "graph":
        return write_detection_table(labels)
    source = _source(origin, given)
    return write_node_table(labels, lambda name: node_ids(_content(source, name), name))


def _content(source: str, name: str) -> bytes:
    return read_file(source if locations.is_file(source) else f"{source}/{name}", MAX_FILE_BYTES)


def _pattern(origin: Path) -> bytes:
    from partgraph.data.store.models import load_model

    if not (origin / "model.zarr").exists():
        raise InputError(f"{origin} has no model.zarr. Export graphml from the folder of a mine.")
    classes = load_model(origin / "model.zarr").classes
    return pattern_graphml([(p.pattern, p.layout) for one in classes for p in one.prototypes])


def _frames(source: str, labels: Labels, max_side: int | None) -> Iterator[tuple[str, Picture]]:
    if not locations.is_file(source):
        raise InputError(f"These results are of a video, but {source} is not a file.")
    names = {image.frame: image.name for image in labels.images if image.frame is not None}
    with locations.open_file(source) as file:
        for number, picture in read_frames(file, scan_video(file, source), names, max_side):
            yield names[number], picture


def _fill(writer: DataSets, labels: Labels, source: str | None) -> list[UnreadableFile]:
    """Add every image to the data sets. Returns those that could not be read."""
    if source is None or labels.kind == "frame":
        blanks = ((image.name, None) for image in labels.images)
        for name, frame in blanks if source is None else _frames(source, labels, None):
            writer.add(name, frame)
        return []
    skipped = []
    for image in labels.images:
        try:
            writer.add(image.name, _content(source, image.name))
        except UnreadableFile as error:
            skipped.append(UnreadableFile(image.name, error.reason))
    if skipped and len(skipped) == len(labels.images):
        raise InputError(f"No image could be read from {source} ({skipped[0]}). Give --input.")
    return skipped
