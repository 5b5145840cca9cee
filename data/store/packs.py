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
        return PackFinder(store, folder, hint).find()

    @property
    def count(self) -> int:
        """The number of values."""
        return len(self.where) - len(self.failures)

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


class PackFinder:
    """Looks at one folder again and again, and reads only the lists of keys that are new.

    Args:
        wanted: The only keys to find.
    """

    def __init__(
        self, store: Store, folder: str, hint: Any, wanted: frozenset[str] | None = None
    ) -> None:
        self._folder, self._wanted, self._seen = folder, wanted, set[str]()
        self._found: Packs[Any] = Packs(store, hint, {}, {})

    def find(self) -> Packs[Any]:
        """The packs that are whole now."""
        store, names = self._found.store, self._found.store.names(self._folder)
        packs = {name.removesuffix(KEYS) for name in names if name.endswith(KEYS)}
        packs = {pack for pack in packs if pack + ARCHIVE in names}
        if not packs >= self._seen:
            self._found, self._seen = replace(self._found, where={}, failures={}), set()
        if new := sorted(packs - self._seen):
            where, failures = dict(self._found.where), dict(self._found.failures)
            for pack, content in zip(new, store.read([one + KEYS for one in new]), strict=True):
                if pack.endswith(xxhash.xxh3_128_hexdigest(content)):
                    self._seen.add(pack)
                    self._enter(pack, json.loads(content), where, failures)
            self._found = replace(self._found, where=where, failures=failures)
        return self._found

    def _enter(
        self, pack: str, listing: dict[str, Any], where: dict[str, str], failures: dict[str, str]
    ) -> None:
        done, failed = listing["keys"], listing["failures"]
        if self._wanted is not None:
            done, failed = self._wanted.intersection(done), self._wanted.intersection(failed)
        for key in failed:
            if key in failures or key not in where:
                where[key], failures[key] = pack, listing["failures"][key]
        where |= dict.fromkeys(done, pack)
        for key in failures.keys() & done:
            del failures[key]


def write_pack(
    store: Store, folder: str, values: Mapping[str, object], failures: Mapping[str, str]
) -> None:
    """Commit one batch."""
    listing = json.dumps({"keys": list(values), "failures": failures}).encode()
    pack = f"{folder}/{xxhash.xxh3_128_hexdigest(listing)}"
    store.save(pack + ARCHIVE, values)
    store.write(pack + KEYS, listing)
