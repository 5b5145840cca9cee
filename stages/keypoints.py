"""The keypoints stage: one image to the SIFT points that tell look-alike classes apart."""

from dataclasses import dataclass
from typing import Any

from partgraph.core import keypoints
from partgraph.core.keypoints import Keypoints
from partgraph.data.inputs import images
from partgraph.data.inputs.sources import Source
from partgraph.stages.extract import scale_of, working_side


@dataclass(frozen=True)
class KeypointMaker:
    """For objects of one size, as `windows.scale_for` takes it."""

    object_size: float | None

    def ingredients(self) -> dict[str, Any]:
        """All that an image's keypoints depend on, apart from the image."""
        return {"object size": self.object_size, "version": (keypoints.VERSION, images.VERSION)}

    def __call__(self, source: Source) -> Keypoints:
        scale = scale_of(source, self.object_size)
        return keypoints.extract(source.picture(working_side(scale)), scale)
