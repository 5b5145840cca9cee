"""Masks from boxes, in the style of the user's own.

SAM gives four answers to a box, such as a person with and without a bag. A class's masks are a
weighted sum of their logits plus a bias, which is fitted to the masks that the user drew.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.mask import Mask
from partgraph.core.outlines import MaskWindow
from partgraph.core.segmentation.answers import Answers, EncodedImage, cleaned, reach, sampled
from partgraph.core.segmentation.views import window_for

MAX_EXAMPLES = 24
"""The masks of a class that teach. Five numbers need few, and each may cost an encoding."""

SAMPLED_PIXELS = 128**2
"""Of each example, at most."""

PRIOR = 0.02 * np.array([1, 1, 1, 1, 0.1])
"""What moving each weight and the bias by 1 costs, in units of one example's IoU."""


@dataclass(frozen=True)
class MaskStyle:
    """A weight for each answer, and a bias. By default, SAM's own answer to a clear prompt."""

    weights: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    bias: float = 0.0

    def logits(self, answers: Answers) -> Array:
        """(rows, columns), positive on the object."""
        weights = np.array(self.weights, np.float32)
        return np.asarray(np.tensordot(weights, answers.logits, 1) + self.bias)


@dataclass(frozen=True)
class StyleExample:
    """(n, 4) SAM's logits at pixels round one of the user's masks, and (n,) which are on it."""

    logits: Array
    on_object: Array


def mask_in(image: EncodedImage, box: Box, style: MaskStyle) -> Mask | None:
    """The mask of the object in a box; None only if the box has no pixel of the image."""
    window = window_for(box, image.size)
    region = reach(box, window)
    if min(region[2:]) <= 0:
        return None
    logits = sampled(style.logits(image.ask(window, box)), window, region)
    # Where SAM sees no object, the box still holds one: its likelier part stands in.
    pixels = logits > 0 if logits.max() > 0 else logits >= np.percentile(logits, 75)
    return Mask.of_window(MaskWindow(cleaned(pixels), *region[:2]), image.size)


def style_example(image: EncodedImage, box: Box, mask: Mask) -> StyleExample:
    """What SAM answers to the box of one of the user's masks."""
    window = window_for(box, image.size)
    left, top, width, height = region = reach(box, window)
    step = max(1, int(np.ceil(np.sqrt(width * height / SAMPLED_PIXELS))))
    logits = [sampled(one, window, region, step).ravel() for one in image.ask(window, box).logits]
    drawn = np.asarray(mask)[top : top + height : step, left : left + width : step]
    return StyleExample(np.column_stack(logits), drawn.flatten())


def fit_style(examples: Sequence[StyleExample]) -> MaskStyle:
    """The style near the default whose masks have the greatest soft IoU with the examples."""
    from scipy.optimize import minimize
    from scipy.special import expit

    usual = np.array([*MaskStyle().weights, MaskStyle().bias])
    pairs = [(np.insert(one.logits, 4, 1, axis=1), one.on_object) for one in examples]

    def loss(values: Array) -> tuple[float, Array]:
        total, slope = PRIOR @ (values - usual) ** 2, 2 * PRIOR * (values - usual)
        for logits, drawn in pairs:
            chance = expit(logits @ values)
            shared, union = chance[drawn].sum(), chance[~drawn].sum() + max(drawn.sum(), 1)
            total -= shared / union
            slope -= (chance * (1 - chance) * np.where(drawn, union, -shared)) @ logits / union**2
        return total, slope

    first, second, third, fourth, bias = minimize(loss, usual, jac=True).x.round(3).tolist()
    return MaskStyle((first, second, third, fourth), bias)
