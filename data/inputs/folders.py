"""The files in an input folder, without any that partgraph wrote there."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from partgraph.core.errors import InputError
from partgraph.data.files import locations
from partgraph.data.inputs.digests import Place
from partgraph.data.inputs.images import is_image_name
from partgraph.data.store.outputs import EXPORT_MARKER, Outputs, original_name


def list_input(root: str, exclude: Iterable[str]) -> tuple[dict[str, Place], dict[str, str]]:
    """Each file below `root`, and why some folders and links are left out, by name.

    Args:
        exclude: Folders to leave out, if they lie within `root`.
    """
    if locations.is_url(root):
        return _list_remote(root, exclude), {}
    excluded = {os.path.realpath(folder) for folder in exclude} - {os.path.realpath(root)}
    is_result = _result_test()

    def ignore(folder: str) -> bool:
        unseen = not is_image_name(f"{os.path.basename(folder)}/any.jpg")
        exported = os.path.isfile(os.path.join(folder, EXPORT_MARKER))
        return unseen or exported or is_result(folder) or os.path.realpath(folder) in excluded

    listing = locations.list_folder(root, ignore)
    if not os.path.isdir(root):
        raise InputError(f"There is no folder or file at {root}.")
    # A pipe with an image's name is named as skipped, when the images are digested.
    sizes = listing.sizes | dict.fromkeys(listing.special, 0)
    unlisted = {
        name: f"it cannot be opened ({locations.cause(error)})"
        for name, error in sorted(listing.unreadable.items())
        if is_image_name(f"{name}/any.jpg")
    }
    places = _places(root, sizes, listing)
    return {name: one for name, one in places.items() if not is_result(one.location)}, unlisted


def _places(root: str, sizes: Mapping[str, int], listing: locations.Listing) -> dict[str, Place]:
    return {n: Place(f"{root}/{n}", size, listing.stamps.get(n)) for n, size in sizes.items()}


def _list_remote(root: str, exclude: Iterable[str]) -> dict[str, Place]:
    listing = locations.list_folder(root)
    places = _places(root, listing.sizes, listing)
    folders = [folder.removeprefix(root + "/") + "/" for folder in exclude]
    folders += [n.removesuffix(EXPORT_MARKER) for n in places if n.endswith(f"/{EXPORT_MARKER}")]
    left_out = tuple(folders)
    return {name: one for name, one in places.items() if not name.startswith(left_out)}


def _result_test() -> Callable[[str], bool]:
    """Tells whether a path is a result in some output folder, or one that was set aside there."""
    owned = cache(lambda folder: Outputs(folder).owned())

    def is_result(path: str) -> bool:
        folder, _, name = path.replace(os.sep, "/").rpartition("/")
        results = owned(folder or "/")
        return bool(results) and original_name(name) in results

    return is_result
