"""Each network on CUDA against the CPU: how far their outputs differ, and seconds an image.

    python benchmarks/devices.py [--weights DIR] [--workers N]

Needs the gpu extra. As in the pipeline, each worker is a thread that takes one image at a time.
Times run from pixels to the network's outputs, and leave out decoding and building the network.
SAM's decoder starts from an image's encoding, and answers one box.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from skimage import data
from threadpoolctl import threadpool_limits

from partgraph.core.arrays import Array
from partgraph.core.networks import owlvit, prompts
from partgraph.core.networks.devices import Device
from partgraph.data import weights

LEAST_SECONDS = 2

Network = Callable[[Any], Sequence[Array]]


class Case(NamedTuple):
    name: str
    network: Network
    inputs: Sequence[Any]


def photographs(width: int, height: int) -> list[Array]:
    originals = data.astronaut(), data.chelsea(), data.coffee(), data.rocket()
    return [np.asarray(Image.fromarray(one).resize((width, height))) for one in originals]


def cases(folder: str | None, device: Device) -> Iterator[Case]:
    small, square = photographs(448, 336), photographs(512, 512)
    yield Case("DINOv2", weights.load_network(folder, device=device), small)
    yield Case("DINOv2-base", weights.load_large_network(folder, device=device), small)
    stretched = photographs(owlvit.SIDE, owlvit.SIDE)
    yield Case("OWL-ViT", weights.load_proposer(folder, device=device), stretched)
    sam = weights.load_segmenter(folder, device=device)
    yield Case("SAM's encoder", lambda pixels: list(vars(sam.encode(pixels)).values()), square)
    corners, labels = np.array([[0.2, 0.1], [0.7, 0.8]]), [prompts.TOP_LEFT, prompts.BOTTOM_RIGHT]
    decode = partial(sam.decode, points=corners, labels=labels)
    yield Case("SAM's decoder", decode, [sam.encode(pixels) for pixels in square])


def seconds(case: Case, workers: int) -> float:
    """Wall time an input, with every worker busy, after each has warmed up."""

    def work(deadline: float) -> int:
        count = 0
        while not count or time.perf_counter() < deadline:
            case.network(case.inputs[count % len(case.inputs)])
            count += 1
        return count

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, [time.perf_counter() + LEAST_SECONDS / 4] * workers))
        started = time.perf_counter()
        count = sum(pool.map(work, [started + LEAST_SECONDS] * workers))
        return (time.perf_counter() - started) / count


def difference(cpu: Case, cuda: Case) -> float:
    """The largest difference in any output, as a share of that output's largest value."""
    answers = zip(map(cpu.network, cpu.inputs), map(cuda.network, cuda.inputs), strict=True)
    pairs = (pair for both in answers for pair in zip(*both, strict=True))
    return np.max([np.abs(one - other).max() / np.abs(one).max() for one, other in pairs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", help="the networks' folder, to download nothing")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    folder, many = arguments.weights, arguments.workers
    print(f"| network | difference | CPU, 1 | CPU, {many} | CUDA, 1 | CUDA, {many} |")
    print("|---|---|---|---|---|---|")
    for cuda, cpu in zip(cases(folder, "cuda"), cases(folder, "cpu"), strict=True):
        times = [seconds(case, workers) for case in (cpu, cuda) for workers in (1, many)]
        cells = [cpu.name, f"{difference(cpu, cuda):.0e}", *(f"{one:.4f}" for one in times)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
