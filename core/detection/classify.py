"""Learn from a collection which candidates are objects, and crop those that patterns grow from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from partgraph.core import boxes, transforms
from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.core.arrays import Array, Box
from partgraph.core.candidates import Candidates, describe, likelier
from partgraph.core.classifier import Classifier
from partgraph.core.detection import crops, examples, self_training
from partgraph.core.detection.cropping import crop_classes
from partgraph.core.detection.crops import Crop
from partgraph.core.detection.estimates import Estimate
from partgraph.core.detection.feature_space import learn_space
from partgraph.core.detection.points import lacks_points
from partgraph.core.detection.samples import ImageMarks, TrainingImage, nearest, spaced
from partgraph.core.detection.start import choose_example
from partgraph.core.detection.viewpoints import other_viewpoints
from partgraph.core.keypoints import Keypoints
from partgraph.core.model import ClassModel
from partgraph.core.scene import Collection, Mapper, Scene, SceneList, serial
from partgraph.core.tiles import TileSums
from partgraph.core.tuning import CandidateSettings

MAX_ROUNDS = 6
"""Of self-training. Later ones add mostly mistakes."""

TRAINING_CANDIDATES = 800
"""The most that training keeps of an image, beside those on its marks. Where there are more marked
images than the sample has, they share that many images' worth."""

MIN_CANDIDATES = 16
"""The least of such a share."""

MAX_CROPS = 40
"""The marks of a class, and its sure objects, that its patterns learn from."""

IMAGES_AT_ONCE = 16
"""Whose candidates are all held, before those on the marks are picked out."""


@dataclass(frozen=True)
class ClassCrops:
    """The graphs that one class's patterns are mined from.

    Attributes:
        marks: As the user gave them, and those that the miner chose.
        examples: The first of them in their crops' coordinates, on scenes "0", "1" and so on.
        crops: Of the examples, and then of the sure objects.
    """

    marks: tuple[Annotation, ...]
    examples: tuple[Annotation, ...]
    crops: tuple[Crop, ...]
    tiles: int

    def scenes(self, mapper: Mapper = serial) -> SceneList:
        """The collection for the miner."""
        return SceneList([Scene(one.graph) for one in self.crops], mapper)

    def in_images(self, model: ClassModel) -> ClassModel:
        """A model that was mined from these, back in the coordinates of the marks."""
        each = zip(model.prototypes, self.crops, self.marks, strict=False)
        prototypes = tuple(crops.moved_prototype(one, c.frame, mark) for one, c, mark in each)
        return replace(model, prototypes=prototypes, extra_examples=self.marks[len(prototypes) :])


@dataclass(frozen=True)
class Classified:
    """The classifier, and for each class its crops and estimate.

    A class that no candidate stands for has no crops.
    """

    classifier: Classifier | None
    classes: tuple[ClassCrops | None, ...]
    estimates: tuple[Estimate, ...] = ()


def classify(
    collection: Collection,
    marks: AnnotationSet,
    rounds: int,
    sample: int,
    negatives: Collection | None = None,
    mapper: Mapper = serial,
) -> Classified:
    """Train on the marks and the unlabelled scenes. With no marks, it chooses an example.

    Args:
        rounds: Of self-training.
        sample: The most scenes to read, beside the marked ones.
        mapper: Shares out the work on the candidates, once they are read.
    """
    tuning = CandidateSettings()
    seen = _read(collection, marks, sample, tuning)
    if len(seen) < 2:
        return Classified(None, (None,) * max(len(marks.categories), 1))
    if not marks.objects:
        marks = replace(marks, objects=(_chosen(collection, seen),))
    classes = [_usable(marks.of(name), seen) for name in marks.categories]
    if not any(classes):
        return Classified(None, (None,) * len(classes))

    known = _by_image(marks, classes)
    space = learn_space(
        [one.candidates for one in seen.values()], _marked_objectness(known, seen), tuning
    )
    embedded = mapper(space.embed, [one.candidates for one in seen.values()])
    images = [
        TrainingImage(known[name], one.boxes, one.votes, rows, one.tokens, keypoints)
        for (name, (one, _, keypoints)), rows in zip(seen.items(), embedded, strict=True)
    ]
    absent = _read(negatives, AnnotationSet(), sample, tuning) if negatives else {}
    embedded = mapper(space.embed, [one.candidates for one in absent.values()])
    trained = self_training.train(space, images, len(classes), rounds, embedded, mapper)

    names, sure = list(seen), defaultdict(list)
    for offer in trained.offers:
        sure[offer.category].append(Annotation(names[offer.image], boxes.of_row(offer.box)))
    classes = [_points_first(usable) for usable in classes]
    wanted = {k: _to_crop(usable, sure[k]) for k, usable in enumerate(classes) if usable}
    cropped = dict(zip(wanted, crop_classes(collection, list(wanted.values())), strict=True))

    def crops_of(k: int) -> ClassCrops | None:
        own = marks.of(marks.categories[k])
        return _class_crops(own, classes[k], wanted[k], *cropped[k]) if k in wanted else None

    each = mapper(crops_of, range(len(classes)))
    return Classified(trained.classifier, tuple(each), trained.estimates)


class _Image(NamedTuple):
    candidates: Candidates
    size: tuple[int, int]
    keypoints: Keypoints


_Seen = dict[str, _Image]


def _read(
    collection: Collection, marks: AnnotationSet, most: int, settings: CandidateSettings
) -> _Seen:
    """The first `most` scenes, and all that have marks. Twice as many keep their keypoints."""
    names, said = collection.names, marks.by_image()
    seen: _Seen = {}
    indices = [k for k, name in enumerate(names) if k < most or name in said]
    share = max(TRAINING_CANDIDATES * most // max(len(said), most), MIN_CANDIDATES)
    for start in range(0, len(indices), IMAGES_AT_ONCE):
        some = indices[start : start + IMAGES_AT_ONCE]
        for k, each in zip(some, collection.map(partial(_describe, settings), some), strict=True):
            if each is not None:
                candidates, size, keypoints = each
                own = said.get(names[k], AnnotationSet())
                drawn = [one.box for one in (*own.objects, *own.rejected) if one.box]
                kept = nearest(candidates.boxes, np.reshape(drawn, (-1, 4)))
                room = share if names[k] in said else TRAINING_CANDIDATES
                kept[: min(len(likelier(candidates, settings)), room)] = True
                keypoints = keypoints if len(seen) < 2 * most else Keypoints.joined()
                seen[names[k]] = _Image(candidates.take(kept), size, keypoints)
    return seen


def _describe(settings: CandidateSettings, scene: Scene) -> _Image | None:
    if not len(scene.graph) or scene.proposals is None:
        return None
    found = describe(scene.proposals, TileSums(scene.graph), settings)
    compact = tuple(block.astype(np.float16) for block in found.features)
    keypoints = scene.keypoints or Keypoints.joined()
    return _Image(replace(found, features=compact), scene.graph.size, keypoints)


def _chosen(collection: Collection, seen: _Seen) -> Annotation:
    """The candidate on the most typical salient figure."""
    mark = choose_example(collection)
    candidates = seen[mark.image].candidates
    [fit] = examples.clearest_fit(candidates, np.array([mark.box]))
    return replace(mark, box=boxes.of_row(candidates.boxes[fit]))


def _usable(marks: Sequence[Annotation], seen: _Seen) -> dict[int, Annotation]:
    """A class's marks with boxes, by index; none unless a candidate stands for a drawn box."""
    read = {k: mark for k, mark in enumerate(marks) if mark.image in seen}
    if not any(examples.is_proposed(mark, *seen[mark.image][:2]) for mark in read.values()):
        return {}
    boxed = {k: examples.with_box(mark, seen[mark.image].candidates) for k, mark in read.items()}
    return {k: mark for k, mark in boxed.items() if mark.box}


def _by_image(
    marks: AnnotationSet, classes: Sequence[Mapping[int, Annotation]]
) -> dict[str, ImageMarks]:
    """What is known of each image, marked or not."""
    index = {name: k for k, name in enumerate(marks.categories)} | {"": -1}
    objects, rejected = defaultdict(list), defaultdict(list)
    for k, usable in enumerate(classes):
        for mark in usable.values():
            objects[mark.image].append((mark.box, k))
    for mark in marks.rejected:
        if mark.category in index:
            rejected[mark.image].append((mark.box, index[mark.category]))

    def arrays(pairs: Sequence[tuple[Box | None, int]]) -> tuple[Array, Array]:
        found = np.array([box for box, _ in pairs], float).reshape(-1, 4)
        return found, np.array([k for _, k in pairs], int)

    complete = set(marks.complete)
    known = {
        name: ImageMarks(*arrays(objects[name]), *arrays(rejected[name]), name in complete)
        for name in {*objects, *rejected, *complete}
    }
    return defaultdict(ImageMarks, known)


def _marked_objectness(known: Mapping[str, ImageMarks], seen: _Seen) -> float:
    values = []
    for name, (candidates, *_) in seen.items():
        values += list(candidates.objectness[examples.clearest_fit(candidates, known[name].boxes)])
    return float(np.median(values))


def _points_first(usable: Mapping[int, Annotation]) -> dict[int, Annotation]:
    return dict(sorted(usable.items(), key=lambda pair: lacks_points(pair[1])))


def _to_crop(usable: Mapping[int, Annotation], sure: Sequence[Annotation]) -> list[Annotation]:
    """A class's first marks, and then some of its sure objects."""
    return [
        *list(usable.values())[:MAX_CROPS],
        *(sure[k] for k in spaced(np.arange(len(sure)), MAX_CROPS)),
    ]


def _class_crops(
    marks: Sequence[Annotation],
    usable: Mapping[int, Annotation],
    objects: Sequence[Annotation],
    tiles: int,
    made: tuple[Crop, ...],
) -> ClassCrops:
    own = list(objects[: min(len(usable), MAX_CROPS)])
    # A pattern without a mark could not place the user's points.
    found = other_viewpoints(made, len(own)) if lacks_points(own[0]) else []
    seeds = [replace(objects[k], source="model") for k in found]
    made = tuple(made[k] for k in dict.fromkeys([*range(len(own)), *found, *range(len(made))]))
    moved = [
        replace(crops.moved_mark(mark, transforms.invert(one.frame)), image=str(k))
        for k, (mark, one) in enumerate(zip(own + seeds, made, strict=False))
    ]
    unusable = [mark for k, mark in enumerate(marks) if k not in usable]
    return ClassCrops((*(marks[k] for k in usable), *seeds, *unusable), tuple(moved), made, tiles)
