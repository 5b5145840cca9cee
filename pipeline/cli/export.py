"""`partgraph export`."""

from typing import Annotated

import typer

from partgraph.pipeline.cli.options import DONE, SKIPPED, SKIPPED_SHOWN, say


def export(
    results: Annotated[str, typer.Argument(metavar="OUT", help="The folder of a mine or detect.")],
    formats: Annotated[
        list[str],
        typer.Argument(
            metavar="FORMAT...",
            help="yolo, yolo-pose, yolo-seg, yolo-obb, coco, png, voc, labelme, deeplabcut, crops, "
            "csv, graphml, video.",
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to write. Default: OUT."),
    ] = None,
    split: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of images for validation; 0 for none.")
    ] = 0.2,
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
        results,
        formats,
        output,
        split=split,
        parts=parts,
        min_score=min_score,
        images=images,
        input=input,
    )
    for error in done.skipped[:SKIPPED_SHOWN]:
        say(f"Skipped {error}", error=True)
    if len(done.skipped) > SKIPPED_SHOWN:
        say(f"Skipped {len(done.skipped):,} files in all.", error=True)
    for path in done.set_aside:
        say(f"An earlier export had been edited. It is kept as {path}")
    for warning in done.warnings:
        say(warning, error=True)
    if done.val:
        say(f"Images: {len(done.train):,} for training and {len(done.val):,} for validation.")
    for name, path in done.paths.items():
        say(f"Wrote {name}: {path}")
    raise typer.Exit(SKIPPED if done.skipped else DONE)
