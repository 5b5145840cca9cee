"""SAM 2.1-tiny (Ravi et al.) on still images, without PyTorch: from boxes and clicks to masks."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import onnxruntime

from partgraph.core.arrays import Array
from partgraph.core.networks.builder import Builder
from partgraph.core.networks.devices import Device
from partgraph.core.networks.hiera import Hiera
from partgraph.core.networks.prompts import STRIDE, Encoding

ANSWERS = 4
"""The first is meant for a clear prompt. The others are three readings of an ambiguous one."""

_HEADS = 8
_DECODER = "mask_decoder"
_TRANSFORMER = "mask_decoder.transformer"


class Sam:
    """An image is encoded once, and then answers any prompts. Safe to share among threads.

    Args:
        weights: The checkpoint's tensors, under the names that transformers gives them.
        threads: How many threads one call may use.
        device: `cpu` or `cuda`.
    """

    def __init__(
        self, weights: Mapping[str, Array], threads: int = 1, device: Device = "cpu"
    ) -> None:
        self._encoder = Hiera(weights, threads, device)
        self._decoder = _decoder(weights, threads, device)
        self._mask_encoder = _mask_encoder(weights, threads, device)
        self._frequencies = weights["shared_image_embedding.positional_embedding"]
        self._labels = weights["prompt_encoder.point_embed.weight"]
        self._padding = weights["prompt_encoder.not_a_point_embed.weight"]
        self._no_mask = weights["prompt_encoder.no_mask_embed.weight"]
        outputs = ("obj_score_token", "iou_token", "mask_tokens")
        self._outputs = np.vstack([weights[f"{_DECODER}.{name}.weight"] for name in outputs])
        self._grid = cache(self._grid_positions)

    def encode(self, pixels: Array) -> Encoding:
        """Look at (height, width, 3) uint8 RGB pixels, whose sides are multiples of `STRIDE`."""
        if pixels.dtype != np.uint8 or pixels.shape[0] % STRIDE or pixels.shape[1] % STRIDE:
            given = f"{pixels.shape} {pixels.dtype}"
            raise ValueError(f"SAM takes uint8 pixels in multiples of {STRIDE}, not {given}.")
        return Encoding(*self._encoder(pixels))

    def decode(
        self, encoding: Encoding, points: Array, labels: Sequence[int], mask: Array | None = None
    ) -> tuple[Array, Array]:
        """The masks that one prompt may mean.

        Args:
            points: (k, 2) x and y, as shares of the image's width and height.
            labels: What each point says. A box's two corners come first.
            mask: (rows, columns) logits of an earlier answer, which this one is to improve.

        Returns:
            logits: (`ANSWERS`, rows, columns) at a stride of 4; positive on the object.
            quality: (`ANSWERS`,) the network's own estimate of each answer's IoU.
        """
        rows, columns, depth = encoding.coarse.shape
        prompt = self._positions(points) + self._labels[list(labels)]
        earlier = self._no_mask
        if mask is not None:
            [earlier] = self._mask_encoder.run(None, {"mask": _nested(mask[..., None], 2)})
        inputs = {
            "prompt": np.vstack([self._outputs, prompt, self._padding])[None],
            "image": encoding.coarse.reshape(1, -1, depth) + earlier,
            "positions": self._grid(rows, columns),
            "middle": _nested(encoding.middle, 1),
            "fine": _nested(encoding.fine, 2),
        }
        logits, quality = self._decoder.run(None, inputs)
        logits = logits.reshape(ANSWERS, rows, columns, 2, 2, 2, 2).transpose(0, 1, 3, 5, 2, 4, 6)
        return logits.reshape(ANSWERS, 4 * rows, 4 * columns), quality.ravel()

    def _positions(self, shares: Array) -> Array:
        angles = 2 * np.pi * (2 * shares - 1) @ self._frequencies
        return np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)

    def _grid_positions(self, rows: int, columns: int) -> Array:
        y, x = np.indices((rows, columns)).reshape(2, -1) + 0.5
        return self._positions(np.column_stack([x / columns, y / rows]))[None]


def _nested(grid: Array, levels: int) -> Array:
    """(n, depth) a grid's cells in squares of 2 by 2, `levels` deep.

    In this order, convolutions of stride 2 and their transposes are dense layers.
    """
    rows, columns, depth = grid.shape
    twos = (2,) * levels
    split = grid.reshape(rows >> levels, *twos, columns >> levels, *twos, depth)
    order = [axis for level in range(levels + 1) for axis in (level, level + levels + 1)]
    return np.ascontiguousarray(split.transpose(*order, -1), np.float32).reshape(-1, depth)


def _mask_encoder(
    weights: Mapping[str, Array], threads: int, device: Device
) -> onnxruntime.InferenceSession:
    net, x, name = Builder(weights, epsilon=1e-6), "mask", "prompt_encoder.mask_embed"
    for number in (1, 2):
        filters = weights[f"{name}.conv{number}.weight"].transpose(2, 3, 1, 0)
        matrix = filters.reshape(-1, filters.shape[3])
        x = net.add("MatMul", net.reshape(x, -1, len(matrix)), matrix)
        x = net.add("Add", x, weights[f"{name}.conv{number}.bias"])
        x = net.activate(net.normalise(x, f"{name}.layer_norm{number}"))
    return net.session(["mask"], [net.linear(x, f"{name}.conv3")], threads, device)


def _decoder(
    weights: Mapping[str, Array], threads: int, device: Device
) -> onnxruntime.InferenceSession:
    net = Builder(weights, epsilon=1e-5)
    tokens, image = _two_way_transformer(net)

    def upscaled(x: str, number: int, skip: str) -> str:
        filters = weights[f"{_DECODER}.upscale_conv{number}.weight"].transpose(0, 2, 3, 1)
        x = net.add("MatMul", x, filters.reshape(len(filters), -1))
        x = net.add("Add", net.reshape(x, -1, filters.shape[3]), skip)
        return net.add("Add", x, weights[f"{_DECODER}.upscale_conv{number}.bias"])

    def head(index: int, name: str) -> str:
        token = net.add("Gather", tokens, np.array([index], np.int64), axis=1)
        layers = [f"{_DECODER}.{name}.{layer}" for layer in ("proj_in", "layers.0", "proj_out")]
        return net.perceptron(token, layers, "Relu")

    x = net.normalise(upscaled(image, 1, "middle"), f"{_DECODER}.upscale_layer_norm", 1e-6)
    x = net.activate(upscaled(net.activate(x), 2, "fine"))
    filters = [head(2 + n, f"output_hypernetworks_mlps.{n}") for n in range(ANSWERS)]
    stacked = net.reshape(net.add("Concat", *filters, axis=1), ANSWERS, -1)
    outputs = [
        net.add("Gemm", stacked, x, transB=1),
        net.add("Sigmoid", head(1, "iou_prediction_head")),
    ]
    return net.session(["prompt", "image", "positions", "middle", "fine"], outputs, threads, device)


def _two_way_transformer(net: Builder) -> tuple[str, str]:
    """The prompt's tokens and the image's, once each has attended to the other."""

    def attention(layer: str, *roles: str) -> str:
        projected = [net.linear(x, f"{layer}.{r}_proj") for x, r in zip(roles, "qkv", strict=True)]
        return net.linear(net.attend(projected, _HEADS), f"{layer}.o_proj")

    def updated(x: str, change: str, layer: str) -> str:
        return net.normalise(net.add("Add", x, change), layer)

    tokens, image = "prompt", "image"
    for index in range(2):
        block, placed_image = f"{_TRANSFORMER}.layers.{index}", net.add("Add", image, "positions")
        placed = net.add("Add", tokens, "prompt") if index else tokens
        change = attention(f"{block}.self_attn", placed, placed, tokens)
        tokens = net.add("Add", tokens, change) if index else change
        tokens = net.normalise(tokens, f"{block}.layer_norm1")
        placed = net.add("Add", tokens, "prompt")
        change = attention(f"{block}.cross_attn_token_to_image", placed, placed_image, image)
        tokens = updated(tokens, change, f"{block}.layer_norm2")
        change = net.perceptron(tokens, [f"{block}.mlp.proj_in", f"{block}.mlp.proj_out"], "Relu")
        tokens = updated(tokens, change, f"{block}.layer_norm3")
        placed = net.add("Add", tokens, "prompt")
        change = attention(f"{block}.cross_attn_image_to_token", placed_image, placed, tokens)
        image = updated(image, change, f"{block}.layer_norm4")
    placed_image = net.add("Add", image, "positions")
    change = attention(f"{_TRANSFORMER}.final_attn_token_to_image", placed, placed_image, image)
    return updated(tokens, change, f"{_TRANSFORMER}.layer_norm_final_attn"), image
