"""Protocols for recognition within one labelled set, and the scores of their answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.views import View

ETH_CATEGORIES = {"apple", "car", "cow", "cup", "dog", "horse", "pear", "tomato"}
ETH_MERGES = {"cow": "animal", "dog": "animal", "horse": "animal"} | dict.fromkeys(
    ("apple", "tomato"), "round fruit"
)
"""The paper scores ETH-80's views with these categories merged."""
ETH_POSE_TOLERANCE = 36.5
SPARSE_STEP = 45
"""Degrees of azimuth between the gallery's views under `eight-views`."""


@dataclass(frozen=True)
class Protocol:
    """Which views a query may be compared with, and what is done to it first.

    Attributes:
        leave_out: The query's own view; every view of its object; or all but eight views of each.
        change: To the query's image.
        deleted: The share of the query's nodes that is deleted.
    """

    leave_out: Literal["view", "object", "between"]
    change: Literal["turned", "hidden"] | None = None
    deleted: float = 0.0

    @property
    def needs(self) -> str:
        """What a set must have for it."""
        return {
            "view": "two images of one category",
            "object": "two objects of one category",
            "between": f"views at one elevation, at and between multiples of {SPARSE_STEP} degrees",
        }[self.leave_out]


PROTOCOLS = {
    "view-out": Protocol("view"),
    "turned": Protocol("view", "turned"),
    "eight-views": Protocol("between"),
    "object-out": Protocol("object"),
    "object-out-turned": Protocol("object", "turned"),
    **{f"deleted-{n}": Protocol("view", deleted=n / 100) for n in (10, 20, 30, 40, 50)},
    "hidden": Protocol("view", "hidden"),
}


@dataclass(frozen=True)
class Score:
    """How one protocol's answers compare with the labels.

    Attributes:
        recognition: The share of queries given the right class.
        pose: The share given a neighbouring view of the same object, where that can be told.
        confusion: Counts, with a row for each true class and a column for each answer.
        right: Whether each query was given the right class.
        posed: Whether each query was given a neighbouring view, where that can be told.
    """

    recognition: float
    pose: float | None
    classes: tuple[str, ...]
    confusion: Array
    right: Array
    posed: Array | None


class GalleryTruth:
    """A set's labels, as the protocols use them.

    Args:
        pose_tolerance: Degrees within which a pose is right. By default ETH-80's for that set, and
            otherwise a tenth more than the typical step between views.
    """

    def __init__(self, views: Sequence[View], pose_tolerance: float | None = None) -> None:
        self._categories = np.array([view.category for view in views])
        self._objects = np.unique([view.object for view in views], return_inverse=True)[1]
        self._azimuths = np.array([view.azimuth for view in views], float)
        elevations = np.radians([view.elevation or 0 for view in views])
        around = np.cos(elevations) * np.exp(1j * np.radians(self._azimuths))
        self._directions = np.column_stack([around.real, around.imag, np.sin(elevations)])
        self._turntable = bool(np.isfinite(self._azimuths).all() and np.ptp(elevations) == 0)
        self._is_eth = set(self._categories) == ETH_CATEGORIES
        self.pose_tolerance = pose_tolerance or self._usual_tolerance()

    def _usual_tolerance(self) -> float | None:
        if self._is_eth:
            return ETH_POSE_TOLERANCE
        steps: list[float] = []
        for label in np.unique(self._objects):
            own = np.flatnonzero((self._objects == label) & np.isfinite(self._azimuths))
            angles = self._angles(own[:100, None], own)
            steps.extend(np.where(angles > 0.01, angles, np.inf).min(axis=1, initial=np.inf))
        steps = [step for step in steps if np.isfinite(step)]
        return round(1.1 * float(np.median(steps)), 3) if steps else None

    def _angles(self, first: Array, second: Array) -> Array:
        cosines = (self._directions[first] * self._directions[second]).sum(axis=-1)
        return np.asarray(np.degrees(np.arccos(np.clip(cosines, -1, 1))))

    def queries(self, protocol: Protocol) -> Array:
        """The views that the protocol asks about: none if it does not suit this set."""
        everything = np.arange(len(self._objects))
        if protocol.leave_out == "between":
            kept = self._azimuths % SPARSE_STEP == 0
            suits = self._turntable and set(self._objects[kept]) == set(self._objects)
            return everything[~kept & suits]
        # A query needs another member of its category to be found.
        members = self._objects if protocol.leave_out == "object" else everything
        categories = np.unique(self._categories, return_inverse=True)[1]
        counts = np.bincount(np.unique(np.column_stack([categories, members]), axis=0)[:, 0])
        return np.asarray(everything[counts[categories] > 1])

    def allowed(self, protocol: Protocol, query: int) -> Array:
        """Whether each view is in the gallery for this query."""
        if protocol.leave_out == "between":
            return np.asarray(self._azimuths % SPARSE_STEP == 0)
        if protocol.leave_out == "object":
            return np.asarray(self._objects != self._objects[query])
        return np.asarray(np.arange(len(self._objects)) != query)

    def score(self, protocol: Protocol, queries: Array, answers: Array) -> Score:
        """Score each query's best view. An answer of -1, for no match, is wrong."""
        merges = ETH_MERGES if self._is_eth and protocol.leave_out == "view" else {}
        names = [merges.get(category, category) for category in self._categories.tolist()]
        classes, labels = np.unique(names, return_inverse=True)
        answered = answers >= 0
        right = answered & (labels[queries] == labels[answers])
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, (labels[queries[answered]], labels[answers[answered]]), 1)
        pose = posed = None
        known = np.isfinite(self._azimuths[queries])
        if protocol.leave_out == "view" and self.pose_tolerance and known.any():
            posed = answered & (self._objects[queries] == self._objects[answers])
            posed &= self._angles(queries, answers) <= self.pose_tolerance
            pose = float(posed[known].mean())
        return Score(float(right.mean()), pose, tuple(classes.tolist()), confusion, right, posed)
