"""The DINOv2 checkpoint, from the Hugging Face Hub or from a folder."""

import threading
from functools import cache
from pathlib import Path

import numpy as np
import xxhash

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.features import Network

REPOSITORY = "facebook/dinov2-with-registers-small"
FILE = "model.safetensors"
DIGEST = "a1869081771b0629787ef72cefc65a76"
"""Of the published file. Every model is mined with these weights, so any copy opens any model."""

POSITIONS = Path(__file__).with_name("positions.npy")
"""The directions in which tokens tell where a patch lies in the frame, whatever it shows. Left in,
they make the middle of every image look like the object. `benchmarks/positions.py` finds them."""

_ADVICE = (
    f"Put {FILE} from huggingface.co/{REPOSITORY} in a folder and pass it as --weights, "
    "or choose --features sift, which needs no download."
)
_loading = threading.Lock()


def weights_digest(folder: str | None = None) -> str:
    """What identifies the weights in a cache key. `load_network` accepts no others."""
    return DIGEST


def load_network(folder: str | None = None, threads: int = 1) -> Network:
    """The network, built once a process. Without a `folder`, it is downloaded on first use."""
    with _loading:
        return _load(folder, threads)


@cache
def _load(folder: str | None, threads: int) -> Network:
    from partgraph.core.features.dinov2 import Dinov2

    return Dinov2(read_checkpoint(folder), threads, np.load(POSITIONS))


def read_checkpoint(folder: str | None = None) -> dict[str, Array]:
    """The published tensors, by name."""
    import safetensors.numpy

    path = Path(folder, FILE) if folder else _download()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). {_ADVICE}") from error
    if xxhash.xxh3_128_hexdigest(content) != DIGEST:
        raise InputError(f"{path} is damaged, or holds another network. {_ADVICE}")
    return safetensors.numpy.load(content)


def _download() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        cause = type(error).__name__
        raise InputError(f"The DINOv2 weights cannot be fetched ({cause}). {_ADVICE}") from error
