"""Marks from annotation files and earlier runs, taken into the page."""

import contextlib
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np

from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.data.annotations import reading
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.masks import write_segmentation
from partgraph.data.inputs.listing import Inputs
from partgraph.data.store.archive import digest
from partgraph.pipeline.jobs.marks import Examples, SizeOf, gather_examples
from partgraph.pipeline.jobs.mining import MineJob
from partgraph.pipeline.picker.edits import MarkedImage, MarkSet, Shape, key_of

_MARKING = "template", "box", "points", "examples", "annotation", "category", "point_names"


@contextlib.contextmanager
def warnings_to(notes: list[str]) -> Iterator[None]:
    """Add to `notes` what the readers say of the marks that they pass over."""
    log, handler = logging.getLogger(reading.__name__), BufferingHandler(sys.maxsize)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        notes += dict.fromkeys(record.getMessage() for record in handler.buffer)


def marks_in_files(inputs: Inputs, files: Sequence[str]) -> AnnotationSet:
    """What `mine --annotation` would read, by the images' names."""
    return _by_name(gather_examples(inputs, inputs.source, (), files))


def marks_of_run(inputs: Inputs, settings: Mapping[str, Any], labels: Labels) -> AnnotationSet:
    """All that a run was told, on its command line and in its files, by the images' names."""
    told = {name: settings[name] for name in _MARKING if settings.get(name) is not None}
    marks = _by_name(MineJob.of(input=inputs.source, **told).examples_in(inputs))
    # From the results, since the files may have gained images that --complete never covered.
    whole = [one.image for one in marks_in_labels(labels).objects if settings.get("complete")]
    return replace(marks, complete=(*marks.complete, *whole))


def marks_in_labels(labels: Labels) -> AnnotationSet:
    """The user's objects among a run's results."""
    objects = [
        Annotation(
            image.name,
            one.box,
            np.where(one.points[:, 2:] > 0, one.points[:, :2], np.nan),
            category=one.category,
            point_names=labels.category_of(one).point_names,
            mask=one.mask,
        )
        for image in labels.images
        for one in image.detections
        if one.source == "user"
    ]
    return AnnotationSet(tuple(objects))


def with_imported(marks: MarkSet, others: AnnotationSet, size_of: SizeOf) -> MarkSet:
    """`marks`, and those of `others` that it neither has nor once had."""
    marks, added = marks.copy(), set()
    known = marks.imported | {
        _identity(name, shape.rejected, shape.box or shape.points.values())
        for name, image in marks.images.items()
        for shape in image.shapes.values()
    }

    def image_of(name: str) -> MarkedImage:
        return marks.images.setdefault(name, MarkedImage(size_of(name)))

    for rejected, group in ((False, others.objects), (True, others.rejected)):
        for one in group:
            identity = _identity(one.image, rejected, one.box or _placed(one).values())
            if identity not in known:
                shapes = image_of(one.image).shapes
                shapes[f"{identity}-{len(shapes)}"] = _shape(one, rejected, marks)
                added.add(identity)
            if one.mask and (outlined := digest(identity, "mask")[:16]) not in known:
                _add_mask(marks.images.get(one.image), one, identity)
                added.add(outlined)
    for name in others.complete:
        if (identity := digest(name, "complete")[:16]) not in known and not image_of(name).complete:
            marks.images[name] = replace(image_of(name), complete=True)
            added.add(identity)
    marks.imported |= added
    marks.check_count()
    return marks


def _add_mask(image: MarkedImage | None, one: Annotation, identity: str) -> None:
    """Give a mark's mask to the same box, if that came earlier without one."""
    shapes = image.shapes if image else {}
    for key, shape in shapes.items():
        if not shape.mask and _identity(one.image, shape.rejected, shape.box or ()) == identity:
            shapes[key] = shape.model_copy(update={"mask": write_segmentation(one.mask)})
            return


def _by_name(examples: Examples) -> AnnotationSet:
    names, marks = {item.digest: item.name for item in examples.items[::-1]}, examples.annotations
    return AnnotationSet(
        tuple(replace(one, image=names[one.image]) for one in marks.objects),
        tuple(replace(one, image=names[one.image]) for one in marks.rejected),
        tuple(names[image] for image in marks.complete),
    )


def _identity(image: str, rejected: bool, place: Iterable[Any]) -> str:
    numbers = " ".join(f"{value:.2f}" for value in np.ravel(list(place)))
    return str(digest(image, rejected, numbers))[:16]


def _placed(one: Annotation) -> dict[str, tuple[float, float]]:
    rows = [] if one.points is None else one.points.tolist()
    return {n: (x, y) for n, (x, y) in zip(one.point_names, rows, strict=True) if not np.isnan(x)}


def _shape(one: Annotation, rejected: bool, marks: MarkSet) -> Shape:
    category = marks.class_key(one.category, one.point_names) if one.category else None
    names = {} if category is None else marks.classes[category].points
    return Shape(
        category=category,
        box=one.box,
        points={key_of(name, names): place for name, place in _placed(one).items()},
        mask=write_segmentation(one.mask) or None,
        rejected=rejected,
    )
