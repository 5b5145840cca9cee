"""What `model.zarr` and `index.zarr` share: a checked document in a Zarr folder.

A schema says what a format holds, apart from the classes in memory, so that those can change
freely. A migration turns a document of one format into one of the next.
"""

import contextlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pydantic

from partgraph.core.errors import InputError
from partgraph.data.files import locations
from partgraph.data.store import archive
from partgraph.data.store.outputs import Outputs

Document = TypeVar("Document", bound="Record")
Migration = Callable[[dict[str, Any]], dict[str, Any]]

MAX_EXPANSION = 1000
"""Numbers for each stored byte. Real folders hold about 2 at most."""


class Record(pydantic.BaseModel):
    """A part of a schema. An unknown field is an error."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)


def array(dtype: type, *shape: int | None, finite: bool = True) -> Any:
    """Validates a field as an array of this type and shape, where None is any length."""

    def check(value: Any) -> Any:
        if not isinstance(value, np.ndarray) or not np.can_cast(value.dtype, dtype, "same_kind"):
            raise ValueError(f"it must be an array of {np.dtype(dtype).name}")
        sides = zip(shape, value.shape, strict=False)
        if value.ndim != len(shape) or any(side not in (None, found) for side, found in sides):
            wanted = ", ".join("any" if side is None else str(side) for side in shape)
            raise ValueError(f"its shape is {value.shape}, and must be ({wanted})")
        if finite and not np.isfinite(value).all():
            raise ValueError("it holds NaN or infinity")
        return value.astype(dtype, copy=False)

    return pydantic.PlainValidator(check)


def fields_of(record: Record) -> dict[str, Any]:
    """A record's values by name, with the records within it left as they are."""
    return dict(record)


def require(condition: object, what: str) -> None:
    """Fail a record's validation unless its fields agree."""
    if not condition:
        raise ValueError(what)


def _is_plausible(files: dict[str, bytes]) -> bool:
    """Zarr fills an array of whatever shape its metadata states, before any digest is checked."""
    stated = 0
    for name in json.loads(files[archive.METADATA])["attributes"]["arrays"]:
        metadata = json.loads(files[f"{name}/{archive.METADATA}"])
        [length], [chunk] = (
            metadata["shape"],
            metadata["chunk_grid"]["configuration"]["chunk_shape"],
        )
        require(chunk == max(length, 1), "an array is one chunk")
        stated += chunk
    return stated <= MAX_EXPANSION * sum(map(len, files.values()))


def _settled(location: str) -> contextlib.AbstractContextManager[None]:
    """The folder may lie in an output folder, where a run may be replacing it."""
    if locations.is_url(location):
        return contextlib.nullcontext()
    return Outputs(os.path.dirname(location)).reading()


@dataclass(frozen=True)
class Format(Generic[Document]):
    """One kind of portable folder.

    Attributes:
        schema: Of the current format.
        migrations: From format 1 to 2, from 2 to 3, and so on.
    """

    kind: str
    schema: type[Document]
    migrations: Sequence[Migration]

    @property
    def version(self) -> int:
        """The format that is written."""
        return len(self.migrations) + 1

    def save(self, path: str | os.PathLike[str], document: Document) -> None:
        """Write a new folder that says what it is, and in which format."""
        arrays = archive.arrays_of(document.model_dump())
        said = {"partgraph": self.kind, "format": self.version, "digest": archive.digest_of(arrays)}
        Path(path).mkdir(parents=True)
        for name, content in archive.to_zarr(arrays, said).items():
            file = Path(path, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def load(self, path: str | os.PathLike[str]) -> Document:
        """Read a folder of this or an earlier format, or refuse it by name."""
        location = locations.absolute(path)
        with _settled(location):
            written, digest = self._header(location)
            names = locations.list_files(location)
            files = {name: locations.read_bytes(f"{location}/{name}") for name in names}
        try:
            require(_is_plausible(files), "its arrays are larger than its files")
            arrays = archive.from_zarr(files)
            require(archive.digest_of(arrays) == digest, "the digest differs")
            document = archive.plain_of(arrays)
            for migrate in self.migrations[written - 1 :]:
                document = migrate(document)
            return self.schema.model_validate(document)
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
            field = ".".join(map(str, error["loc"])) or "its content"
            cause = error["msg"].removeprefix("Value error, ")
            raise InputError(f"{location} is not a valid {self.kind}: {field}: {cause}.") from None
        except Exception as error:  # Zarr and its codecs raise all kinds of errors on bad bytes.
            raise self._damaged(location) from error

    def _header(self, location: str) -> tuple[int, str]:
        """The format and the digest that a folder states, if it can be read here."""
        try:
            content = locations.read_bytes(f"{location}/{archive.METADATA}")
            attributes = json.loads(content)["attributes"]
            kind, written, digest = (attributes[key] for key in ("partgraph", "format", "digest"))
            newer = written > self.version
        except (FileNotFoundError, NotADirectoryError) as error:
            advice = f"Give the path of a folder {self.kind}.zarr."
            raise InputError(f"There is no {self.kind} at {location}. {advice}") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self._damaged(location) from error
        if kind != self.kind:
            raise InputError(f"{location} is a partgraph {kind}, and this needs the {self.kind}.")
        if newer:
            raise InputError(
                f"{location} has format {written}, newer than the format {self.version} "
                "that this partgraph reads. Upgrade partgraph."
            )
        if written < 1:
            raise self._damaged(location)
        return written, str(digest)

    def _damaged(self, location: str) -> InputError:
        advice = "Copy or make it again."
        return InputError(f"{location} is damaged, or is no partgraph {self.kind}. {advice}")
