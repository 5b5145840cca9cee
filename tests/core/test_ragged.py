import numpy as np

from partgraph.core.ragged import RaggedBuilder


def test_groups_are_taken_as_from_a_list_of_lists():
    rng = np.random.default_rng(0)
    lists = [rng.integers(0, 99, count) for count in rng.integers(0, 4, 30)]
    builder = RaggedBuilder(lists[0].dtype)
    for one in lists:
        builder.append(one.tobytes())
    chosen = rng.integers(0, 30, 50)
    taken = builder.build().take(chosen)
    assert [taken[k].tolist() for k in range(50)] == [lists[k].tolist() for k in chosen]
    assert taken.groups.tolist() == [k for k, one in enumerate(chosen) for _ in lists[one]]
    assert len(taken.take(chosen[:0]).rows) == 0
