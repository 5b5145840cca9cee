"""What is said about an object in an image, from the annotation file to the model."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

from partgraph.core.arrays import Array, Box
from partgraph.core.mask import Mask

Source = Literal["user", "model"]

DEFAULT_CATEGORY = "object"


@dataclass(frozen=True)
class Annotation:
    """One marked object.

    Attributes:
        image: Its image's name or, once the input is listed, the digest that stands for it.
        points: (k, 2); a row of NaN is a point that this object does not show.
        nodes: Indices of the nodes that form the object, in a user's own graph.
        point_names: One for each row of `points`, or none.
        mask: Its pixels, as the user drew them.
        source: Who marked it. With no example, the miner marks one itself.
    """

    image: str
    box: Box | None = None
    points: Array | None = None
    nodes: Array | None = None
    category: str = DEFAULT_CATEGORY
    point_names: tuple[str, ...] = ()
    mask: Mask | None = None
    source: Source = "user"

    @property
    def is_outlined(self) -> bool:
        """Whether it has a mask that says more than a box."""
        return self.mask is not None and not self.mask.is_box


@dataclass(frozen=True)
class AnnotationSet:
    """All that the user said about an input.

    Attributes:
        objects: Other objects in their images may be unmarked.
        rejected: Boxes that are not of their category or, where that is empty, no object at all.
        complete: The images in which every object is marked. One with no marks is empty.
    """

    objects: tuple[Annotation, ...] = ()
    rejected: tuple[Annotation, ...] = ()
    complete: tuple[str, ...] = ()

    @property
    def categories(self) -> list[str]:
        """The names of the objects' classes, in the order of their first marks."""
        return list(dict.fromkeys(one.category for one in self.objects))

    def by_image(self) -> dict[str, "AnnotationSet"]:
        """What is said of each image that is mentioned."""
        objects, rejected, complete = defaultdict(list), defaultdict(list), set(self.complete)
        for one in self.objects:
            objects[one.image].append(one)
        for one in self.rejected:
            rejected[one.image].append(one)
        return {
            name: AnnotationSet((*objects[name],), (*rejected[name],), (name,) * (name in complete))
            for name in {*objects, *rejected, *complete}
        }

    def without_masks(self) -> "AnnotationSet":
        """What finding objects learns from, so that a corrected mask finds none anew."""
        return replace(self, objects=tuple(replace(one, mask=None) for one in self.objects))

    def of(self, category: str) -> list[Annotation]:
        """The objects of one class."""
        return [one for one in self.objects if one.category == category]
