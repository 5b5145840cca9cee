"""Queries that differ from the gallery as users' images may. Each view seeds its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import binary_fill_holes

from partgraph.core.arrays import Array
from partgraph.core.shape.perturb import turn

COIL_BACKDROP = 24
"""COIL-20 has no masks. Its objects are what is brighter than this, and what that encloses."""


def load(folder: Path, file: str) -> tuple[Array, Array | None]:
    """An image of a set, and its mask if the set has them."""
    mask = (folder / "masks" / file).with_suffix(".png")
    pixels = np.array(Image.open(folder / "images" / file).convert("RGB"))
    return pixels, np.array(Image.open(mask)) > 0 if mask.exists() else None


@cache
def photographs(data: Path) -> list[Path]:
    """Backgrounds."""
    return sorted((data / "negatives").rglob("*.jpg"))


@dataclass(frozen=True)
class Original:
    """A view, from which to make queries. Its mask only ever serves to make their pixels."""

    data: Path
    view: int
    pixels: Array
    mask: Array

    @classmethod
    def read(cls, data: Path, name: str, file: str, view: int) -> "Original":
        """The view with this file and number in the set `name`."""
        pixels, mask = load(data / name, file)
        if mask is None:
            mask = binary_fill_holes(pixels.max(axis=2) > COIL_BACKDROP)
        return cls(data, view, pixels, mask)

    def resized(self, side: int) -> Array:
        """The picture at another size."""
        return cv2.resize(self.pixels, (side, side), interpolation=cv2.INTER_AREA)

    def photograph(self, side: int) -> Array:
        """One of the backgrounds."""
        files = photographs(self.data)
        image = Image.open(files[self.view % len(files)]).convert("RGB")
        return np.array(image.resize((side, side)))

    def table(self, side: int) -> Array:
        """Any colour, with a camera's noise."""
        random = np.random.default_rng([self.view, side])
        return np.asarray(random.uniform(0, 255, 3) + random.normal(0, 2, (side, side, 3)))

    def pasted(self, background: Array | int) -> Array:
        """The object alone, where it was, on `background`."""
        return np.where(self.mask[..., None], self.pixels, background).clip(0, 255).astype(np.uint8)

    def laid(self, pixels: Array, background: Callable[[int], Array], cut: bool = False) -> Array:
        """All of `pixels`, or the object `cut` from them, turned as the protocol `turned` does."""
        opacity = (self.mask if cut else np.ones_like(self.mask))[..., None]
        layers = np.dstack([pixels * opacity, np.uint8(255) * opacity])
        layers = turn(layers, (0, 0, 0, 0), np.random.default_rng(self.view))
        mixed = layers[..., :3] + background(len(layers)) * (1 - layers[..., 3:] / 255)
        return np.asarray(mixed.round().clip(0, 255), np.uint8)


QUERIES: dict[str, dict[str, Callable[[Original], Array]]] = {
    "coil-20": {
        "negative": lambda o: 255 - o.pixels,
        "dim": lambda o: o.pixels // 3,
        "32-pixels": lambda o: o.resized(32),
        "1024-pixels": lambda o: o.resized(1024),
        "picture-on-table": lambda o: o.laid(o.pixels, o.table),
        "picture-on-photograph": lambda o: o.laid(o.pixels, o.photograph),
        "turned-on-photograph": lambda o: o.laid(o.pixels, o.photograph, cut=True),
    },
    "eth-80": {
        "no-mask": lambda o: o.pixels,
        "on-white": lambda o: o.pasted(255),
        "silhouette": lambda o: ~o.mask,
        "on-photograph": lambda o: o.pasted(o.photograph(len(o.pixels))),
        "on-mat-on-table": lambda o: o.laid(o.pasted(o.table(len(o.pixels))), o.table),
        "turned-on-photograph": lambda o: o.laid(o.pixels, o.photograph, cut=True),
    },
}
