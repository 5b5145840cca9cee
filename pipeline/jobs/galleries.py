"""From a gallery as the user gives it to the tasks that index it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from partgraph.core import shape
from partgraph.core.errors import InputError
from partgraph.core.shape.views import View
from partgraph.data.files import locations
from partgraph.data.files.text import read_file
from partgraph.data.inputs import images
from partgraph.data.inputs.gallery import named_views, published_mask, read_views
from partgraph.data.inputs.listing import Inputs
from partgraph.data.recognition.shapes import Shape
from partgraph.data.store.archive import digest
from partgraph.pipeline.engine.artifacts import Compute, PerItem, require_readable
from partgraph.pipeline.engine.flow import Run
from partgraph.stages.index import Index
from partgraph.stages.shapes import MaskedPicture, extract_view

EXTRACTION = {"version": shape.VERSION, "decoder": images.VERSION}
"""What every blob graph's key depends on."""


def _check_bands(weights: tuple[float, ...]) -> tuple[float, ...]:
    if len(weights) != 4 or min(weights) < 0 or not any(weights):
        raise ValueError("it needs four weights, none negative, for intensity, red, green and blue")
    return weights


BandWeights = Annotated[tuple[float, ...], AfterValidator(_check_bands)]


@dataclass(frozen=True)
class Gallery:
    """A planned gallery. `unlisted` counts the images that its labels leave out."""

    inputs: Inputs
    views: list[View]
    unlisted: int
    index: Compute[Index]


def plan_gallery(
    run: Run, source: Any, labels: Any, masks: Any, band_weights: tuple[float, ...]
) -> Gallery:
    """Wire the `extract` and `index` tasks."""
    inputs, masks = _unpack(scan_images(run, source, masks), masks)
    names = sorted([*inputs.names, *inputs.skipped])
    if labels is None and isinstance(source, str) and locations.is_file(f"{source}/labels.csv"):
        labels = f"{source}/labels.csv"
    if isinstance(labels, str):
        views = read_views(read_file(labels), labels, names)
    else:
        views = named_views(names) if labels is None else _given_views(labels, inputs)
    inputs = with_masks(inputs.only(view.file for view in views), masks)
    extract = partial(extract_view, band_weights)
    uses = {**EXTRACTION, "band_weights": band_weights, "role": "view"}
    shapes: PerItem[Shape] = PerItem(run, "extract", Shape, inputs, extract, uses)

    def build() -> Index:
        require_readable(shapes)
        return Index.of(views, shapes.values(), band_weights)

    uses = {"graphs": shapes, "labels": views, "names": inputs.fingerprint}
    return Gallery(
        inputs, views, len(names) - len(views), Compute(run, "index", Index, build, uses)
    )


def scan_images(run: Run, source: Any, masks: Any, kinds: Sequence[str] = ("image",)) -> Inputs:
    """List a folder, a file, or images in memory, which are joined to any masks in memory."""
    if isinstance(source, str) and not isinstance(masks, str | None):
        raise InputError("For images in a folder, masks must be a folder too.")
    if is_one_image(source):
        source, masks = [source], None if masks is None else [masks]
    if not isinstance(masks, str | None):
        named, found = _by_name(source), _by_name(masks)
        if named.keys() != found.keys():
            raise InputError("There must be one mask for each image, in its place or by its name.")
        source = {name: MaskedPicture.of_both(named[name], found[name]) for name in named}
    return run.scan(source, kinds, exclude=[masks])


def with_masks(inputs: Inputs, masks: Any) -> Inputs:
    """Attach the files of a mask folder, if there is one."""
    return inputs.paired("mask", masks) if isinstance(masks, str) else inputs


def is_one_image(source: Any) -> bool:
    """Whether `source` is one array or Pillow image, and not several."""
    if isinstance(source, np.ndarray):
        return source.ndim < 3 or (source.ndim == 3 and source.shape[2] <= 4)
    return hasattr(source, "getbands")


def _by_name(things: Any) -> dict[str, Any]:
    pairs = things.items() if isinstance(things, Mapping) else enumerate(things)
    return {str(name): thing for name, thing in pairs}


def _unpack(inputs: Inputs, masks: Any) -> tuple[Inputs, Any]:
    """See through a data set's layout: `images` beside `masks`, or ETH-80's `maps`."""
    folders = {name.partition("/")[0] for name in inputs.names}
    if inputs.source and "images" in folders and folders <= {"images", "masks"}:
        if "masks" in folders and masks is None:
            masks = f"{inputs.source}/masks"
        inner = [item for item in inputs.items if item.name.startswith("images/")]
        items = tuple(replace(item, name=item.name.removeprefix("images/")) for item in inner)
        skipped = {n.removeprefix("images/"): why for n, why in inputs.skipped.items()}
        return replace(inputs, items=items, skipped=skipped), masks
    files = {item.name: item.file for item in inputs.items}
    maps = {published_mask(name) for name in files} & files.keys()
    kept = [item for item in inputs.items if item.name not in maps]
    for position, item in enumerate(kept):
        if masks is None and (file := files.get(published_mask(item.name))):
            joint = digest(item.digest, file.digest)
            kept[position] = replace(item, digest=joint, companions={"mask": file})
    return replace(inputs, items=tuple(kept)), masks


def _given_views(labels: Mapping[Any, Any] | Sequence[Any], inputs: Inputs) -> list[View]:
    """From Python: an object's name, or a `View`, for each image in order or by its name."""
    if not isinstance(labels, Mapping):
        if len(labels) != len(inputs.items):
            raise InputError(f"There are {len(labels)} labels for {len(inputs.items)} images.")
        labels = dict(zip(inputs.names, labels, strict=True))
    views = []
    for name, label in labels.items():
        file = inputs.named(os.fspath(name) if isinstance(name, os.PathLike) else str(name)).name
        view = label if isinstance(label, View) else View(file, str(label), str(label))
        views.append(replace(view, file=file))
    return views
