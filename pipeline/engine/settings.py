"""What the settings of every verb share."""

import difflib
import json
import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo

from partgraph.core.errors import InputError
from partgraph.core.networks.devices import Device
from partgraph.data.files import locations

IN_MEMORY = "<in memory>"
"""Stands in run.json for a setting that was an object and not a path."""


def _locate(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    if not os.fspath(value):
        raise ValueError("the path is empty")
    return locations.absolute(value, (info.context or {}).get("base", ""))


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _usual_wait() -> Any:
    return os.environ.get("PARTGRAPH_WAIT", 15)


def _path_or_mark(value: Any) -> Any:
    return value if value is None or isinstance(value, str) else IN_MEMORY


Location = Annotated[str, BeforeValidator(_locate)]
"""A path, made absolute, or an fsspec URL."""

Locations = Annotated[tuple[Location, ...], BeforeValidator(_listed)]
"""One `Location`, or several."""

FileNames = Annotated[tuple[Annotated[str, BeforeValidator(str)], ...], BeforeValidator(_listed)]
"""One path or several, left relative, to be looked for in other folders."""

Images = Annotated[Any, BeforeValidator(_locate), PlainSerializer(_path_or_mark)]
"""A `Location`, or objects in memory."""


class Settings(pydantic.BaseModel):
    """Where and how a verb runs.

    Attributes:
        output: The folder OUT. Without one, nothing is written but the cache, if that is given.
        cache: By default `OUT/cache`.
        workers: Local threads; by default, one a core.
        device: Where each worker runs the networks.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        wait: Seconds to wait for the scheduler, and for it to have workers.
    """

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, validate_default=True
    )
    kind: ClassVar[str] = "a job"

    output: Location | None = None
    cache: Location | None = None
    workers: int | None = Field(None, ge=1, le=1024)
    device: Device = "auto"
    scheduler: str | None = None
    wait: float = Field(default_factory=_usual_wait, gt=0)

    @pydantic.field_validator("output")
    @classmethod
    def _is_local(cls, output: str | None) -> str | None:
        if output and locations.is_url(output):
            raise ValueError("it must be a local folder; only inputs and the cache may be URLs")
        return output

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """The job with these settings, where None stands for the default."""
        return cls.parse({name: value for name, value in settings.items() if value is not None})

    @classmethod
    def parse(cls, settings: Mapping[str, Any], base: str = "") -> Self:
        """The job with these settings, whose paths may be relative to `base`."""
        for name in settings:
            if name not in cls.model_fields:
                close = difflib.get_close_matches(name, cls.model_fields, 1)
                guess = f"; did you mean '{close[0]}'?" if close else "."
                raise InputError(f"{cls.kind} has no setting '{name}'{guess}")
        try:
            return cls.model_validate(settings, context={"base": base})
        except pydantic.ValidationError as errors:
            raise InputError(explain(errors)) from None

    def settings(self) -> dict[str, Any]:
        """The settings as JSON data, for run.json and reports: URLs lose their passwords."""
        text = json.dumps(self.model_dump(exclude_none=True), default=str)
        return dict(json.loads(locations.without_password(text)))

    def result_settings(self) -> dict[str, Any]:
        """Those that can change a result: not where or on how many workers it is computed."""
        return {
            name: one for name, one in self.settings().items() if name not in Settings.model_fields
        }


def explain(errors: pydantic.ValidationError) -> str:
    """The first of pydantic's errors as a sentence."""
    error = errors.errors()[0]
    name = ".".join(str(part) for part in error["loc"] if isinstance(part, str))
    if error["type"] == "missing":
        return f"The setting '{name}' is missing."
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{name} cannot be {error['input']!r:.80}: {reason}." if name else reason
