"""The options that commands share, and how a command ends. Nothing heavy is imported here."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from partgraph.pipeline.engine.job import Job
    from partgraph.pipeline.engine.running import Outcome

DONE, FAILED, UNUSABLE, SKIPPED = 0, 1, 2, 3
"""The exit statuses."""

SKIPPED_SHOWN = 10

Output = Annotated[
    str, typer.Option("--output", "-o", metavar="OUT", help="The folder for the results.")
]
Cache = Annotated[
    str | None,
    typer.Option(metavar="DIR_OR_URL", help="Where finished work is kept. Default: OUT/cache."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local threads. Default: one a core.")
]
Device = Annotated[
    str | None,
    typer.Option(metavar="auto|cpu|cuda", help="Where networks run. Default: CUDA if it works."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="tcp://HOST:PORT", help="Run on the workers of this Dask scheduler."),
]


def option(metavar: str, text: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=text)


def assigned(entries: list[str] | None) -> dict[str, str]:
    """The values of `--set NAME=VALUE`, by name."""
    pairs = [entry.partition("=") for entry in entries or ()]
    return {name.strip().replace("-", "_"): value for name, _, value in pairs}


def say(line: str, error: bool = False) -> None:
    """Print a line that may hold users' file names."""
    from partgraph.data.files.names import printable

    print(printable(line), file=sys.stderr if error else sys.stdout, flush=True)


def summarise(outcome: "Outcome") -> int:
    """Say what was skipped, what was found and where it is; return the exit status."""
    for entry in outcome.skipped[:SKIPPED_SHOWN]:
        say(f"Skipped {entry['file']}: {entry['reason']}", error=True)
    if len(outcome.skipped) > SKIPPED_SHOWN:
        say(f"Skipped {len(outcome.skipped):,} files in all; run.json lists them.", error=True)
    for line in outcome.summary:
        say(line)
    if outcome.files:
        fresh = any(stage["computed"] for stage in outcome.stages.values())
        names = ", ".join(file.name for file in outcome.files)
        say(f"{'Results' if fresh else 'Up to date'} in {outcome.files[0].parent}: {names}")
    return SKIPPED if outcome.skipped else DONE


def finish(job: "Job") -> NoReturn:
    """Execute a job with progress, summarise it, and exit."""
    from partgraph.pipeline.engine.running import execute

    raise typer.Exit(summarise(execute(job, progress=True, load=False)))
