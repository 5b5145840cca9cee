"""DINOv2 with registers (Oquab et al.; Darcet et al.) as an ONNX graph, without PyTorch."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from partgraph.core.arrays import Array

PATCH = 14
HEAD_WIDTH = 64
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Dinov2:
    """A `Network`, which is safe to share among threads.

    Args:
        weights: The checkpoint's tensors, under the names that transformers gives them.
        threads: How many threads one call may use.
        ignored: (k, D) orthonormal directions to take out of every token.
    """

    def __init__(
        self, weights: Mapping[str, Array], threads: int = 1, ignored: Array | None = None
    ) -> None:
        self._ignored = ignored
        positions = weights["embeddings.position_embeddings"][0]
        side = round((len(positions) - 1) ** 0.5)
        self._positions = positions[1:].reshape(side, side, -1)
        first = weights["embeddings.cls_token"][0] + positions[0]
        self._prefix = np.concatenate([first, weights["embeddings.register_tokens"][0]])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # Shapes differ from image to image.
        model = _transformer(weights).SerializeToString()
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, pixels: Array) -> tuple[Array, Array]:
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        patches = pixels.reshape(rows, PATCH, columns, PATCH * 3).transpose(0, 2, 1, 3)
        side = len(self._positions)
        positions = _resampling(side, rows) @ self._positions.reshape(side, -1)
        positions = _resampling(side, columns) @ positions.reshape(rows, side, -1)
        inputs = {
            "patches": patches.reshape(1, rows * columns, -1).astype(np.float32),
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


class _Builder:
    """Collects ONNX nodes. An input is an earlier node's name or a constant array."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        output = f"node{len(self.nodes)}"
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def normalise(self, x: str, layer: str) -> str:
        scale, shift = self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]
        return self.add("LayerNormalization", x, scale, shift, epsilon=1e-6)

    def linear(self, x: str, layer: str, gain: Array | float = 1.0) -> str:
        matrix, bias = (
            self.weights[f"{layer}.weight"].T * gain,
            self.weights[f"{layer}.bias"] * gain,
        )
        return self.add("Add", self.add("MatMul", x, matrix), bias)


def _transformer(weights: Mapping[str, Array]) -> Any:
    """The whole network, with pixel normalisation and layer scales folded into its matrices."""
    net = _Builder(weights)
    projection = "embeddings.patch_embeddings.projection"
    filters = weights[f"{projection}.weight"].transpose(2, 3, 1, 0) / DEVIATION[:, None]
    bias = weights[f"{projection}.bias"] - np.einsum("yxcd,c->d", filters, MEAN)
    x = net.add("Add", net.add("MatMul", "patches", filters.reshape(-1, len(bias))), bias)
    x = net.add("Concat", "prefix", net.add("Add", x, "positions"), axis=1)
    heads = {"num_heads": len(bias) // HEAD_WIDTH, "domain": "com.microsoft"}
    for index in range(sum(name.endswith("norm1.bias") for name in weights)):
        block = f"encoder.layer.{index}"
        y = net.normalise(x, f"{block}.norm1")
        roles = [f"{block}.attention.attention.{role}" for role in ("query", "key", "value")]
        queries, keys, values = (net.linear(y, role) for role in roles)
        y = net.add("MultiHeadAttention", queries, keys, values, **heads)
        gain = weights[f"{block}.layer_scale1.lambda1"]
        x = net.add("Add", x, net.linear(y, f"{block}.attention.output.dense", gain))
        y = net.linear(net.normalise(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        y = net.add("Gelu", y, domain="com.microsoft")
        gain = weights[f"{block}.layer_scale2.lambda1"]
        x = net.add("Add", x, net.linear(y, f"{block}.mlp.fc2", gain))
    names = ["patches", "positions", "prefix", net.normalise(x, "layernorm"), queries, keys]
    ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names]
    graph = helper.make_graph(net.nodes, "dinov2", ends[:3], ends[3:], net.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=versions, ir_version=8)
