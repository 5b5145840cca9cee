"""File names: which ones count, how to show them, and what a typed one refers to."""

import functools
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from partgraph.core.errors import InputError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"}
    | {".hif", ".bmp", ".gif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
)

Fit = tuple[int, ...]
"""How well a name fits what was typed. The greater is the better."""

_STRAY = re.compile(r"/(\.(?!\.?/)|(__MACOSX|@eaDir|\$RECYCLE\.BIN)/)")
"""In a path between slashes: a hidden name, or a system's folder."""

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def has_suffix(name: str, suffixes: Collection[str]) -> bool:
    """Whether this relative path has one of these lower-case suffixes, and is not hidden."""
    return name[name.rfind(".") :].lower() in suffixes and not _STRAY.search(f"/{name}/")


def stem(name: str) -> str:
    """The path without its suffix."""
    return posixpath.splitext(name)[0]


def printable(text: str) -> str:
    """`text` with control characters, and bytes that are not UTF-8, written as `\\xNN`."""
    return _UNPRINTABLE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


class NameIndex:
    """Finds the input that a user or another tool means by a name.

    Tools record paths from other roots and other systems, and some drop or change an image's
    suffix. A name fits if its folders and the typed ones agree, from the file outwards, until
    either ends.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)

    @functools.cached_property
    def _tables(self) -> tuple[dict[tuple[str, ...], list[str]], ...]:
        """The names by their whole paths, from the file outwards, and by every start of those."""
        by_whole, by_start = defaultdict(list), defaultdict(list)
        for name in self._names:
            file, *folders = path_parts(name)
            for key in {file, stem(file)}:
                by_whole[key, *folders].append(name)
                for count in range(len(folders)):
                    by_start[key, *folders[:count]].append(name)
        return by_whole, by_start

    def find(self, typed: str) -> str | None:
        """The name that fits `typed` best, or None.

        Raises:
            InputError: If two fit equally well.
        """
        if typed in self._names:
            return typed
        fits = self.fits(typed)
        best = best_fits(fits)
        if len(best) > 1:
            raise InputError(ambiguity(typed, best))
        return best[0] if best else None

    def fits(self, typed: str) -> dict[str, Fit]:
        """Every name that `typed` may mean, in order, and how well it fits."""
        file, *folders = path_parts(typed)
        converted = stem(file) if has_suffix(file, IMAGE_SUFFIXES) else file
        (by_whole, by_start), names = self._tables, set[str]()
        for key in {file, converted}:
            names.update(by_start.get((key, *folders), ()))
            for count in range(len(folders) + 1):
                names.update(by_whole.get((key, *folders[:count]), ()))
        fits: dict[str, Fit] = {}
        for name in sorted(names):
            own_file, *own_folders = path_parts(name)
            same_folders = min(len(folders), len(own_folders)), folders == own_folders
            same_case = stem(posixpath.basename(name)) in typed
            fits[name] = *same_folders, file == own_file, file == stem(own_file), same_case
        return fits


def best_fits(fits: Mapping[str, Fit]) -> list[str]:
    """The names that no other fits better than."""
    best = max(fits.values(), default=())
    return [name for name in fits if fits[name] == best]


def ambiguity(typed: str, names: Sequence[str]) -> str:
    """What to say of a name that fits several."""
    return printable(
        f"'{typed}' could be {names[0]} or {names[1]}. Give its whole path within the folder."
    )


def base_name(typed: str) -> str:
    """The last part of a path from any system."""
    return typed.replace("\\", "/").rsplit("/", 1)[-1]


def path_parts(name: str) -> list[str]:
    """The file's name, then its folders outwards, in one spelling."""
    plain = unicodedata.normalize("NFC", printable(name.strip())).casefold()
    parts = posixpath.normpath(plain.replace("\\", "/")).split("/")
    return [part for part in reversed(parts) if part not in ("", "..")] or [""]
