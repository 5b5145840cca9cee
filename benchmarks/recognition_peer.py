"""The plain rival from deep learning: nearest neighbour on DINOv2-small's class token."""

from typing import Any

import cv2
import numpy as np
from PIL import Image

from partgraph.core.arrays import Array
from partgraph.core.networks.dinov2 import Dinov2
from partgraph.core.shape.backdrop import separate
from partgraph.data.weights import read_checkpoint

SIDE = 126


class _KeepingSession:
    """A session that keeps its last outputs, since `Dinov2` returns the patch tokens alone."""

    def __init__(self, session: Any) -> None:
        self._session, self.outputs = session, list[Array]()

    def run(self, *arguments: Any) -> list[Array]:
        self.outputs = self._session.run(*arguments)
        return self.outputs


class ClassToken(Dinov2):
    """For one thread."""

    def __init__(self) -> None:
        super().__init__(read_checkpoint())
        self._session = _KeepingSession(self._session)

    def embed(self, pixels: Array, mask: Array | None) -> Array:
        """The unit token of the square round the object: its mask, or else our first cut."""
        if mask is None:
            mask = separate(pixels)[0] > 0.5
        else:
            pixels = pixels * mask[..., None]
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        half, x, y = max(width, height, 2) / 2, x + width / 2, y + height / 2
        crop = Image.fromarray(pixels).crop((x - half, y - half, x + half, y + half))
        self(np.asarray(crop.resize((SIDE, SIDE), Image.Resampling.BICUBIC)))
        token = self._session.outputs[0][0, 0]
        return np.asarray(token / np.linalg.norm(token))
