"""The networks' checkpoints, from the Hugging Face Hub or from a folder."""

import ctypes
import errno
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.features import Network
from partgraph.core.networks.devices import Device, resolve_device

if TYPE_CHECKING:
    from partgraph.core.networks.owlvit import OwlVit
    from partgraph.core.networks.sam import Sam

FILE = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A published `FILE`. No other is accepted, so any copy of it opens any mined model."""

    name: str
    repository: str
    revision: str
    digest: str
    without: str = "choose --features sift, which needs no download"
    """What a user can do who cannot have the file."""

    @property
    def relative_path(self) -> Path:
        """Where the file lies in a folder of weights."""
        return Path(self.repository.rpartition("/")[2], FILE)


DINOV2 = Checkpoint(
    name="DINOv2",
    repository="facebook/dinov2-with-registers-small",
    revision="0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    digest="a1869081771b0629787ef72cefc65a76",
)
DINOV2_BASE = Checkpoint(
    name="DINOv2-base",
    repository="facebook/dinov2-with-registers-base",
    revision="a1d738ccfa7ae170945f210395d99dde8adb1805",
    digest="32391400109b635bd42faf522931cd3b",
    without="mine without --preset accurate",
)
OWLVIT = Checkpoint(
    name="OWL-ViT",
    repository="google/owlvit-base-patch32",
    revision="cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    digest="274518f054abcb6b6651404724f007a0",
)
SAM = Checkpoint(
    name="SAM 2.1",
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    digest="65261c09ac2b3fa97125e394544262df",
    without="do without masks (--no-segment)",
)
DIGEST = DINOV2.digest

POSITIONS = Path(__file__).with_name("positions.npy")
"""The directions in which tokens tell where a patch lies in the frame, whatever it shows. Left in,
they make the middle of every image look like the object. `benchmarks/positions.py` finds them."""

_loading = threading.Lock()


def weights_digest(folder: str | None = None) -> str:
    """What identifies the weights in a cache key. `load_network` accepts no others."""
    return DIGEST


def is_available(checkpoint: Checkpoint, folder: str | None) -> bool:
    """Whether a file is in the folder, or can be had from the hub."""
    try:
        return bool(_own_copy(checkpoint, folder) or _download(checkpoint, folder))
    except InputError:
        return False


def load_network(folder: str | None = None, threads: int = 1, device: Device = "cpu") -> Network:
    """DINOv2, built once a process. Without a `folder`, it is downloaded on first use."""
    with _loading:
        return _build_network(folder, threads, resolve_device(device))


def load_large_network(
    folder: str | None = None, threads: int = 1, device: Device = "cpu"
) -> Network:
    """DINOv2-base, built once a process. Unless `folder` holds it, it is downloaded."""
    with _loading:
        return _build_large_network(folder, threads, resolve_device(device))


def load_proposer(folder: str | None = None, threads: int = 1, device: Device = "cpu") -> "OwlVit":
    """OWL-ViT, built once a process. Unless `folder` holds it, it is downloaded on first use."""
    with _loading:
        return _build_proposer(folder, threads, resolve_device(device))


def load_segmenter(folder: str | None = None, threads: int = 1, device: Device = "cpu") -> "Sam":
    """SAM, built once a process. Unless `folder` holds it, it is downloaded on first use."""
    with _loading:
        return _build_segmenter(folder, threads, resolve_device(device))


@cache
def _build_network(folder: str | None, threads: int, device: Device) -> Network:
    from partgraph.core.networks.dinov2 import Dinov2

    network = Dinov2(read_checkpoint(folder, DINOV2), threads, np.load(POSITIONS), device)
    _release_freed_memory()
    return network


@cache
def _build_large_network(folder: str | None, threads: int, device: Device) -> Network:
    from partgraph.core.networks.dinov2 import Dinov2

    network = Dinov2(read_checkpoint(folder, DINOV2_BASE), threads, device=device)
    _release_freed_memory()
    return network


@cache
def _build_proposer(folder: str | None, threads: int, device: Device) -> "OwlVit":
    from partgraph.core.networks.owlvit import OwlVit

    proposer = OwlVit(read_checkpoint(folder, OWLVIT), threads, device)
    _release_freed_memory()
    return proposer


@cache
def _build_segmenter(folder: str | None, threads: int, device: Device) -> "Sam":
    from partgraph.core.networks.sam import Sam

    segmenter = Sam(read_checkpoint(folder, SAM), threads, device)
    _release_freed_memory()
    return segmenter


def _release_freed_memory() -> None:
    """Building a network copies its weights twice, and glibc keeps the freed copies' pages."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def read_checkpoint(
    folder: str | None = None, checkpoint: Checkpoint = DINOV2
) -> Mapping[str, Array]:
    """The published tensors, by name. A damaged download is fetched again; your own copy is not."""
    own = _own_copy(checkpoint, folder)
    path = own or _download(checkpoint, folder)
    fault = _fault(path, checkpoint)
    if fault and not own:
        path = _download(checkpoint, folder, again=f"{path} {fault}. ")
        fault = _fault(path, checkpoint)
    if fault:
        raise InputError(f"{path} {fault}. {_advice(checkpoint, folder)}")
    return _Tensors(path)


def _fault(path: Path, checkpoint: Checkpoint) -> str | None:
    digest = xxhash.xxh3_128()
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return (
        None if digest.hexdigest() == checkpoint.digest else "is damaged, or holds another network"
    )


class _Tensors(Mapping[str, Array]):
    """Reads each tensor when it is asked for, so that unused ones take no memory."""

    def __init__(self, path: Path) -> None:
        from safetensors import safe_open

        self._open = partial(safe_open, path, "numpy")
        with self._open() as file:
            self._names = file.keys()

    def __getitem__(self, name: str) -> Array:
        if name not in self._names:
            raise KeyError(name)
        # An open file is mapped, and would keep every page that was read in memory.
        with self._open() as file:
            return file.get_tensor(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _own_copy(checkpoint: Checkpoint, folder: str | None) -> Path | None:
    if folder:
        path = folder / checkpoint.relative_path
        if os.path.lexists(path):
            return path
        if checkpoint == DINOV2:
            return Path(folder, FILE)
    return None


def _download(checkpoint: Checkpoint, folder: str | None, again: str = "") -> Path:
    """The file in the hub's cache. Its client draws a progress bar if there is a terminal.

    Args:
        again: Why the cached file will not do.
    """
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    # Mirrors set this to years, to mean no limit, and the client's poll then overflows.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    place, revision = (checkpoint.repository, FILE), checkpoint.revision
    try:
        cached = None if again else try_to_load_from_cache(*place, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(*place, revision=revision, force_download=bool(again)))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        cause = f"The {checkpoint.name} weights cannot be fetched ({type(error).__name__})."
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
            cause += " Set HF_HOME to a folder that you can write."
        raise InputError(f"{again}{cause} {_advice(checkpoint, folder)}") from error


def _advice(checkpoint: Checkpoint, folder: str | None) -> str:
    source = f"huggingface.co/{checkpoint.repository}/resolve/{checkpoint.revision}/{FILE}"
    folder = folder or "DIR"
    return (
        f"Save {source} as {folder / checkpoint.relative_path} and pass --weights {folder}, "
        f"or {checkpoint.without}."
    )
