"""`patches` extraction against transformers on PyTorch: CPU, float32, the same pixels and cores.

    python benchmarks/extraction.py DATA

Needs torch and transformers. Each side is timed with all cores on one image at a time, and with
one image a core, which is how the pipeline runs. The ratio compares each side's better way.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from threadpoolctl import threadpool_limits

from partgraph.core.features import patches
from partgraph.core.networks import dinov2
from partgraph.data import weights

# transformers would import torchvision, which fails beside a CPU build of PyTorch.
sys.modules["torchvision"] = None
import transformers  # noqa: E402

IMAGES = 16


def seconds(extract: Callable[[np.ndarray], object], images: list[np.ndarray], lanes: int) -> float:
    """Wall time an image."""
    with ThreadPoolExecutor(lanes) as pool:
        list(pool.map(extract, images[:lanes]))
        started = time.perf_counter()
        list(pool.map(extract, images))
    return (time.perf_counter() - started) / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    files = sorted((parser.parse_args().data / "willow" / "duck" / "images").iterdir())[:IMAGES]
    images = [np.asarray(Image.open(file).convert("RGB").resize((448, 336))) for file in files]
    peer = transformers.AutoModel.from_pretrained(weights.DINOV2.repository)
    cores = os.cpu_count() or 1

    def theirs(pixels: np.ndarray) -> object:
        batch = torch.from_numpy((pixels - dinov2.MEAN) / dinov2.DEVIATION).permute(2, 0, 1)[None]
        with torch.inference_mode():
            return peer(batch).last_hidden_state

    times: dict[str, list[float]] = {"partgraph": [], "transformers": []}
    for threads in cores, 1:
        network = weights.load_network(threads=threads)

        def ours(pixels: np.ndarray, network: patches.Network = network) -> object:
            return patches.grid_graph(pixels, (448, 336), network)

        with threadpool_limits(1):
            times["partgraph"].append(seconds(ours, images, cores // threads))
        torch.set_num_threads(threads)
        times["transformers"].append(seconds(theirs, images, cores // threads))
    print("| seconds an image | all cores on one image | one image a core |\n|---|---|---|")
    for name, (together, apart) in times.items():
        print(f"| {name} | {together:.3f} | {apart:.3f} |")
    print(f"\nratio: {min(times['transformers']) / min(times['partgraph']):.2f}")


if __name__ == "__main__":
    main()
