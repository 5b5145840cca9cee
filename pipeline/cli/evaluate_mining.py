"""The command `evaluate mining`."""

from typing import Annotated

import typer

from partgraph.pipeline.cli.mining import Complete, Weights
from partgraph.pipeline.cli.options import (
    Cache,
    Device,
    Output,
    Scheduler,
    Workers,
    assigned,
    finish,
    option,
)


def evaluate_mining(
    datasets: Annotated[
        list[str],
        typer.Argument(
            metavar="DATASET...",
            help="A folder with truth.json (COCO) and images/, or with one such folder a class.",
        ),
    ],
    output: Output,
    classes: Annotated[str | None, option("A,B,...", "Only these classes.")] = None,
    truth: Annotated[str | None, option("NAME", "The COCO file. Default: truth.json.")] = None,
    annotation: Annotated[
        list[str] | None,
        option("NAME", "Mine all classes at once from this file in each data set's folder."),
    ] = None,
    complete: Complete = False,
    leave_out: Annotated[
        list[str] | None,
        option("NAME", "Also leave the images that this file marks out of scoring."),
    ] = None,
    templates: Annotated[
        int | None, option("N", "Mine from each of a class's first N images. Default: 3.")
    ] = None,
    start: Annotated[
        str | None,
        option("HOW", "What the miner is given: box (default), quarter, points or none."),
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Mine two thirds of the images, and test on the rest.")
    ] = False,
    negatives: Annotated[
        str | None, option("DIR", "Images without the object, for precision and recall.")
    ] = None,
    mix: Annotated[
        bool, typer.Option("--mix", help="Hide the negatives among the mined images.")
    ] = False,
    rivals: Annotated[
        bool, typer.Option("--rivals", help="Also run the paper's nine rivals; implies --split.")
    ] = False,
    uniform: Annotated[
        bool, typer.Option("--uniform", help="Start with every attribute's weight at 1.")
    ] = False,
    sweep: Annotated[
        bool, typer.Option(help="Mine the first trial at other values of tau, to plot its growth.")
    ] = True,
    features: Annotated[
        str | None, option("NAME", "patches (default), sift, edges or edges3d.")
    ] = None,
    preset: Annotated[str | None, option("NAME", "default, accurate, fast or paper.")] = None,
    iterations: Annotated[int | None, option("M", "As for mine.")] = None,
    tau: Annotated[float | None, option("T", "As for mine.")] = None,
    assignments: Annotated[list[str] | None, option("NAME=VALUE", "As for mine.", "--set")] = None,
    weights: Weights = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Mine labelled data sets, from templates or an annotation, and score the results.

    Example: partgraph evaluate mining willow -o scores --features sift
    """
    settings = dict(locals())
    from partgraph.pipeline.jobs.mining_evaluation import EvaluateMiningJob

    changes = assigned(settings.pop("assignments"))
    finish(EvaluateMiningJob.of(**settings, mining=changes))
