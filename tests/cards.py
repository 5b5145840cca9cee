"""Scenes with coloured cards of several classes at known places, for the stand-in networks."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import cv2
import numpy as np
from PIL import Image
from synthetic import colour_network, colour_proposer

from partgraph.core.annotation import Annotation
from partgraph.core.boxes import overlap
from partgraph.core.features import patches
from partgraph.core.picture import Picture
from partgraph.core.proposals import propose
from partgraph.core.scene import Scene
from partgraph.data import weights

SIZE = 448, 336
COLOURS = {"lemon": (200, 50), "plum": (50, 200), "brick": (50, 50), "chalk": (200, 200)}
"""Each class's mean green and blue."""

SPOT = 0.25, 0.7
"""A point on each card, in shares of its sides."""


@dataclass(frozen=True)
class Card:
    """Its green grows rightwards and its blue downwards. Its `red` varies within a class.

    `blots` is the seed of a fine print, which the stand-in networks hardly see.
    """

    category: str
    box: tuple[int, int, int, int]
    red: int = 240
    blots: int | None = None

    @property
    def spot(self):
        return np.add(self.box[:2], np.multiply(SPOT, self.box[2:]))

    def mark(self, image, **changes):
        return Annotation(str(image), **{"box": self.box, "category": self.category} | changes)

    def example(self, image, **changes):
        """The mark as `mine` takes it."""
        return {"template": image, "box": self.box, "category": self.category} | changes


@dataclass(frozen=True)
class Table:
    """Cards on dark clutter."""

    seed: int
    cards: tuple[Card, ...]

    @cached_property
    def pixels(self):
        rng, shape = np.random.default_rng([3, self.seed]), (SIZE[1] // 28, SIZE[0] // 28, 3)
        pixels = rng.integers(0, (60, 256, 256), shape, np.uint8).repeat(28, 0).repeat(28, 1)
        for card in self.cards:
            (x, y, width, height), (green, blue) = card.box, COLOURS[card.category]
            down, right = np.mgrid[-45 : 45 : height * 1j, -45 : 45 : width * 1j]
            face = np.dstack([np.full(down.shape, card.red), green + right, blue + down])
            if card.blots is not None:
                blots = np.random.default_rng(card.blots).choice([-40.0, 40.0], (20, 20))
                face[..., 1:] += cv2.resize(blots, (width, height))[..., None]
            pixels[y : y + height, x : x + width] = face.clip(0, 255)
        return pixels

    @cached_property
    def scene(self):
        picture = Picture.of(self.pixels)
        graph = patches.extract(picture, colour_network)
        return Scene(graph, lambda: picture, colour_network, propose(picture, colour_proposer))

    def errors(self, found, categories):
        """How many cards of these classes the (box, class) pairs miss, and how many are wrong."""
        hits = sum(
            any(name == card.category and overlap(box, card.box) > 0.7 for box, name in found)
            for card in self.cards
            if card.category in categories
        )
        return sum(card.category in categories for card in self.cards) - hits, len(found) - hits


def table(seed, categories=("lemon", "plum", "lemon"), red=None):
    """Up to six cards that do not touch."""
    rng, cards = np.random.default_rng([4, seed]), []
    for category, place in zip(categories, rng.permutation(6), strict=False):
        corner = np.array([place % 3 * 148, place // 3 * 166]) + rng.integers(12, 36, 2)
        box = *corner.tolist(), *rng.integers(76, 108, 2).tolist()
        cards.append(Card(category, box, red or int(rng.integers(215, 256))))
    return Table(seed, tuple(cards))


def pairs(detections):
    return [(one.box, one.category) for one in detections]


@contextmanager
def stand_in_networks():
    """The pipeline, in this process, takes the stand-ins for DINOv2 and OWL-ViT."""
    loaders = {"load_network": colour_network, "load_proposer": colour_proposer}
    with mock.patch.multiple(weights, **{n: mock.Mock(return_value=v) for n, v in loaders.items()}):
        yield


def write(folder, tables):
    """A new folder with the tables as 0.png, 1.png and so on."""
    folder.mkdir()
    for number, one in enumerate(tables):
        Image.fromarray(one.pixels).save(folder / f"{number}.png")
    return folder
