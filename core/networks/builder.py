"""Builds vision transformers as ONNX graphs, from the blocks that they share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from partgraph.core.arrays import Array
from partgraph.core.networks.devices import Device, open_session

HEAD_WIDTH = 64
RUNTIME_DOMAIN = "com.microsoft"
"""ONNX Runtime's fused operators, which are faster than their standard spelling."""


def split_patches(pixels: Array, side: int) -> Array:
    """(1, rows * columns, side * side * 3) float32 patches of an RGB image, row by row."""
    rows, columns = pixels.shape[0] // side, pixels.shape[1] // side
    patches = pixels.reshape(rows, side, columns, side * 3).transpose(0, 2, 1, 3)
    return patches.reshape(1, rows * columns, -1).astype(np.float32)


class Builder:
    """Collects ONNX nodes. A node's input is an earlier node's name or a constant array.

    Args:
        weights: The checkpoint's tensors. A `layer` is a name here, less `.weight` or `.bias`.
        epsilon: What layer normalisation adds to the variance.
    """

    def __init__(self, weights: Mapping[str, Array], epsilon: float) -> None:
        self._weights = weights
        self._epsilon = epsilon
        self._nodes: list[Any] = []
        self._constants: dict[str, Array] = {}
        self._tables: dict[str, None] = {}

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        output = f"node{len(self._nodes)}"
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.ascontiguousarray(array)
        return name

    def reshape(self, x: str, *shape: int) -> str:
        return self.add("Reshape", x, np.array(shape, np.int64))

    def take(self, x: str, table: str) -> str:
        """The rows of `x` that a table lists. The table becomes an int64 input of the network."""
        self._tables[table] = None
        return self.add("Gather", x, table)

    def embed(self, patches: str, layer: str, mean: Array, deviation: Array) -> str:
        """Project `split_patches`' output, with pixel normalisation folded into the matrix."""
        filters = self._weights[f"{layer}.weight"].transpose(2, 3, 1, 0) / deviation[:, None]
        bias = self._weights.get(f"{layer}.bias", 0) - np.einsum("yxcd,c->d", filters, mean)
        return self.add("Add", self.add("MatMul", patches, filters.reshape(-1, len(bias))), bias)

    def normalise(self, x: str, layer: str, epsilon: float | None = None) -> str:
        scale, shift = self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"]
        return self.add("LayerNormalization", x, scale, shift, epsilon=epsilon or self._epsilon)

    def linear(
        self, x: str, layer: str, gain: Array | None = None, part: tuple[int, int] = (0, 1)
    ) -> str:
        """A dense layer or a 1 by 1 convolution, with a `gain` for each output folded into it.

        Args:
            part: Which of how many equal shares of the outputs to give.
        """
        bias = self._weights[f"{layer}.bias"].reshape(part[1], -1)[part[0]]
        matrix = self._weights[f"{layer}.weight"].reshape(part[1], len(bias), -1)[part[0]].T
        if gain is not None:
            matrix, bias = matrix * gain, bias * gain
        return self.add("Add", self.add("MatMul", x, matrix), bias)

    def attention(self, x: str, layers: Sequence[str]) -> tuple[str, str, str]:
        """Self-attention through query, key and value `layers`: its result, queries and keys."""
        queries, keys, values = (self.linear(x, layer) for layer in layers)
        heads = len(self._weights[f"{layers[0]}.bias"]) // HEAD_WIDTH
        return self.attend([queries, keys, values], heads), queries, keys

    def attend(self, roles: Sequence[str], heads: int) -> str:
        """Attention over (batch, tokens, width) queries, keys and values."""
        return self.add("MultiHeadAttention", *roles, num_heads=heads, domain=RUNTIME_DOMAIN)

    def activate(self, x: str, activation: str = "Gelu") -> str:
        """`Gelu`, `QuickGelu` or `Relu`."""
        return self.add(activation, x, domain="" if activation == "Relu" else RUNTIME_DOMAIN)

    def perceptron(
        self, x: str, layers: Sequence[str], activation: str = "Gelu", gain: Array | None = None
    ) -> str:
        """Dense `layers` with an `activation` between them, and a `gain` on the last."""
        for layer in layers[:-1]:
            x = self.activate(self.linear(x, layer), activation)
        return self.linear(x, layers[-1], gain)

    def session(
        self, inputs: Sequence[str], outputs: Sequence[str], threads: int, device: Device = "cpu"
    ) -> onnxruntime.InferenceSession:
        """The finished network, from float32 `inputs` to `outputs`. Threads may share it."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # Shapes may differ from image to image.
        # Copying matrices through protobuf takes seconds. The runtime needs the other constants
        # in the graph, where it reads some of them to infer shapes.
        matrices = {name: array for name, array in self._constants.items() if array.ndim == 2}
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in matrices.values()]
        options.add_external_initializers(list(matrices), values)
        constants = [
            _placeholder(name, array) if name in matrices else numpy_helper.from_array(array, name)
            for name, array in self._constants.items()
        ]
        given = _declare(inputs) + _declare(list(self._tables), TensorProto.INT64)
        graph = helper.make_graph(self._nodes, "network", given, _declare(outputs), constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
        return open_session(model, options, device)


def _declare(names: Sequence[str], kind: int = TensorProto.FLOAT) -> list[Any]:
    return [helper.make_tensor_value_info(name, kind, None) for name in names]


def _placeholder(name: str, array: Array) -> TensorProto:
    """A constant's type and shape, whose content the session's options supply."""
    tensor = TensorProto(
        name=name,
        dims=array.shape,
        data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=TensorProto.EXTERNAL,
    )
    tensor.external_data.add(key="location", value=name)
    return tensor
