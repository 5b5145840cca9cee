"""Packs: the values of one function for a batch of inputs, as one immutable archive.

Beside each pack lies its list of keys, written last, so that finding a value opens no archive.
The pair is named by the digest of that list.
"""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import GenericAlias
from typing import Any, Generic, TypeVar

import xxhash
from cachetools import LRUCache, cached

from partgraph.data.store.cache import ARCHIVE, Store
from partgraph.data.store.trees import flatten

Value = TypeVar("Value")

KEYS = ".keys"
KEPT_BYTES = 256 << 20
"""Packs that a process keeps, so that each mining iteration finds its graphs in memory."""


def _bytes_in(values: object) -> int:
    return sum(array.nbytes for array in flatten(values)[1].values())


def _read(store: Store, pack: str, hint: Any) -> dict[str, Any]:
    return dict(store.load(pack + ARCHIVE, GenericAlias(dict, (str, hint))))


_read_and_keep = cached(LRUCache(KEPT_BYTES, _bytes_in), condition=threading.Condition())(_read)


@dataclass(frozen=True)
class Packs(Generic[Value]):
    """Where the values for some inputs are, by the inputs' digests. It holds no value itself.

    Attributes:
        where: The pack of each input that has been tried.
        failures: Why some of those have no value. A value in any pack overrules a failure.
    """

    store: Store
    hint: Any
    where: Mapping[str, str]
    failures: Mapping[str, str]

    @classmethod
    def find(cls, store: Store, folder: str, hint: Any) -> "Packs[Value]":
        """All whole packs in `folder`."""
        names = store.names(folder)
        packs = [name.removesuffix(KEYS) for name in names if name.endswith(KEYS)]
        packs = [pack for pack in packs if pack + ARCHIVE in names]
        where: dict[str, str] = {}
        failed: dict[str, str] = {}
        reasons: dict[str, str] = {}
        for pack, content in zip(packs, store.read([pack + KEYS for pack in packs]), strict=True):
            if pack.endswith(xxhash.xxh3_128_hexdigest(content)):
                listing = json.loads(content)
                where |= dict.fromkeys(listing["keys"], pack)
                failed |= dict.fromkeys(listing["failures"], pack)
                reasons |= listing["failures"]
        failures = {key: reason for key, reason in reasons.items() if key not in where}
        return cls(store, hint, failed | where, failures)

    def __contains__(self, key: str) -> bool:
        return key in self.where and key not in self.failures

    def only(self, keys: Iterable[str]) -> "Packs[Value]":
        """The part that covers `keys`, which is small enough to send to a worker."""
        where = {key: self.where[key] for key in keys if key in self.where}
        failures = {key: self.failures[key] for key in where if key in self.failures}
        return replace(self, where=where, failures=failures)

    def get(self, key: str) -> Value:
        """One value. This process then keeps its pack, in place of the longest unused."""
        value: Value = _read_and_keep(self.store, self.where[key], self.hint)[key]
        return value

    def items(self) -> Iterator[tuple[str, Value]]:
        """Every key and value, reading each pack once."""
        for pack in sorted(set(self.where.values())):
            for key, value in _read(self.store, pack, self.hint).items():
                if self.where.get(key) == pack:
                    yield key, value

    def files(self) -> set[str]:
        """The names of these packs' files."""
        return {pack + suffix for pack in {*self.where.values()} for suffix in (ARCHIVE, KEYS)}


def write_pack(
    store: Store, folder: str, values: Mapping[str, object], failures: Mapping[str, str]
) -> None:
    """Commit one batch."""
    listing = json.dumps({"keys": list(values), "failures": failures}).encode()
    pack = f"{folder}/{xxhash.xxh3_128_hexdigest(listing)}"
    store.save(pack + ARCHIVE, values)
    store.write(pack + KEYS, listing)
