from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from partgraph.core.duplicates import LENGTH, joined, similar_groups, unit_vectors
from partgraph.core.splitting import NEW, SplitInput, split_images


def distinct(classes, seed=0):
    random, count = np.random.default_rng(seed), len(classes)
    signatures = random.normal(0, 30, (count, LENGTH)).astype(np.int8)
    draws = random.random((count, 2))
    return SplitInput(draws, classes, signatures, np.ones(count, bool), np.full(count, NEW))


def first(images, count):
    return SplitInput(*(value[:count] for value in list(vars(images).values())[:5]), images.video)


def after(images, val):
    return replace(images, earlier=np.append(val, [NEW] * (len(images.draws) - len(val))))


def same_partition(ours, theirs):
    return len({*zip(ours, theirs, strict=True)}) == len({*ours}) == len({*theirs})


@pytest.mark.parametrize("seed", range(5))
def test_joining_is_connected_components(seed):
    ends = np.random.default_rng(seed).integers(0, 200, (2, 170))
    links = np.zeros((200, 200), bool)
    links[ends[0], ends[1]] = True
    assert same_partition(joined(np.arange(200), *ends), connected_components(links, False)[1])


def test_trees_find_the_groups_that_all_pairs_give():
    random = np.random.default_rng(0)
    centres = random.normal(0, 30, (600, LENGTH))[[*range(600), *range(300), *[0] * 400]]
    vectors = unit_vectors((centres + random.normal(0, 5, centres.shape)).astype(np.int8))
    count, expected = connected_components(vectors @ vectors.T >= 0.9)
    assert count == 600
    assert same_partition(similar_groups(vectors, 0.9, np.arange(len(vectors))), expected)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("share", [0.1, 0.2, 0.5])
def test_every_class_gets_its_share(seed, share):
    classes = [{0}] * 100 + [{0, 1}] * 20 + [{2}] * 10 + [{3}] * 2 + [{4}] + [set()] * 30
    val, cut = split_images(distinct(classes, seed), share)
    for kind in range(3):
        own = val[[kind in one for one in classes]]
        assert abs(own.sum() - share * len(own)) <= 0.1 * share * len(own) + 0.5
    assert (val[130:132].sum(), val[132], cut) == (1, False, 0)
    assert abs(val[133:].sum() - 30 * share) <= 2


@pytest.mark.parametrize("seed", range(6))
def test_added_images_move_none_with_a_memory_and_few_without(seed):
    images = distinct([{n % 3} for n in range(300)], seed)
    before, _ = split_images(first(images, 240), 0.2)
    assert (split_images(images, 0.2)[0][:240] != before).sum() <= 12
    val, _ = split_images(after(images, before), 0.2)
    assert (val[:240] == before).all() and 54 <= val.sum() <= 66


def test_an_image_that_joins_the_sides_takes_both_to_training():
    images = distinct([{0}] * 31)
    one, other = images.signatures[[0, 10]]
    images.signatures[[10, 30]] = one + 0.7 * other, one + 0.35 * other
    val, _ = split_images(after(images, np.arange(30) >= 10), 0.5)
    assert not val[[0, 10, 30]].any() and val[11:30].all()


def test_a_video_is_cut_once_and_keeps_its_sides_as_it_grows():
    video = replace(distinct([{0}] * 200), video=True)
    before, _ = split_images(first(video, 100), 0.2)
    assert np.flatnonzero(before).tolist() == [*range(80, 100)]
    val, _ = split_images(after(video, before), 0.2)
    assert np.flatnonzero(val).tolist() == [*range(80, 100), *range(180, 200)]


def test_a_class_that_leaves_a_video_early_is_validated():
    val, _ = split_images(replace(distinct([{1}] * 50 + [{0}] * 150), video=True), 0.2)
    assert np.flatnonzero(val).tolist() == [*range(40, 50), *range(170, 200)]


@pytest.mark.parametrize("clips, cuts", [(10, 0), (2, 2)])
def test_clips_in_a_folder_are_cut_only_if_they_are_few(clips, cuts):
    images = distinct([{0}] * (30 * clips))
    for number in (number for number in range(30 * clips) if number % 30):
        images.signatures[number] = [0.85, 0.5] @ images.signatures[number - 1 : number + 1]
    val, cut = split_images(images, 0.2)
    assert cut == cuts == np.diff(val.reshape(clips, 30)).sum()
    assert val.mean() == pytest.approx(0.2, abs=0.02)


def test_a_fixed_camera_is_split_in_time():
    images = distinct([{0}] * 50)
    images.signatures[:] = images.signatures[0]
    val, cut = split_images(images, 0.2)
    assert cut == 1 and np.flatnonzero(val).tolist() == [*range(40, 50)]
