"""Both networks on CUDA against the CPU: how far their outputs differ, and seconds an image.

    python benchmarks/devices.py [--weights DIR] [--workers N]

Needs the gpu extra. As in the pipeline, each worker is a thread that takes one image at a time.
Times run from pixels to the network's outputs, and leave out decoding and building the network.
"""

import argparse
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image
from skimage import data
from threadpoolctl import threadpool_limits

from partgraph.core.networks import owlvit
from partgraph.data import weights

NETWORKS = {
    "DINOv2": (weights.load_network, (448, 336)),
    "OWL-ViT": (weights.load_proposer, (owlvit.SIDE, owlvit.SIDE)),
}
LEAST_SECONDS = 3


def seconds(network: Callable, images: list[np.ndarray], workers: int) -> float:
    """Wall time an image, after one round to warm up."""
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(network, images * workers))
        started, count = time.perf_counter(), 0
        while time.perf_counter() - started < LEAST_SECONDS:
            count += len(list(pool.map(network, images * workers)))
        return (time.perf_counter() - started) / count


def difference(cpu: Callable, cuda: Callable, images: list[np.ndarray]) -> float:
    """The largest difference in any output, as a share of that output's largest value."""
    pairs = (pair for image in images for pair in zip(cpu(image), cuda(image), strict=True))
    return max(np.abs(one - other).max() / np.abs(one).max() for one, other in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", help="the networks' folder, to download nothing")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    photographs = data.astronaut(), data.chelsea(), data.coffee(), data.rocket()
    many = arguments.workers
    print(f"| network | difference | CPU, 1 | CPU, {many} | CUDA, 1 | CUDA, {many} |")
    print("|---|---|---|---|---|---|")
    for name, (load, size) in NETWORKS.items():
        images = [np.asarray(Image.fromarray(one).resize(size)) for one in photographs]
        cuda, cpu = (load(arguments.weights, device=device) for device in ("cuda", "cpu"))
        times = [seconds(one, images, workers) for one in (cpu, cuda) for workers in (1, many)]
        cells = [name, f"{difference(cpu, cuda, images):.0e}", *(f"{one:.4f}" for one in times)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
