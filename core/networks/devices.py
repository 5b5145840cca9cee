"""Where the networks run: on the processor, or on an NVIDIA GPU through CUDA."""

import contextlib
import io
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Literal

from partgraph.core.errors import InputError

if TYPE_CHECKING:
    import onnxruntime

Device = Literal["auto", "cpu", "cuda"]

CUDA = "CUDAExecutionProvider"
CUDA_OPTIONS = {"use_tf32": "0"}
"""TF32, the runtime's default, is faster, but keeps only 10 of the 23 bits of each factor."""

_PROBE = """
<ir_version: 8, opset_import: ["": 17]>
probe (float[2, 2] x) => (float[2, 2] y) { product = MatMul(x, x) y = Elu(product) }
"""
"""Needs both cuBLAS and a kernel of the runtime's own, which a GPU may be too old for."""


def resolve_device(device: Device) -> Device:
    """`cpu` or `cuda`, for this process. Only `auto` may fall back."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {device!r}; choose auto, cpu or cuda.")
    if device == "cpu":
        return device
    problem = cuda_problem()
    if problem and device == "cuda":
        raise InputError(f"--device cuda cannot be used. {problem} Or choose --device cpu.")
    return "cpu" if problem else "cuda"


def open_session(
    model: bytes, options: "onnxruntime.SessionOptions", device: Device
) -> "onnxruntime.InferenceSession":
    """A session on `cpu` or `cuda`. Left alone, the runtime would answer a fault with the CPU."""
    import onnxruntime

    provider = (CUDA, CUDA_OPTIONS) if device == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(model, options, [provider], enable_fallback=False)
    if device == "cuda" and CUDA not in session.get_providers():
        raise RuntimeError("the NVIDIA driver or a CUDA library cannot be loaded")
    return session


@cache
def cuda_problem() -> str | None:
    """Why CUDA does not work here, and what to do; None if a small network has run on it."""
    import onnxruntime

    if CUDA not in onnxruntime.get_available_providers():
        try:
            wanted = f"onnxruntime-gpu=={metadata.version('onnxruntime-gpu')}"
        except metadata.PackageNotFoundError:
            return "Install partgraph's gpu extra, as docs/gpu.md shows."
        return (
            "The onnxruntime package has overwritten onnxruntime-gpu. "
            f"Run `pip install --force-reinstall --no-deps {wanted}`."
        )
    try:
        _try_cuda()
    except Exception as error:  # The runtime's errors share no narrower class.
        cause = " ".join(str(error).split())
        return f"CUDA does not start ({cause}). Check that nvidia-smi shows a GPU and CUDA 13."
    return None


def _try_cuda() -> None:
    import numpy as np
    import onnxruntime
    from onnx.parser import parse_model

    # The runtime prints and logs what it cannot load, which under `auto` is no fault.
    onnxruntime.set_default_logger_severity(4)
    with contextlib.redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()
    model = parse_model(_PROBE).SerializeToString()
    session = open_session(model, onnxruntime.SessionOptions(), "cuda")
    session.run(None, {"x": np.eye(2, dtype=np.float32)})
