"""Which of the input's images each label is about. A label never lands on a different one.

The tool that wrote a label would open a certain file. If that file is in the input, it is the
image. If not, the input may have a copy, which is found by its name and then checked: against that
file if it exists, and against the folders of the other labels.
"""

import contextlib
import functools
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations import label_studio
from partgraph.data.annotations.copies import DECODED_SIDE, Original, Thumbnail
from partgraph.data.annotations.marked import ImageAnnotations
from partgraph.data.annotations.yolo_sets import SPLIT
from partgraph.data.files import locations
from partgraph.data.files.names import (
    IMAGE_SUFFIXES,
    Fit,
    NameIndex,
    ambiguity,
    base_name,
    best_fits,
    has_suffix,
    path_parts,
    printable,
    stem,
)
from partgraph.data.inputs.listing import Inputs
from partgraph.data.inputs.sources import Source

_BY_NAME, _BY_CONTENT, _BY_PLACE = range(3)
_THUMBNAILS_KEPT = 4096

Folders = tuple[str, ...]
"""The folders of a path, from the file outwards."""


@dataclass(frozen=True)
class _Claim:
    """An entry's claim to an image. `strength` starts with the kind of evidence."""

    said: ImageAnnotations
    image: str
    strength: tuple[int, ...]


class Pairing:
    """Pairs annotations with the input's images. Without `inputs`, only their names are known."""

    def __init__(self, names: Sequence[str], inputs: Inputs | None = None) -> None:
        self._names, self._index, self._inputs = names, NameIndex(names), inputs
        items = inputs.items if inputs else ()
        self._files = {one.name: one.file for one in items if one.file and one.frame is None}
        self._real = functools.cache(_real_folder)
        self._images_in = functools.cache(_images_in)
        self._thumbnail = functools.lru_cache(_THUMBNAILS_KEPT)(self._thumbnail_of)
        self._by_place = {self._resolved(f.location): name for name, f in self._files.items()}
        self._folder_names = {folder for name in names for folder in path_parts(name)[1:]}

    def may_name(self, paths: Collection[str]) -> bool:
        """Whether an image of the input has a name that fits any of these paths."""
        whole_first = sorted(paths, key=len, reverse=True)  # A bare name may have many fits.
        return any(self._fits(path, uploads=True) for path in whole_first)

    def describe(self, said: ImageAnnotations) -> str:
        """The image of an entry that was passed over, and the input's that it is not."""
        namesakes = [name for path in said.paths for name in self._fits(path, uploads=False)]
        if not namesakes:
            return said.paths[0].removeprefix(posixpath.dirname(said.file) + "/")
        own = self._own_image(said) or max(said.paths, key=len)
        return f"{own}, which is another image than the input's {namesakes[0]}"

    def pair(
        self, entries: Sequence[ImageAnnotations], source: str
    ) -> tuple[dict[str, ImageAnnotations], list[ImageAnnotations]]:
        """The entry for each image of which something is said, and the marked entries left over.

        An entry with no marks counts too: it keeps a namesake's marks off its image.
        """
        marked = [said for said in entries if not said.is_blank]
        if not marked:
            raise UnreadableFile(source, "nothing is marked in it")
        paths = {_folders(path) for said in entries for path in said.paths}
        known = {folders[start:] for folders in paths for start in range(len(folders))}
        uploads = any(map(_is_upload, entries))
        claims: dict[str, list[_Claim]] = defaultdict(list)
        for said in marked:
            if claim := self._claim(said, known, uploads):
                claims[claim.image].append(claim)
        for said in (one for one in entries if one.is_blank):
            with contextlib.suppress(UnreadableFile):
                if (claim := self._claim(said, known, uploads, claims)) and claim.image in claims:
                    claims[claim.image].append(claim)
        winners = {image: _winner(rivals, source) for image, rivals in claims.items()}
        paired = {image: said for image, said in winners.items() if not said.is_blank}
        if not paired:
            reason = f"it marks no image of the input; it names {self.describe(marked[0])}"
            raise UnreadableFile(source, printable(reason))
        used = {id(said) for said in paired.values()}
        return paired, [said for said in marked if id(said) not in used]

    def _claim(
        self,
        said: ImageAnnotations,
        known: set[Folders],
        uploads: bool,
        only: Collection[str] | None = None,
    ) -> _Claim | None:
        """An entry's claim, if it has one.

        Args:
            known: The folders that all the entries lie in.
            uploads: Whether names may have Label Studio's prefix.
            only: No picture is compared unless the entry's name fits one of these images.
        """
        own = self._own_image(said)
        if own and (image := self._by_place.get(self._resolved(own))):
            return _Claim(said, image, (_BY_PLACE,))
        fits = {path: self._fits(path, uploads) for path in (*said.hints, *said.paths)}
        images = {image for fitting in fits.values() for image in fitting}
        if not images or (only is not None and not any(image in only for image in images)):
            return None
        original = Original(own) if own else None
        evidence = {image: self._evidence(said, original, image, known) for image in images}
        claims, doubt = [], None
        for path, fitting in fits.items():
            strengths = {
                image: (kind, path == image, self._agreement(said, image)[0], *fit)
                for image, fit in fitting.items()
                if (kind := evidence[image]) is not None
            }
            best = best_fits(strengths)
            if len(best) == 1:
                claims.append(_Claim(said, best[0], strengths[best[0]]))
            elif best:
                doubt = ambiguity(path, best)
        if doubt and not claims:
            raise UnreadableFile(said.file, doubt)
        named = {stem(path_parts(claim.image)[0]): claim.image for claim in claims}
        if len(named) > 1:
            one, other, *_ = named.values()
            reason = f"it names the image {one}, but is itself called after {other}; correct one"
            raise UnreadableFile(said.file, printable(reason))
        return claims[0] if claims else None

    def _fits(self, path: str, uploads: bool) -> dict[str, Fit]:
        """The images that a path may name, as it is or else as Label Studio changes names."""
        plain = label_studio.plain_name(path)
        fits = self._index.fits(path) or (self._index.fits(plain) if plain != path else {})
        prefix = label_studio.UPLOAD_PREFIX.match(base_name(plain))
        if fits or not (uploads and prefix):
            return fits
        file = base_name(plain)[prefix.end() :]
        return dict.fromkeys(self._by_upload.get(_upload_key(file), ()), ())

    @functools.cached_property
    def _by_upload(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self._names:
            for key in {_upload_key(name), _upload_key(stem(name))}:
                names[key].append(name)
        return names

    def _own_image(self, said: ImageAnnotations) -> str | None:
        """The file that the tool would open for this entry, if it is there."""
        if self._inputs is None:
            return None
        for place in said.places or self._likely_places(said):
            if place.count("://") != said.file.count("://"):  # The web is not asked.
                continue
            folder, file = posixpath.split(place)
            found = [f"{folder}/{one}" for one in self._images_in(folder).get(file, ())]
            inside = [one for one in found if self._resolved(one) in self._by_place]
            if len(inside) > 1:
                raise UnreadableFile(said.file, ambiguity(stem(file), [*map(base_name, inside)]))
            if found:
                return (inside or found)[0]
        return None

    def _likely_places(self, said: ImageAnnotations) -> Iterator[str]:
        """For a file whose paths start at a folder that it does not state."""
        folder, path = posixpath.dirname(said.file), said.paths[0].replace("\\", "/")
        if (file := self._files.get(path)) and file.location.startswith(f"{folder}/"):
            yield file.location
        yield posixpath.join(folder, path)
        if posixpath.basename(folder) == "annotations":  # As COCO itself and CVAT lay sets out.
            root, split = posixpath.dirname(folder), stem(said.file).rpartition("_")[2]
            yield from (f"{root}/{at}/{path}" for at in (f"images/{split}", split, "images"))

    def _resolved(self, location: str) -> str:
        folder, file = posixpath.split(location)
        return f"{self._real(folder)}/{file}"

    def _evidence(
        self, said: ImageAnnotations, original: Original | None, image: str, known: set[Folders]
    ) -> int | None:
        """How sure it is that an entry is about an image whose name fits; None if it is not."""
        if original and (file := self._files.get(image)) and original.digest == file.digest:
            return _BY_CONTENT
        depth, paths = self._agreement(said, image)
        if any(self._is_sibling(folders, depth, image, known) for folders in paths):
            return None
        with contextlib.suppress(UnreadableFile):
            if original:
                return _BY_NAME if original.thumbnail.matches(self._thumbnail(image)) else None
        return _BY_NAME

    def _thumbnail_of(self, image: str) -> Thumbnail:
        assert self._inputs is not None
        return Thumbnail.of(Source(self._inputs.named(image)).picture(DECODED_SIDE))

    def _folders_of(self, image: str) -> Folders:
        file = self._files.get(image)
        return _folders(file.location if file and file.location.endswith(image) else image)

    def _agreement(self, said: ImageAnnotations, image: str) -> tuple[int, list[Folders]]:
        """The most folders that any of the entry's paths shares with the image, and those paths."""
        ours = self._folders_of(image)
        shared = {one: _shared(one, ours) for one in map(_folders, said.paths)}
        depth = max(shared.values())
        return depth, [folders for folders in shared if shared[folders] == depth]

    def _is_sibling(self, theirs: Folders, depth: int, image: str, known: set[Folders]) -> bool:
        """Whether two paths part at folders that lie side by side, as `train` and `val` do."""
        ours = self._folders_of(image)
        if depth >= min(len(theirs), len(ours)):
            return False
        above = theirs[depth + 1 :]
        their_split, our_split = (re.fullmatch(SPLIT, one[depth]) for one in (theirs, ours))
        within_input, one_set = depth < len(_folders(image)), above == ours[depth + 1 :]
        return bool(
            (ours[depth], *above) in known
            or (within_input and theirs[depth] in self._folder_names)
            or (their_split and our_split and (within_input or one_set))
            or (one_set and above[:1] == ("images",))
            or above[:1] == ours[depth + 1 : depth + 2] == ("labeled-data",)  # DeepLabCut's videos.
        )


def _winner(rivals: list[_Claim], source: str) -> ImageAnnotations:
    strength = max(claim.strength for claim in rivals)
    first, *others = (claim for claim in rivals if claim.strength == strength)  # Marked ones first.
    for other in others:
        same_image = strength[0] != _BY_NAME or other.said.paths == first.said.paths
        if not first.said.is_blank and not (other.said.is_blank and same_image):
            both = [first.said, other.said]
            one, two = (
                said.paths[0] if both[0].file == both[1].file else said.file for said in both
            )
            reason = f"both {one} and {two} seem to be about {first.image}; keep one"
            raise UnreadableFile(source, printable(reason))
    return first.said


def _is_upload(said: ImageAnnotations) -> bool:
    """Whether it went through Label Studio. Eight digits alone may be a date."""
    prefix = label_studio.UPLOAD_PREFIX.match(base_name(said.paths[0]))
    named = said.format == label_studio.FORMAT or "/upload/" in said.paths[0]
    return named or bool(prefix and re.search("[a-f]", prefix[0]))


def _upload_key(path: str) -> str:
    return label_studio.upload_name(path_parts(path)[0])


def _folders(path: str) -> Folders:
    return tuple(path_parts(path)[1:])


def _shared(one: Folders, other: Folders) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _real_folder(folder: str) -> str:
    return folder if locations.is_url(folder) else os.path.realpath(folder)


def _images_in(folder: str) -> dict[str, list[str]]:
    """The images right in a folder, by their names and by `STEM.*`."""
    names: Iterable[str] = ()
    with contextlib.suppress(OSError, ValueError):
        if locations.is_url(folder):
            system, path = locations.filesystem(folder)
            names = map(base_name, system.ls(path, detail=False))
        else:
            names = [entry.name for entry in os.scandir(folder) if entry.is_file()]
    images = defaultdict(list)
    for name in sorted(one for one in names if has_suffix(one, IMAGE_SUFFIXES)):
        images[name].append(name)
        images[f"{stem(name)}.*"].append(name)
    return images
