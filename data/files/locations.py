"""Local paths and fsspec URLs behind the same few calls.

A location is what `absolute` gives. Its parts are joined by `/` on every system.
"""

import errno
import os
import re
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import IO, Any
from urllib.parse import unquote

from partgraph.core.errors import InputError

_SCHEME = re.compile(r"([A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://")  # One letter is a drive.
_WEB = re.compile(r"(?:[\w+.-]+::)*https?://[^?#]*", re.IGNORECASE)
_FILE_URL = re.compile(r"file://(?:localhost(?=/))?(?:/(?=[A-Z]:))?(.*)", re.IGNORECASE | re.DOTALL)

SETTLED_SECONDS = 3.0
"""File systems count time in steps of up to two seconds. A file that changed more recently than
this could change again within the step, and so gets no stamp."""


def is_url(location: str) -> bool:
    """Whether `location` needs fsspec."""
    return bool(_SCHEME.match(location))


def absolute(location: str | os.PathLike[str], base: str = "") -> str:
    """A URL as it is, or the absolute form of a path, which may be relative to `base`."""
    text = os.fspath(location)
    if local := _FILE_URL.match(text):
        text = unquote(local[1], errors="surrogateescape")
    elif is_url(text):
        web = _WEB.match(text)
        return text if web and web[0] != text else text.rstrip("/")
    return os.path.abspath(os.path.join(base, os.path.expanduser(text))).replace(os.sep, "/")


def plain_path(location: str) -> str:
    """A location to take names from: a web address is decoded, and loses its query string."""
    web = _WEB.match(location)
    return unquote(web[0], errors="surrogateescape") if web else location


def file_name(location: str) -> str:
    """The name of the file or folder at a location."""
    return plain_path(location).rpartition("/")[2]


def without_password(text: str) -> str:
    """`text` with the user and password of any URL hidden, for files that may be passed on."""
    return re.sub(r'(?<=://)[^/@\s"]*:[^/\s"]*@', "***@", text)


def filesystem(url: str) -> tuple[Any, str]:
    """The file system of a URL, and the path within it. Listings are never cached."""
    import fsspec

    # fsspec splits a chain of file systems at `::`. After the last scheme, that is part of a name.
    chain, mark, rest = url.rpartition("://")
    host, slash, key = rest.partition("/")
    shielded = chain + mark + host + slash + key.replace("::", "\0")
    try:
        found, path = fsspec.core.url_to_fs(shielded, use_listings_cache=False)
    except ImportError as error:
        advice = "Install partgraph's s3 extra." if url.startswith("s3") else str(error)
        raise InputError(f"{url} needs a package that is not installed. {advice}") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{url} cannot be opened ({error}).") from error
    return found, path.replace("\0", "::")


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


@dataclass(frozen=True)
class Listing:
    """What lies below a folder, by relative name.

    Attributes:
        sizes: Of the files. A broken link counts as an empty one: reading it will say so.
        stamps: For some files, a text that changes whenever the content does.
        special: Pipes, sockets and devices, which may never end if they are read.
        unreadable: Why some folders could not be entered, or links followed.
    """

    sizes: dict[str, int] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)
    special: list[str] = field(default_factory=list)
    unreadable: dict[str, OSError] = field(default_factory=dict)


def list_folder(folder: str, ignore: Callable[[str], bool] = lambda path: False) -> Listing:
    """All below `folder`, in the order of the names; nothing if there is no such folder.

    Locally, links are followed, and `ignore` is asked about each folder before it is entered.
    """
    if not is_url(folder):
        return _walk(folder, ignore)
    system, root = filesystem(folder)
    prefix = root.rstrip("/") + "/"
    files = {
        path.removeprefix(prefix): info
        for path, info in sorted(system.find(root, detail=True).items())
        if path.startswith(prefix) and not path.endswith("/")
    }
    stamps = {name: info["ETag"] for name, info in files.items() if info.get("ETag")}
    return Listing({name: info["size"] for name, info in files.items()}, stamps)


def list_files(folder: str) -> dict[str, int]:
    """`Listing.sizes`, for a caller that needs every file. A closed folder is an error."""
    listing = list_folder(folder, lambda path: os.path.basename(path) == "lost+found")
    for error in listing.unreadable.values():
        if error.errno != errno.ELOOP:
            raise error
    return listing.sizes


def _walk(root: str, ignore: Callable[[str], bool]) -> Listing:
    found = Listing()
    waiting = [(root, "", frozenset[str]())]
    while waiting:
        path, prefix, above = waiting.pop()
        real = os.path.realpath(path)
        if real in above:
            continue
        try:
            with os.scandir(path) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            if not prefix:
                raise
            found.unreadable[prefix.removesuffix("/")] = error
            continue
        while entries:
            entry = entries.pop()  # Each keeps its status, of about a kilobyte.
            name = prefix + entry.name
            try:
                if entry.is_dir():
                    if not ignore(entry.path):
                        waiting.append((entry.path, f"{name}/", above | {real}))
                elif stat.S_ISREG((status := entry.stat()).st_mode):
                    found.sizes[name] = status.st_size
                    if stamp := _stamp(status):
                        found.stamps[name] = stamp
                else:
                    found.special.append(name)
            except (FileNotFoundError, NotADirectoryError):
                found.sizes[name] = 0
            except OSError as error:
                found.unreadable[name] = error
    return replace(found, sizes={name: found.sizes[name] for name in sorted(found.sizes)})


def _stamp(status: os.stat_result) -> str | None:
    """No program can set back the change time. Windows gives the creation time in its place."""
    if os.name != "posix" or time.time() - max(status.st_ctime, status.st_mtime) < SETTLED_SECONDS:
        return None
    return f"{status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"


def cause(error: BaseException) -> str:
    """An error's own words, without its number and file name."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
