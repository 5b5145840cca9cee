"""SAM 2.1-tiny in transformers, prompted with a 32 x 32 grid: the baseline for unprompted masks.

    .venv-peers/bin/python benchmarks/sam_peer.py IMAGE... OUT.json [--threads N]

OUT.json has `seconds_per_image`, from the file to the network's coarse masks. That flatters the
peer: a user would still have to enlarge the masks, suppress overlaps and name the classes.
"""

import argparse
import json
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from owlvit_peer import transformers
from PIL import Image

from partgraph.core.networks.dinov2 import DEVIATION, MEAN
from partgraph.data.weights import SAM

SIDE, POINTS, BATCH, MIN_QUALITY = 1024, 32, 64, 0.88
"""The defaults of transformers' `mask-generation` pipeline."""


@torch.inference_mode()
def count_masks(model: torch.nn.Module, file: Path) -> int:
    with Image.open(file) as image:
        pixels = np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    batch = torch.from_numpy((pixels - MEAN) / DEVIATION).permute(2, 0, 1)[None]
    features, along = model.get_image_embeddings(batch), (torch.arange(POINTS) + 0.5) / POINTS
    answers = (
        model(image_embeddings=features, input_points=SIDE * points[None, :, None])
        for points in torch.cartesian_prod(along, along).split(BATCH)
    )
    return sum(int((one.iou_scores > MIN_QUALITY).sum()) for one in answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("output", type=Path)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    model = transformers.Sam2Model.from_pretrained(SAM.repository, revision=SAM.revision)
    began = perf_counter()
    masks = [count_masks(model, file) for file in arguments.images]
    seconds = (perf_counter() - began) / len(masks)
    arguments.output.write_text(json.dumps({"masks": masks, "seconds_per_image": seconds}), "utf-8")


if __name__ == "__main__":
    main()
