"""Cluttered scenes with known truth, composed from photographs that scikit-image installs."""

import functools
from dataclasses import dataclass
from importlib.metadata import distribution

import cv2
import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.boxes import extent
from partgraph.core.detected import HIDDEN, VISIBLE, Detection
from partgraph.data.annotations.labels import LabelledImage, Labels, labelled_object
from partgraph.data.inputs.images import decode_image, encode_jpeg

CREDITS = """\
These scenes are composed from photographs that scikit-image distributes:

- Coffee cup: Rachel Michetti, courtesy of Pikolo Espresso Bar (CC0)
- Chelsea the cat: Stefan van der Walt (CC0)
- Launch of DSCOVR: SpaceX (public domain)
- Hubble eXtreme Deep Field, and the portrait of Eileen Collins: NASA (public domain)
- Coins from Pompeii: Brooklyn Museum (no known copyright restrictions)
- Grass: linolafett (CC0)
- Gravel and bricks: CC0Textures (CC0)
"""

SIZE = 640, 480
ABSENT_EVERY = 6
"""One scene in this many has no cup."""

# Places in the photographs, in their pixels. An ellipse is its centre, half-axes and angle.
_POINTS = {"rim": (291, 22), "coffee": (288, 145), "handle": (222, 272), "spoon": (365, 286)}
_CUP = [((277, 225), (200, 162), 0), ((291, 112), (119, 95), 0), ((406, 92), (12, 27), 12)]
_COINS = [(334, 44, 28), (270, 119, 24), (347, 186, 30), (46, 259, 27), (172, 261, 27)]
_PRINTS = [
    ("chelsea.png", (60, 0, 340, 290)),
    ("rocket.jpg", (170, 100, 320, 327)),
    ("astronaut.png", (340, 0, 172, 290)),
    ("hubble_deep_field.jpg", (560, 380, 340, 260)),
    ("astronaut.png", (90, 300, 250, 170)),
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
    """JPEG files by name, and where the cup truly is. The first scene is the template."""

    images: dict[str, bytes]
    truth: Labels

    @property
    def template(self) -> str:
        """The template's name."""
        return self.truth.images[0].name

    @property
    def box(self) -> Box:
        """The cup's box in the template."""
        return self.truth.images[0].detections[0].box

    @property
    def points(self) -> Array:
        """(k, 2) the named points in the template."""
        return self.truth.images[0].detections[0].points[:, :2]


def compose_demo(count: int = 24, seed: int = 0) -> Demo:
    """A cup and saucer at many places, sizes and tilts, among prints and coins."""
    images, labelled = {}, []
    for number in range(count):
        name = f"scene_{number:02d}.jpg"
        pixels, truth = _compose(number, np.random.default_rng([seed, number]))
        images[name] = encode_jpeg(pixels, 90)
        labelled.append(LabelledImage(name, SIZE, truth))
    return Demo(images, Labels(labelled, tuple(_POINTS), category="cup"))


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
    truth = () if absent else (_serve_cup(scene, corners[3], number == 0, random),)
    light = random.uniform(0.85, 1.1) * random.uniform(0.96, 1.04, 3)
    return cv2.transform(scene, np.diag(light)), truth


def _serve_cup(scene: Array, side: Array, template: bool, random: np.random.Generator) -> Detection:
    cup, outline = _cup()
    scale, angle = (0.62, 0) if template else (random.uniform(0.45, 0.75), random.uniform(-22, 22))
    margin = 215 * scale
    centre = np.clip(side + random.normal(0, 110, 2), margin, np.subtract(SIZE, margin))
    motion, _ = _lay(scene, cup, np.divide(SIZE, 2) if template else centre, scale, angle)
    points = cv2.transform(np.array([list(_POINTS.values())], float), motion)[0]
    edge = cv2.transform(outline[None], motion)[0]
    flags = np.full(len(points), VISIBLE)
    if not template and random.random() < 0.4:
        cover = _drop_coin(scene, edge[random.integers(len(edge))], random)
        columns, rows = np.rint(points).astype(int).T
        flags[cover[rows, columns] > 0.5] = HIDDEN
    # OpenCV puts whole numbers at pixels' centres; we put them at their corners.
    marks = np.column_stack([points + 0.5, flags]).round(1)
    return labelled_object(extent((edge + 0.5).round()), marks)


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
    motion = cv2.getRotationMatrix2D((256, 256), random.uniform(0, 360), random.uniform(1.6, 2.4))
    motion[:, 2] += np.divide(SIZE, 2) - 256 + random.uniform(-90, 90, 2)
    grey = cv2.warpAffine(_photograph(name)[..., 0], motion, SIZE, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(np.linspace(dark, light, 256).astype(np.uint8)[grey.astype(np.uint8)])


def _print(name: str, region: tuple[int, int, int, int]) -> Array:
    x, y, width, height = region
    picture = cv2.cvtColor(_photograph(name)[y : y + height, x : x + width], cv2.COLOR_RGB2RGBA)
    return np.pad(picture, [(14, 14), (14, 14), (0, 0)], constant_values=255)


@functools.cache
def _cup() -> tuple[Array, Array]:
    """The cup cut out, as RGBA with the saucer at its middle, and points along its outline."""
    photograph = _photograph("coffee.png")[:, :556]
    alpha = np.zeros(photograph.shape[:2], np.uint8)
    outlines = [np.array(cv2.ellipse2Poly(*ellipse, 0, 360, 2)) for ellipse in _CUP]
    for outline in outlines:
        cv2.fillConvexPoly(alpha, outline, (255,), cv2.LINE_AA)
    return np.dstack([photograph, alpha]), np.concatenate(outlines, dtype=float)


@functools.cache
def _photograph(name: str) -> Array:
    path = distribution("scikit-image").locate_file(f"skimage/data/{name}")
    with open(str(path), "rb") as file:
        return decode_image(file.read(), name).pixels
