import numpy as np
import pytest

from partgraph.core.evaluation import mining as metrics


def test_iou_and_corloc():
    boxes = [(0, 0, 10, 10), (5, 0, 10, 10), (20, 20, 5, 5)]
    assert metrics.iou((0, 0, 10, 10), boxes) == pytest.approx([1, 1 / 3, 0])
    assert metrics.localised((0, 0, 10, 5), boxes)
    assert not metrics.localised((0, 0, 10, 4.9), boxes)
    assert not metrics.localised((0, 0, 10, 10), [])


def test_pck_uses_the_longer_side_and_skips_unknown_points():
    true = np.array([[0, 0], [100, 0], [50, 20], [np.nan, np.nan]])
    points = np.array([[9.9, 0], [100, 10.1], [np.nan, np.nan], [0, 0]])
    assert metrics.pck(points, true) == pytest.approx(1 / 3)


def test_span_counts_only_area_inside_the_box():
    assert metrics.span(np.array([[-10, 0], [5, 10]]), (0, 0, 10, 10)) == pytest.approx(0.5)


def test_on_object_needs_both_box_and_mask():
    mask = np.zeros((10, 20), bool)
    mask[:5] = True
    points = np.array([[2.0, 2], [2, 7], [15, 2]])
    assert metrics.on_object(points, [(0, 0, 10, 10)], mask).tolist() == [[True, False, False]]


def test_parts_correspond_under_an_affine_motion():
    rng = np.random.default_rng(0)
    landmarks, layout = rng.uniform(0, 100, (8, 2)), rng.uniform(0, 100, (4, 2))
    motion = np.array([[0.9, 0.5], [-0.4, 1.2]])
    points = layout @ motion + 30
    points[2] += 25
    right = metrics.corresponds(points, layout, landmarks, landmarks @ motion + 30)
    assert right.tolist() == [True, True, False, True]


def test_ratios():
    assert metrics.energy_ratio([1, 3], [4, 4, np.inf]) == 0.5
    assert np.isnan(metrics.energy_ratio([1], []))
    assert metrics.precision_recall([1, 1, 0, 0, 0], [1, 0, 1, 1, 1]) == (0.5, 0.25)


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_agrees_with_pycocotools(seed):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    rng = np.random.default_rng(seed)
    truth = [rng.uniform(20, 80, (rng.integers(0, 4), 4)).tolist() for _ in range(12)]
    found = [
        [((box + rng.normal(0, 5, 4)).tolist(), rng.random()) for box in [*boxes, *truth[0]] * 2]
        for boxes in truth
    ]
    flat = [(image, box) for image, boxes in enumerate(truth) for box in boxes]
    dataset = coco.COCO()
    dataset.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(12)],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": n, "image_id": image, "category_id": 1, "bbox": box, "area": 1, "iscrowd": 0}
            for n, (image, box) in enumerate(flat, 1)
        ],
    }
    dataset.createIndex()
    results = [
        {"image_id": image, "category_id": 1, "bbox": box, "score": score}
        for image, detections in enumerate(found)
        for box, score in detections
    ]
    evaluation = cocoeval.COCOeval(dataset, dataset.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert metrics.average_precision(found, truth) == pytest.approx(evaluation.stats[1])
