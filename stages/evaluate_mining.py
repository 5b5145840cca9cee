"""One trial of `evaluate mining`: detect in a class's other images, and score that."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from partgraph.core import boxes, detection, transforms
from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import VISIBLE, Detection
from partgraph.core.evaluation import mining as metrics
from partgraph.core.evaluation import protocol
from partgraph.core.evaluation.protocol import ImageTruth, Origin, Scores, Start
from partgraph.core.evaluation.trials import OURS, MiningTrial
from partgraph.core.graph import Graph
from partgraph.core.matching import solve
from partgraph.core.mining import Mining, Model
from partgraph.core.model import ClassModel
from partgraph.core.pattern import DUMMY, Pattern
from partgraph.core.scene import Collection, Scene
from partgraph.data.annotations.labels import Category
from partgraph.data.inputs.images import decode_mask
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.sources import Source, pictures

VERSION = 2
FILES = ("evaluation.json", "results", "report.html")
RATIO_IMAGES = 12
"""Without negatives, the energy ratio comes from this many tested images."""
WORST_SHOWN = 4
"""Pictures of each class, or each scene set, in the report."""

Scenes = Callable[[Sequence[Item]], Collection]
Detections = list[list[Detection]]


@dataclass(frozen=True)
class Case:
    """One image and its labels. `masked` is the same item with its mask attached, if any."""

    name: str
    item: Item
    labels: ImageTruth = field(default_factory=ImageTruth)
    masked: Item | None = None
    size: tuple[int, int] | None = None

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        """What stands for the image, its mask and its labels in a key."""
        return self.name, (self.masked or self.item).digest, self.labels

    def truth(self) -> ImageTruth:
        """The labels, with the mask read."""
        mask = self.masked and Source(self.masked).companion("mask")
        return replace(self.labels, mask=decode_mask(*mask, self.size)) if mask else self.labels


@dataclass(frozen=True)
class Setup:
    """One trial.

    Attributes:
        mined: Each content once.
        negatives: Searched beside `tested`, but not part of the truth.
        uniform: Start with every attribute's weight at 1.
    """

    dataset: str
    category: str
    start: Start
    template: Case | None
    mined: Sequence[Case]
    tested: Sequence[Case]
    negatives: Sequence[Case] = ()
    uniform: bool = False

    @property
    def searched(self) -> list[Case]:
        """All that detection runs on."""
        return [*self.tested, *self.negatives]

    def marks(self) -> AnnotationSet:
        """The template, as the miner gets it."""
        if self.template is None:
            return AnnotationSet()
        image, truth = self.template.item.digest, self.template.truth()
        return AnnotationSet(tuple(protocol.examples_for(self.start, image, truth)))

    @property
    def items(self) -> list[Item]:
        """All that the trial reads."""
        return [case.item for case in (*self.mined, *self.searched)]

    def case_of(self, mark: Annotation) -> Case:
        """The mined image that a mark is on."""
        return next(case for case in self.mined if case.item.digest == mark.image)


def _collect(scenes: Scenes, cases: Sequence[Case]) -> Collection:
    return scenes([case.item for case in cases])


def detect(setup: Setup, scenes: Scenes, model: Model) -> Detections:
    """Every candidate in each searched image, whatever its score."""
    cases = setup.searched
    return _collect(scenes, cases).map(partial(detection.detect, model), range(len(cases)))


def run_rivals(
    setup: Setup, scenes: Scenes, settings: Mining, first: ClassModel, size: int
) -> dict[str, Scores]:
    """The mean scores of the paper's nine rivals, from the `first` model of mining."""
    cases = [*setup.mined, *(case for case in setup.tested if case.labels.boxes)]
    compare = partial(_compare_rivals, first, cases, len(setup.mined), settings, size)
    return _collect(scenes, cases).gather(compare, range(len(cases)))


def _compare_rivals(
    first: ClassModel,
    cases: list[Case],
    mined: int,
    settings: Mining,
    size: int,
    scenes: list[Scene],
) -> dict[str, Scores]:
    from partgraph.core.baselines.rivals import RIVALS, Training

    prototype, graphs = first.prototypes[0], [scene.graph for scene in scenes]
    training = Training(
        prototype.pattern, graphs[:mined][: settings.sample], settings.iterations, size
    )
    truths = [case.truth() for case in cases[mined:]]
    own = next(case for case in cases if case.item.digest == prototype.example.image)
    results = {}
    for name, rival in RIVALS.items():
        trained = rival(training)
        layout = prototype.layout[trained.parts]
        origins = [Origin(slice(None), layout, own.labels.points)]
        rows = []
        for graph, truth in zip(graphs[mined:], truths, strict=True):
            found = _carried(layout, prototype.box, graph, trained.assign(graph))
            rows.append(protocol.score_image(found, truth, graph.points, origins))
        results[name] = protocol.mean_scores(rows) | {"parts": len(layout)}
    return results


def _carried(layout: Array, box: Box, graph: Graph, assignment: Array) -> Detection | None:
    """A bare assignment as a detection."""
    found = assignment != DUMMY
    if not found.any():
        return None
    parts = np.column_stack([graph.points[assignment], found * VISIBLE])
    box = transforms.carry_box(transforms.fit(layout[found], parts[found, :2])[0], box)
    return Detection(boxes.clipped(box, graph.size), 1.0, np.zeros((0, 3)), parts, assignment, 0.0)


def score(
    setup: Setup, scenes: Scenes, mined: Model, found: Detections, rivals: Mapping[str, Scores]
) -> MiningTrial:
    """Compare the detections with the truth."""
    model, cases = next(iter(mined.classes), None), setup.searched
    present = [number for number, case in enumerate(cases) if case.labels.boxes]
    collection, origins = _collect(scenes, cases), _origins(setup, model)
    images = {
        cases[k].name: protocol.score_image(
            found[k][0] if found[k] else None, cases[k].truth(), nodes, origins
        )
        for k, nodes in zip(present, collection.map(_positions, present), strict=True)
    }
    boxed = [[(one.box, one.score) for one in each] for each in found[: len(setup.tested)]]
    own = {"ap": metrics.average_precision(boxed, [case.labels.boxes for case in setup.tested])}
    trial = MiningTrial(
        setup.dataset,
        setup.category,
        setup.template.name if setup.template else "",
        {},
        {name: protocol.mean_scores([row]) for name, row in images.items()},
        {case.name: each for case, each in zip(setup.tested, boxed, strict=True)},
    )
    if model is not None:
        own |= {"parts": model.part_count} | _presence(mined, collection, cases, found)
        attributes = mined.schema.unary + mined.schema.pairwise
        weights = {attribute.name: attribute.weight for attribute in attributes}
        template = trial.template or setup.case_of(model.examples[0]).name
        trial = replace(trial, template=template, history=model.history, weights=weights)
    scores = {OURS: protocol.mean_scores([*images.values(), own]), **rivals}
    if setup.start == "quarter":  # The carried box is then a quarter of the object.
        for row in (*scores.values(), *trial.images.values()):
            for key in ("corloc", "ap"):
                row.pop(key, None)
    return replace(trial, scores=scores)


def draw_worst(setup: Setup, found: Detections, trial: MiningTrial) -> list[tuple[str, Any]]:
    """Captions and pictures of a trial's worst results, with the true boxes in white."""

    def merit(number: int) -> tuple[float, float]:
        scores = trial.images[setup.tested[number].name]
        return scores.get("corloc", 0), scores.get("matching_rate", 0)

    present = [number for number, case in enumerate(setup.tested) if case.labels.boxes]
    drawn = []
    for number in sorted(present, key=merit)[:WORST_SHOWN]:
        case = setup.tested[number]
        for image in draw_over_truth(case.item, case.labels.boxes, found[number][:1]):
            drawn.append((f"{setup.category}: {case.name}", image))
    return drawn


def draw_over_truth(
    item: Item,
    true_boxes: Sequence[Box],
    found: Sequence[Detection],
    categories: Sequence[Category] = (),
) -> Iterator[Any]:
    """A small picture of the detections over the true boxes, in white, if the item can be read."""
    import cv2

    from partgraph.data.report.drawing import draw_detections

    for _, picture in pictures([item], 320):
        pixels = picture.pixels.copy()
        for box in np.multiply(true_boxes, pixels.shape[1] / picture.size[0]):
            cv2.rectangle(pixels, box.round().astype(int).tolist(), (255, 255, 255), 2)
        yield draw_detections(replace(picture, pixels=pixels), found, categories)


def _positions(scene: Scene) -> Array:
    return scene.graph.points


def _origins(setup: Setup, model: ClassModel | None) -> list[Origin]:
    if model is None:
        marks = setup.template.labels.points if setup.template else None
        return [Origin(slice(0), np.zeros((0, 2)), marks, setup.start == "box")]
    ends = np.cumsum([len(prototype.pattern) for prototype in model.prototypes]).tolist()
    return [
        Origin(
            slice(end - len(prototype.pattern), end),
            prototype.layout,
            setup.case_of(prototype.example).labels.points,
            setup.start == "box",
        )
        for prototype, end in zip(model.prototypes, ends, strict=True)
    ]


def _presence(
    model: Model, collection: Collection, cases: Sequence[Case], found: Detections
) -> Scores:
    """How well the model tells images with the object from those without."""
    present = np.array([bool(case.labels.boxes) for case in cases])
    if present.all():
        count = min(len(cases), RATIO_IMAGES)
        taken = [case.labels.boxes for case in cases[:count]]
        energies = collection.gather(
            partial(_cut_out, model.classes[0].pattern, taken), range(count)
        )
        return {"energy_ratio": metrics.energy_ratio(*energies)}
    best = np.array(collection.map(partial(_energy, model.classes[0].pattern), range(len(cases))))
    labelled = [bool(each) and each[0].score >= model.threshold for each in found]
    precision, recall = metrics.precision_recall(labelled, present)
    ratio = metrics.energy_ratio(best[present], best[~present])
    return {"energy_ratio": ratio, "precision": precision, "recall": recall}


def _energy(pattern: Pattern, scene: Scene) -> float:
    """In the whole graph. A detection's own energy may be that of a crop, or of no match at all."""
    return solve(pattern, scene.graph, "anchored").energy


def _cut_out(
    pattern: Pattern, taken: Sequence[Sequence[Box]], scenes: list[Scene]
) -> tuple[list[float], list[float]]:
    """The energies in whole graphs, and in the same graphs without the nodes in true boxes."""
    whole, rest = [], []
    for scene, true_boxes in zip(scenes, taken, strict=True):
        graph = scene.graph
        kept = ~metrics.on_object(graph.points, true_boxes).any(0)
        cut = replace(graph, unary=graph.unary[kept], geometry=graph.geometry[:, kept])
        whole.append(solve(pattern, graph, "anchored").energy)
        rest.append(solve(pattern, cut, "anchored").energy)
    return whole, rest
