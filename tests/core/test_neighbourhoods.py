import numpy as np

from partgraph.core import boxes
from partgraph.core.candidates import _neighbourhood
from partgraph.core.proposals import Proposals


def test_neighbourhoods_equal_those_from_the_table_of_overlaps():
    rng = np.random.default_rng(0)
    found, objectness = rng.uniform(0, 60, (203, 4)).astype("f4"), rng.normal(size=203).astype("f4")
    found[0, 2:] = 0
    agree = (boxes.overlaps(found, found) > 0.5) | np.eye(len(found), dtype=bool)
    best, log_counts = _neighbourhood(Proposals(found, np.empty((203, 0)), objectness))
    assert agree.sum(axis=1).max() > 3
    np.testing.assert_array_equal(best, np.where(agree, objectness, -np.inf).max(axis=1))
    np.testing.assert_allclose(log_counts, np.log(agree.sum(axis=1)))
