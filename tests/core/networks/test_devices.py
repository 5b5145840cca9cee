from importlib import metadata
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest

from partgraph.core.errors import InputError
from partgraph.core.networks.builder import HEAD_WIDTH, Builder
from partgraph.core.networks.devices import CUDA, cuda_problem, resolve_device

CPU = "CPUExecutionProvider"


@pytest.fixture(autouse=True)
def forget_the_probe():
    cuda_problem.cache_clear()
    yield
    cuda_problem.cache_clear()


@pytest.fixture
def sessions(monkeypatch):
    """Stands in for the GPU build's `InferenceSession`, on a working GPU."""
    sessions = Mock()
    sessions.return_value.get_providers.return_value = [CUDA, CPU]
    monkeypatch.setattr(onnxruntime, "InferenceSession", sessions)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed"), raising=False)
    return sessions


def test_a_working_gpu_is_used_without_tf32_or_a_fallback_and_probed_once(sessions):
    assert resolve_device("cpu") == "cpu" and not sessions.called
    assert resolve_device("auto") == resolve_device("cuda") == "cuda"
    [call] = sessions.call_args_list
    assert call.args[2] == [(CUDA, {"use_tf32": "0"})]
    assert call.kwargs == {"enable_fallback": False}


@pytest.mark.parametrize("fault", ["driver", "no device", "no kernel"])
def test_only_auto_falls_back_from_a_gpu_that_does_not_work(sessions, fault, capsys):
    if fault == "driver":  # The runtime then makes a session on the CPU, and raises nothing.
        sessions.return_value.get_providers.return_value = [CPU]
    else:
        step = sessions if fault == "no device" else sessions.return_value.run
        step.side_effect = RuntimeError(fault)
    assert resolve_device("auto") == "cpu"
    with pytest.raises(InputError, match=f"--device cuda .*{fault}.*nvidia-smi.*--device cpu"):
        resolve_device("cuda")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("installed", "advice"),
    [
        (metadata.PackageNotFoundError(), "gpu extra"),
        (["1.32.0"], "--force-reinstall --no-deps onnxruntime-gpu==1.32.0"),
    ],
)
def test_the_cpu_build_is_told_what_to_install(monkeypatch, installed, advice):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    monkeypatch.setattr(metadata, "version", Mock(side_effect=installed))
    assert resolve_device("auto") == "cpu"
    with pytest.raises(InputError, match=advice):
        resolve_device("cuda")


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="'gpu'; choose auto, cpu or cuda"):
        resolve_device("gpu")


def test_a_real_gpu_gives_the_cpus_results_to_rounding():
    if problem := cuda_problem():
        pytest.skip(problem)
    rng, width = np.random.default_rng(0), 6 * HEAD_WIDTH
    weights = {
        f"{layer}.{part}": rng.standard_normal(shape, np.float32) / width**0.5
        for layer in "abc"
        for part, shape in {"weight": (width, width), "bias": (width,)}.items()
    }
    net, x = Builder(weights, epsilon=1e-6), rng.standard_normal((1, 577, width), np.float32)
    output = net.perceptron(net.attention("x", "abc")[0], "ab")
    cpu, cuda = (
        net.session(["x"], [output], 1, device).run(None, {"x": x})[0] for device in ("cpu", "cuda")
    )
    assert np.abs(cuda - cpu).max() < 2e-5 * np.abs(cpu).max()
