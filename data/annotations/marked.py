"""What the readers of annotation files share: their result, errors, and the naming of points."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.errors import UnreadableFile
from partgraph.core.mask import Mask

NOT_PLACED = np.nan, np.nan


@dataclass(frozen=True)
class ImageAnnotations:
    """What one annotation file says about one image.

    Attributes:
        file: The annotation file.
        paths: Paths that the image may have, from any root, most trusted first.
        objects, rejected: Their `image` is empty until one of `paths` is found in the input.
        size: The width and height that the file states, if it does.
        relative: Whether coordinates are shares of the width and height.
        complete: Whether the file says that every object in the image is marked.
        places: Where the tool that wrote the file would look for the image, in its order. One
            that ends in `.*` has any image's suffix.
        hints: Paths that the image once had. They choose between namesakes, and rule out none.
        left_out: What else is marked on the image, but cannot be an example, such as "a crowd".
    """

    format: str
    file: str
    paths: tuple[str, ...]
    objects: Sequence[Annotation]
    size: tuple[float, float] | None = None
    relative: bool = False
    rejected: Sequence[Annotation] = ()
    complete: bool = False
    places: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    left_out: Sequence[str] = ()

    @property
    def is_blank(self) -> bool:
        """Whether the image is merely listed."""
        return not (self.objects or self.rejected or self.complete or self.left_out)


@contextmanager
def faults_in(name: str, place: str, format: str) -> Iterator[None]:
    """Turns a fault in one place of a file into an error that names both."""
    try:
        yield
    except UnreadableFile:
        raise
    except KeyError as error:
        raise UnreadableFile(name, f"{place} has no {error}, which {format} requires") from None
    except (ValueError, OverflowError) as error:
        raise UnreadableFile(name, f"{place}: {error}") from None
    except (TypeError, AttributeError, IndexError):
        raise UnreadableFile(name, f"{place} is not laid out as {format} requires") from None


def marked_object(
    category: str,
    box: Box | None,
    points: Mapping[str, tuple[float, float]] | None = None,
    mask: Mask | None = None,
) -> Annotation:
    """An object as a file has it. `category` is empty if the file gives none."""
    rows = np.array(list(points.values()), np.float64) if points else None
    names = tuple(points or ())
    return Annotation("", box, rows, category=tidy(category), point_names=names, mask=mask)


def named_points(rows: Array, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """(k, 3) x, y and visibility as x and y by name. Repeated names are numbered."""
    labels = point_labels(names, len(rows))
    return {
        name: (x, y) if flag else NOT_PLACED
        for name, (x, y, flag) in zip(labels, rows.tolist(), strict=True)
    }


def all_point_names(objects: Iterable[Annotation]) -> tuple[str, ...]:
    """The names of these objects' points, in the order of their first use."""
    return tuple(dict.fromkeys(name for one in objects for name in one.point_names))


def with_points(one: Annotation, names: tuple[str, ...]) -> Annotation:
    """The object with a row for each of these names, which is NaN if it has no such point."""
    own = {} if one.points is None else dict(zip(one.point_names, one.points, strict=True))
    rows = np.array([own.get(name, NOT_PLACED) for name in names]) if names else None
    return replace(one, points=rows, point_names=names)


def tidy(label: str) -> str:
    """A typed label, with its spaces and accents in one spelling."""
    return unicodedata.normalize("NFC", " ".join(label.split()))


def point_labels(names: Sequence[str], count: int) -> list[str]:
    """`count` different names: the given ones, then `point_N`. A second `hand` is `hand_2`."""
    labels: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for number in range(count):
        label = given = (
            tidy(names[number]) if number < len(names) else ""
        ) or f"point_{number + 1}"
        while label in labels:
            uses[given] += 1
            label = f"{given}_{uses[given] + 1}"
        labels[label] = None
    return list(labels)
