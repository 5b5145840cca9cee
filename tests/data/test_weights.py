from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy
import xxhash
from huggingface_hub import constants

from partgraph.core.errors import InputError
from partgraph.data import weights

CONTENT = safetensors.numpy.save({"layer.bias": np.arange(3, dtype=np.float32)})


@pytest.fixture(autouse=True)
def small_checkpoints(monkeypatch):
    for name in ("DINOV2", "OWLVIT"):
        small = replace(getattr(weights, name), digest=xxhash.xxh3_128_hexdigest(CONTENT))
        monkeypatch.setattr(weights, name, small)


@pytest.fixture(autouse=True)
def download(monkeypatch):
    """The hub's client, with an empty cache and no connection."""
    download = Mock(side_effect=ConnectionError)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", Mock(return_value=None))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return download


def write(path, content=CONTENT):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return str(path)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("DINOV2", "model.safetensors"),
        ("DINOV2", "dinov2-with-registers-small/model.safetensors"),
        ("OWLVIT", "owlvit-base-patch32/model.safetensors"),
    ],
)
def test_a_folder_supplies_a_checkpoint(tmp_path, name, file):
    write(tmp_path / file)
    tensors = weights.read_checkpoint(str(tmp_path), getattr(weights, name))
    assert {name: array.tolist() for name, array in tensors.items()} == {"layer.bias": [0, 1, 2]}
    assert tensors.get("layer.weight") is None


def test_a_folder_with_only_dinov2_gets_the_proposer_at_its_revision(tmp_path, download):
    write(tmp_path / "folder" / weights.FILE, b"DINOv2")
    download.side_effect = [write(tmp_path / "downloaded")]
    assert list(weights.read_checkpoint(str(tmp_path / "folder"), weights.OWLVIT)) == ["layer.bias"]
    download.assert_called_once_with(
        "google/owlvit-base-patch32",
        "model.safetensors",
        revision=weights.OWLVIT.revision,
        force_download=False,
    )


def test_a_cached_checkpoint_needs_no_connection(tmp_path, monkeypatch):
    cached = Mock(return_value=write(tmp_path / "cached"))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", cached)
    assert list(weights.read_checkpoint(None, weights.DINOV2)) == ["layer.bias"]
    assert cached.call_args.kwargs == {"revision": weights.DINOV2.revision}


def test_a_damaged_download_is_fetched_again_once(tmp_path, monkeypatch, download):
    cached = write(tmp_path / "cached", CONTENT[:-1])
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", Mock(return_value=cached))
    with pytest.raises(InputError, match=r"cached is damaged.* cannot be fetched"):
        weights.read_checkpoint(None, weights.DINOV2)
    download.side_effect = [cached, write(tmp_path / "fresh")]
    with pytest.raises(InputError, match="cached is damaged"):
        weights.read_checkpoint(None, weights.DINOV2)
    assert list(weights.read_checkpoint(None, weights.DINOV2)) == ["layer.bias"]
    assert [call.kwargs["force_download"] for call in download.call_args_list] == [True] * 3


def test_missing_or_wrong_weights_say_what_to_do(tmp_path, download):
    with pytest.raises(InputError, match=r"cannot be read.*--weights.*sift"):
        weights.load_network(str(tmp_path))
    write(tmp_path / weights.FILE, b"something else")
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        weights.load_network(str(tmp_path))
    write(tmp_path / weights.OWLVIT.relative_path, CONTENT[:-1])
    with pytest.raises(InputError, match=r"patch32.model\.safetensors is damaged"):
        weights.load_proposer(str(tmp_path))
    download.assert_not_called()


def test_a_timeout_of_years_is_cut_to_what_a_poll_can_wait(tmp_path, monkeypatch, download):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    download.side_effect = [write(tmp_path / "downloaded")]
    weights.read_checkpoint(None, weights.OWLVIT)
    assert 0 < constants.HF_HUB_ETAG_TIMEOUT * 1000 < 2**31


def test_a_failed_download_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match=r"DINOv2 weights cannot be fetched.*--weights.*sift"):
        weights.read_checkpoint()
    with pytest.raises(InputError, match=r"OWL-ViT .* fetched.*--features sift") as raised:
        weights.load_proposer(str(tmp_path))
    assert str(tmp_path / "owlvit-base-patch32" / "model.safetensors") in str(raised.value)


def test_the_proposer_is_built_once_for_all_threads(tmp_path, monkeypatch):
    build = Mock()
    monkeypatch.setattr("partgraph.core.networks.owlvit.OwlVit", build)
    write(tmp_path / weights.OWLVIT.relative_path)
    with ThreadPoolExecutor(4) as pool:
        loaded = set(pool.map(weights.load_proposer, [str(tmp_path)] * 4))
    assert loaded == {build.return_value}
    build.assert_called_once()
