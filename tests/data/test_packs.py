import numpy as np

from partgraph.data.store.cache import Store
from partgraph.data.store.packs import PackFinder, write_pack


def test_a_finder_follows_packs_that_come_and_go(tmp_path):
    store, folder, rng = Store(str(tmp_path)), f"stage/{'0' * 32}", np.random.default_rng(0)
    wanted, written = frozenset("abcdef"), {}
    finder = PackFinder(store, folder, str, wanted)
    for _ in range(40):
        if written and rng.random() < 0.4:
            gone = rng.choice(sorted(written))
            store.remove(gone)
            del written[gone]
        else:
            before, (done, failed) = store.names(), rng.choice(list("abcdefgh"), 2, False).tolist()
            write_pack(store, folder, {done: done.upper()}, {failed: "broken"})
            for name in store.names().keys() - before:
                if name.endswith(".zip"):
                    written[name] = done, failed
        values, failures = ({pair[k] for pair in written.values()} & wanted for k in (0, 1))
        found = finder.find()
        assert dict(found.items()) == {key: key.upper() for key in values}
        assert found.failures.keys() == failures - values and found.count == len(values)
