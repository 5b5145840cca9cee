"""Image-guided OWL-ViT B/32 in transformers: the baseline for labelling scenes.

    .venv-peers/bin/python benchmarks/owlvit_peer.py IMAGES MARKS.json OUT.json... [--threads N]
        [--dtype float32|bfloat16] [--first N]

`make peers` builds that environment. OUT.json is a COCO data set, with `seconds_per_image` added.
With several pairs of MARKS.json and OUT.json, the network still sees each image once.
A mark's query is the embedding of the predicted box that fits it, and a class's query is the
mean of its marks'. Each class scores every box, and suppresses overlaps among its own.
"""

import argparse
import functools
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from partgraph.core.arrays import Array
from partgraph.data.weights import OWLVIT

# transformers would import torchvision, which fails beside a CPU build of PyTorch.
sys.modules["torchvision"] = None
import transformers  # noqa: E402

SUPPRESSION_IOU = 0.3
MIN_RELATIVE_IOU = 0.8
"""A box may stand for a mark if it has this share of the best IoU, as in transformers."""

Coco = dict[str, Any]


class Prediction(NamedTuple):
    """An image's width and height, (576, 4) boxes as x, y, w, h in its pixels, and their tokens."""

    size: tuple[int, int]
    boxes: Array
    tokens: torch.Tensor


class Peer:
    """The published model and its own preprocessing."""

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        source = {"pretrained_model_name_or_path": OWLVIT.repository, "revision": OWLVIT.revision}
        self.processor = transformers.OwlViTImageProcessorPil.from_pretrained(**source)
        self.model = transformers.OwlViTForObjectDetection.from_pretrained(**source, dtype=dtype)

    def predict(self, file: Path) -> Prediction:
        with Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored).convert("RGB")
        pixels = self.processor(image, return_tensors="pt").pixel_values
        grid, _ = self.model.image_embedder(pixels.to(self.model.dtype))
        tokens = grid.flatten(1, 2)
        centres, sizes = np.hsplit(self.model.box_predictor(tokens, grid)[0].float().numpy(), 2)
        starts, ends = np.clip([centres - sizes / 2, centres + sizes / 2], 0, 1) * image.size
        return Prediction(image.size, np.hstack([starts, ends - starts]), tokens)

    def queries(self, marks: Coco, predict: Callable[[str], Prediction]) -> dict[int, torch.Tensor]:
        """The query of each category that has a mark, by its id."""
        examples: dict[int, list[torch.Tensor]] = {}
        for image in marks["images"]:
            marked = [mark for mark in marks["annotations"] if mark["image_id"] == image["id"]]
            if not marked:
                continue
            prediction = predict(image["file_name"])
            _, embeddings = self.model.class_predictor(prediction.tokens)
            for mark in marked:
                query = mark_query(np.array(mark["bbox"]), prediction.boxes, embeddings[0])
                examples.setdefault(mark["category_id"], []).append(query)
        return {category: torch.stack(rows).mean(dim=0) for category, rows in examples.items()}

    def scores(self, prediction: Prediction, queries: list[torch.Tensor]) -> Array:
        """(queries, 576) scores from 0 to 1."""
        logits, _ = self.model.class_predictor(prediction.tokens, torch.stack(queries)[None])
        return logits[0].T.double().sigmoid().numpy()


def mark_query(mark: Array, boxes: Array, embeddings: torch.Tensor) -> torch.Tensor:
    """The unit embedding of the box that fits `mark`, by the rule of `embed_image_query`.

    Several patches predict much the same box, and most of them embed it as background. So of the
    boxes that overlap well, this takes the one least like the image's mean embedding.
    """
    overlaps = iou(mark, boxes)
    fitting = embeddings[torch.from_numpy(overlaps >= MIN_RELATIVE_IOU * overlaps.max())]
    query = fitting[(fitting @ embeddings.mean(dim=0)).argmin()]
    return query / query.norm()


def iou(box: Array, boxes: Array) -> Array:
    starts = np.maximum(box[:2], boxes[:, :2])
    ends = np.minimum(box[:2] + box[2:], boxes[:, :2] + boxes[:, 2:])
    shared = (ends - starts).clip(0).prod(axis=1)
    return shared / np.maximum(box[2:].prod() + boxes[:, 2:].prod(axis=1) - shared, 1e-9)


def suppress(boxes: Array, scores: Array) -> list[int]:
    """The boxes that greedy non-maximum suppression keeps, best first."""
    kept, waiting = [], np.argsort(-scores, kind="stable")
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(int(best))
        waiting = rest[iou(boxes[best], boxes[rest]) <= SUPPRESSION_IOU]
    return kept


def add_image(result: Coco, name: str, prediction: Prediction, scores: dict[int, Array]) -> None:
    """Add an image and its candidates to a COCO data set. `scores` are by category id."""
    images, annotations, (width, height) = result["images"], result["annotations"], prediction.size
    images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
    for category, row in scores.items():
        for index in suppress(prediction.boxes, row):
            ids = {"id": len(annotations) + 1, "image_id": len(images), "category_id": category}
            box = prediction.boxes[index].round(2).tolist()
            annotations.append(ids | {"bbox": box, "score": float(row[index])})


@torch.inference_mode()
def detect(
    folder: Path, annotations: Sequence[Path], dtype: torch.dtype, first: int | None
) -> list[Coco]:
    """For each COCO file of marks, every candidate in the `first` images of `folder`.

    `seconds_per_image` is the mean time from an image's file to its boxes for that file alone.
    Loading the model, its first pass and embedding the marks are not timed.
    """
    starts = [json.loads(file.read_text("utf-8")) for file in annotations]
    suffixes = Image.registered_extensions()
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in suffixes)[:first]
    if not files or not all(marks["annotations"] for marks in starts):
        raise ValueError(f"{folder} must hold an image, and each file of marks a mark.")
    peer, passes, marked = Peer(dtype), [], {}

    def predict(name: str, keep: bool = False) -> Prediction:
        if name in marked:
            return marked[name]
        began = perf_counter()
        prediction = peer.predict(folder / name)
        passes.append(perf_counter() - began)
        if keep:
            marked[name] = prediction
        return prediction

    queries = [peer.queries(marks, functools.partial(predict, keep=True)) for marks in starts]
    results: list[Coco] = []
    for marks in starts:
        categories = [{"id": entry["id"], "name": entry["name"]} for entry in marks["categories"]]
        empty = {"images": [], "annotations": [], "seconds_per_image": 0.0}
        results.append(empty | {"categories": categories})
    for name in (file.relative_to(folder).as_posix() for file in files):
        prediction = predict(name)
        for result, own in zip(results, queries, strict=True):
            began = perf_counter()
            rows = peer.scores(prediction, list(own.values()))
            add_image(result, name, prediction, dict(zip(own, rows, strict=True)))
            result["seconds_per_image"] += (perf_counter() - began) / len(files)
    for result in results:
        result["seconds_per_image"] += float(np.mean(passes[1:] or passes))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path, help="a folder of images")
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="MARKS OUT",
        help="a COCO file of marks on some of them, and the JSON file to write for it",
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--first", type=int, metavar="N", help="label only this many images")
    arguments = parser.parse_args()
    if len(arguments.files) % 2:
        parser.error("give an output after each file of marks")
    torch.set_num_threads(arguments.threads)
    dtype = getattr(torch, arguments.dtype)
    results = detect(arguments.images, arguments.files[::2], dtype, arguments.first)
    for output, result in zip(arguments.files[1::2], results, strict=True):
        output.write_text(json.dumps(result), "utf-8")


if __name__ == "__main__":
    main()
