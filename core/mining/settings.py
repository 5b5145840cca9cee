"""The settings of mining, and their presets."""

import math
from dataclasses import dataclass
from typing import Literal

from partgraph.core.errors import InputError


@dataclass(frozen=True)
class Mining:
    """How to mine.

    Attributes:
        iterations: M, the most iterations. 0 matches the template as drawn.
        tau: The largest mean penalty that a part may have (Definition 2c). Larger gives more and
            looser parts. None takes it from the data.
        sample: Mining reads at most this many images; detection then labels all.
        images: The most images that one iteration learns from (section 5.3.3).
        template_parts: The most parts taken from an example.
        max_parts: Growth stops here. Matching time grows with the square of it.
        additions: The most parts added in one iteration.
        deletions: The most parts deleted in one iteration.
        template_share: The example's weight in each mean of Eq. 3. It holds the pattern to what
            the user marked.
        learn_weights: Train the attribute weights in each iteration (Eqs. 8 to 10).
        solver: What minimises the matching energy and Eq. 7.
        published: Follow the paper as written: its weights, penalties and tau, and none of the
            guards against drift.
        proposals: With `patches`, find objects among OWL-ViT's boxes, and mine the patterns from
            those. Without, the patterns search whole images, for a few large objects in each.
        resolution: The networks' first look at an image, as a share of its full side. Their time
            falls with the square of it, and small objects are missed sooner.
        mirror: Also look for the mirror image.
        rotate: Also look for the object turned in the image plane.
        zoom: Take a second look at small and at turned candidates.
        large_network: Place points with DINOv2-base.
    """

    iterations: int = 6
    tau: float | None = None
    sample: int = 200
    images: int = 20
    template_parts: int = 32
    max_parts: int = 48
    additions: int = 6
    deletions: int = 4
    template_share: float = 0.25
    learn_weights: bool = False
    solver: Literal["anchored", "trws"] = "anchored"
    published: bool = False
    proposals: bool = True
    resolution: float = 1.0
    mirror: bool = True
    rotate: bool = True
    zoom: bool = True
    large_network: bool = False

    def __post_init__(self) -> None:
        limits = {
            "iterations": (0, 1000),
            "sample": (2, 100_000),
            "images": (1, 1000),
            "template_parts": (1, 256),
            "max_parts": (1, 256),
            "additions": (0, 256),
            "deletions": (0, 256),
            "template_share": (0, 0.99),
            "resolution": (0.5, 1),
        }
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")
        if self.tau is not None and not 0 < self.tau < math.inf:
            raise InputError(f"tau must be a number above 0, not {self.tau}.")


PRESETS = {
    "default": Mining(),
    "accurate": Mining(large_network=True),
    "fast": Mining(iterations=4, resolution=0.75, rotate=False, zoom=False),
    "paper": Mining(
        iterations=20,
        template_parts=12,
        additions=1,
        deletions=1,
        template_share=0.0,
        solver="trws",
        published=True,
        proposals=False,
        mirror=False,
        rotate=False,
        zoom=False,
    ),
}
