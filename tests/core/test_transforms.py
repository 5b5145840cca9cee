import numpy as np
import pytest

from partgraph.core import transforms
from partgraph.core.transforms import Pose


@pytest.mark.parametrize("seed", range(8))
def test_a_transform_is_recovered_among_outliers(seed):
    rng = np.random.default_rng(seed)
    truth = Pose(degrees=rng.uniform(-180, 180)).transform * rng.uniform(0.3, 3)
    truth[:, 2] = rng.uniform(-200, 200, 2)
    source = rng.uniform(0, 100, (30, 2))
    target = transforms.apply(truth, source)
    target[:9] = rng.uniform(-900, 900, (9, 2))
    transform, trust = transforms.fit(source, target)
    assert transforms.apply(transform, source[9:]) == pytest.approx(target[9:], abs=2)
    assert trust[9:].min() > 0.9 > 0.2 > np.median(trust[:9])


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_few_or_coincident_points_give_a_finite_transform(count):
    transform, trust = transforms.fit(np.ones((count, 2)), np.full((count, 2), 7.0))
    assert np.isfinite(transform).all() and np.isfinite(trust).all()
    assert not count or transforms.apply(transform, np.ones(2)) == pytest.approx([7, 7])


def test_a_quarter_turn_swaps_the_sides_of_a_box():
    assert transforms.carry_box(Pose(degrees=90).transform, (0, 0, 40, 10)) == pytest.approx(
        (-10, 0, 10, 40), abs=1e-9
    )


def test_a_box_follows_the_extent_of_scrambled_parts():
    source = np.mgrid[0:50:10, 0:50:10].reshape(2, -1).T.astype(float)
    target = np.random.default_rng(0).permutation(source) * (2, 1) + 100
    assert transforms.stretch_box((0, 0, 40, 40), source, target) == pytest.approx(
        (100, 100, 80, 40), abs=1
    )


def test_spread_takes_the_far_ends_first():
    line = np.column_stack([np.arange(11.0), np.zeros(11)])
    assert transforms.spread(line, np.ones(11), 3).tolist() == [0, 10, 5]


def plain_stretch(box, source, target):
    distances = np.linalg.norm(target - np.median(target, axis=0), axis=1)
    near = distances <= 2.5 * np.median(distances)
    before, after = (np.quantile(one[near], [0.08, 0.92], axis=0) for one in (source, target))
    slack = [0.05 * np.sqrt(one.var(axis=0).sum()) for one in (source, target)]
    scale = (after[1] - after[0] + slack[1]) / (before[1] - before[0] + slack[0])
    return *(after.mean(axis=0) + (box[:2] - before.mean(axis=0)) * scale), *(box[2:] * scale)


@pytest.mark.parametrize("count", [6, 7, 48])
def test_the_stretched_box_equals_the_plain_one(count):
    source, target = 40 * np.random.default_rng(count).standard_t(2, (2, count, 2))
    box = (-20, 5, 70, 30)
    expected = plain_stretch(box, source, target)
    assert transforms.stretch_box(box, source, target) == pytest.approx(expected)


@pytest.mark.parametrize("linear", [[[2, 1], [-3, 0.5]], [[1, 2], [2, 4]], [[0, 0], [0, 0]]])
def test_the_inverse_is_the_pseudoinverse(linear):
    back = np.linalg.pinv(linear)
    expected = np.column_stack([back, -back @ (7, -4)])
    assert transforms.invert(np.column_stack([linear, (7.0, -4)])) == pytest.approx(expected)
