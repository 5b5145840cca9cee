"""Decode, extract and detect with no pipeline: no digests, cache, Luigi, Dask or results.

    python benchmarks/plain_loop.py MODEL FOLDER

It runs as the command's one worker does: in a new process, on a thread, with the same collector
and with libraries held to one thread.
"""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from partgraph.core import detection
from partgraph.data.inputs.images import decode_image
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.sources import Source
from partgraph.data.store.models import load_model
from partgraph.stages.extract import Extractor
from partgraph.stages.keypoints import KeypointMaker
from partgraph.stages.propose import ProposalMaker

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""The environment that the command sets for itself."""


def label(model_path: Path, folder: Path) -> int:
    """The number of objects in the folder's JPEG files."""
    model, found = load_model(model_path), 0
    size = model.object_size
    extractor = Extractor(model.schema.front_end, object_size=size, resolution=model.resolution)
    for path in sorted(folder.rglob("*.jpg")):
        source = Source(Item(path.name, "", data=decode_image(path.read_bytes(), path.name)))
        proposals = ProposalMaker(size, model.resolution)(source) if model.classifier else None
        keypoints = KeypointMaker(size)(source) if model.needs_keypoints else None
        scene = extractor.scene(source, extractor(source), proposals, keypoints)
        found += sum(one.score >= model.threshold for one in detection.detect(model, scene))
    return found


if __name__ == "__main__":
    gc.set_threshold(100_000)
    cv2.setNumThreads(1)
    with ThreadPoolExecutor(1) as pool:
        print(pool.submit(label, *map(Path, sys.argv[1:])).result(), "objects")
    gc.freeze()
