"""Finished runs with masks and scored points, whose content is known."""

import json

import numpy as np
from PIL import Image
from samples import saved

from partgraph.data.inputs.items import content_digest

WIDTH, HEIGHT = 96, 64
POINTS = {"ring": ["top", "left_side", "right_side"], "pair": ["endL", "endR"]}


def scene(seed, size=(WIDTH, HEIGHT)):
    """Smooth colours that are like those of no other seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def ring():
    """A mask with a hole."""
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    return abs(np.hypot(x - 26, y - 30) - 15) < 7


def pair():
    """A mask in two pieces, which are `PAIR`."""
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[10:40, 56:68] = mask[20:50, 76:90] = True
    return mask


PAIR = [[56, 10, 68, 10, 68, 40, 56, 40], [76, 20, 90, 20, 90, 50, 76, 50]]


def runs(mask):
    """COCO's uncompressed RLE."""
    edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
    return {"size": [*mask.shape], "counts": np.diff([0, *edges, mask.size]).tolist()}


def objects():
    """A mirrored ring that the model found, and a pair that the user marked."""
    found = {"category_id": 1, "bbox": [4, 8, 44, 44], "score": 0.9, "source": "model"}
    found |= {"keypoints": [26, 12, 2, 8, 30, 2, 44, 30, 1], "keypoint_scores": [0.9, 0.8, 0.25]}
    marked = {"category_id": 2, "bbox": [56, 10, 34, 40], "score": 1, "source": "user"}
    return [
        found | {"segmentation": runs(ring()), "mirrored": True},
        marked | {"segmentation": PAIR, "keypoints": [60, 20, 2, 80, 40, 2]},
    ]


def planted_run(root, pictures, annotations=None):
    """The output folder of a run on these pictures by name, with the same objects in each."""
    images, entries, digests = [], [], {}
    for number, (name, pixels) in enumerate(pictures.items(), 1):
        content = saved(pixels, "JPEG" if name.endswith(".jpg") else "PNG")
        (root / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "photos" / name).write_bytes(content)
        digests[name], (height, width) = content_digest([content]), pixels.shape[:2]
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for one in objects() if annotations is None else annotations:
            entries.append({"id": len(entries) + 1, "image_id": number, "iscrowd": 0} | one)
    categories = [
        {"id": number, "name": name, "keypoints": points}
        for number, (name, points) in enumerate(POINTS.items(), 1)
    ]
    document = {"categories": categories, "images": images, "annotations": entries}
    (out := root / "out").mkdir(exist_ok=True)
    (out / "detections.json").write_text(json.dumps(document))
    (out / "run.json").write_text(json.dumps({"input": str(root / "photos"), "digests": digests}))
    return out


def scenes(seeds):
    return {f"{seed}.png": scene(seed) for seed in seeds}


def iou(first, second):
    return (first & second).sum() / (first | second).sum()
