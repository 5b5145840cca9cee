"""The classifier, on embeddings that are planted by hand and on a plain regression."""

from dataclasses import replace

import numpy as np
import pytest

from partgraph.core.classifier import ROWS_AT_ONCE, Classifier, FeatureSpace, as_drawn, pooled
from partgraph.core.detection import regression, self_training, sure_objects
from partgraph.core.detection.samples import ImageMarks, Samples, TrainingImage, labelled
from partgraph.core.detection.self_training import train
from partgraph.core.tuning import CandidateSettings

SETTINGS = CandidateSettings()
SPACE = FeatureSpace(np.empty(0), np.empty((10, 0)), np.empty((0, 0)), 0.0, SETTINGS)
WIDTH, SLOTS = 256, 24
PLACES = np.array([[100.0 * k, 0, 50, 50] for k in range(SLOTS)])
"""An image's candidates, of which none overlaps another."""


def look(seed, length=1.0):
    """A direction. Any two are nearly at right angles."""
    direction = np.random.default_rng(seed).normal(size=WIDTH)
    return length * direction / np.linalg.norm(direction)


def embedded(looks):
    return np.column_stack([looks, np.ones(len(looks))]).astype(np.float32)


def member(kind, seed, spread=0.6):
    """An object of a class, which differs from the others in its own way."""
    return look([0, kind]) + look([1, kind, seed], spread)


def image(number, *objects, **marks):
    """These looks in its first places, and background in the rest."""
    rest = [look(2) + look([3, number, k], 0.6) for k in range(SLOTS - len(objects))]
    looks = np.array([*objects, *rest])
    return TrainingImage(ImageMarks(**marks), PLACES, np.ones(SLOTS), embedded(looks), looks)


def marked(number, *objects, classes=(0,), **marks):
    """An image whose first objects are marked."""
    return image(number, *objects, boxes=PLACES[: len(classes)], classes=np.array(classes), **marks)


def score(classifier, *looks):
    return classifier.scores(pooled(classifier.outputs(embedded(looks)), SETTINGS))


def test_the_kernel_is_two_gaussians_times_the_weights():
    first, second = np.split(np.random.default_rng(0).uniform(0.1, 1, (9, 5)), [4])
    distances = np.square(first[:, None, :-1] - second[:, :-1]).sum(axis=2) * SETTINGS.sharpness
    share = SETTINGS.wide_share
    alike = (1 - share) * np.exp(-distances) + share * np.exp(-distances / 4)
    assert SPACE.similarity(first, second) == pytest.approx(alike)
    assert SPACE.kernel(first, second) == pytest.approx(alike * first[:, -1:] * second[:, -1])


def test_outputs_in_chunks_are_the_plain_product_and_the_threshold_scores_a_half():
    rng = np.random.default_rng(0)
    support, rows = rng.uniform(size=(6, 4)), rng.uniform(size=(ROWS_AT_ONCE + 5, 4))
    thresholds, coefficients = np.array([0.2, 0.7]), rng.normal(size=(6, 2))
    classifier = Classifier(SPACE, support, coefficients, thresholds, np.zeros((2, 4)))
    assert classifier.outputs(rows) == pytest.approx(SPACE.kernel(rows, support) @ coefficients)
    scores = classifier.scores(np.outer([-1, 1, 1e6], thresholds))
    assert scores == pytest.approx(np.outer([0, 0.5, 1], [1, 1]), abs=1e-3)


@pytest.mark.parametrize("marks_too", [False, True])
@pytest.mark.parametrize("without", [0, 2, 99])
def test_held_out_outputs_equal_a_refit_without_that_image(without, marks_too):
    rng = np.random.default_rng(0)
    rows, queries = np.split(rng.uniform(0.2, 1.2, (70, 7)).astype(np.float32), [60])
    targets, weights = rng.uniform(size=(60, 3)), rng.choice([0.02, 0.15, 1], 60)
    samples = Samples(rows, targets, weights, rng.integers(-1, 4, 60), weights == 1)
    rest = samples.take((samples.images != without) | (samples.said & (not marks_too)))
    kernel = SPACE.kernel(*[rest.embedded.astype(float)] * 2)
    refit = np.linalg.solve(kernel + np.diag(regression.RIDGE / rest.weights), rest.targets)
    expected = pooled(SPACE.kernel(queries, rest.embedded) @ refit, SETTINGS)
    found = regression.Regression(SPACE, samples).outputs(queries, without, marks_too)
    assert found == pytest.approx(expected, abs=1e-4)


def test_targets_follow_the_overlap_and_neighbours_teach_only_in_a_complete_image():
    found = np.array([[0, 0, 100, 100], [0, 0, 100, 55], [10, 10, 20, 20], [105, 0, 100, 100]])
    rows, targets = labelled(found, ImageMarks(found[:1], np.array([1])), 2)
    assert rows.tolist() == [0, 1, 2] and not targets[:, 0].any()
    assert 1 == targets[0, 1] > targets[1, 1] > targets[2, 1] == 0
    rows, targets = labelled(found, ImageMarks(found[:1], np.array([1]), complete=True), 2)
    assert rows.tolist() == [0, 1, 2, 3] and not targets[3].any()


def test_self_training_finds_the_planted_classes_and_beats_the_marks_alone():
    images = [marked(0, member(0, 0), member(1, 0), classes=(0, 1))]
    images += [image(k, member(0, k), member(1, k)) for k in range(1, 13)]
    (before, *_), (after, sure, _) = (train(SPACE, images, 2, rounds) for rounds in (0, 3))
    assert {one.category for one in sure} == {0, 1} and len(sure) >= 12
    assert all(one.box == pytest.approx(PLACES[one.category], abs=2) for one in sure)
    assert all(one.image for one in sure)
    unseen = member(0, 99), member(1, 99), look(2) + look(99, 0.6)
    first, last = (one.outputs(embedded(unseen)) for one in (before, after))
    assert (score(after, *unseen) > 0.5).tolist() == [[True, False], [False, True], [False, False]]
    assert (last.diagonal() > first.diagonal()).all()


def test_an_unmarked_object_beside_a_mark_is_not_background_unless_the_image_is_complete():
    others, twin = [image(k) for k in range(1, 40)], member(0, 1, 0.5)

    def trained(*objects, **marks):
        return train(SPACE, [marked(0, member(0, 0, 0.5), *objects, **marks), *others], 1, 0)[0]

    alone = score(trained(), twin).item()
    assert score(trained(twin), twin).item() == pytest.approx(alone, abs=0.05) and alone > 0.5
    assert score(trained(twin, complete=True), twin).item() < 0.5


@pytest.mark.parametrize("said", ["empty", "rejected", "not of its class", "negative"])
def test_a_look_alike_that_the_user_refuses_is_learned_from(said):
    def decoy(seed):
        return member(0, 0, 0) + look(7, 0.8) + look([8, seed], 0.2)

    images = [marked(0, member(0, 0, 0.1)), *(image(k) for k in range(1, 6))]
    rejected = {"rejected": PLACES[:1], "rejected_classes": np.array([-(said == "rejected")])}
    refusing = image(6, decoy(0), **{"complete": True} if said == "empty" else rejected)
    before, *_ = train(SPACE, images, 1, 0)
    if said == "negative":
        after, sure, _ = train(SPACE, images, 1, 1, [refusing.embedded])
    else:
        after, sure, _ = train(SPACE, [*images, refusing], 1, 1)
    assert score(before, decoy(1)) > 0.5 > score(after, decoy(1))
    assert score(after, member(0, 1, 0.1)) > 0.5
    assert not any(one.image == 6 and one.box[0] == 0 for one in sure)


def test_a_box_that_is_not_of_one_among_several_classes_is_learned_from():
    decoy = member(0, 0, 0) + look(7, 0.8)
    images = [marked(0, member(0, 0, 0.1), member(1, 0), classes=(0, 1))]
    images += [image(1, decoy, rejected=PLACES[:1], rejected_classes=np.array([0])), image(2)]
    assert score(train(SPACE, images, 2, 1)[0], decoy)[0, 0] < 0.5


def test_near_copies_do_not_fill_the_quota():
    images = [marked(0, member(0, 0)), *(image(k, member(0, k)) for k in range(1, 7))]
    copies = [image(0, member(0, 0) + look([9, k], 0.03)) for k in range(12)]
    (plain, *_), (copied, offers, _) = (train(SPACE, e, 1, 1) for e in (images, images + copies))
    sure = sure_objects.sure(offers, 3, [images[0].take([0])], SPACE)
    assert len(sure) == 3 and all(one.image < len(images) for one in sure)
    assert min(score(plain, member(0, 99)), score(copied, member(0, 99))) > 0.5


def test_a_class_whose_objects_all_look_the_same_does_not_drift_to_a_look_alike():
    """As with a logo, or the demo's badges among coins."""

    def coin(seed):
        return member(0, 0, 0) + look(7, 1.3) + look([8, seed], 0.4)

    images = [marked(0, member(0, 0, 0.1))]
    for k in range(1, 12):  # Each in a place of its own, or they would be copies of one picture.
        images.append(replace(image(k, member(0, k, 0.1)), boxes=np.roll(PLACES, -k, axis=0)))
    images += [image(k, coin(k)) for k in range(12, 18)]
    before, after = (train(SPACE, images, 1, rounds)[0] for rounds in (0, 4))
    assert score(before, coin(99)) < 0.5 and score(after, coin(99)) < 0.5


def test_a_folder_without_the_object_has_no_sure_objects():
    images = [marked(0, member(0, 0)), *(image(k) for k in range(1, 9))]
    classifier, sure, _ = train(SPACE, images, 1, 4)
    assert sure == [] and score(classifier, look(2) + look(99, 0.6)) < 0.5


def test_complete_images_alone_give_no_sure_objects():
    images = [marked(k, member(0, k), complete=True) for k in range(2)]
    classifier, sure, _ = train(SPACE, images, 1, 3)
    assert sure == [] and score(classifier, member(0, 99)) > 0.5 > score(classifier, look(2))


def test_boxes_come_to_be_drawn_as_the_user_draws_them_but_one_odd_mark_does_not_count():
    drawn = [[-8.0, -8, 66, 66]] * 9 + [[0, 0, 25, 50]]
    images = [
        image(k, member(0, k), boxes=np.array([box]), classes=np.zeros(1, int))
        for k, box in enumerate(drawn)
    ]
    [offsets] = train(SPACE, images, 1, 0)[0].box_offsets
    assert as_drawn(PLACES[:1], offsets)[0] == pytest.approx(drawn[0], abs=1.5)


def test_a_clear_object_that_is_like_no_mark_never_becomes_sure():
    def images(tokens):
        others = [image(k, member(0, k)) for k in range(1, 9)]
        return [marked(0, member(0, 0)), *(replace(o, tokens=tokens(o.tokens)) for o in others)]

    assert len(train(SPACE, images(lambda tokens: tokens), 1, 2)[1]) == 8
    assert train(SPACE, images(lambda tokens: tokens[:, ::-1]), 1, 2)[1] == []


def test_one_loose_mark_loosens_the_other_boxes_only_a_little():
    loose = np.array([[-10.0, -10, 70, 70]])
    images = [image(0, member(0, 0), boxes=loose, classes=np.zeros(1, int)), image(1)]
    [offsets] = train(SPACE, images, 1, 0).classifier.box_offsets
    assert all(50 < side < 59 for side in as_drawn(PLACES[:1], offsets)[0, 2:])


def test_an_unusual_mark_teaches_among_more_than_the_regression_holds(monkeypatch):
    monkeypatch.setattr(self_training, "MAX_SAMPLES", 8)
    images = [marked(k, member(0, k, 0.2)) for k in range(60)]
    images[31] = marked(31, look(5, 1.5))
    classifier = train(SPACE, images, 1, 0).classifier
    assert score(classifier, look(5, 1.5) + look(6, 0.2)) > 0.5


def test_estimates_count_what_each_image_gets_without_its_own_marks():
    """Of 12 marks, two are like no other; and two images hold an unmarked look-alike."""
    images = [marked(k, member(0, k, 0.3), complete=True) for k in range(10)]
    images += [marked(k, look([4, k], 2), complete=True) for k in (10, 11)]
    images += [image(k, member(0, k, 0.3), complete=True) for k in (12, 13)]
    images += [image(14, member(0, 14, 0.3)), marked(15, member(1, 0), classes=(1,))]
    common, lone = train(SPACE, images, 2, 0).estimates
    assert (common.marks, common.found, common.labels, common.right) == (12, 10, 12, 10)
    assert common.precision == common.recall == 10 / 12
    assert lone.marks == 0 and lone.precision is lone.recall is None


def test_a_class_that_is_marked_in_one_image_does_not_count_against_its_look_alike():
    images = [marked(k, member(0, k, 0.3), complete=True) for k in range(10)]
    images.append(marked(10, member(0, 10, 0.3), classes=(1,), complete=True))
    assert train(SPACE, images, 2, 0).estimates[0].precision == 1
