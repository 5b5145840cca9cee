"""Time `export` through the command line and in Python, on planted runs with one mask an image.

python benchmarks/exports.py --images 2000 --side 640
"""

import argparse
import json
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import processes
from PIL import Image

from partgraph.data.inputs.images import encode_jpeg
from partgraph.data.inputs.items import content_digest
from partgraph.pipeline import export


def plant(root: Path, count: int, side: int) -> Path:
    """A run on distinct, grainy pictures, with an ellipse of one of ten classes in each."""
    random, height = np.random.default_rng(0), side * 3 // 4
    grain = random.integers(0, 24, (height, side, 1), np.uint8)
    y, x = np.mgrid[:height, :side] / side - 0.4
    edges = np.flatnonzero(np.diff((np.hypot(x + y, 2 * (x - y)) < 0.3).T.ravel(), prepend=False))
    mask = {"size": [height, side], "counts": np.diff([0, *edges, side * height]).tolist()}
    found = {"bbox": [side / 4] * 4, "score": 0.9, "segmentation": mask}
    images, annotations, digests = [], [], {}
    for folder in "photos", "out":
        (root / folder).mkdir()
    for number in range(count):
        name, coarse = f"{number}.jpg", random.integers(0, 232, (6, 8, 3), np.uint8)
        content = encode_jpeg(np.asarray(Image.fromarray(coarse).resize((side, height))) + grain)
        (root / "photos" / name).write_bytes(content)
        digests[name] = content_digest([content])
        images.append({"id": number, "file_name": name, "width": side, "height": height})
        annotations.append({"id": number, "image_id": number, "category_id": number % 10} | found)
    categories = [{"id": number, "name": f"class {number}"} for number in range(10)]
    document = {"categories": categories, "images": images, "annotations": annotations}
    (root / "out/detections.json").write_text(json.dumps(document))
    record = {"input": str(root / "photos"), "digests": digests}
    (root / "out/run.json").write_text(json.dumps(record))
    return root / "out"


def timed(call: Callable[[], object]) -> str:
    def busy() -> float:
        kinds = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        return sum(sum(resource.getrusage(kind)[:2]) for kind in kinds)

    start, used = time.perf_counter(), busy()
    call()
    return f"{time.perf_counter() - start:.2f} s ({busy() - used:.2f} s of processor)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--side", type=int, default=640)
    parser.add_argument("--formats", nargs="+", default=["yolo", "yolo-seg", "png"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        out, to = plant(Path(folder), options.images, options.side), Path(folder, "sets")
        for name in options.formats:
            command = [*processes.COMMAND, "export", out, name, "-o", to]
            for label, call in {
                "command": partial(subprocess.run, command, check=True, capture_output=True),
                "Python": partial(export, out, name, to),
                "Python, split=0": partial(export, out, name, to, split=0),
            }.items():
                print(f"{name}, {label}: {timed(call)}", flush=True)
                shutil.rmtree(to / name if label == "Python" else to)
                if label == "Python":
                    print(f"{name}, Python, split remembered: {timed(call)}", flush=True)
                    shutil.rmtree(to)


if __name__ == "__main__":
    main()
