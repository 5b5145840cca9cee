"""Which annotation files a path stands for, and the reader of each one's format."""

import functools
import os
import posixpath
import re
from collections.abc import Callable, Collection, Mapping

from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations import label_studio, yolo_sets
from partgraph.data.annotations.coco import coco_annotations
from partgraph.data.annotations.cvat import cvat_annotations
from partgraph.data.annotations.deeplabcut import deeplabcut_annotations, is_deeplabcut
from partgraph.data.annotations.labelme import labelme_annotations
from partgraph.data.annotations.marked import ImageAnnotations
from partgraph.data.annotations.table import table_annotations
from partgraph.data.annotations.voc import voc_annotations
from partgraph.data.annotations.yolo import yolo_annotations
from partgraph.data.files import locations
from partgraph.data.files.names import IMAGE_SUFFIXES, base_name, has_suffix, printable, stem
from partgraph.data.files.text import read_file, read_json, read_xml
from partgraph.data.store.outputs import EXPORT_MARKER, STATE, Outputs, original_name

_FORMATS = "COCO, LabelMe or Label Studio .json, VOC or CVAT .xml, YOLO .txt or .yaml, or .csv"

Describe = Callable[[str], yolo_sets.Description]
"""Gives the description of the YOLO labels in a folder."""


def read_source(path: str, may_name: Callable[[Collection[str]], bool]) -> list[ImageAnnotations]:
    """All that a file says, or the files in a folder, or those that a YOLO set's YAML leads to.

    Args:
        may_name: Whether any of these paths could be an image of the input. Among many files, a
            YOLO label is opened only then.
    """
    describe: Describe = functools.cache(lambda folder: yolo_sets.find_description(folder, path))
    if path.lower().endswith(".zip") and locations.is_file(path):
        raise UnreadableFile(path, "this is an archive; unpack it, and give the folder")
    if path.lower().endswith((".yaml", ".yml")):
        description = yolo_sets.read_description(path)
        files = yolo_sets.label_files(path, description) or _files_in(posixpath.dirname(path))
        labels = {file: files[file] for file in files if file.lower().endswith(".txt")}
        if not (entries := _read_files(labels, may_name, lambda folder: description)):
            splits = [posixpath.join(description.root, split) for split in description.splits]
            where = f"the labels of {printable(', '.join(splits))} are" if splits else "labels are"
            raise UnreadableFile(path, f"{where} not there; check its path, train and val")
        return entries
    if not locations.is_file(path) and (files := _files_in(path)):
        return _of_one_format(_read_files(files, may_name, describe), path)
    if os.path.isdir(path):
        raise UnreadableFile(path, "the folder has no annotation files")
    if (read := _read_file(path, describe)) is None:
        raise UnreadableFile(path, f"this is not an annotation file ({_FORMATS})")
    return read


def _files_in(folder: str) -> dict[str, bool]:
    """Whether each file has content. Results and exports of ours in the folder are left out."""
    sizes = locations.list_files(folder)
    outputs = {name.partition(f"{STATE}/")[0] for name in sizes if f"{STATE}/" in name}
    results = {at + name for at in outputs for name in Outputs(f"{folder}/{at}").owned()}
    results |= {posixpath.dirname(name) for name in sizes if base_name(name) == EXPORT_MARKER}

    def ours(name: str) -> bool:
        listed = name in results or original_name(name) in results
        return bool(name) and (listed or ours(posixpath.dirname(name)))

    suffixes = {".txt", ".json", ".xml", ".csv", *IMAGE_SUFFIXES}
    kept = (name for name in sizes if has_suffix(name, suffixes) and not ours(name))
    return {f"{folder}/{name}": sizes[name] > 0 for name in kept}


def _read_files(
    files: Mapping[str, bool], may_name: Callable[[Collection[str]], bool], describe: Describe
) -> list[ImageAnnotations]:
    images = {stem(file) for file in files if has_suffix(base_name(file), IMAGE_SUFFIXES)}
    entries = []
    for file, has_content in files.items():
        name = base_name(file)
        if has_suffix(name, {".json", ".xml"}) or re.fullmatch(r"CollectedData.*\.csv", name):
            entries += _read_file(file, describe) or []
        elif has_suffix(name, {".txt"}) and "/ImageSets/" not in file:
            if name in yolo_sets.DESCRIPTIONS and describe(posixpath.dirname(file)).classes:
                continue
            paths = yolo_sets.image_paths(file)
            if may_name(paths):
                entries += _read_file(file, describe) or []
            elif yolo_sets.in_label_folder(file) or stem(file) in images:
                unread = ["labels"] if has_content else []
                entries.append(ImageAnnotations("YOLO", file, paths, (), left_out=unread))
    return entries


def _of_one_format(entries: list[ImageAnnotations], folder: str) -> list[ImageAnnotations]:
    if not entries:
        raise UnreadableFile(folder, "the folder has no annotation files for the input's images")
    marking = (said for said in entries if said.objects or said.rejected or said.complete)
    formats = {said.format: base_name(said.file) for said in marking}
    if len(formats) > 1:
        listed = " and ".join(f"{name} ({file})" for name, file in formats.items())
        raise UnreadableFile(folder, f"the folder mixes {listed}; give the files of one format")
    return [said for said in entries if not formats or said.format in formats]


def _read_file(path: str, describe: Describe) -> list[ImageAnnotations] | None:
    content, suffix = read_file(path), os.path.splitext(locations.file_name(path))[1].lower()
    if suffix == ".txt":
        return [yolo_annotations(content, path, describe(posixpath.dirname(path)))]
    if suffix in (".csv", ".tsv"):
        read = deeplabcut_annotations if is_deeplabcut(content, path) else table_annotations
        return read(content, path)
    if suffix == ".xml":
        root = read_xml(content, path)
        if root.tag == "annotations":
            return cvat_annotations(root, path)
        return [voc_annotations(root, path)] if root.tag == "annotation" else None
    document = read_json(content, path) if suffix == ".json" else None
    if isinstance(document, list) and label_studio.is_export(document):
        return label_studio.label_studio_annotations(document, path)
    if isinstance(document, dict) and "shapes" in document:
        return [labelme_annotations(document, path)]
    if isinstance(document, dict) and document.keys() & {"annotations", "images"}:
        return coco_annotations(document, path)
    return None
