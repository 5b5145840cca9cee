"""Values come back as they were, and damage never passes for a value."""

from dataclasses import dataclass

import numpy as np
import pytest
import zarr

from partgraph.core.arrays import Array
from partgraph.data.store import archive, flat_zarr
from partgraph.data.store.cache import Damaged, Store
from partgraph.data.store.packs import Packs, write_pack


@dataclass(frozen=True)
class Leaf:
    values: Array
    box: tuple[float, int] | None = None


@dataclass(frozen=True)
class Tree:
    leaves: tuple[Leaf, ...]
    named: dict[str, list[Leaf]]
    text: str = "é \udcff"
    limit: float = np.inf


def tree():
    arrays = [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 4)), np.ones(3, bool), np.int8([[-3]])]
    leaves = tuple(Leaf(values, (0.1, 2)) for values in arrays)
    return Tree(leaves, {"zeros": [Leaf(np.zeros(50, np.float16)), Leaf(np.array([np.nan]))]})


def assert_same(found, expected):
    assert repr(found) == repr(expected) and archive.digest(found) == archive.digest(expected)


def test_a_zip_restores_the_value_is_the_same_each_time_and_is_plain_zarr(tmp_path):
    content = archive.to_zip(tree())
    assert_same(archive.from_zip(content, Tree), tree())
    assert content == archive.to_zip(tree())
    assert archive.from_zip(archive.to_zip(None), Tree | None) is None
    (tmp_path / "a.zip").write_bytes(content)
    with zarr.storage.ZipStore(tmp_path / "a.zip", mode="r") as store:
        values = zarr.open_group(store, mode="r")["leaves.values.float64"][:]
    assert values.tolist() == [0, 3, 1, 4, 2, 5]


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i8", "f2", "f4", "f8", "c8"])
def test_the_caches_files_and_zarrs_own_are_read_alike_by_both(dtype):
    arrays = {"some": np.arange(99).astype(dtype), "zeros": np.zeros(9, dtype)}
    arrays["none"] = np.zeros(0, dtype)
    for files in flat_zarr.encode(arrays), archive.to_zarr(arrays, {}):
        for found in flat_zarr.decode(files), archive.from_zarr(files):
            assert archive.digest_of(found) == archive.digest_of(arrays)


def test_the_digest_sees_values_shapes_and_types():
    zeros = np.zeros((2, 3), np.int32)
    variants = [zeros, zeros.T, zeros + 1, zeros.view(np.float32), zeros.tolist(), None, "", 0]
    assert len({archive.digest(variant) for variant in variants}) == len(variants)
    with pytest.raises(TypeError, match="cannot be stored"):
        archive.digest(np.array([object()]))


def test_a_flip_in_any_byte_or_a_cut_anywhere_is_noticed():
    content = archive.to_zip(Leaf(np.arange(9)))
    assert archive.is_intact(content)
    for place, byte in enumerate(content):
        assert not archive.is_intact(content[:place])
        assert not archive.is_intact(content[:place] + bytes([byte ^ 1]) + content[place + 1 :])


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_packs_are_found_by_key_and_only_when_whole(tmp_path, scheme):
    store, folder = Store(f"{scheme}{tmp_path}"), f"extract/{'a' * 32}"
    write_pack(
        store, folder, {"one": Leaf(np.arange(1)), "two": Leaf(np.arange(2))}, {"cut": "why"}
    )
    write_pack(store, folder, {"three": Leaf(np.arange(3))}, {})
    packs = Packs.find(store, folder, Leaf)
    assert {key: len(leaf.values) for key, leaf in packs.items()} == {
        "one": 1,
        "two": 2,
        "three": 3,
    }
    assert "cut" not in packs and packs.only(["cut"]).failures == {"cut": "why"}
    assert len(packs.get("two").values) == 2
    store.remove(packs.where["three"] + ".zarr.zip")
    assert set(Packs.find(store, folder, Leaf).where) == {"one", "two", "cut"}
    with pytest.raises(Damaged):
        packs.get("three")
