"""File names: which ones count, how to show them, and what a typed one refers to."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

from partgraph.core.errors import InputError

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def has_suffix(name: str, suffixes: Collection[str]) -> bool:
    """Whether this relative path has one of these lower-case suffixes, and is not hidden."""
    parts = [part for part in name.split("/") if part not in (".", "..")]
    stray = any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in parts)
    return not stray and posixpath.splitext(name)[1].lower() in suffixes


def stem(name: str) -> str:
    """The path without its suffix."""
    return posixpath.splitext(name)[0]


def printable(text: str) -> str:
    """`text` with control characters, and bytes that are not UTF-8, written as `\\xNN`."""
    return _UNPRINTABLE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


class NameIndex:
    """Finds the input that a user or another tool means by a name.

    Tools record paths from other roots and other systems, and some drop or change the suffix.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_stem: dict[str, list[str]] = defaultdict(list)

    def find(self, typed: str) -> str | None:
        """The name that agrees best with `typed`, read from its end, or None.

        Raises:
            InputError: If two agree equally well.
        """
        if typed in self._names:
            return typed
        if not self._by_stem:
            for name in sorted(self._names):
                self._by_stem[stem(_parts(name)[0])].append(name)
        parts = _parts(typed)
        names = self._by_stem.get(parts[0]) or self._by_stem.get(stem(parts[0]), [])
        ranks = {name: _agreement(parts, _parts(name)) for name in names}
        best = [name for name in names if ranks[name] == max(ranks.values())]
        if len(best) > 1:
            raise InputError(
                f"'{printable(typed)}' could be {printable(best[0])} or {printable(best[1])}. "
                "Give its whole path within the folder."
            )
        return best[0] if best else None


def _parts(name: str) -> list[str]:
    """The file's name, then its folders outwards, in one spelling."""
    plain = unicodedata.normalize("NFC", printable(name.strip())).casefold()
    return posixpath.normpath(plain.replace("\\", "/")).split("/")[::-1]


def _agreement(typed: list[str], name: list[str]) -> tuple[int, bool, bool]:
    folders = len(posixpath.commonprefix([typed[1:], name[1:]]))
    return folders, typed[0] == name[0], folders == len(name) - 1 == len(typed) - 1
