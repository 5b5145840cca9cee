"""The commands `mine`, `detect` and `demo`."""

from typing import Annotated

import typer

from partgraph.pipeline.cli.options import (
    Cache,
    Device,
    Output,
    Scheduler,
    Workers,
    assigned,
    finish,
    option,
    summarise,
)

Input = Annotated[
    str, typer.Argument(metavar="INPUT", help="A folder of images or graphs, a video, or a URL.")
]
MinScore = Annotated[
    float | None,
    option(
        "S", "The least score to keep; 0 gives each image its best guess. Default: the model's."
    ),
]
Segment = Annotated[
    bool | None,
    typer.Option(
        "--segment/--no-segment",
        help="Give each object a mask. Default: if the marks have masks.",
        show_default=False,
    ),
]
Depth = Annotated[str | None, option("DIR", "Depth maps, named as the images are.")]
Camera = Annotated[str | None, option("FILE", "JSON intrinsics: fx, fy, cx, cy.")]
DepthUnit = Annotated[
    str | None, option("UNIT", "mm, cm, m, or metres a count. Default: mm; m for floats.")
]
Weights = Annotated[
    str | None, option("DIR", "A folder with the networks' weights, to download nothing.")
]
Stride = Annotated[int | None, option("N", "Use every Nth frame or file.")]
Complete = Annotated[
    bool, typer.Option("--complete", help="Each image that has a mark has all its objects marked.")
]
Features = Annotated[
    str | None, option("NAME", "patches (default), sift, edges, edges3d or graphs.")
]


def mine(
    input: Input,
    output: Output,
    template: Annotated[
        str | None, option("NAME", "The example: an image's path within INPUT, or a frame number.")
    ] = None,
    box: Annotated[str | None, option("X,Y,W,H", "The object in the template, in pixels.")] = None,
    points: Annotated[
        str | None, option('"X,Y X,Y ..."', "Points in the template, to find in every image.")
    ] = None,
    point_names: Annotated[str | None, option("A,B,...", "Names for those points.")] = None,
    nodes: Annotated[str | None, option("A,B,...", "For graphs: the template's nodes.")] = None,
    annotation: Annotated[
        list[str] | None,
        option("FILE", "Examples from COCO, LabelMe, VOC or YOLO files. May be repeated."),
    ] = None,
    category: Annotated[
        str | None, option("NAME", "The class of --box; keeps only that class of an annotation.")
    ] = None,
    complete: Complete = False,
    features: Features = None,
    preset: Annotated[str | None, option("NAME", "default, accurate, fast or paper.")] = None,
    iterations: Annotated[
        int | None, option("M", "The most iterations; 0 matches the template as drawn.")
    ] = None,
    tau: Annotated[
        float | None, option("T", "Larger gives more and looser parts. Default: from the data.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        option("NAME=VALUE", "Any mining setting, such as max_parts=64. May be repeated.", "--set"),
    ] = None,
    negatives: Annotated[
        str | None, option("DIR", "Images without the object, to choose tau and the threshold.")
    ] = None,
    min_score: MinScore = None,
    segment: Segment = None,
    stride: Stride = None,
    depth: Depth = None,
    camera: Camera = None,
    depth_unit: DepthUnit = None,
    negatives_depth: Annotated[str | None, option("DIR", "Depth maps of the negatives.")] = None,
    weights: Weights = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the object that the images share, and label it in all of them.

    With no example, partgraph chooses one. Run the same command again to resume or update.

    Example: partgraph mine photos -o out --template duck.jpg --box 40,60,220,180
    """
    settings = dict(locals())
    from partgraph.pipeline.jobs.mining import MineJob

    changes = assigned(settings.pop("assignments"))
    finish(MineJob.of(**settings, mining=changes))


def detect(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The model.zarr that mine wrote.")],
    input: Input,
    output: Output,
    min_score: MinScore = None,
    segment: Segment = None,
    stride: Stride = None,
    depth: Depth = None,
    camera: Camera = None,
    depth_unit: DepthUnit = None,
    weights: Weights = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Label other images with a mined model.

    Example: partgraph detect out/model.zarr more-photos -o out2
    """
    settings = dict(locals())
    from partgraph.pipeline.jobs.detecting import DetectJob

    finish(DetectJob.of(**settings))


def demo(
    output: Output = "demo-out",
    features: Annotated[
        str | None, option("NAME", "patches, sift or edges. Default: patches, or sift if offline.")
    ] = None,
    weights: Weights = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Compose cluttered scenes, label their cups, cats and badges, and check against the truth.

    Example: partgraph demo -o demo-out
    """
    settings = dict(locals())
    from partgraph.pipeline.jobs.demonstration import demonstrate

    raise typer.Exit(summarise(demonstrate(progress=True, **settings)))
