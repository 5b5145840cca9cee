"""A stand-in for SAM, whose answers are known, and the shapes that it draws."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from partgraph.core.networks import prompts
from partgraph.core.segmentation.answers import EncodedImage
from partgraph.data import weights
from partgraph.pipeline.jobs import mining

STEP = 8
"""A coarser grid than the real network's, for speed."""


def ellipse(box, size):
    y, x = np.indices(size[::-1]) + 0.5
    across, down = (x - box[0]) / box[2] - 0.5, (y - box[1]) / box[3] - 0.5
    return np.hypot(across, down) < 0.5


def upper_half(box, size):
    return ellipse(box, size) & (np.arange(size[1])[:, None] < box[1] + box[3] / 2)


def iou(first, second):
    first, second = np.asarray(first), np.asarray(second)
    return (first & second).sum() / (first | second).sum()


class StandIn:
    """Answers a box with its ellipse, then with the upper, lower and left halves of that.

    A click adds or takes away a disc, a tenth of the window in radius.
    """

    def __init__(self):
        self.encoded = 0

    def encode(self, pixels):
        self.encoded += 1
        level = pixels[::STEP, ::STEP, :1].astype(np.float32)
        return prompts.Encoding(level, level[:1], level[:1])

    def decode(self, encoding, points, labels, mask=None):
        rows, columns, _ = encoding.fine.shape
        y, x = (np.indices((rows, columns)) + 0.5) / np.reshape([rows, columns], (2, 1, 1))
        logits = np.full((4, rows, columns), -1.0)
        if prompts.TOP_LEFT in labels:
            (left, top), (width, height) = points[0], points[1] - points[0]
            across, down = (x - left) / width - 0.5, (y - top) / height - 0.5
            whole = 0.5 - np.hypot(across, down)
            logits = np.array([whole, *(np.minimum(whole, one) for one in (-down, down, -across))])
        for (column, row), label in zip(points, labels, strict=True):
            disc = 5 * (0.1 - np.hypot(x - column, y - row))
            if label in (prompts.ON, prompts.OFF):
                logits = (
                    np.maximum(logits, disc) if label == prompts.ON else np.minimum(logits, -disc)
                )
        return np.float32(30 * logits), np.float32([0.9, 0.8, 0.7, 0.6])


@contextmanager
def stand_in_sam():
    network = StandIn()
    with (
        mock.patch.object(weights, "load_segmenter", lambda *_: network),
        mock.patch.object(mining, "is_available", lambda *_: True),
    ):
        yield network


def blank_image(size, network=None):
    network = network or StandIn()

    def encoding(window):
        return network.encode(np.zeros((*window.input_size[::-1], 3), np.uint8))

    return EncodedImage(size, lambda: network, encoding)
