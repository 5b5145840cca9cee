"""Named points for training: which are each other's mirror image, and one list for all classes."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.data.annotations.labels import Category, Labels, keypoints

_SIDE = re.compile(
    r"(?i:left|right)"
    r"|(?<![A-Za-z])[lr](?![a-z])"  # l_ear, lEar
    r"|(?<![A-Z])[LR](?![a-z])"  # LEar, earL
)
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_ONE_SIDED = re.compile(r"(?<![A-Za-z])(?i:left|right)|Left|Right")
_UNNAMED = re.compile(r"(point|part)_\d+")


def with_parts(labels: Labels) -> Labels:
    """The same labels, with the mined parts as further named points."""
    images = [
        replace(
            image,
            detections=tuple(
                replace(one, points=keypoints(one), parts=np.zeros((0, 3)))
                for one in image.detections
            ),
        )
        for image in labels.images
    ]
    categories = (Category(one.name, tuple(one.keypoint_names)) for one in labels.categories)
    return Labels(images, tuple(categories))


def mirror_names(names: Sequence[str]) -> dict[str, str] | None:
    """What each point is called in a mirror, or None if the names do not say.

    They do not if a point has no name of the user's, or is on one side and has no twin.
    """
    by_spelling = {name.casefold(): name for name in names}
    twins = {}
    for name in names:
        swapped = (
            name[: side.start()] + _OTHER_SIDE[side[0].lower()] + name[side.end() :]
            for side in _SIDE.finditer(name)
        )
        twin = next(filter(None, (by_spelling.get(one.casefold()) for one in swapped)), None)
        if not twin and (_ONE_SIDED.search(name) or _UNNAMED.fullmatch(name)):
            return None
        twins[name] = twin or name
    return twins if all(twins[twin] == name for name, twin in twins.items()) else None


def pose_layout(categories: Sequence[Category]) -> tuple[list[list[str]], list[int] | None]:
    """YOLO has one list of points for all classes, and one `flip_idx`.

    Each class's points come first, in their order, unless the classes' twins would then lie in
    different places. In that case each name has a place of its own.

    Returns:
        For each class, its point in each place, or "". Then the place that each takes in a mirror,
        or None if the names give no twins.
    """
    names = [category.point_names for category in categories]
    packed = [[*own, *[""] * (max(map(len, names)) - len(own))] for own in names]
    twins = [own for own in map(mirror_names, names) if own is not None]
    if len(twins) < len(names) or all(a == b for own in twins for a, b in own.items()):
        return packed, None
    every = dict.fromkeys(name for own in names for name in own)
    for layout in packed, [[name * (name in own) for name in every] for own in names]:
        moves = {
            (places.index(name), places.index(twin))
            for places, own in zip(layout, twins, strict=True)
            for name, twin in own.items()
        }
        if len(moves) == len(layout[0]):
            return layout, [end for _, end in sorted(moves)]
    return packed, None
