import numpy as np
import pytest
from skimage import data
from synthetic import colour_network

from partgraph.core.errors import InputError
from partgraph.core.features import pairwise, patches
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
