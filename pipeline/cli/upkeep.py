"""The commands `run`, `status` and `clean`."""

from typing import Annotated

import typer

from partgraph.pipeline.cli import options
from partgraph.pipeline.cli.options import Cache, Scheduler, Workers, say

Folder = Annotated[str, typer.Argument(metavar="OUT", help="The output folder of an earlier run.")]


def run(
    file: Annotated[str, typer.Argument(metavar="JOB.toml", help="The jobs; see docs/scale.md.")],
    cache: Cache = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run many jobs from one file. One that fails does not stop the others.

    Example: partgraph run nightly.toml
    """
    from partgraph.pipeline.jobs import batch

    statuses, failed = [], []
    for entry in batch.each(file, True, cache=cache, workers=workers, scheduler=scheduler):
        if entry.outcome is None:
            say(f"{entry.name} failed: {entry.error}", error=True)
            failed.append(entry.name)
        else:
            statuses.append(options.summarise(entry.outcome))
    names = f" Failed: {', '.join(failed)}." if failed else ""
    say(f"{len(statuses)} of {len(statuses) + len(failed)} jobs done.{names}")
    raise typer.Exit(options.FAILED if failed else max(statuses))


def status(folder: Folder) -> None:
    """Show what is done, and what the same command would compute now, and why.

    Example: partgraph status out
    """
    from partgraph.pipeline.jobs import upkeep

    for line in upkeep.status(folder).lines():
        say(line)


def clean(
    folder: Folder,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Free the cache files that no result needs. Nothing else is deleted.

    Example: partgraph clean out
    """
    from partgraph.pipeline.jobs import upkeep

    freed = upkeep.clean(folder, dry_run=dry_run)
    say(
        f"{'Would free' if dry_run else 'Freed'} {freed.bytes / 1e6:,.1f} MB in {freed.files:,} "
        f"files; the results need {freed.kept_bytes / 1e6:,.1f} MB."
    )
