"""An export's split into training and validation images, and what its folder remembers of it."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from partgraph.core import duplicates
from partgraph.core.arrays import Array
from partgraph.core.splitting import NEW, SplitInput, split_images
from partgraph.data.annotations.labels import LabelledImage, Labels

NAMES_SHOWN = 5

Signatures = Callable[[Sequence[LabelledImage]], Sequence[Array | None]]
"""Gives the signature of each image that can be read."""


@dataclass(frozen=True)
class Split:
    """The sides of an export.

    Attributes:
        val: The names of the validation images.
        warnings: Where the split is not all that it should be.
        memory: For the next split.
    """

    val: frozenset[str] = frozenset()
    warnings: list[str] = field(default_factory=list)
    memory: dict[str, Any] = field(default_factory=dict)


def split_labels(
    labels: Labels,
    share: float,
    digests: Mapping[str, str],
    signatures: Signatures | None,
    memory: Mapping[str, Any],
) -> Split:
    """Choose `share` of the images for validation.

    Args:
        digests: Of the images' files. An image without one is known by its name.
        signatures: None if the images cannot be reached.
        memory: The last split's. Images keep their sides if the share is the same.
    """
    video = labels.kind == "frame"
    images = sorted(labels.images, key=lambda one: (one.frame or 0, _natural(one.name), one.name))
    names = [image.name for image in images]
    keys = [name if video else digests.get(name, name) for name in names]
    stored = memory.get("signatures", {})
    texts = {key: stored[key] for key in keys if key in stored}
    missing = {key: image for key, image in zip(keys, images, strict=True) if key not in texts}
    if signatures and not video:
        for key, row in zip(missing, signatures(list(missing.values())), strict=True):
            if row is not None:
                texts[key] = base64.b64encode(row.tobytes()).decode()
    blank = bytes(duplicates.LENGTH)
    rows = b"".join(base64.b64decode(texts[key]) if key in texts else blank for key in keys)
    hashes = b"".join(xxhash.xxh3_128_digest(key.encode(errors="surrogatepass")) for key in keys)
    sides = memory.get("sides", {}) if memory.get("share") == share else {}
    series = [(re.sub(r"\d+", "0", image.name), image.size) for image in images]
    known = SplitInput(
        draws=np.frombuffer(hashes, "<u8").reshape(-1, 2) / 2.0**64,
        classes=[{labels.class_index[one.category] for one in i.detections} for i in images],
        signatures=np.frombuffer(rows, np.int8).reshape(-1, duplicates.LENGTH),
        numbered=np.array([n > 0 and series[n] == series[n - 1] for n in range(len(series))]),
        earlier=np.array([sides.get(key, NEW) for key in keys]),
        video=video,
    )
    chosen, cut = split_images(known, share)
    val = frozenset(name for name, is_val in zip(names, chosen, strict=True) if is_val)
    warnings = _warnings(labels, val, 0 if video else cut)
    if not video and any(key not in texts for key in missing):
        warnings.append("Some images could not be read, so near-duplicates may lie on both sides.")
    # A set that could not be split starts afresh when it has grown.
    sides = sides | dict(zip(keys, chosen.astype(int).tolist(), strict=True)) if val else {}
    kept = {key: texts[key] for key in digests.values() if key in texts}
    return Split(val, warnings, {"share": share, "sides": sides, "signatures": kept})


def _natural(name: str) -> str:
    """What sorts `9.jpg` before `10.jpg`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _warnings(labels: Labels, val: frozenset[str], cut: int) -> list[str]:
    if not val:
        return ["Too few images differ to set any aside, so validation uses the training images."]
    warnings = []
    if cut:
        warnings.append(
            f"{cut:,} {'run' if cut == 1 else 'runs'} of similar images had to be cut, in the "
            "order of their names. Validation figures may be higher than on new scenes."
        )
    found = Counter(one.category for i in labels.images if i.name in val for one in i.detections)
    if lacking := [name for name, count in labels.counts().items() if count and not found[name]]:
        listed = ", ".join(lacking[:NAMES_SHOWN]) + ", ..." * (len(lacking) > NAMES_SHOWN)
        warnings.append(f"Too few images differ to validate these classes: {listed}")
    return warnings
