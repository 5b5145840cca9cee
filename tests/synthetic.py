"""Graphs with a planted pattern, and stand-in networks for images of coloured tiles."""

import cv2
import numpy as np

from partgraph.core import detection, mining
from partgraph.core.annotation import AnnotationSet
from partgraph.core.detection import finish, search_for, start
from partgraph.core.features import graphs, patches
from partgraph.core.model import Model
from partgraph.core.picture import Picture
from partgraph.core.scene import Scene, SceneList


def random_graph(rng, nodes, unary=3, pairwise=2):
    table = rng.normal(size=(nodes, nodes, pairwise))
    attributes = {"look": rng.normal(size=(nodes, unary))} if unary else {}
    return graphs.from_arrays(attributes, {"link": table}, directed=True, node_count=nodes)


def planted_graphs(seed, count=16, size=10, nodes=30, hidden=0.1, noise=0.08, absent=0):
    """Graphs, and each planted part's node in each: -1 where hidden. The first hides nothing."""
    rng = np.random.default_rng(seed)
    look, place = rng.normal(size=(size, 6)), rng.uniform(-1, 1, (size, 2))
    made, truth = [], []
    for number in range(count + absent):
        looks, places = rng.normal(size=(nodes, 6)), rng.uniform(-2, 2, (nodes, 2))
        where = rng.permutation(nodes)[:size]
        shown = (rng.random(size) > hidden * (number > 0)) & (number < count)
        looks[where[shown]] = (look + rng.normal(0, noise, look.shape))[shown]
        moved = place + rng.uniform(-1, 1, 2) + rng.normal(0, noise / 2, place.shape)
        places[where[shown]] = moved[shown]
        offsets = {"offset": places[None] - places[:, None]}
        made.append(graphs.from_arrays({"look": looks}, offsets, directed=True))
        truth.append(np.where(shown, where, -1))
    return made, np.array(truth)


def mine(scenes, examples, settings, negatives=None):
    collection = SceneList(scenes)
    first = start(collection, examples, settings)
    *_, model = first, *mining.mine(first, collection, search_for(first), settings)
    return finish(model, collection, settings, negatives and SceneList(negatives))


def with_point_model(model, scenes, examples):
    marks = AnnotationSet(tuple(examples))
    return detection.with_point_models(Model((model,)), SceneList(scenes), marks).classes[0]


def detect(model, scene):
    return detection.detect(Model((model,)), scene)


_WAVES = np.random.default_rng(0).normal(0, 1 / 28, (3, 384))
_PHASES = np.random.default_rng(1).uniform(0, 2 * np.pi, 384)
_BOX_WAVES = np.random.default_rng(2).normal(0, 1 / 40, (4, 48))


def colour_network(pixels):
    """A token depends on its patch's mean colour alone, and red draws attention."""
    rows, columns = pixels.shape[0] // 14, pixels.shape[1] // 14
    colours = pixels.reshape(rows, 14, columns, 14, 3).mean(axis=(1, 3))
    attention = np.exp(colours[..., 0] / 60)
    return np.cos(colours @ _WAVES + _PHASES).astype(np.float32), attention / attention.mean()


def colour_proposer(pixels):
    """Several boxes on each red region, two on its halves, and many on nothing.

    An embedding depends on the colours in the box and round it. Red fills a likely box.
    """
    rng, side = np.random.default_rng(int(pixels[::16, ::16].sum())), max(pixels.shape)
    pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_NEAREST)
    red = (pixels[..., 0] > 100).astype(np.uint8)
    found = [np.hstack([rng.uniform(0, 0.75, (60, 2)), rng.uniform(0.08, 0.25, (60, 2))]) * side]
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(red)[2][1:]:
        jitter = rng.normal(0, 0.02, (6, 4)) * (width, height, width, height)
        halves = [(x, y, width / 2, height), (x, y, width, height / 2)]
        found += [np.add(jitter, (x, y, width, height)), halves]
    found = np.vstack(found)
    low = np.clip(found[:, :2], 0, side - 2)
    high = np.clip(low + found[:, 2:], low + 2, side)
    sums, margin = cv2.integral(np.dstack([pixels, red])), 0.15 * (high - low)

    def totals(*corners):
        (left, top), (right, bottom) = (np.clip(c, 0, side).astype(int).T for c in corners)
        total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return total, ((right - left) * (bottom - top))[:, None]

    (inside, area), (wide, whole) = totals(low, high), totals(low - margin, high + margin)
    inside, ring = inside / area, (wide - inside) / np.maximum(whole - area, 1)
    looks = np.column_stack([inside[:, :3], 200 * ring[:, 3]])
    embeddings = np.cos(looks @ _BOX_WAVES + _PHASES[:48])
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    shifts = (inside[:, 3] - 2 * ring[:, 3]) / 2
    outputs = np.hstack([low, high - low]) / side, embeddings, shifts, np.ones(len(low))
    return tuple(one.astype(np.float32) for one in outputs)


def flag_scene(seed, boxes=(), mirrored=False, size=(448, 336)):
    """Dark clutter with a red flag in each box; its green grows rightwards, its blue downwards."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, (60, 256, 256), (size[1] // 28, size[0] // 28, 3), dtype=np.uint8)
    pixels = blocks.repeat(28, axis=0).repeat(28, axis=1)
    for x, y, width, height in boxes:
        down, right = np.mgrid[:height, :width]
        right = right[:, ::-1] if mirrored else right
        flag = np.dstack(
            [np.full(down.shape, 230), 40 + 170 * right / width, 40 + 170 * down / height]
        )
        pixels[y : y + height, x : x + width] = flag
    picture = Picture.of(pixels)
    return Scene(patches.extract(picture, colour_network), lambda: picture, colour_network)


def flag_box(seed):
    rng = np.random.default_rng([seed, 1])
    width = int(rng.integers(150, 200))
    return int(rng.integers(10, 230)), int(rng.integers(10, 150)), width, int(width * 0.8)
