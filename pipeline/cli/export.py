"""`partgraph export`."""

from typing import Annotated

import typer

from partgraph.pipeline.cli.options import DONE, SKIPPED, SKIPPED_SHOWN, say


def export(
    results: Annotated[str, typer.Argument(metavar="OUT", help="The folder of a mine or detect.")],
    formats: Annotated[
        list[str],
        typer.Argument(
            metavar="FORMAT...", help="yolo, yolo-pose, labelme, voc, csv, crops, graphml, video."
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to write. Default: OUT."),
    ] = None,
    parts: Annotated[
        bool, typer.Option("--parts", help="Export the mined parts as points too.")
    ] = False,
    min_score: Annotated[
        float, typer.Option(metavar="S", help="Leave out objects that score less.")
    ] = 0.0,
    images: Annotated[bool, typer.Option(help="Copy the images into the data sets.")] = True,
    input: Annotated[
        str | None, typer.Option(metavar="PATH", help="The images or video, if they have moved.")
    ] = None,
) -> None:
    """Write finished results in the formats of other tools.

    Example: partgraph export out yolo csv
    """
    from partgraph.pipeline.jobs import exporting

    done = exporting.export(
        results, formats, output, parts=parts, min_score=min_score, images=images, input=input
    )
    for error in done.skipped[:SKIPPED_SHOWN]:
        say(f"Skipped {error}", error=True)
    if len(done.skipped) > SKIPPED_SHOWN:
        say(f"Skipped {len(done.skipped):,} files in all.", error=True)
    for path in done.set_aside:
        say(f"An earlier export had been edited. It is kept as {path}")
    for name, path in done.paths.items():
        say(f"Wrote {name}: {path}")
    raise typer.Exit(SKIPPED if done.skipped else DONE)
