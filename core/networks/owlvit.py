"""The vision half of OWL-ViT B/32 (Minderer et al.) and its two heads, without PyTorch."""

from collections.abc import Mapping

import numpy as np
import onnxruntime
from scipy.special import expit

from partgraph.core.arrays import Array
from partgraph.core.networks.builder import Builder, split_patches
from partgraph.core.networks.devices import Device

SIDE = 768
PATCH = 32
GRID = SIDE // PATCH
MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32) * 255
DEVIATION = np.array([0.26862954, 0.26130258, 0.27577711], np.float32) * 255

_VISION = "owlvit.vision_model"


class OwlVit:
    """Proposes a box and an embedding for each patch of an image. Safe to share among threads.

    Args:
        weights: The checkpoint's tensors, under the names that transformers gives them.
        threads: How many threads one call may use.
        device: `cpu` or `cuda`.
    """

    def __init__(
        self, weights: Mapping[str, Array], threads: int = 1, device: Device = "cpu"
    ) -> None:
        positions = weights[f"{_VISION}.embeddings.position_embedding.weight"]
        self._positions = positions[1:].reshape(GRID, GRID, -1)
        self._session = _session(weights, threads, device)

    def __call__(self, pixels: Array) -> tuple[Array, Array, Array, Array]:
        """Look at uint8 RGB pixels whose sides are whole patches, and at most `SIDE`.

        The network was trained on images that were padded to a square. So a smaller one takes the
        top left of its grid, and the padding is never computed.

        A box's logit for a unit-length query is `(embedding @ query + shift) * scale`.

        Returns:
            boxes: (patches, 4) x, y, width and height, as shares of the image and clipped to it.
            embeddings: (patches, 512) class embeddings of unit length.
            shifts: (patches,)
            scales: (patches,), positive.
        """
        rows, columns = np.clip(np.array(pixels.shape[:2]) // PATCH, 1, GRID)
        if pixels.shape != (rows * PATCH, columns * PATCH, 3) or pixels.dtype != np.uint8:
            given = f"{pixels.shape} {pixels.dtype}"
            raise ValueError(f"OWL-ViT takes uint8 pixels in whole patches, not {given}.")
        positions = self._positions[:rows, :columns].reshape(1, rows * columns, -1)
        inputs = {"patches": split_patches(pixels, PATCH), "positions": positions}
        outputs = self._session.run(None, inputs)
        logits, embeddings, shifts, scales = (output[0] for output in outputs)
        patches = GRID * expit(logits + _box_prior(rows, columns))
        centres, sizes = np.hsplit(patches / np.array([columns, rows] * 2, np.float32), 2)
        starts, ends = np.clip([centres - sizes / 2, centres + sizes / 2], 0, 1)
        return np.hstack([starts, ends - starts]), embeddings, shifts[:, 0], scales[:, 0] + 1


def _box_prior(rows: int, columns: int) -> Array:
    """(patches, 4) logits of boxes that the head refines: a patch's size, at its far corner."""
    y, x = np.indices((rows, columns)).reshape(2, -1) + 1
    shares = np.column_stack([x, y, np.ones((len(x), 2))]) / GRID
    return np.asarray(np.log(shares + 1e-4) - np.log1p(1e-4 - shares), np.float32)


def _session(
    weights: Mapping[str, Array], threads: int, device: Device
) -> onnxruntime.InferenceSession:
    net = Builder(weights, epsilon=1e-5)
    tokens = _encoder(net, weights)
    class_token = net.add("Gather", tokens, np.array([0], np.int64), axis=1)
    start, end, axis = np.array([[1], [GRID**2 + 1], [1]], np.int64)
    patch_tokens = net.add("Slice", tokens, start, end, axis)
    x = net.normalise(net.add("Mul", patch_tokens, class_token), "layer_norm")
    outputs = [
        net.perceptron(x, [f"box_head.dense{index}" for index in range(3)]),
        net.add("LpNormalization", net.linear(x, "class_head.dense0")),
        net.linear(x, "class_head.logit_shift"),
        net.add("Elu", net.linear(x, "class_head.logit_scale")),
    ]
    return net.session(["patches", "positions"], outputs, threads, device)


def _encoder(net: Builder, weights: Mapping[str, Array]) -> str:
    """CLIP's vision transformer, from patches to the class token and the patches' tokens."""
    x = net.embed("patches", f"{_VISION}.embeddings.patch_embedding", MEAN, DEVIATION)
    first = weights[f"{_VISION}.embeddings.position_embedding.weight"][None, :1]
    first = first + weights[f"{_VISION}.embeddings.class_embedding"]
    x = net.add("Concat", first, net.add("Add", x, "positions"), axis=1)
    x = net.normalise(x, f"{_VISION}.pre_layernorm")
    depth = sum(name.startswith(_VISION) and name.endswith("norm1.bias") for name in weights)
    for index in range(depth):
        block = f"{_VISION}.encoder.layers.{index}"
        roles = [f"{block}.self_attn.{role}_proj" for role in "qkv"]
        y, _, _ = net.attention(net.normalise(x, f"{block}.layer_norm1"), roles)
        x = net.add("Add", x, net.linear(y, f"{block}.self_attn.out_proj"))
        y = net.normalise(x, f"{block}.layer_norm2")
        y = net.perceptron(y, [f"{block}.mlp.fc1", f"{block}.mlp.fc2"], "QuickGelu")
        x = net.add("Add", x, y)
    return net.normalise(x, f"{_VISION}.post_layernorm")
