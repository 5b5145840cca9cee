"""Time the decoding of a 50-megapixel JPEG, and the report for few and for many images.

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
from partgraph.data.annotations.labels import Labels
from partgraph.data.demo import Demo, compose_demo
from partgraph.data.inputs.images import decode_image, encode_jpeg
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
    scene = decode_image(demo.images[demo.template], "").pixels
    content = encode_jpeg(np.tile(scene, (13, 13, 1))[:6120, :8160], 90)
    ours = seconds(lambda: decode_image(content, ""))
    plain = seconds(lambda: Image.open(io.BytesIO(content)).convert("RGB").resize((1600, 1200)))
    print(
        f"50-megapixel JPEG of {len(content) / 1e6:.0f} MB: {ours:.2f} s; "
        f"Pillow's open and resize {plain:.2f} s ({plain / ours:.1f}x)"
    )


def reporting(demo: Demo, count: int) -> None:
    """Write and open the results for `count` images, with made-up scores and parts."""
    random = np.random.default_rng(0)
    images = []
    for number in range(count):
        scene = demo.truth.images[number % len(demo.images)]
        parts = np.column_stack([random.uniform(0, 480, (PARTS, 2)), np.full(PARTS, 2)])
        made_up = {"score": random.uniform(0.5, 1), "parts": parts, "nodes": np.arange(PARTS)}
        found = tuple(replace(one, **made_up) for one in scene.detections)
        images.append(replace(scene, name=f"{number}/{scene.name}", detections=found))
    labels = Labels(images, demo.truth.point_names, PARTS)

    def pictures(names: list[str], side: int) -> list[tuple[str, Picture]]:
        return [(name, decode_image(demo.images[Path(name).name], name, side)) for name in names]

    report = partial(mining_report, labels, pictures, title="cups", threshold=0.5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        size = path.write_bytes(report())
        with open_page(path) as page:
            opening = seconds(lambda: (page.reload(), page.wait_for_selector("#strips canvas")))
    coco = seconds(partial(write_coco, labels))
    print(
        f"{count:,} images: report of {size / 1e6:.1f} MB written in {seconds(report):.2f} s, "
        f"opened in {opening:.2f} s; detections.json in {coco:.2f} s"
    )


if __name__ == "__main__":
    scenes = compose_demo()
    decoding(scenes)
    for image_count in (40, 10_000):
        reporting(scenes, image_count)
