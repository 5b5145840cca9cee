"""Time the decoding of a 50-megapixel JPEG, and the report for few, many and crowded images.

python benchmarks/files_and_report.py
"""

import io
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from partgraph.core.picture import Picture
from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.labels import Labels, flagged
from partgraph.data.demo import SIZE, Demo, compose_demo
from partgraph.data.inputs.images import decode_image, encode_jpeg
from partgraph.data.report.drawing import draw_detections
from partgraph.data.report.mining import mining_report

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import open_page

PARTS = 48


def seconds(function: Callable[[], object]) -> float:
    """The best of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def decoding(demo: Demo) -> None:
    """Ours against decoding every pixel and then shrinking."""
    scene = decode_image(next(iter(demo.images.values())), "").pixels
    content = encode_jpeg(np.tile(scene, (11, 11, 1))[:6120, :8160], 90)
    ours = seconds(lambda: decode_image(content, ""))
    plain = seconds(lambda: Image.open(io.BytesIO(content)).convert("RGB").resize((1600, 1200)))
    print(
        f"50-megapixel JPEG of {len(content) / 1e6:.0f} MB: {ours:.2f} s; "
        f"Pillow's open and resize {plain:.2f} s ({plain / ours:.1f}x)"
    )


def made_up(demo: Demo, count: int, objects: int) -> Labels:
    """`count` images with so many objects each, whose boxes, scores and parts are random."""
    random = np.random.default_rng(0)
    models = demo.truth.images[0].detections
    side = 200 / objects**0.35
    images = []
    for number in range(count):
        found = []
        for score in np.sort(random.uniform(0.5, 1, objects))[::-1]:
            corner = random.uniform(0, np.subtract(SIZE, side))
            parts = flagged(corner + random.uniform(0, side, (PARTS, 2)))
            fields = {"box": (*corner, side, side), "parts": parts, "nodes": np.arange(PARTS)}
            model = models[random.integers(len(models))]
            found.append(replace(model, score=score, source="model", **fields))
        scene = demo.truth.images[number % len(demo.images)]
        images.append(replace(scene, name=f"{number}/{scene.name}", detections=tuple(found)))
    return Labels(images, tuple(replace(one, part_count=PARTS) for one in demo.truth.categories))


def reporting(demo: Demo, count: int, objects: int) -> None:
    """Write, open and draw such results."""
    labels = made_up(demo, count, objects)

    def pictures(names: list[str], side: int) -> list[tuple[str, Picture]]:
        return [(name, decode_image(demo.images[Path(name).name], name, side)) for name in names]

    report = partial(mining_report, labels, pictures, title="demo", threshold=0.5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        size = path.write_bytes(report())
        with open_page(path) as page:
            opening = seconds(lambda: (page.reload(), page.wait_for_selector(".strips canvas")))
    coco = seconds(partial(write_coco, labels))
    first = labels.images[0]
    ((_, picture),) = pictures([first.name], max(SIZE))
    drawing = seconds(partial(draw_detections, picture, first.detections, labels.categories))
    print(
        f"{count:,} images, {objects:,} objects in each: "
        f"report of {size / 1e6:.1f} MB written in {seconds(report):.2f} s, "
        f"opened in {opening:.2f} s; detections.json in {coco:.2f} s; "
        f"an image drawn in {drawing:.2f} s"
    )


if __name__ == "__main__":
    scenes = compose_demo()
    decoding(scenes)
    for sizes in (40, 1), (10_000, 1), (40, 1_000):
        reporting(scenes, *sizes)
