"""The marks of the page, and the edits that change them.

Classes, points and marks go by keys that never change. An edit sets the value under a key, so the
edits of two tabs merge, and undoing is one more edit.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from pydantic import Field

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Box
from partgraph.core.errors import InputError
from partgraph.data.annotations.marked import tidy
from partgraph.data.annotations.masks import read_segmentation
from partgraph.data.annotations.reading import MAX_EXAMPLES
from partgraph.pipeline.jobs.marks import SizeOf, check_inside, sized_mask

MIN_POINTS = 3
"""Fewer points with no box fix no object."""


class _Data(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Shape(_Data):
    """One marked object, or one rejected box.

    Attributes:
        category: A class's key. A rejected box with none is no object at all.
        points: Those that are placed, by their keys.
        mask: COCO's `segmentation`.
    """

    category: str | None = None
    box: Box | None = None
    points: dict[str, tuple[float, float]] = Field(default_factory=dict)
    mask: list[Any] | dict[str, Any] | None = None
    rejected: bool = False


class SetClass(_Data):
    """Add, rename or, with no value, remove a class."""

    kind: Literal["class"]
    key: str
    value: str | None


class SetPoint(_Data):
    """Add, rename or, with no value, remove one of a class's points."""

    kind: Literal["point"]
    category: str
    key: str
    value: str | None


class SetShape(_Data):
    """Add, change or, with no value, remove a shape."""

    kind: Literal["shape"]
    image: str
    key: str
    value: Shape | None


class SetComplete(_Data):
    """Say whether all the objects in an image are marked."""

    kind: Literal["complete"]
    image: str
    value: bool


Change = Annotated[SetClass | SetPoint | SetShape | SetComplete, Field(discriminator="kind")]


class Edit(_Data):
    """One action of the user's, which is saved whole or not at all."""

    id: str
    changes: list[Change]


@dataclass(frozen=True)
class MarkedClass:
    """A class's name, and the names of its points by their keys."""

    name: str
    points: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class MarkedImage:
    """What is said of one image."""

    size: tuple[int, int]
    shapes: dict[str, Shape] = field(default_factory=dict)
    complete: bool = False


@dataclass
class MarkSet:
    """All that the user has said.

    Attributes:
        classes: By their keys.
        images: By their names; only those of which something is said.
        imported: A digest of each mark that came from elsewhere, so that none comes twice, even
            after the user has changed it.
    """

    classes: dict[str, MarkedClass] = field(default_factory=dict)
    images: dict[str, MarkedImage] = field(default_factory=dict)
    imported: frozenset[str] = frozenset()

    def shapes(self) -> Iterator[Shape]:
        """Those of every image."""
        return (shape for image in self.images.values() for shape in image.shapes.values())

    def copy(self) -> "MarkSet":
        """One that can be changed without changing this."""
        images = {name: replace(one, shapes=dict(one.shapes)) for name, one in self.images.items()}
        return MarkSet(dict(self.classes), images, self.imported)

    def class_key(self, name: str, point_names: Iterable[str] = ()) -> str:
        """The key of the class that has or once had this name. What it lacks is added."""
        key = key_of(name, {key: one.name for key, one in self.classes.items()})
        known = self.classes.get(key, MarkedClass(name))
        points = {key_of(point, known.points): point for point in point_names}
        new = {point: text for point, text in points.items() if point not in known.points}
        self.classes[key] = replace(known, points=known.points | new)
        return key

    def edited(self, changes: Sequence[Change], size_of: SizeOf) -> "MarkSet":
        """The marks after these changes.

        Raises:
            InputError: If `mine` would refuse them.
        """
        marks = self.copy()
        for change in changes:
            if isinstance(change, SetClass):
                marks._set_class(change)
            elif isinstance(change, SetPoint):
                marks._set_point(change)
            else:
                marks._set_on_image(change, size_of(change.image))
        marks.check_count()
        return marks

    def check_count(self) -> None:
        """Refuse more marks than `mine` takes."""
        if sum(len(image.shapes) for image in self.images.values()) > MAX_EXAMPLES:
            raise InputError(f"Mining takes at most {MAX_EXAMPLES:,} marks and rejected boxes.")

    def _set_class(self, change: SetClass) -> None:
        known = self.classes.get(change.key, MarkedClass(""))
        if change.value is not None:
            taken = [one.name for key, one in self.classes.items() if key != change.key]
            self.classes[change.key] = replace(known, name=_new_name(change.value, taken))
        elif any(shape.category == change.key for shape in self.shapes()):
            raise InputError(f"The class {known.name} still has marks.")
        else:
            self.classes.pop(change.key, None)

    def _set_point(self, change: SetPoint) -> None:
        known = self._class(change.category)
        others = {key: name for key, name in known.points.items() if key != change.key}
        if change.value is not None:
            points = known.points | {change.key: _new_name(change.value, others.values())}
        elif any(s.category == change.category and change.key in s.points for s in self.shapes()):
            raise InputError(f"The point {known.points[change.key]} is still placed on a mark.")
        else:
            points = others
        self.classes[change.category] = replace(known, points=points)

    def _set_on_image(self, change: SetShape | SetComplete, size: tuple[int, int]) -> None:
        image = replace(self.images.get(change.image, MarkedImage(size)), size=size)
        if isinstance(change, SetComplete):
            image = replace(image, complete=change.value)
        elif change.value is None:
            image.shapes.pop(change.key, None)
        else:
            self._check(change.value, change.image, size)
            image.shapes[change.key] = change.value
        self.images[change.image] = image
        if not (image.shapes or image.complete):
            del self.images[change.image]

    def _class(self, key: str | None) -> MarkedClass:
        if key is None or key not in self.classes:
            raise InputError("That class is no longer there.")
        return self.classes[key]

    def _check(self, shape: Shape, image: str, size: tuple[int, int]) -> None:
        classless = shape.rejected and shape.category is None
        if shape.points.keys() - ({} if classless else self._class(shape.category).points):
            raise InputError(f"A point on {image} is not one of its class's.")
        places = list(shape.points.values())
        if shape.box is None and (shape.rejected or len(set(places)) < MIN_POINTS):
            raise InputError(f"An object on {image} needs a box, or {MIN_POINTS} points apart.")
        check_inside(Annotation(image, shape.box, np.reshape(places, (-1, 2))), size)
        try:
            mask = read_segmentation(shape.mask, size)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(f"A mask on {image} is damaged.") from None
        if mask:
            sized_mask(mask, image, size)


def key_of(name: str, names: dict[str, str]) -> str:
    """The key that has this name. A key starts as its first name, so that is tried next."""
    return next((key for key, own in names.items() if own == name), name)


def _new_name(typed: str, taken: Iterable[str]) -> str:
    if not (name := tidy(typed)):
        raise InputError("A name cannot be empty.")
    if name in taken:
        raise InputError(f"The name {name} is taken.")
    return name
