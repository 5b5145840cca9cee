"""Image-guided OWL-ViT B/32 in transformers, in float32: the baseline for labelling scenes.

    .venv-peers/bin/python benchmarks/owlvit_peer.py IMAGES MARKS.json OUT.json [--threads N]

`make peers` builds that environment. OUT.json is a COCO data set, with `seconds_per_image` added.
A mark's query is the embedding of the predicted box that fits it, and a class's query is the
mean of its marks'. Each class scores every box, and suppresses overlaps among its own.
"""

import argparse
import json
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

from partgraph.core.arrays import Array
from partgraph.data.weights import OWLVIT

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

    def __init__(self) -> None:
        source = {"pretrained_model_name_or_path": OWLVIT.repository, "revision": OWLVIT.revision}
        self.processor = transformers.OwlViTImageProcessorPil.from_pretrained(**source)
        self.model = transformers.OwlViTForObjectDetection.from_pretrained(
            **source, dtype=torch.float32
        )

    def predict(self, file: Path) -> Prediction:
        with Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored).convert("RGB")
        grid, _ = self.model.image_embedder(self.processor(image, return_tensors="pt").pixel_values)
        tokens = grid.flatten(1, 2)
        centres, sizes = np.hsplit(self.model.box_predictor(tokens, grid)[0].numpy(), 2)
        starts, ends = np.clip([centres - sizes / 2, centres + sizes / 2], 0, 1) * image.size
        return Prediction(image.size, np.hstack([starts, ends - starts]), tokens)

    def queries(self, folder: Path, marks: Coco) -> dict[int, torch.Tensor]:
        """The query of each category that has a mark, by its id."""
        examples: dict[int, list[torch.Tensor]] = {}
        for image in marks["images"]:
            marked = [mark for mark in marks["annotations"] if mark["image_id"] == image["id"]]
            if not marked:
                continue
            prediction = self.predict(folder / image["file_name"])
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


@torch.inference_mode()
def detect(folder: Path, annotation: Path) -> tuple[Coco, float]:
    """Every candidate in `folder`'s images, and the mean seconds from an image's file to its boxes.

    Loading the model and embedding the marks of `annotation`, a COCO file, are not timed.
    """
    marks = json.loads(annotation.read_text("utf-8"))
    suffixes = Image.registered_extensions()
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in suffixes)
    if not files or not marks["annotations"]:
        raise ValueError(f"{folder} must hold an image, and {annotation} a mark.")
    peer = Peer()
    queries = peer.queries(folder, marks)
    images: list[Coco] = []
    annotations: list[Coco] = []
    began = perf_counter()
    for image_id, file in enumerate(files, 1):
        prediction = peer.predict(file)
        name, (width, height) = file.relative_to(folder).as_posix(), prediction.size
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        rows = peer.scores(prediction, list(queries.values()))
        for category, scores in zip(queries, rows, strict=True):
            for index in suppress(prediction.boxes, scores):
                ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": category}
                box = prediction.boxes[index].round(2).tolist()
                annotations.append(ids | {"bbox": box, "score": float(scores[index])})
    seconds = (perf_counter() - began) / len(files)
    categories = [{"id": entry["id"], "name": entry["name"]} for entry in marks["categories"]]
    return {"images": images, "categories": categories, "annotations": annotations}, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path, help="a folder of images")
    parser.add_argument("annotation", type=Path, help="a COCO file of marks on some of them")
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    result, seconds = detect(arguments.images, arguments.annotation)
    arguments.output.write_text(json.dumps(result | {"seconds_per_image": seconds}), "utf-8")


if __name__ == "__main__":
    main()
