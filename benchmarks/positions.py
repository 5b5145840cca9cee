"""Find the directions in which DINOv2's tokens encode position, as `data/positions.npy` holds them.

    python benchmarks/positions.py [OUT.npy]

Photographs that ship with scikit-image are tiled and shifted at random, so that content does not
depend on position. Tokens are regressed on smooth functions of position, and the result is the
principal directions of the fit. Every stored model depends on them, so they must not change.
"""

import sys

import cv2
import numpy as np
from skimage import data

from partgraph.core.features import patches
from partgraph.core.networks.dinov2 import Dinov2
from partgraph.data import weights

DIRECTIONS = 6


def main() -> None:
    network, rng = Dinov2(weights.read_checkpoint()), np.random.default_rng(0)
    photographs = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    photographs.append(data.stereo_motorcycle()[0])
    photographs += [np.dstack([grey] * 3) for grey in (data.camera(), data.brick(), data.grass())]
    waves, tokens = [], []
    for photograph in photographs:
        for height, width in [(280, 280), (252, 336)] * 4:
            pixels = cv2.resize(photograph, (width, height), interpolation=cv2.INTER_AREA)
            tiled = np.pad(pixels, ((0, height), (0, width), (0, 0)), mode="symmetric")
            shift = rng.integers(2 * height), rng.integers(2 * width)
            pixels = np.ascontiguousarray(np.roll(tiled, shift, (0, 1))[:height, :width])
            graph = patches.grid_graph(pixels, (width, height), network)
            x, y = np.cos(np.pi * (graph.points / graph.size).T[..., None] * np.arange(4))
            waves.append((x[:, :, None] * y[:, None]).reshape(len(graph), -1)[:, 1:])
            tokens.append(graph.attributes() - graph.attributes().mean(axis=0))
    fit = np.linalg.lstsq(np.vstack(waves), np.vstack(tokens))[0]
    _, strengths, directions = np.linalg.svd(np.vstack(waves)[::7] @ fit, full_matrices=False)
    found = directions[:DIRECTIONS].astype(np.float32)
    print("strengths:", strengths[:12].round(1))
    print(
        "agreement with the shipped ones:", np.linalg.svd(found @ np.load(weights.POSITIONS).T)[1]
    )
    if len(sys.argv) > 1:
        np.save(sys.argv[1], found)


if __name__ == "__main__":
    main()
