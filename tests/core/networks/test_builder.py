import weakref

import numpy as np
import pytest
from scipy.special import erf, expit, softmax

from partgraph.core.networks.builder import HEAD_WIDTH, Builder, split_patches

WIDTH = 2 * HEAD_WIDTH
TOKENS = np.random.default_rng(0).standard_normal((1, 5, WIDTH), np.float32)


@pytest.fixture
def weights():
    rng = np.random.default_rng(1)
    shapes = {"weight": (WIDTH, WIDTH), "bias": (WIDTH,)}
    return {
        f"{layer}.{part}": rng.standard_normal(shape, np.float32) / 10
        for layer in "abc"
        for part, shape in shapes.items()
    }


def dense(x, weights, layer):
    return x @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]


def run(net, output, x=TOKENS):
    return net.session(["x"], [output], threads=1).run(None, {"x": x})[0]


def test_attention_is_a_softmax_over_keys_in_each_head(weights):
    net = Builder(weights, epsilon=1e-6)
    q, k, v = (dense(TOKENS, weights, layer).reshape(5, 2, HEAD_WIDTH) for layer in "abc")
    shares = softmax(np.einsum("ihd,jhd->hij", q, k) / HEAD_WIDTH**0.5, axis=2)
    expected = np.einsum("hij,jhd->ihd", shares, v).reshape(TOKENS.shape)
    assert run(net, net.attention("x", ["a", "b", "c"])[0]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("activation", "gate"),
    [("Gelu", lambda x: (1 + erf(x / 2**0.5)) / 2), ("QuickGelu", lambda x: expit(1.702 * x))],
)
def test_a_perceptron_activates_between_layers_and_scales_the_last(weights, activation, gate):
    net, gain = Builder(weights, epsilon=1e-6), np.linspace(-1, 1, WIDTH, dtype=np.float32)
    hidden = dense(TOKENS, weights, "a")
    expected = dense(hidden * gate(hidden), weights, "b") * gain
    found = run(net, net.perceptron("x", ["a", "b"], activation, gain))
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("bias", [None, np.arange(4, dtype=np.float32)])
def test_embedding_is_a_strided_convolution_of_normalised_pixels(bias):
    rng = np.random.default_rng(2)
    pixels = rng.integers(256, size=(4, 6, 3), dtype=np.uint8)
    filters = rng.standard_normal((4, 3, 2, 2), np.float32)
    mean, deviation = np.float32([100, 120, 140]), np.float32([50, 60, 70])
    weights = {"conv.weight": filters} | ({} if bias is None else {"conv.bias": bias})
    net = Builder(weights, epsilon=1e-6)
    windows = ((pixels - mean) / deviation).reshape(2, 2, 3, 2, 3)
    expected = np.einsum("iyjxc,dcyx->ijd", windows, filters) + weights.get("conv.bias", 0)
    found = run(net, net.embed("x", "conv", mean, deviation), split_patches(pixels, 2))
    assert found == pytest.approx(expected.reshape(1, 6, 4), abs=1e-4)


def test_a_session_neither_reads_nor_keeps_the_arrays_that_it_was_built_from():
    """The runtime is handed bare pointers, so this guards against a release that borrows them."""
    matrix, offsets = np.eye(WIDTH, dtype=np.float32), np.ones((5, WIDTH), np.float32)
    net = Builder({}, epsilon=1e-6)
    session = net.session(["x"], [net.add("Add", net.add("MatMul", "x", matrix), offsets)], 1)
    matrix[:] = offsets[:] = np.nan
    assert np.array_equal(session.run(None, {"x": TOKENS})[0], TOKENS + 1)
    reference = weakref.ref(matrix)
    del net, matrix
    assert reference() is None
