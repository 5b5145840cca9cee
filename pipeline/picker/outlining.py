"""The masks that the page asks for, from a box or from clicks. Nothing is saved here."""

import contextlib
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import pydantic
from pydantic import Field

from partgraph.core import boxes
from partgraph.core.arrays import Box
from partgraph.core.errors import InputError
from partgraph.core.mask import Mask
from partgraph.core.networks.devices import Device
from partgraph.core.segmentation.answers import Click, EncodedImage
from partgraph.core.segmentation.clicks import corrected, mask_at
from partgraph.core.segmentation.style import MaskStyle, mask_in
from partgraph.data.annotations.masks import write_segmentation
from partgraph.data.inputs.listing import Inputs
from partgraph.data.inputs.sources import Source
from partgraph.data.store.models import load_with_styles
from partgraph.pipeline.jobs.marks import MaskSetting, sized_mask
from partgraph.stages.segment import Segmenter, Styles

MAX_CLICKS = 32


class Prompt(pydantic.BaseModel):
    """A box or a click, for a new mask; or a `mask` and the clicks on it, of which the last is new.

    Attributes:
        category: The name of the object's class.
        seen: The pixels of the image along the longer side of the page's view.
    """

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)

    category: str = ""
    box: Box | None = None
    mask: MaskSetting = None
    clicks: list[Click] = Field(default_factory=list)
    seen: float = Field(1e9, gt=0)


class Outliner:
    """Keeps the encodings of the last two images, so that only a first click takes long."""

    def __init__(self, inputs: Inputs, weights: str | None, device: Device) -> None:
        from dask.system import CPU_COUNT

        self._inputs, self._segmenter = inputs, Segmenter(weights, device, threads=CPU_COUNT)
        self._image = lru_cache(maxsize=2)(self._open)
        self._styles: Styles = {}
        self._lock = threading.Lock()

    def learn_from(self, results: Path) -> None:
        """Outline boxes as the model in this folder does, if there is one."""
        with contextlib.suppress(InputError):
            self._styles = load_with_styles(results / "model.zarr")[1]

    def answer(self, name: str, prompt: Prompt) -> dict[str, Any]:
        """The `mask` as COCO's `segmentation`, its `box`, and the box of the mask `before`."""
        with self._lock:
            image = self._image(name)
            before = prompt.mask and sized_mask(prompt.mask, name, image.size)
            mask = self._mask(image, prompt, before)
        if mask is None or not mask.area:
            raise InputError("That would leave the object no pixel, so nothing is changed.")
        return {"mask": write_segmentation(mask), "box": mask.box, "before": before and before.box}

    def _mask(self, image: EncodedImage, prompt: Prompt, before: Mask | None) -> Mask | None:
        (width, height), box = image.size, prompt.box and boxes.clipped(prompt.box, image.size)
        clicks = [
            (min(max(x, 0), width), min(max(y, 0), height), on)
            for x, y, on in prompt.clicks[-MAX_CLICKS:]
        ]
        if before and clicks:
            return corrected(image, before, box, clicks)
        if box:
            return mask_in(image, box, self._styles.get(prompt.category, MaskStyle()))
        if clicks:
            return mask_at(image, *clicks[-1][:2], min(prompt.seen, max(image.size)))
        raise InputError("A mask needs a box or a click.")

    def _open(self, name: str) -> EncodedImage:
        source = Source(self._inputs.named(name))
        return self._segmenter.image(source, source.size())
