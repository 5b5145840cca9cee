import numpy as np
import pytest
from skimage import data
from synthetic import colour_network

from partgraph.core.errors import InputError
from partgraph.core.features import pairwise, patches
from partgraph.core.features.dinov2 import Dinov2
from partgraph.core.picture import Picture
from partgraph.data import weights


@pytest.fixture(scope="module")
def checkpoint():
    try:
        return weights.read_checkpoint()
    except InputError as error:
        pytest.skip(str(error))


def test_nodes_lie_in_original_pixels_and_relate_by_direction():
    graph = patches.extract(Picture(data.coffee(), (3200, 1600)), colour_network)
    assert len(graph) == 32 * 16
    assert graph.points[[0, -1]].tolist() == [[50, 50], [3150, 1550]]
    assert np.linalg.norm(graph.attributes(), axis=1) == pytest.approx(1, abs=0.01)
    assert pairwise(graph, np.array([0, 5, 64]))[0] == pytest.approx(np.eye(3, 2, -1))


def test_the_same_thing_gets_the_nearest_token_after_a_shift(checkpoint):
    photo = data.astronaut()
    first, second = (weights.load_network()(photo[:224, x : x + 224])[0] for x in (100, 156))
    likeness = first[:, 4:].reshape(-1, 384) @ second[:, :12].reshape(-1, 384).T
    rows, columns = np.divmod(likeness.argmax(axis=1), 12)
    errors = np.abs(np.array([rows, columns]) - np.mgrid[:16, :12].reshape(2, -1)).max(axis=0)
    assert np.mean(errors <= 1) > 0.8


def test_the_network_agrees_with_transformers(checkpoint):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    pixels = data.chelsea()[:140, :238]
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    reference = transformers.AutoModel.from_pretrained(weights.REPOSITORY)
    with torch.no_grad():
        expected = reference(torch.tensor(normalised).permute(2, 0, 1)[None].float())
    tokens, _ = Dinov2(checkpoint)(pixels)
    assert np.abs(tokens.reshape(-1, 384) - expected.last_hidden_state[0, 5:].numpy()).max() < 1e-3


def test_missing_or_wrong_weights_say_what_to_do(tmp_path):
    with pytest.raises(InputError, match=r"cannot be read.*--weights.*sift"):
        weights.load_network(str(tmp_path))
    (tmp_path / weights.FILE).write_bytes(b"something else")
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        weights.load_network(str(tmp_path))


def test_a_failed_download_says_what_to_do(monkeypatch):
    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"cannot be fetched.*--weights.*sift"):
        weights.read_checkpoint()
