"""Which images of a data set are for validation.

Images that are nearly the same form a group, and a group lies on one side. Each class, rarest
first, takes groups in an order that their content fixes, until it has its share. Where one group
is so much of a class that this fails, as a video is, it is cut into stretches of time.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.duplicates import joined, similar_groups, unit_vectors

NEW, TRAIN, VAL = -1, 0, 1

COPY, NEAR_DUPLICATE, NEXT_FRAME = 0.98, 0.9, 0.6
"""The least similarity of a picture saved again, of two shots of a burst, and of two frames whose
names follow each other. Lower values join photographs that are merely composed alike."""

MIN_SEQUENCE = 20
"""A smaller group is a burst, and is cut only if there would be no validation image at all."""

STRETCHES = 4
"""How many stretches make up a sequence's share. More balance classes better, at more cuts."""

SLACK = 0.1
"""A class may miss its share by this much of it, so that images keep the side of their own draw."""

_EMPTY = -1  # The class of an image with no object.


@dataclass(frozen=True)
class SplitInput:
    """What is known of n images, in the order of their names or times.

    Attributes:
        draws: (n, 2) numbers from 0 to 1, as if random, but equal for identical images.
        classes: The numbers of the classes in each.
        signatures: (n, d) from `duplicates.signature`, or zeros where the pixels are not known.
        numbered: (n,) whether each name differs from the one before only in its numbers.
        earlier: (n,) the side that each had in the last split, or `NEW`.
        video: Whether they are the frames of one video.
    """

    draws: Array
    classes: Sequence[Collection[int]]
    signatures: Array
    numbered: Array
    earlier: Array
    video: bool = False


@dataclass
class _Unit:
    """Images that go to one side together: a group, or a stretch of one.

    Attributes:
        rank: Those under the share go to validation, unless the balance needs otherwise.
        counts: Its images of each class.
    """

    group: int
    rank: float
    side: int = NEW
    counts: Counter[int] = field(default_factory=Counter)


def split_images(images: SplitInput, share: float) -> tuple[Array, int]:
    """(n,) whether each image is for validation, and the number of groups that were cut."""
    count = len(images.draws)
    _, first, kind = np.unique(images.draws[:, 0], return_index=True, return_inverse=True)
    identical = copies = first[kind]
    groups = np.zeros(count, int)
    if not images.video:
        vectors = unit_vectors(images.signatures)
        alike = np.einsum("ij,ij->i", vectors[:-1], vectors[1:]) >= NEXT_FRAME
        frames = np.flatnonzero(alike & images.numbered[1:])
        groups = similar_groups(vectors, NEAR_DUPLICATE, joined(identical, frames, frames + 1))
    long = np.bincount(groups)[groups] >= MIN_SEQUENCE
    cut = long & _on_both_sides(groups, images.earlier)
    val = np.zeros(count, bool)
    if not cut.any():
        val = _choose(images, share, groups, cut, identical)
        cut = _in_the_way(images, share, groups, val) & (long | ~val.any())
    if cut.any():
        copies = identical if images.video else similar_groups(vectors, COPY, identical)
        val = _choose(images, share, groups, cut, copies)
        if (more := _in_the_way(images, share, groups, val) & long & ~cut).any():
            val = _choose(images, share, groups, cut := cut | more, copies)
        if val.mean() < share / 2:  # A fixed camera on small objects: all its frames are copies.
            val = _choose(images, share, groups, cut, identical)
    return val, len(np.unique(groups[_on_both_sides(groups, val.astype(int))]))


def _on_both_sides(groups: Array, sides: Array) -> Array:
    """(n,) whether each image's group is."""
    return np.isin(groups, groups[sides == TRAIN]) & np.isin(groups, groups[sides == VAL])


def _in_the_way(images: SplitInput, share: float, groups: Array, val: Array) -> Array:
    """(n,) whether each image's group outweighs the share of a class that is far from its share."""
    members = defaultdict(list)
    for number, classes in enumerate(images.classes):
        for one in classes:
            members[one].append(number)
    blamed: list[int] = []
    for own in (np.arange(len(val)), *map(np.array, members.values())):
        if not share / 2 <= val[own].mean() <= 2 * share:
            numbers, sizes = np.unique(groups[own], return_counts=True)
            blamed += numbers[sizes > max(1, share * len(own))].tolist()
    return np.isin(groups, blamed)


def _choose(images: SplitInput, share: float, groups: Array, cut: Array, copies: Array) -> Array:
    """(n,) whether each image is for validation, if the groups of `cut` are cut between copies."""
    count, (lots, ranks) = len(groups), images.draws.T
    # The member with the least lot speaks for a group, so a new member seldom changes its rank.
    order = np.lexsort((lots, groups))
    ranks = ranks[order[np.searchsorted(groups[order], groups)]]
    labels = groups.copy()
    for group in np.unique(groups[cut]):
        own = np.flatnonzero(groups == group)
        from_end = np.arange(len(own))[::-1] / len(own)
        known = np.where(images.earlier[own] != NEW, np.arange(len(own)), 0)
        last_side = images.earlier[own][np.maximum.accumulate(known)]
        stretch = np.floor(from_end * STRETCHES / share + 1e-9)
        starts = (np.diff(stretch, prepend=-1) != 0) | (np.diff(last_side, prepend=NEW) != 0)
        labels[own] = np.maximum.accumulate(np.where(starts, own, 0))
        ranks[own] = stretch * share / STRETCHES
    tied = np.where(_on_both_sides(copies, images.earlier), np.arange(count), copies)
    labels, units = labels[tied], dict[int, _Unit]()
    columns = labels.tolist(), groups.tolist(), ranks[tied].tolist(), images.earlier.tolist()
    for label, group, rank, side, classes in zip(*columns, images.classes, strict=True):
        unit = units[label] = units.get(label) or _Unit(group, rank)
        if side != NEW and unit.side != TRAIN:  # What was trained on never validates.
            unit.side = side
        for one in classes or (_EMPTY,):
            unit.counts[one] = unit.counts.get(one, 0) + 1
    _deal(sorted(units.values(), key=lambda unit: unit.rank), share)
    return np.array([units[label].side == VAL for label in labels.tolist()], bool)


def _deal(units: list[_Unit], share: float) -> None:
    """Move new units to validation, in their order, until each class has its share."""
    holding: dict[int, list[_Unit]] = defaultdict(list)
    totals, taken = Counter[int](), Counter[int]()
    for unit in units:
        for one, count in unit.counts.items():
            holding[one].append(unit)
            totals[one] += count
            taken[one] += count * (unit.side == VAL)

    def is_free(unit: _Unit) -> bool:
        """Whether it is undecided, and every class would still have an image to train on."""
        kept = (one == _EMPTY or taken[one] + n < totals[one] for one, n in unit.counts.items())
        return unit.side == NEW and all(kept)

    def take(unit: _Unit) -> None:
        unit.side = VAL
        taken.update(unit.counts)

    done: set[int] = set()
    for one in sorted(totals, key=lambda one: (one == _EMPTY, totals[one], one)):
        target, closed = share * totals[one], set()
        own = [unit for unit in holding[one] if done.isdisjoint(unit.counts)]
        # A large group comes last, or the validation set would be little but one picture.
        for unit in sorted(own, key=lambda unit: unit.counts[one] > max(1, target / 2)):
            goal = target * (1 + SLACK if unit.rank < share else 1 - SLACK)
            if taken[one] + unit.counts[one] / 2 > goal:
                closed.add(unit.group)  # An earlier stretch that fits would make two more cuts.
            elif unit.group not in closed and is_free(unit):
                take(unit)
        if one != _EMPTY and not taken[one] and (free := [*filter(is_free, holding[one])]):
            take(min(free, key=lambda unit: unit.counts[one]))
        done.add(one)
