"""DINOv2 with registers (Oquab et al.; Darcet et al.) as an ONNX graph, without PyTorch."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import onnxruntime
from PIL import Image

from partgraph.core.arrays import Array
from partgraph.core.networks.builder import HEAD_WIDTH, Builder, split_patches
from partgraph.core.networks.devices import Device

PATCH = 14
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Dinov2:
    """A `Network`, which is safe to share among threads.

    Args:
        weights: The checkpoint's tensors, under the names that transformers gives them.
        threads: How many threads one call may use.
        ignored: (k, D) orthonormal directions to take out of every token.
        device: `cpu` or `cuda`.
    """

    def __init__(
        self,
        weights: Mapping[str, Array],
        threads: int = 1,
        ignored: Array | None = None,
        device: Device = "cpu",
    ) -> None:
        self._ignored = ignored
        positions = weights["embeddings.position_embeddings"][0]
        side = round((len(positions) - 1) ** 0.5)
        self._positions = positions[1:].reshape(side, side, -1)
        first = weights["embeddings.cls_token"][0] + positions[0]
        self._prefix = np.concatenate([first, weights["embeddings.register_tokens"][0]])
        self._session = _session(weights, threads, device)

    def __call__(self, pixels: Array) -> tuple[Array, Array]:
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        side = len(self._positions)
        positions = _resampling(side, rows) @ self._positions.reshape(side, -1)
        positions = _resampling(side, columns) @ positions.reshape(rows, side, -1)
        inputs = {
            "patches": split_patches(pixels, PATCH),
            "positions": positions.reshape(1, rows * columns, -1),
            "prefix": self._prefix[None],
        }
        tokens, queries, keys = (output[0] for output in self._session.run(None, inputs))
        first = len(self._prefix)
        logits = (keys[first:] * queries[0]).reshape(rows, columns, -1, HEAD_WIDTH).sum(axis=3)
        attention = np.exp((logits - logits.max(axis=(0, 1))) / HEAD_WIDTH**0.5)
        attention = (attention / attention.mean(axis=(0, 1))).mean(axis=2)
        if self._ignored is not None:
            tokens = tokens - tokens @ self._ignored.T @ self._ignored
        return tokens[first:].reshape(rows, columns, -1), attention


@cache
def _resampling(old: int, new: int) -> Array:
    """(new, old) matrix of antialiased bicubic resampling, which the network was trained with."""
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    return np.asarray(identity.resize((old, new), Image.Resampling.BICUBIC))


def _session(
    weights: Mapping[str, Array], threads: int, device: Device
) -> onnxruntime.InferenceSession:
    """The whole network, which gives its tokens, and its last block's queries and keys."""
    net = Builder(weights, epsilon=1e-6)
    x = net.embed("patches", "embeddings.patch_embeddings.projection", MEAN, DEVIATION)
    x = net.add("Concat", "prefix", net.add("Add", x, "positions"), axis=1)
    for index in range(sum(name.endswith("norm1.bias") for name in weights)):
        block = f"encoder.layer.{index}"
        roles = [f"{block}.attention.attention.{role}" for role in ("query", "key", "value")]
        y, queries, keys = net.attention(net.normalise(x, f"{block}.norm1"), roles)
        gain = weights[f"{block}.layer_scale1.lambda1"]
        x = net.add("Add", x, net.linear(y, f"{block}.attention.output.dense", gain))
        y = net.normalise(x, f"{block}.norm2")
        gain = weights[f"{block}.layer_scale2.lambda1"]
        y = net.perceptron(y, [f"{block}.mlp.fc1", f"{block}.mlp.fc2"], gain=gain)
        x = net.add("Add", x, y)
    outputs = [net.normalise(x, "layernorm"), queries, keys]
    return net.session(["patches", "positions", "prefix"], outputs, threads, device)
