"""Cluttered scenes with known truth, composed from photographs that scikit-image installs."""

import functools
from dataclasses import dataclass, field
from importlib.metadata import distribution
from typing import Any

import cv2
import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.boxes import extent
from partgraph.core.detected import HIDDEN, VISIBLE, Detection
from partgraph.core.evaluation.scenes import scores_by_class
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, labelled_object
from partgraph.data.inputs.images import decode_image, encode_jpeg

CREDITS = """\
These scenes are composed from photographs that scikit-image distributes:

- Coffee cup: Rachel Michetti, courtesy of Pikolo Espresso Bar (CC0)
- Chelsea the cat: Stefan van der Walt (CC0)
- Launch of DSCOVR: SpaceX (public domain)
- Hubble eXtreme Deep Field: NASA (public domain)
- The mission badge and the model shuttle, in the portrait of Eileen Collins: NASA (public domain)
- Coins from Pompeii: Brooklyn Museum (no known copyright restrictions)
- Grass: linolafett (CC0)
- Gravel and bricks: CC0Textures (CC0)
"""

SIZE = 800, 600
ABSENT_EVERY = 8
"""One scene in this many has no object."""


@dataclass(frozen=True)
class _Cutout:
    """One class of object. Places are in pixels of its photograph.

    Attributes:
        shapes: Polygons that together cover it.
        scales: The least and the greatest size at which it is laid.
        counts: A scene has as many as one of these says.
    """

    name: str
    photograph: str
    shapes: list[Any]
    scales: tuple[float, float]
    counts: tuple[int, ...]
    points: dict[str, tuple[int, int]] = field(default_factory=dict)


def _ellipse(centre: tuple[int, int], half_axes: tuple[int, int], angle: int = 0) -> Any:
    return cv2.ellipse2Poly(centre, half_axes, angle, 0, 360, 2)


_CUP = [((277, 225), (200, 162), 0), ((291, 112), (119, 95), 0), ((406, 92), (12, 27), 12)]
_CUP_POINTS = {"rim": (291, 22), "coffee": (288, 145), "handle": (222, 272), "spoon": (365, 286)}
_CAT = [
    *((40, 0), (398, 0), (378, 35), (360, 72), (364, 140), (345, 190), (318, 215), (314, 262)),
    *((282, 290), (225, 292), (150, 262), (85, 215), (42, 155), (30, 80)),
]
_CUTOUTS = [
    _Cutout(
        "cup",
        "coffee.png",
        [_ellipse(*one) for one in _CUP],
        (0.45, 0.62),
        (0, 1, 1, 2),
        _CUP_POINTS,
    ),
    _Cutout("cat", "chelsea.png", [_CAT], (0.42, 0.58), (0, 1, 1, 2)),
    _Cutout("badge", "astronaut.png", [_ellipse((171, 386), (37, 37))], (1.0, 1.4), (1, 2, 3, 4)),
]
_COINS = [(334, 44, 28), (270, 119, 24), (347, 186, 30), (46, 259, 27), (172, 261, 27)]
_PRINTS = [
    ("rocket.jpg", (170, 100, 320, 327)),
    ("astronaut.png", (340, 0, 172, 290)),
    ("hubble_deep_field.jpg", (560, 380, 340, 260)),
    ("rocket.jpg", (0, 190, 300, 237)),
]
# Grey textures, and the colours that their black and white become.
_GROUNDS = [
    ("grass.png", (22, 58, 24), (168, 208, 104)),
    ("gravel.png", (44, 58, 78), (196, 210, 222)),
    ("brick.png", (10, 70, 88), (170, 232, 226)),
    ("gravel.png", (120, 96, 62), (250, 234, 196)),
    ("brick.png", (60, 62, 84), (244, 240, 250)),
]


@dataclass(frozen=True)
class Demo:
    """JPEG files by name, and where every object truly is. The first scene has every class."""

    images: dict[str, bytes]
    truth: Labels

    @property
    def marks(self) -> list[dict[str, Any]]:
        """One object of each class in the first scene, as the `examples` of `mine`."""
        scene, marks = self.truth.images[0], []
        for category in self.truth.categories:
            one = next(one for one in scene.detections if one.category == category.name)
            mark = {"template": scene.name, "category": category.name, "box": one.box}
            points = {"points": one.points[:, :2].tolist(), "point_names": category.point_names}
            marks.append(mark | points if category.point_names else mark)
        return marks

    def verdict(self, labels: Labels) -> str:
        """How labels of these scenes compare with the truth, for the classes that they have.

        An object under another class's name is missed in its own class, and wrong in that one.
        """
        found = {image.name: image.detections for image in labels.images}
        scores = scores_by_class(
            [found.get(image.name, ()) for image in self.truth.images],
            [image.detections for image in self.truth.images],
        )
        each = (
            f"{name} {one.hits} of {one.instances} found, {one.found - one.hits} wrong"
            for name in labels.class_index
            if (one := scores.get(name))
        )
        return f"Against the truth: {'; '.join(each)}."


def compose_demo(count: int = 24, seed: int = 0) -> Demo:
    """Cups, cats and badges at many places, sizes and tilts, among prints and coins."""
    images, labelled = {}, []
    for number in range(count):
        name = f"scene_{number:02d}.jpg"
        pixels, truth = _compose(number, np.random.default_rng([seed, number]))
        images[name] = encode_jpeg(pixels, 90)
        labelled.append(LabelledImage(name, SIZE, truth))
    categories = tuple(Category(cutout.name, tuple(cutout.points)) for cutout in _CUTOUTS)
    return Demo(images, Labels(labelled, categories))


def _compose(number: int, random: np.random.Generator) -> tuple[Array, tuple[Detection, ...]]:
    scene = _ground(*_GROUNDS[number % len(_GROUNDS)], random)
    corners = random.permutation([(0.17, 0.22), (0.83, 0.22), (0.17, 0.78), (0.83, 0.78)]) * SIZE
    absent = number % ABSENT_EVERY == ABSENT_EVERY - 1
    prints = random.choice(len(_PRINTS), 3 if absent else 2, replace=False)
    for centre, choice in zip(corners, prints, strict=False):
        place = centre + random.uniform(-45, 45, 2)
        _lay(scene, _print(*_PRINTS[choice]), place, random.uniform(0.5, 0.7), random.normal(0, 25))
    for _ in range(random.integers(0, 4)):
        _drop_coin(scene, random.uniform(0.05, 0.95, 2) * SIZE, random)
    truth = () if absent else _lay_objects(scene, number == 0, random)
    light = random.uniform(0.85, 1.1) * random.uniform(0.96, 1.04, 3)
    return cv2.transform(scene, np.diag(light)), truth


def _lay_objects(scene: Array, first: bool, random: np.random.Generator) -> tuple[Detection, ...]:
    """In the first scene, each class's first object is upright, of middle size and uncovered."""
    taken: list[tuple[Array, float]] = []
    laid, coins = [], []
    for cutout in _CUTOUTS:
        item, outline, points = _cut(cutout)
        reach = np.linalg.norm(outline - np.divide(item.shape[1::-1], 2), axis=1).max()
        for copy in range(cutout.counts[1] if first else random.choice(cutout.counts)):
            example = first and copy == 0
            scale = sum(cutout.scales) / 2 if example else random.uniform(*cutout.scales)
            place = _free_place(taken, scale * reach + 2, random)
            if place is None:
                continue
            motion, _ = _lay(scene, item, place, scale, 0 if example else random.uniform(-22, 22))
            edge, moved = (rows @ motion[:, :2].T + motion[:, 2] for rows in (outline, points))
            laid.append((cutout.name, edge, moved))
            if not first and scale * reach > 80 and random.random() < 0.3:
                coins.append(edge[random.integers(len(edge))])
    cover = np.zeros(SIZE[::-1])
    for place in coins:
        cover += _drop_coin(scene, place, random)
    return tuple(_true_object(*one, cover) for one in laid)


def _free_place(
    taken: list[tuple[Array, float]], radius: float, random: np.random.Generator
) -> Array | None:
    """Add to `taken` a disc in the scene that at most touches the others, and give its centre."""
    for place in random.uniform(radius, np.subtract(SIZE, radius), (200, 2)):
        if all(np.linalg.norm(place - centre) > 0.9 * (radius + r) for centre, r in taken):
            taken.append((place, radius))
            return np.asarray(place)
    return None


def _true_object(name: str, edge: Array, points: Array, cover: Array) -> Detection:
    columns, rows = np.rint(points).astype(int).T
    flags = np.where(cover[rows, columns] > 0.5, HIDDEN, VISIBLE)
    # OpenCV puts whole numbers at pixels' centres; we put them at their corners.
    marks = np.column_stack([points + 0.5, flags]).round(1)
    return labelled_object(extent((edge + 0.5).round()), marks, name)


def _drop_coin(scene: Array, place: Array, random: np.random.Generator) -> Array:
    x, y, radius = _COINS[random.integers(len(_COINS))]
    metal = (1.15, 0.98, 0.55) if random.random() < 0.5 else (1.05, 1.07, 1.1)
    face = _photograph("coins.png")[y - radius : y + radius + 1, x - radius : x + radius + 1]
    alpha = np.zeros(face.shape[:2], np.uint8)
    cv2.circle(alpha, (radius, radius), radius - 1, (255,), -1, cv2.LINE_AA)
    coin = np.dstack([cv2.transform(face, np.diag(metal)), alpha])
    return _lay(scene, coin, place, random.uniform(0.8, 1.1), random.uniform(0, 360))[1]


def _lay(
    scene: Array, item: Array, place: Array, scale: float, angle: float
) -> tuple[Array, Array]:
    """Put an RGBA item on the scene, with a shadow. Returns its motion, and what it covers."""
    middle = np.array([item.shape[1] - 1, item.shape[0] - 1]) / 2
    motion = cv2.getRotationMatrix2D(tuple(middle), angle, scale)
    motion[:, 2] += place - middle
    smooth = cv2.GaussianBlur(item, (0, 0), 0.3 / scale)
    moved = cv2.warpAffine(smooth, motion, SIZE)
    cover = moved[..., 3].astype(np.float32) / 255
    shadow = cv2.blur(cv2.warpAffine(cover, np.array([[1.0, 0, 4], [0, 1, 6]]), SIZE), (13, 13))
    shaded = cv2.blendLinear(scene, np.zeros_like(scene), 1 - shadow / 2, shadow / 2)
    scene[:] = cv2.blendLinear(shaded, cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB), 1 - cover, cover)
    return motion, cover


def _ground(
    name: str, dark: tuple[int, ...], light: tuple[int, ...], random: np.random.Generator
) -> Array:
    motion = cv2.getRotationMatrix2D((256, 256), random.uniform(0, 360), random.uniform(2.0, 2.8))
    motion[:, 2] += np.divide(SIZE, 2) - 256 + random.uniform(-90, 90, 2)
    grey = cv2.warpAffine(_photograph(name)[..., 0], motion, SIZE, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(np.linspace(dark, light, 256).astype(np.uint8)[grey.astype(np.uint8)])


def _print(name: str, region: tuple[int, int, int, int]) -> Array:
    x, y, width, height = region
    picture = cv2.cvtColor(_photograph(name)[y : y + height, x : x + width], cv2.COLOR_RGB2RGBA)
    return np.pad(picture, [(14, 14), (14, 14), (0, 0)], constant_values=255)


def _cut(cutout: _Cutout) -> tuple[Array, Array, Array]:
    """The object as RGBA, with points along its outline and its named points, in those pixels."""
    photograph = _photograph(cutout.photograph)
    alpha = np.zeros(photograph.shape[:2], np.uint8)
    for shape in cutout.shapes:
        cv2.fillPoly(alpha, [np.array(shape)], (255,), cv2.LINE_AA)
    outline = np.concatenate(cutout.shapes)
    (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0) + 1
    item = np.dstack([photograph, alpha])[top:bottom, left:right]
    points = np.reshape(list(cutout.points.values()), (-1, 2))
    return item, outline - (left, top), points - (left, top)


@functools.cache
def _photograph(name: str) -> Array:
    path = distribution("scikit-image").locate_file(f"skimage/data/{name}")
    with open(str(path), "rb") as file:
        return decode_image(file.read(), name).pixels
