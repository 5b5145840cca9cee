"""Accuracy and speed of recognition on COIL-20 and ETH-80.

python benchmarks/recognition.py DATA speed
python benchmarks/recognition.py DATA accuracy [OUT]
python benchmarks/recognition.py DATA robustness
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from partgraph.core.arrays import Array
from partgraph.core.evaluation.recognition import PROTOCOLS, GalleryTruth
from partgraph.core.shape.dag import BETA, GAMMA, DagRecognizer
from partgraph.core.shape.search import CONSTRAINED, Hierarchies, search
from partgraph.pipeline import Index, evaluate_recognition, index
from partgraph.stages.methods import Method
from partgraph.stages.shapes import MaskedPicture, Query

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import plain_dag

QUERIES = 300


def seconds(function: Callable[[], object]) -> float:
    """Of one call."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def sample(gallery: Index) -> list[int]:
    """The same random views in every run."""
    return np.random.default_rng(0).permutation(len(gallery))[:QUERIES].tolist()


def load(folder: Path, file: str) -> tuple[Array, Array | None]:
    """An image of a set, and its mask if the set has them."""
    mask = (folder / "masks" / file).with_suffix(".png")
    pixels = np.array(Image.open(folder / "images" / file).convert("RGB"))
    return pixels, np.array(Image.open(mask)) > 0 if mask.exists() else None


def time_pairs(gallery: Index) -> None:
    """`dag` against the plain version, from prepared graphs to the full match, with no pruning."""
    graphs = [gallery.shapes[view].graph for view in sample(gallery)]
    queries, models = graphs[:10], graphs[10:110]
    plain_models, plain, alone, batched = [plain_dag.prepare(one) for one in models], 0.0, 0.0, 0.0
    singles, together = [DagRecognizer([model]) for model in models], DagRecognizer(models)
    structures, structure = [Hierarchies.of([model]) for model in models], Hierarchies.of(models)
    together.rank(queries[0], 1, np.ones(len(models), bool))

    def match(
        recognizer: DagRecognizer, query: Hierarchies, views: Hierarchies, weigh: Callable
    ) -> None:
        count = len(views.counts)
        weights = recognizer.tabulate(weigh, int(query.counts[0]))
        search(weights, query, views, np.ones(count, bool), count, CONSTRAINED, BETA, GAMMA)

    for query in queries:
        prepared, ours = plain_dag.prepare(query), Hierarchies.of([query])
        for model, single, theirs in zip(plain_models, singles, structures, strict=True):
            plain += seconds(partial(plain_dag.match, prepared, model))
            alone += seconds(partial(match, single, ours, theirs, single.weigher(query)))
        batched += seconds(partial(match, together, ours, structure, together.weigher(query)))
    micro = 1e6 / len(queries) / len(models)
    print(
        f"dag, one pair: plain {plain * micro:.0f} us; ours in a gallery {batched * micro:.0f} us "
        f"({plain / batched:.1f}x), pair by pair {alone * micro:.0f} us ({plain / alone:.1f}x)"
    )


def speed(data: Path) -> None:
    """One query, one pair, and a whole set from the command line."""
    eth = index(data / "eth-80")
    images = [load(data / "eth-80", eth.views[view].file) for view in sample(eth)]
    print(f"first query against ETH-80: {seconds(partial(eth.recognize, *images[0])):.2f} s")
    for title, masked in (("with its mask", True), ("with no mask", False)):
        calls = [
            partial(eth.recognize, pixels, mask if masked else None) for pixels, mask in images
        ]
        median, slow = np.percentile([1000 * seconds(call) for call in calls], [50, 95])
        print(f"one query against ETH-80, {title}: {median:.1f} ms (95th percentile {slow:.1f})")
    time_pairs(eth)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "partgraph.pipeline", "evaluate", "recognition"]
        command += [str(data / "coil-20"), "-o", out, "--protocol", "view-out"]
        for title in ("empty cache", "again"):
            taken = seconds(partial(subprocess.run, command, check=True, capture_output=True))
            print(f"all of COIL-20, leave one out, {title}: {taken:.1f} s")


def accuracy(data: Path, out: str | None = None) -> None:
    """Every method under every protocol."""
    for name in ("coil-20", "eth-80"):
        output = out and Path(out, name)
        print(
            name, evaluate_recognition(data / name, output, methods="all", progress=True), sep="\n"
        )


def robustness(data: Path) -> None:
    """Leave one view out, with queries that differ from the gallery as users' images may."""
    scenes = sorted((data / "negatives").rglob("*.jpg"))

    def cluttered(pixels: Array, mask: Array, view: int) -> Array:
        scene = Image.open(scenes[view % len(scenes)]).convert("RGB").resize((128, 128))
        return np.where(mask[..., None], pixels, scene)

    def resized(side: int, pixels: Array, *_: object) -> Array:
        return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)

    changes: dict[str, dict[str, Callable[..., Array]]] = {
        "coil-20": {
            "negative": lambda pixels, *_: 255 - pixels,
            "a third as bright": lambda pixels, *_: pixels // 3,
            "32 pixels": partial(resized, 32),
            "1,024 pixels": partial(resized, 1024),
        },
        "eth-80": {
            "no mask": lambda pixels, *_: pixels,
            "on white, no mask": lambda pixels, mask, _: np.where(mask[..., None], pixels, 255),
            "on a photograph, no mask": cluttered,
            "black silhouette": lambda _, mask, __: ~mask,
        },
    }
    for name, variants in changes.items():
        gallery, protocol = index(data / name), PROTOCOLS["view-out"]
        truth, views = GalleryTruth(gallery.views), sample(gallery)
        for title, change in variants.items():
            answers = []
            for view in views:
                pixels = change(*load(data / name, gallery.views[view].file), view)
                shape = Query(MaskedPicture.of_both(pixels, None)).describe(gallery.band_weights)
                matches = gallery.rank(shape, Method(), 1, truth.allowed(protocol, view))
                answers.append(matches[0].view if matches else -1)
            score = truth.score(protocol, np.array(views), np.array(answers))
            print(f"{name}, {title}: recognition {score.recognition:.3f}, pose {score.pose:.3f}")


if __name__ == "__main__":
    parts: dict[str, Callable[..., None]] = {
        one.__name__: one for one in (speed, accuracy, robustness)
    }
    if len(sys.argv) < 3 or sys.argv[2] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
