"""SAM 2.1-tiny's image encoder (Ravi et al.): Hiera (Ryali et al.) and its feature pyramid.

Tokens stay in one list, row by row. Windows, pooling and upsampling are tables of indices into it,
which are inputs of the graph, so that one graph serves images of any size.
"""

from collections.abc import Mapping
from functools import lru_cache

import cv2
import numpy as np
import onnxruntime

from partgraph.core.arrays import Array
from partgraph.core.networks.builder import Builder
from partgraph.core.networks.devices import Device
from partgraph.core.networks.dinov2 import DEVIATION, MEAN

_HEAD_WIDTH = 96
_BLOCKS = (1, 2, 7, 2)
_WINDOWS = (8, 4, 14, 7)
"""For each stage: its number of blocks, and the side of their windows in tokens."""
_GLOBAL_BLOCKS = (5, 7, 9)
_BACKBONE = "vision_encoder.backbone"


class Hiera:
    """Safe to share among threads. The arguments are those of `Sam`."""

    def __init__(self, weights: Mapping[str, Array], threads: int, device: Device) -> None:
        self._background = weights[f"{_BACKBONE}.pos_embed"][0].transpose(1, 2, 0).copy()
        self._tile = weights[f"{_BACKBONE}.pos_embed_window"][0].transpose(1, 2, 0)
        self._session = _session(weights, threads, device)

    def __call__(self, pixels: Array) -> list[Array]:
        """(rows, columns, depth) features of RGB pixels, at strides of 4, 8 and 16."""
        rows, columns = pixels.shape[0] // 4, pixels.shape[1] // 4
        positions = cv2.resize(self._background, (columns, rows), interpolation=cv2.INTER_CUBIC)
        positions += np.tile(self._tile, (rows // _WINDOWS[0], columns // _WINDOWS[0], 1))
        inputs = {
            "pixels": ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None],
            "positions": positions.reshape(rows * columns, -1),
        }
        tables = _tables(rows, columns)
        names = [one.name for one in self._session.get_inputs()]
        inputs |= {name: tables[name] for name in names if name in tables}
        levels = enumerate(self._session.run(None, inputs))
        return [tokens.reshape(rows >> level, columns >> level, -1) for level, tokens in levels]


@lru_cache(maxsize=16)
def _tables(rows: int, columns: int) -> dict[str, Array]:
    """For each stage and side of window, each window's tokens and each token's place in them."""
    tables: dict[str, Array] = {}
    for stage, window in enumerate(_WINDOWS):
        height, width = rows >> stage, columns >> stage
        grid = np.arange(height * width).reshape(height, width)
        tables[f"windows{stage}.0"], tables[f"places{stage}.0"] = grid.reshape(1, -1), grid.ravel()
        for side in {2, window, _WINDOWS[stage - 1] // 2}:
            padding = (0, -height % side), (0, -width % side)
            padded = np.pad(grid, padding, constant_values=grid.size)
            windows = padded.reshape(len(padded) // side, side, -1, side).swapaxes(1, 2)
            tables[f"windows{stage}.{side}"] = windows.reshape(-1, side * side)
            tables[f"places{stage}.{side}"] = np.argsort(windows.ravel())[: grid.size]
    return tables | {"parents": tables["places2.2"] // 4}


def _session(
    weights: Mapping[str, Array], threads: int, device: Device
) -> onnxruntime.InferenceSession:
    net = Builder(weights, epsilon=1e-6)
    layer = f"{_BACKBONE}.patch_embed.projection"
    filters, bias = weights[f"{layer}.weight"], weights[f"{layer}.bias"]
    x = net.add("Conv", "pixels", filters, bias, strides=[4, 4], pads=[3] * 4)
    x = net.add("Add", net.add("Transpose", net.reshape(x, len(bias), -1)), "positions")
    levels, index = [], 0
    for stage, count in enumerate(_BLOCKS):
        for number in range(count):
            x = _block(net, weights, x, index, stage, pools=stage > 0 and number == 0)
            index += 1
        levels.append(net.linear(x, f"vision_encoder.neck.convs.{3 - stage}"))
    coarse = net.add("Add", levels[2], net.take(levels[3], "parents"))
    outputs = [
        net.linear(levels[0], "mask_decoder.conv_s0"),
        net.linear(levels[1], "mask_decoder.conv_s1"),
        net.add("Add", coarse, weights["no_memory_embedding"].ravel()),
    ]
    return net.session(["pixels", "positions"], outputs, threads, device)


def _block(
    net: Builder, weights: Mapping[str, Array], x: str, index: int, stage: int, pools: bool
) -> str:
    """One block. The first of a stage `pools` its queries, which halves the grid's sides."""
    block, earlier = f"{_BACKBONE}.blocks.{index}", stage - pools
    side = 0 if index in _GLOBAL_BLOCKS else _WINDOWS[earlier]
    biases = weights[f"{block}.attn.qkv.bias"].reshape(3, 1, -1)
    width = biases.shape[2]

    def pooled(tokens: str) -> str:
        return net.add("ReduceMax", net.take(tokens, f"windows{earlier}.2"), axes=[1], keepdims=0)

    y = net.normalise(x, f"{block}.layer_norm1")
    roles = [net.linear(y, f"{block}.attn.qkv", part=(number, 3)) for number in range(3)]
    if pools:
        x, roles[0] = pooled(net.linear(y, f"{block}.proj")), pooled(roles[0])
    asking, answering = f"{stage}.{side >> pools}", f"{earlier}.{side}"
    # The publisher pads windows with zeros before the dense layer, which leaves its bias there.
    windows = [
        net.take(net.add("Concat", role, bias, axis=0), f"windows{table}")
        for role, bias, table in zip(roles, biases, (asking, answering, answering), strict=True)
    ]
    y = net.attend(windows, heads=width // _HEAD_WIDTH)
    y = net.take(net.reshape(y, -1, width), f"places{asking}")
    x = net.add("Add", x, net.linear(y, f"{block}.attn.proj"))
    y = net.normalise(x, f"{block}.layer_norm2")
    return net.add("Add", x, net.perceptron(y, [f"{block}.mlp.proj_in", f"{block}.mlp.proj_out"]))
