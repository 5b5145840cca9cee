"""The tasks that give labels their masks: (style) -> segment."""

from collections.abc import Callable, Sequence
from functools import partial

from partgraph.core import segmentation
from partgraph.core.annotation import AnnotationSet
from partgraph.core.mask import Mask
from partgraph.core.model import Model
from partgraph.core.segmentation.style import MAX_EXAMPLES, MaskStyle, fit_style
from partgraph.data.inputs.items import Item
from partgraph.pipeline.engine.artifacts import Compute, PerItem
from partgraph.pipeline.engine.flow import Run, Task
from partgraph.pipeline.jobs.labelling import LabelJob
from partgraph.pipeline.results import check_pixels
from partgraph.stages.detect import ImageDetections
from partgraph.stages.segment import Segmenter, Styles, segment, style_examples


def _segmenter(job: LabelJob, run: Run) -> Segmenter:
    """A cache that ends with the run would only fill the memory with encodings."""
    return Segmenter(job.weights, job.device, run.store if job.cache or job.output else None)


def style_task(
    job: LabelJob, found: PerItem[ImageDetections], items: Sequence[Item], marks: AnnotationSet
) -> Compute[dict[str, MaskStyle]] | None:
    """Learn from the masks among `marks`, which lie on `items`, if there are any."""
    run, chosen = found.owner, []
    for name in marks.categories:
        drawn = sorted((one for one in marks.of(name) if one.is_outlined), key=lambda o: o.image)
        chosen += drawn[:: -(-len(drawn) // MAX_EXAMPLES) or 1]
    if not chosen:
        return None
    segmenter, by_image = _segmenter(job, run), AnnotationSet(tuple(chosen)).by_image()
    known = {item.digest: item for item in items}

    def learn() -> dict[str, MaskStyle]:
        jobs = [(known[image], by_image[image].objects) for image in sorted(by_image)]
        taught = run.workers.map(partial(style_examples, segmenter), jobs, "style")
        examples = [pair for pairs in taught for pair in pairs]
        return {
            name: fit_style([example for own, example in examples if own == name])
            for name in dict(examples)
        }

    uses = {**segmenter.ingredients(), "marks": chosen, "version": segmentation.VERSION}
    return Compute(run, "style", dict[str, MaskStyle], learn, uses, [found])


class SegmentTask(PerItem[tuple[Mask | None, ...]]):
    """The masks of each image's labels.

    Args:
        model, styles: Give those on a worker. `identity` stands for the styles in the key.
    """

    def __init__(
        self,
        job: LabelJob,
        found: PerItem[ImageDetections],
        model: Callable[[], Model],
        styles: Callable[[], Styles],
        identity: Task | str,
        marks: AnnotationSet | None = None,
    ) -> None:
        check_pixels(found.inputs)
        self._segmenter = _segmenter(job, found.owner)
        said = marks.by_image() if marks else {}
        function = partial(segment, self._segmenter, model, styles, said, job.min_score)
        uses = {**self._segmenter.ingredients(), "version": segmentation.VERSION}
        uses |= {"styles": identity, "marks": marks, "threshold": job.min_score}
        hint = tuple[Mask | None, ...]
        super().__init__(found.owner, "segment", hint, found.inputs, function, uses, [found])

    def files(self) -> set[str]:
        """With the folders of the images' encodings, so that `clean` keeps those."""
        return super().files() | {self._segmenter.folder(item) for item in self.inputs.distinct}
