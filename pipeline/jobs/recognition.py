"""`index` and `recognize`: their jobs, and their Python functions."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from partgraph.core import shape
from partgraph.core.errors import InputError
from partgraph.core.shape.graph import EVEN_BANDS
from partgraph.core.shape.views import View
from partgraph.data.inputs.listing import Inputs
from partgraph.data.recognition.results import Recognition, Recognitions, write_recognitions
from partgraph.data.recognition.shapes import Shape
from partgraph.data.store.archive import digest
from partgraph.pipeline.engine.artifacts import Compute, PerItem, Publish, require_readable
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.job import Job
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.engine.settings import Images, Location
from partgraph.pipeline.jobs import galleries
from partgraph.stages.batches import Held
from partgraph.stages.detections import Crop, detection_items, read_crop
from partgraph.stages.index import TOP, Index, load_index
from partgraph.stages.methods import Method
from partgraph.stages.recognize import Ranking, gather, rank
from partgraph.stages.shapes import Query, Reader, extract_query

__all__ = [
    "Index",
    "IndexJob",
    "MatchingJob",
    "Recognition",
    "Recognitions",
    "RecognizeJob",
    "View",
    "index",
    "load_index",
    "recognize",
]

Place = str | os.PathLike[str] | None


def run_facts(run: Run, verb: str, source: str) -> dict[str, Any]:
    """What each report says about its run."""
    title = f"{verb} {os.path.basename(source) or 'images in memory'}"
    return {"title": title, "subtitle": source, "stages": run.stages(), "skipped": run.skipped()}


class IndexJob(Job):
    """The settings of `index`."""

    kind = "index"

    gallery: Images
    labels: Images = None
    masks: Images = None
    band_weights: galleries.BandWeights = EVEN_BANDS

    def plan(self, run: Run) -> Publish[Index]:
        gallery = galleries.plan_gallery(
            run, self.gallery, self.labels, self.masks, self.band_weights
        )

        def write(result: Index, folder: Path) -> list[str]:
            from partgraph.data.report.recognition import index_report

            result.save(folder / "index.zarr")
            portraits = [shape.portrait for shape in result.shapes]
            facts = run_facts(run, "Index of", gallery.inputs.source)
            run.report = partial(index_report, result.views, portraits, **facts)
            lines = [
                f"Indexed {_count(len(result), 'view')} of {_count(len(result.objects), 'object')}."
            ]
            if result.threshold:
                lines.append(f"A query that scores under {result.threshold:.3f} will be unknown.")
            if gallery.unlisted:
                lines.append(f"Left out {_count(gallery.unlisted, 'image')} with no label.")
            return lines

        files, uses = ("index.zarr", "report.html"), {"index": gallery.index}
        return Publish(run, files, uses, lambda: gallery.index.value, write)


class MatchingJob(Job):
    """A job that takes the settings of the method `dag`."""

    alpha: float | None = Field(None, ge=0, le=1)
    beta: float | None = Field(None, ge=0, le=1)
    gamma: float | None = Field(None, ge=0, le=1)

    def methods_named(self, names: Sequence[str]) -> list[Method]:
        """These methods, with the job's settings."""
        given = self.model_dump(include={"alpha", "beta", "gamma"}, exclude_none=True)
        if given and "dag" not in names:
            raise InputError(f"{next(iter(given))} is a setting of the method dag; choose that.")
        return [Method(name, **given) if name == "dag" else Method(name) for name in names]


class RecognizeJob(MatchingJob):
    """The settings of `recognize`."""

    kind = "recognize"

    index: Images
    queries: Images
    masks: Images = None
    detections: Location | None = None
    method: str = "aligned"
    top: int = Field(TOP, ge=1)
    min_score: float | None = Field(None, ge=0, le=1)

    def plan(self, run: Run) -> Publish[Recognitions]:
        [method] = self.methods_named([self.method])
        loaded, gallery, stored = self._index(run)
        inputs, crops = self._queries(run)
        read: Reader = partial(read_crop, crops) if crops else Query.read
        extract = partial(extract_query, read, loaded.band_weights)
        uses = {**galleries.EXTRACTION, "band_weights": loaded.band_weights}
        shapes: PerItem[Shape] = PerItem(run, "extract", Shape, inputs, extract, uses)
        uses = {"version": shape.VERSION, "index": stored, "method": method, "top": self.top}
        match = partial(rank, gallery, method, self.top, read)
        found: PerItem[Ranking] = PerItem(run, "recognize", Ranking, inputs, match, uses, [shapes])

        def collect() -> Recognitions:
            require_readable(shapes)
            min_score = loaded.threshold_for(method, self.min_score)
            return gather(loaded, shapes.values(), found.values(), crops, min_score)

        def write(results: Recognitions, folder: Path) -> list[str]:
            from partgraph.data.report.recognition import recognition_report

            (folder / "recognition.json").write_bytes(write_recognitions(results))
            facts = run_facts(run, "Recognition in", inputs.source)
            run.report = partial(recognition_report, results, **facts)
            return _summary(results)

        files = "recognition.json", "report.html"
        said = [
            (name, crop.detection.category, crop.detection.score) for name, crop in crops.items()
        ]
        uses = {"matches": found, "queries": inputs.fingerprint, "detections": digest(said)}
        # Beside the detections, all that their run wrote stays.
        beside = (
            self.output
            and self.detections
            and Path(self.detections).resolve()
            in (
                Path(self.output).resolve(),
                Path(self.output, "detections.json").resolve(),
            )
        )
        return Publish(run, files, uses, collect, write, (lambda _: True) if beside else None)

    def _queries(self, run: Run) -> tuple[Inputs, dict[str, Crop]]:
        """The images; or else an item for each detection in them, and each such item's crop."""
        if self.detections and self.masks is not None:
            raise InputError("Give masks or detections, not both: detections bring their own.")
        images = galleries.scan_images(run, self.queries, self.masks, ("image", "video"))
        if self.detections:
            return detection_items(images, self.detections)
        return galleries.with_masks(images, self.masks), {}

    def _index(self, run: Run) -> tuple[Index, Callable[[], Index], Any]:
        """The index, how a worker gets it, and what stands for it in a key."""
        if isinstance(self.index, Index):
            loaded, key = self.index, self.index.digest
        elif isinstance(self.index, str):
            held = Held(load_index(self.index))
            loaded, key = held(), held.digest
            if not self.scheduler:
                return loaded, held, key
        else:
            raise InputError("The index must be the path of an index.zarr, or an Index.")
        # The cache is the one place that every worker can read.
        copy: Compute[Index] = Compute(run, "index", Index, lambda: loaded, {"index": key})
        return loaded, copy.ref, copy


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _summary(results: Recognitions) -> list[str]:
    found = Counter(result.object for result in results if result.object is not None)
    noun = "detection" if results[0].detection else "image"
    listed = [f"{name} ({count:,})" for name, count in found.most_common(5)]
    listed += [f"and {len(found) - 5:,} more"] * (len(found) > 5)
    lines = [f"Matched {_count(found.total(), noun)}: {', '.join(listed)}."] if found else []
    if unknown := sum(bool(result.matches) for result in results) - found.total():
        lines.append(
            f"Unknown: {_count(unknown, noun)}, with no score of {results[0].min_score:.3f}. "
            "--min-score sets that."
        )
    blank = [result for result in results if not result.matches]
    if blank:
        others = f" and {len(blank) - 1:,} more" * (len(blank) > 1)
        lines.append(f"No match for {blank[0].file}{others}: {blank[0].reason}.")
    return lines


def index(
    gallery: Any,
    output: Place = None,
    *,
    labels: Any = None,
    masks: Any = None,
    band_weights: Sequence[float] | None = None,
    cache: Place = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Index:
    """Describe a gallery's views, so that queries can be recognised among them.

    Args:
        gallery: A folder, or a list or dictionary of paths or arrays.
        output: Where to write index.zarr and a report, if anywhere.
        labels: A CSV file; or for each image, in order or by name, its object's name or a `View`.
            By default the folder's labels.csv, or else the images' folders and names.
        masks: A folder, or arrays that go with images in memory.
        band_weights: The significance of features in intensity, red, green and blue.
    """
    job = IndexJob.of(
        gallery=gallery,
        output=output,
        labels=labels,
        masks=masks,
        band_weights=band_weights,
        cache=cache,
        workers=workers,
        scheduler=scheduler,
    )
    result: Index = execute(job, progress).result
    return result


def recognize(
    index: Index | str | os.PathLike[str],
    queries: Any,
    output: Place = None,
    *,
    masks: Any = None,
    detections: Place = None,
    method: str = "aligned",
    top: int = TOP,
    min_score: float | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    gamma: float | None = None,
    cache: Place = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Recognitions:
    """Rank the gallery's views for each query. For one image at a time, see `Index.recognize`.

    Args:
        index: An `Index`, or the path of an index.zarr.
        queries: A folder, an image, a video, or a list or dictionary of paths or arrays.
        output: Where to write recognition.json and a report, if anywhere.
        masks: A folder, or arrays that go with images in memory.
        detections: The output folder of `mine` or `detect` on the queries, or any COCO file. Each
            object in it is then a query.
        method: "aligned"; or "dag", the paper's, which takes `alpha`, `beta` and `gamma`.
        top: How many views to return for each query.
        min_score: Under it a query's object is unknown. By default, `Index.threshold`.
    """
    job = RecognizeJob.of(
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
        scheduler=scheduler,
    )
    direct = not (output or cache or detections)
    if isinstance(index, Index) and galleries.is_one_image(queries) and direct:
        [chosen] = job.methods_named([method])
        one = index.recognize(queries, masks, top=top, method=chosen, min_score=job.min_score)
        return Recognitions((replace(one, file="0"),))
    result: Recognitions = execute(job, progress).result
    return result
