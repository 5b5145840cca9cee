from dataclasses import replace

import numpy as np
import pytest

from partgraph.core.evaluation.scenes import MAX_DETECTIONS, overall, scores_by_class
from partgraph.data.annotations.labels import labelled_object

CLASSES = ["a", "b", "never found", "never true"]


def found_at(box, category, score=1.0):
    return replace(labelled_object(tuple(box), category=category), score=score)


def random_case(seed):
    """Whole pixels and coarse scores give ties, and the last image is over the limit."""
    rng = np.random.default_rng(seed)
    truth, found = [], []
    for count in [0, *rng.integers(0, 14, 8), 30]:
        boxes = np.hstack([rng.integers(0, 12, (count, 2)), rng.integers(8, 12, (count, 2))])
        truth.append([found_at(box, str(rng.choice(CLASSES[:3]))) for box in boxes.tolist()])
        guesses = [*boxes, (3, 3, 9, 9)] * (40 if count == 30 else 2)
        kinds = rng.choice(["a", "b", "never true"], len(guesses), p=[0.6, 0.3, 0.1]).tolist()
        found.append(
            [
                found_at((box + rng.integers(-1, 2, 4)).tolist(), kind, round(rng.random(), 1))
                for box, kind in zip(guesses, kinds, strict=True)
            ]
        )
    assert sum(one.category == "a" for one in found[-1]) > MAX_DETECTIONS
    return found, truth


def as_coco(images):
    coco = pytest.importorskip("pycocotools.coco").COCO()
    flat = [(image, one) for image, objects in enumerate(images) for one in objects]
    coco.dataset = {
        "images": [{"id": image} for image in range(len(images))],
        "categories": [{"id": number} for number in range(len(CLASSES))],
        "annotations": [
            {"id": n, "image_id": image, "category_id": CLASSES.index(one.category)}
            | {"bbox": list(one.box), "score": one.score, "area": 1, "iscrowd": 0}
            for n, (image, one) in enumerate(flat, 1)
        ],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(4))
def test_scores_agree_with_pycocotools(seed):
    found, truth = random_case(seed)
    run = pytest.importorskip("pycocotools.cocoeval").COCOeval(
        as_coco(truth), as_coco(found), "bbox"
    )
    run.params.maxDets, run.params.areaRng, run.params.areaRngLbl = [500], [[0, 1e12]], ["all"]
    run.evaluate()
    run.accumulate()
    curves = run.eval["precision"][..., :3, 0, 0]
    by_class = scores_by_class(found, truth)
    assert [by_class[name].ap50 for name in CLASSES[:3]] == pytest.approx(curves[0].mean(axis=0))
    assert [by_class[name].ap for name in CLASSES[:3]] == pytest.approx(curves.mean(axis=(0, 1)))
    assert np.isnan(by_class["never true"].ap)
    rows = [row for row in run.evalImgs if row]
    hits = sum((row["dtMatches"][0] > 0).sum() for row in rows)
    precision, recall = (hits / sum(len(row[key]) for row in rows) for key in ("dtIds", "gtIds"))
    total = overall(by_class)
    assert (total.ap50, total.ap) == pytest.approx((curves[0].mean(), curves.mean()))
    assert (total.precision, total.recall) == pytest.approx((precision, recall))
    assert total.f1 == pytest.approx(2 * precision * recall / (precision + recall))


def test_the_threshold_changes_the_counts_and_not_ap():
    boxes = (0, 0, 10, 10), (20, 0, 10, 10)
    truth = [[found_at(box, "a") for box in boxes]]
    found = [[found_at(boxes[0], "a", 0.9), found_at(boxes[1], "a", 0.2)]]
    scores = scores_by_class(found, truth, threshold=0.5)["a"]
    assert (scores.ap, scores.precision, scores.recall) == (1, 1, 0.5)


def test_nothing_to_score():
    total = overall(scores_by_class([[]], [[]]))
    assert np.isnan(total.ap50) and total.f1 == 0
