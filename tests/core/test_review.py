from collections import Counter

import numpy as np

from partgraph.core import review
from partgraph.core.detected import Detection
from partgraph.core.ragged import RaggedBuilder
from partgraph.core.review import DOUBT, image_doubts, review_order

CLASSES = ["cat", "dog"]


def found(score, category="cat", x=0, side=40, source="model"):
    nothing = np.zeros((0, 3))
    box = x, 0, side, side
    return Detection(box, score, nothing, nothing, np.zeros(0, int), 0, False, category, source)


def order(*images):
    doubts = RaggedBuilder(DOUBT)
    for detections in images:
        doubts.append(image_doubts(detections, CLASSES, 0.5)[0].tobytes())
    return review_order(doubts.build())


def test_a_doubtful_box_beside_a_sure_one_counts_and_a_mark_does_not():
    marked, sure = [found(1, source="user")], [found(0.99)]
    assert order(marked, sure, [found(0.99), found(0.52, x=100)]) == [2, 1, 0]


def test_each_kind_of_doubt_is_named():
    images = {
        "doubtful boxes": [found(0.55)],
        "likely misses": [found(0.99), found(0.45, x=100)],
        "classes confused": [found(0.95), found(0.45, "dog")],
        "objects may be merged": [found(0.9, side=100), found(0.4), found(0.4, x=50)],
        "nothing found": [found(0.05)],
        "no doubt": [found(0.99)],
    }
    reasons = [image_doubts(own, CLASSES, 0.5)[1] for own in [*images.values(), []]]
    assert reasons == [*images, "nothing found"]


def test_the_first_images_differ_and_a_class_with_few_marks_comes_first():
    cats = [[found(0.5), found(0.5, x=100)]] * 3
    assert order(*cats, [found(0.5, "dog"), found(0.8, "dog", 100)])[:2] == [0, 3]
    marks = [found(1, x=100 * k, source="user") for k in range(9)]
    assert order(*cats, [found(0.8, "dog")], marks)[0] == 3


def test_every_image_is_listed_once(monkeypatch):
    monkeypatch.setattr(review, "VARIED", 3)
    scores = np.random.default_rng(0).uniform(0.5, 1, 20)
    assert order(*([found(score)] for score in scores))[5:] == np.argsort(scores)[5:].tolist()
    assert order() == [] and order([], []) == [0, 1]


def test_the_order_is_that_of_a_plain_greedy_choice():
    rng = np.random.default_rng(1)

    def some():
        source = "user" if rng.random() < 0.1 else "model"
        return found(rng.random(), rng.choice(CLASSES), 0, rng.uniform(5, 200), source)

    images = [[some() for _ in range(rng.integers(1, 5))] for _ in range(25)]
    worths, known = [Counter() for _ in images], Counter()
    for own, detections in zip(worths, images, strict=True):
        for category, size, marked, worth in image_doubts(detections, CLASSES, 0.5)[0].tolist():
            for kind in (category, 1), (category, size, review.SIZE_SHARE):
                own[kind] += worth
                known[kind] += marked

    def gain(image):
        return sum(k[-1] * np.log1p(worth / (1 + known[k])) for k, worth in worths[image].items())

    expected = []
    while left := [image for image in range(len(images)) if image not in expected]:
        expected.append(max(left, key=gain))
        known.update(worths[expected[-1]])
    assert order(*images) == expected
