"""What an INPUT holds: each image, frame or graph, with the digest of its content."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.graph import Graph
from partgraph.data.files import locations
from partgraph.data.files.names import NameIndex, stem
from partgraph.data.inputs import graphs, images, video
from partgraph.data.inputs.depth import is_depth_name
from partgraph.data.inputs.digests import DigestMemory, Mapper, Place, digest_all
from partgraph.data.inputs.folders import list_input
from partgraph.data.inputs.items import File, Item, text_digest
from partgraph.data.store.archive import digest


@dataclass(frozen=True)
class Inputs:
    """The items of one INPUT, in the order of their names.

    Attributes:
        source: Its absolute path or URL; empty for items in memory.
        kind: "image", "video" or "graph".
        skipped: Why some files could not even be read, by name.
        unlisted: Why some folders could not be entered, or links followed, by name.
    """

    source: str
    kind: str
    items: tuple[Item, ...]
    skipped: Mapping[str, str] = field(default_factory=dict)
    unlisted: Mapping[str, str] = field(default_factory=dict)

    @property
    def left_out(self) -> dict[str, str]:
        """The skipped and the unlisted together."""
        return {**self.skipped, **self.unlisted}

    @property
    def title(self) -> str:
        """What to call this input in a message."""
        return self.source or "the input"

    @property
    def names(self) -> list[str]:
        """The items' names."""
        return [item.name for item in self.items]

    @cached_property
    def distinct(self) -> tuple[Item, ...]:
        """Each content once, in an order that no renaming changes."""
        first = {item.digest: item for item in reversed(self.items)}
        return tuple(first[key] for key in sorted(first))

    @cached_property
    def digests(self) -> frozenset[str]:
        """Those of the items."""
        return frozenset([item.digest for item in self.items])

    def with_digest(self, key: str) -> Item:
        """The one of `distinct` that has one of `digests`."""
        return self.distinct[bisect_left(self.distinct, key, key=lambda item: item.digest)]

    @cached_property
    def content_digest(self) -> str:
        """A digest of the distinct contents."""
        return digest([item.digest for item in self.distinct])

    @cached_property
    def fingerprint(self) -> str:
        """A digest of names and contents together."""
        return digest([f"{item.digest} {item.name}" for item in self.items], self.left_out)

    @cached_property
    def _by_name(self) -> dict[str, Item]:
        return {item.name: item for item in self.items}

    def named(self, typed: str) -> Item:
        """The item that a user means by a name or a frame number."""
        number = video.frame_number(typed) if self.kind == "video" else None
        wanted = typed if number is None else video.frame_name(number)
        if wanted not in self._by_name:
            wanted = NameIndex([*self._by_name, *self.skipped]).find(wanted) or wanted
        if wanted in self.left_out:
            raise UnreadableFile(wanted, self.left_out[wanted])
        if wanted not in self._by_name:
            frames = f", whose frames are 0 to {self.items[-1].frame}" * (self.kind == "video")
            raise InputError(f"'{typed}' is not in {self.title}{frames}.")
        return self._by_name[wanted]

    def only(self, names: Iterable[str]) -> "Inputs":
        """The items with these names."""
        wanted = set(names)
        items = tuple(item for item in self.items if item.name in wanted)
        return self if len(items) == len(self.items) else replace(self, items=items)

    def paired(self, role: str, folder: str | os.PathLike[str], optional: bool = False) -> "Inputs":
        """Give each item the file in `folder` that has its path, whatever the suffix."""
        root = locations.absolute(folder)
        accepted = is_depth_name if role == "depth" else images.is_image_name
        sizes = {name: size for name, size in locations.list_files(root).items() if accepted(name)}
        if not sizes:
            raise InputError(f"The {role} folder {root} is missing, or holds no {role} files.")
        by_stem = defaultdict(list)
        for name in sizes:
            by_stem[stem(name)].append(name)
        nested = root.startswith(self.source + "/")
        items = [i for i in self.items if not (nested and _is_below(i.file, root))]
        partners = {}
        for item in items:
            found = [item.name] if item.name in sizes else by_stem[stem(item.name)]
            if len(found) > 1:
                raise InputError(f"{item.name} has two {role} files: {found[0]} and {found[1]}.")
            if found:
                partners[item.name] = found[0]
            elif not optional:
                raise InputError(f"{item.name} has no {role} file of the same name in {root}.")
        used = {name: Place(f"{root}/{name}", sizes[name]) for name in partners.values()}
        files, failures = digest_all(used)
        for name, reason in failures.items():
            raise UnreadableFile(f"{root}/{name}", reason)
        for index, item in enumerate(items):
            if item.name in partners:
                file = files[partners[item.name]]
                joint = text_digest(f"{item.digest} {role} {file.key(shown=False)}")
                companions = {**item.companions, role: file}
                items[index] = replace(item, digest=joint, companions=companions)
        return replace(self, items=tuple(items))


def scan(
    source: Any,
    exclude: Iterable[str] = (),
    kinds: Sequence[str] = ("image",),
    mapper: Mapper | None = None,
    memory: DigestMemory | None = None,
) -> Inputs:
    """List and digest a folder, a file, or a list or dictionary of paths, arrays or graphs.

    Args:
        exclude: Folders to leave out, if they lie within `source`.
        kinds: What the caller can use. A folder counts as graphs only if it holds no image.
        mapper, memory: As `digest_all` takes them, for the files of a folder.
    """
    if not isinstance(source, str | os.PathLike):
        return _scan_objects(source, kinds)
    root, unlisted = locations.absolute(source), dict[str, str]()
    try:
        if not locations.is_file(root):
            located, unlisted = list_input(root, exclude)
        elif "video" in kinds and video.is_video_name(locations.file_name(root)):
            return _scan_video(root)
        else:
            located = {locations.file_name(root): Place(root)}
    except InputError:
        raise
    except Exception as error:  # Each remote file system has error types of its own.
        place = getattr(error, "filename", None) or root
        raise InputError(f"{place} cannot be read: {locations.cause(error)}.") from error
    return _scan_files(
        root, located, unlisted, kinds, partial(digest_all, mapper=mapper, memory=memory)
    )


def _scan_files(
    root: str,
    located: Mapping[str, Place],
    unlisted: Mapping[str, str],
    kinds: Sequence[str],
    digests: Callable[[Mapping[str, Place]], tuple[dict[str, File], dict[str, str]]],
) -> Inputs:
    for kind, accepts in (("image", images.is_image_name), ("graph", graphs.is_graph_name)):
        chosen = {name: place for name, place in located.items() if accepts(name)}
        if chosen and kind in kinds:
            files, skipped = digests(chosen)
            if not files:
                raise UnreadableFile(*next(iter(skipped.items())))
            items = tuple(Item(name, file.key(), file) for name, file in files.items())
            return Inputs(root, kind, items, skipped, unlisted)
    for name, reason in unlisted.items():
        raise UnreadableFile(f"{root}/{name}", reason)
    wanted = "images" if "image" in kinds else "GraphML or node-link JSON files"
    videos = [name for name in located if video.is_video_name(name)] if "video" in kinds else []
    advice = f"; for a video, give the file itself, such as {videos[0]}" if videos else ""
    raise InputError(f"There are no {wanted} in {root or 'the input'}{advice}.")


def _scan_video(location: str) -> Inputs:
    with locations.open_file(location) as opened:
        found = video.scan_video(opened, location)
    file = File.of(location)
    items = (
        Item(video.frame_name(n), text_digest(f"{file.digest} {n}"), file, found, n, time)
        for n, time in enumerate(found.times.tolist())
    )
    return Inputs(location, "video", tuple(items))


def _scan_objects(source: Any, kinds: Sequence[str]) -> Inputs:
    shape = getattr(source, "shape", None)
    single = len(shape) < 3 or (len(shape) == 3 and shape[2] <= 4) if shape else False
    if single or hasattr(source, "is_directed") or not isinstance(source, Iterable):
        source = [source]
    named = isinstance(source, Mapping)
    objects = {str(name): one for name, one in (source.items() if named else enumerate(source))}
    if not objects:
        raise InputError("The input is empty.")
    if all(isinstance(one, str | os.PathLike) for one in objects.values()):
        paths = [locations.absolute(one) for one in objects.values()]
        root, relative = _relative_names(paths)
        names = list(objects) if named else relative
        files, skipped = digest_all(dict(zip(names, map(Place, paths), strict=True)))
        if not files:
            raise UnreadableFile(*next(iter(skipped.items())))
        only_graphs = all(graphs.is_graph_name(locations.file_name(path)) for path in paths)
        kind = "graph" if only_graphs else "image"
        items = [Item(name, file.key(), file) for name, file in files.items()]
        inputs = Inputs("" if named else root, kind, tuple(items), skipped)
    else:
        data = {name: _as_data(name, one) for name, one in objects.items()}
        found = {"graph" if isinstance(one, Graph) else "image" for one in data.values()}
        if len(found) > 1:
            raise InputError("The input mixes images and graphs.")
        items = [Item(name, digest(one), data=one) for name, one in data.items()]
        inputs = Inputs("", found.pop(), tuple(items))
    if inputs.kind not in kinds:
        raise InputError(f"The input holds {inputs.kind}s, and this needs {kinds[0]}s.")
    return inputs


def _relative_names(paths: Sequence[str]) -> tuple[str, list[str]]:
    """The folder that holds all these locations, and the name of each within it."""
    plain = [locations.plain_path(path) for path in paths]
    if len(set(plain)) < len(set(paths)):  # Only their query strings tell them apart.
        plain = list(paths)
    levels = zip(*(path.split("/")[:-1] for path in plain), strict=False)
    root = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    return root, [path.removeprefix(root + "/") for path in plain]


def _as_data(name: str, one: Any) -> Any:
    if isinstance(one, Graph):
        return one
    if hasattr(one, "is_directed"):
        return graphs.from_networkx(one, f"graph {name}")
    try:
        return images.as_picture(one)
    except InputError as error:
        raise InputError(f"Image {name}: {error}") from None


def _is_below(file: File | None, folder: str) -> bool:
    return file is not None and file.location.startswith(folder + "/")
