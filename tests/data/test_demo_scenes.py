from dataclasses import replace
from itertools import combinations

import numpy as np

from partgraph.core.boxes import overlap
from partgraph.data.annotations.labels import Labels
from partgraph.data.demo import SIZE, compose_demo
from partgraph.data.inputs.images import decode_image

DEMO = compose_demo(8)


def test_scenes_depend_only_on_the_seed():
    assert compose_demo(2).images == compose_demo(2).images != compose_demo(2, seed=1).images


def test_the_truth_points_at_the_objects():
    counts = [len(image.detections) for image in DEMO.truth.images]
    assert counts[-1] == 0 and min(counts[:-1]) >= 3
    for image in DEMO.truth.images:
        pixels = decode_image(DEMO.images[image.name], image.name).pixels.astype(int)
        assert all(overlap(a.box, b.box) < 0.2 for a, b in combinations(image.detections, 2))
        for one in image.detections:
            x, y, width, height = map(int, one.box)
            assert min(x, y) >= 0 and x + width <= SIZE[0] and y + height <= SIZE[1]
            red, green, blue = np.median(pixels[y : y + height, x : x + width], axis=(0, 1))
            assert blue > green if one.category == "badge" else red > blue
            if one.category == "cup":
                column, row, _ = one.points[1].astype(int)
                red, green, blue = pixels[row, column]
                assert red > green + 40 > blue + 80


def test_one_object_of_each_class_is_marked():
    assert [mark["category"] for mark in DEMO.marks] == ["cup", "cat", "badge"]
    true = {(one.category, one.box) for one in DEMO.truth.images[0].detections}
    assert {(mark["category"], mark["box"]) for mark in DEMO.marks} < true


def test_the_verdict_counts_by_class():
    cats = Labels(DEMO.truth.images[:1], DEMO.truth.categories[1:2])
    total = DEMO.truth.counts()["cat"]
    assert DEMO.verdict(cats) == f"Against the truth: cat 1 of {total} found, 0 wrong."


def test_a_label_of_another_class_is_a_miss_and_a_mistake():
    first = DEMO.truth.images[0]
    cup, *others = first.detections
    muddled = replace(first, detections=(replace(cup, category="cat"), *others))
    labels = Labels([muddled, *DEMO.truth.images[1:]], DEMO.truth.categories)
    cups, cats, badges = DEMO.truth.counts().values()
    assert DEMO.verdict(labels) == (
        f"Against the truth: cup {cups - 1} of {cups} found, 0 wrong; "
        f"cat {cats} of {cats} found, 1 wrong; badge {badges} of {badges} found, 0 wrong."
    )
