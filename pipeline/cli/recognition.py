"""The commands `index`, `recognize` and `evaluate recognition`."""

from typing import Annotated

import typer

from partgraph.pipeline.cli.options import Cache, Device, Output, Scheduler, Workers, finish

Labels = Annotated[
    str | None,
    typer.Option(
        metavar="CSV",
        help="A table of file, object and, if known, category, azimuth and elevation. "
        "Default: the folder's labels.csv, or else a folder an object.",
    ),
]
Masks = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="A mask for each image, under its name; black is backdrop."),
]
BandWeights = Annotated[
    str | None,
    typer.Option(
        metavar="I,R,G,B",
        help="How much blobs in intensity, red, green and blue count. Default: even.",
    ),
]
Alpha = Annotated[
    float | None, typer.Option(help="For dag: geometry against topology. Default: 0.7.")
]
Beta = Annotated[
    float | None, typer.Option(help="For dag: what a broken sibling relation keeps. Default: 0.8.")
]
Gamma = Annotated[
    float | None, typer.Option(help="For dag: similarity against top-down order. Default: 0.7.")
]


def _listed(*texts: str | None) -> list[str] | None:
    return [word.strip() for text in texts if text for word in text.split(",")] or None


def index(
    gallery: Annotated[str, typer.Argument(metavar="GALLERY", help="A folder of known views.")],
    output: Output,
    labels: Labels = None,
    masks: Masks = None,
    band_weights: BandWeights = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Describe a gallery of known objects as blob graphs, for `recognize`.

    Example: partgraph index gallery -o out
    """
    from partgraph.pipeline.jobs.recognition import IndexJob

    finish(
        IndexJob.of(
            gallery=gallery,
            output=output,
            labels=labels,
            masks=masks,
            band_weights=_listed(band_weights),
            cache=cache,
            workers=workers,
            device=device,
            scheduler=scheduler,
        )
    )


def recognize(
    index: Annotated[str, typer.Argument(metavar="INDEX", help="The index.zarr of a gallery.")],
    queries: Annotated[
        str, typer.Argument(metavar="QUERIES", help="A folder, an image or a video.")
    ],
    output: Output,
    masks: Masks = None,
    detections: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="The OUT of mine or detect on QUERIES, or a COCO file: ask about each object.",
        ),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(help="Under this score an object is unknown. Default: the gallery's own."),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="aligned; or dag, the paper's matcher.")
    ] = "aligned",
    top: Annotated[int, typer.Option(metavar="N", help="Matches to list for each query.")] = 5,
    alpha: Alpha = None,
    beta: Beta = None,
    gamma: Gamma = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Name the object in each image, with its pose, rotation, scale and parts.

    Example: partgraph recognize out/index.zarr photos -o out2
    """
    from partgraph.pipeline.jobs.recognition import RecognizeJob

    finish(
        RecognizeJob.of(
            index=index,
            queries=queries,
            output=output,
            masks=masks,
            method=method,
            top=top,
            detections=detections,
            min_score=min_score,
            alpha=alpha,
            beta=beta,
            gamma=gamma,
            cache=cache,
            workers=workers,
            device=device,
            scheduler=scheduler,
        )
    )


def evaluate_recognition(
    dataset: Annotated[
        str,
        typer.Argument(
            metavar="DATASET", help="A labelled gallery, or COIL or ETH-80 as they are published."
        ),
    ],
    output: Output,
    labels: Labels = None,
    masks: Masks = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help="Any of aligned (the default), dag, siddiqi, emd, hog; or all."
        ),
    ] = None,
    protocol: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help="Any of view-out, turned, eight-views, object-out, object-out-turned, deleted-10 "
            "to deleted-50, and hidden. Default: each that suits the set.",
        ),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Ask only N queries for each protocol.")
    ] = None,
    pose_tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="DEGREES", help="How near a pose must be. Default: a neighbouring view."
        ),
    ] = None,
    band_weights: BandWeights = None,
    alpha: Alpha = None,
    beta: Beta = None,
    gamma: Gamma = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure recognition and pose on a labelled set, asking each view about the others.

    Example: partgraph evaluate recognition coil-20 -o out --method aligned,dag --protocol turned
    """
    from partgraph.pipeline.jobs.recognition_evaluation import EvaluateRecognitionJob

    finish(
        EvaluateRecognitionJob.of(
            dataset=dataset,
            output=output,
            labels=labels,
            masks=masks,
            methods=_listed(*method or ()),
            protocols=_listed(*protocol or ()),
            sample=sample,
            pose_tolerance=pose_tolerance,
            band_weights=_listed(band_weights),
            alpha=alpha,
            beta=beta,
            gamma=gamma,
            cache=cache,
            workers=workers,
            device=device,
            scheduler=scheduler,
        )
    )
