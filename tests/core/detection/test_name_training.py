from dataclasses import replace

import numpy as np

from partgraph.core.arrays import unit
from partgraph.core.detection.name_training import MARKS_WITHOUT_PRINT, NameTraining
from partgraph.core.detection.samples import ImageMarks, TrainingImage
from partgraph.core.keypoints import Keypoints

BOX = np.array([[0.0, 0, 100, 100]])


def image(category, look, print_seed):
    """One object, whose token and keypoints come from these two seeds."""
    rng = np.random.default_rng([1, print_seed])
    descriptors = (512 * unit(rng.random((40, 128)) ** 4)).astype(np.uint8)
    keypoints = Keypoints(rng.uniform(1, 99, (40, 4)).astype(np.float32), descriptors)
    token = np.random.default_rng([2, look]).normal(size=(1, 384)).astype(np.float32)
    marks = ImageMarks(BOX, np.array([category]))
    return TrainingImage(marks, BOX, np.ones(1), token, token, keypoints)


def named(namer, one, outputs=(0.5, 0.5)):
    return namer.named(np.array([outputs], np.float32), one.tokens, one.keypoints, BOX)[0]


def test_the_print_decides_between_classes_that_look_the_same_and_overrules_the_classifier():
    namer = NameTraining([image(0, 0, 0), image(1, 0, 1)], 2).namer
    assert named(namer, image(0, 0, 0), (0.1, 0.6)).argmax() == 0
    assert named(namer, image(0, 0, 1), (0.6, 0.1)).argmax() == 1


def test_the_classifier_stands_where_no_print_is_known():
    namer = NameTraining([image(0, 0, 0), image(1, 1, 1)], 2).namer
    assert named(namer, image(0, 0, 9), (0.25, 0.5)).tolist() == [0.25, 0.5]


def test_a_class_without_marks_gets_nothing():
    namer = NameTraining([image(0, 0, 0), image(2, 1, 1)], 3).namer
    assert named(namer, image(0, 5, 0), (0.2, 0.2, 0.2))[1] == 0


def test_a_box_that_is_not_of_a_class_turns_its_like_to_another():
    marked, refused = [image(0, 0, 0), image(1, 1, 1)], image(0, 2, 2)
    assert named(NameTraining(marked, 2).namer, refused, (0.6, 0.1)).argmax() == 0
    refused = replace(refused, marks=ImageMarks(rejected=BOX, rejected_classes=np.array([0])))
    assert named(NameTraining([*marked, refused], 2).namer, refused, (0.6, 0.1)).argmax() == 1


def test_holding_an_image_out_is_training_without_it():
    images = [image(k % 2, k // 2, k % 3) for k in range(6)]
    both = replace(images[0].marks, boxes=np.vstack([BOX, BOX]), classes=np.array([0, 1]))
    held = NameTraining([*images, replace(image(0, 1, 2), marks=both)], 2).without(6)
    for one in images:
        expected = named(NameTraining(images, 2).namer, one)
        np.testing.assert_allclose(named(held, one), expected, atol=1e-4)


def test_only_a_class_whose_marks_share_a_print_keeps_its_keypoints():
    plain = [image(0, 0, 10 + k) for k in range(MARKS_WITHOUT_PRINT)]
    alike = [image(1, 1, k // 2) for k in range(MARKS_WITHOUT_PRINT)]
    counts = NameTraining(plain + alike, 2).namer.counts
    assert counts.tolist() == [0] * len(plain) + [40] * len(alike)
    assert not NameTraining([*plain, image(1, 1, 0)], 2).namer.counts.any()
