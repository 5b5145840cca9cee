"""Local paths and fsspec URLs behind the same few calls."""

import os
import re
from collections.abc import Callable
from typing import IO, Any

from partgraph.core.errors import InputError


def is_url(location: str) -> bool:
    """Whether `location` needs fsspec."""
    return "://" in location


def absolute(location: str | os.PathLike[str], base: str = "") -> str:
    """A URL as it is, or the absolute form of a path, which may be relative to `base`."""
    text = os.fspath(location).removeprefix("file://")
    if is_url(text):
        return text.rstrip("/")
    return os.path.abspath(os.path.join(base, os.path.expanduser(text)))


def without_password(text: str) -> str:
    """`text` with the user and password of any URL hidden, for files that may be passed on."""
    return re.sub(r'(?<=://)[^/@\s"]*:[^/\s"]*@', "***@", text)


def filesystem(url: str) -> tuple[Any, str]:
    """The file system of a URL, and the path within it. Listings are never cached."""
    import fsspec

    try:
        found, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        advice = "Install partgraph's s3 extra." if url.startswith("s3") else str(error)
        raise InputError(f"{url} needs a package that is not installed. {advice}") from error
    except ValueError as error:
        raise InputError(f"{url} cannot be opened ({error}).") from error
    return found, path


def open_file(location: str) -> IO[bytes]:
    """Open for reading; the file can seek."""
    if not is_url(location):
        return open(location, "rb")
    system, path = filesystem(location)
    file: IO[bytes] = system.open(path, "rb")
    return file


def read_bytes(location: str) -> bytes:
    """The whole file, in one request."""
    if not is_url(location):
        with open(location, "rb") as file:
            return file.read()
    system, path = filesystem(location)
    return bytes(system.cat_file(path))


def is_file(location: str) -> bool:
    """Whether `location` is a regular file."""
    if not is_url(location):
        return os.path.isfile(location)
    system, path = filesystem(location)
    return bool(system.isfile(path))


def list_files(folder: str, ignore: Callable[[str], bool] = lambda path: False) -> dict[str, int]:
    """The size of each file below `folder`, by relative name; empty if there is no such folder.

    Locally, links are followed, and `ignore` is asked about each folder before it is entered.
    """
    if is_url(folder):
        system, root = filesystem(folder)
        found = system.find(root, detail=True)
        prefix = root.rstrip("/") + "/"
        return {
            path.removeprefix(prefix): info["size"]
            for path, info in sorted(found.items())
            if path.startswith(prefix) and not path.endswith("/")
        }
    sizes: dict[str, int] = {}

    def visit(path: str, prefix: str, above: frozenset[str]) -> None:
        real = os.path.realpath(path)
        if real in above:
            return
        try:
            with os.scandir(path) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            return
        for entry in entries:
            if entry.is_dir():
                if not ignore(entry.path):
                    visit(entry.path, f"{prefix}{entry.name}/", above | {real})
            elif entry.is_file() or entry.is_symlink():
                try:
                    sizes[prefix + entry.name] = entry.stat().st_size
                except OSError:  # A broken link, or a file just removed: reading it will say so.
                    sizes[prefix + entry.name] = 0

    visit(folder, "", frozenset())
    return dict(sorted(sizes.items()))


def cause(error: BaseException) -> str:
    """An error's own words, without its number and file name."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
