import cv2
import numpy as np
import pytest

from partgraph.core import keypoints
from partgraph.core.keypoints import Keypoints, agreements
from partgraph.core.picture import Picture

WHOLE = np.array([0, 0, 400, 400])


def printed(seed, degrees=0, scale=1.0):
    blots = np.random.default_rng(seed).integers(0, 2, (16, 16, 1), np.uint8).repeat(3, 2) * 255
    pixels = np.pad(cv2.resize(blots, (160, 160)), ((70, 70), (70, 70), (0, 0)))
    turn = cv2.getRotationMatrix2D((150, 150), degrees, scale)
    return keypoints.extract(Picture.of(cv2.warpAffine(pixels, turn, (300, 300))))


def agreement(first, second):
    second = second.take(second.rows_in(WHOLE))
    return agreements(first, [first.rows_in(WHOLE)], second, np.array([len(second)]))[0, 0]


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (50, 1.3), (180, 0.7)])
def test_a_print_agrees_with_itself_turned_and_scaled_and_with_no_other(degrees, scale):
    assert agreement(printed(0, degrees, scale), printed(0)) > 40
    assert agreement(printed(1, degrees, scale), printed(0)) < 8


def test_the_same_keypoints_in_another_layout_do_not_agree():
    own = printed(0)
    shuffled = Keypoints(np.random.default_rng(0).permutation(own.frames), own.descriptors)
    assert agreement(shuffled, own) < 8


def test_a_blank_image_has_no_keypoints_and_agrees_with_nothing():
    blank = keypoints.extract(Picture.of(np.zeros((40, 60, 3), np.uint8)))
    assert len(blank) == 0
    assert agreement(blank, printed(0)) == agreement(printed(0), blank) == 0


def plain_agreement(first, second):
    cosines = first.descriptors.astype(float) @ second.descriptors.T / keypoints.LENGTH**2
    pairs = {}
    for row in sorted(range(len(first)), key=lambda row: -cosines[row].max()):
        if cosines[row].max() > keypoints.MIN_COSINE:
            pairs.setdefault(cosines[row].argmax(), row)
    ours, theirs = first.frames[list(pairs.values())], second.frames[list(pairs)]
    (places, axes), (goals, turned) = (one.view(np.complex64).T for one in (ours, theirs))
    maps, steps, wanted = turned / axes, places - places[:, None], goals - goals[:, None]
    alike = np.abs(maps - maps[:, None]) < keypoints.MAX_TURN * np.abs(maps)
    fits = alike & (np.abs(wanted - maps * steps) < keypoints.MAX_OFFSET * np.abs(wanted))
    return (fits & fits.T).sum(axis=1).max(initial=0)


def test_overlapping_objects_and_several_references_get_what_each_pair_gets_alone():
    image, references = printed(0, 30), [printed(0), printed(1), printed(0, 90, 0.8)]
    objects = [image.rows_in(np.array(box)) for box in (WHOLE, (60, 60, 120, 150), (0, 0, 5, 5))]
    counts = np.array([len(one) for one in references])
    found = agreements(image, objects, Keypoints.joined(references), counts)
    expected = [[plain_agreement(image.take(rows), one) for one in references] for rows in objects]
    assert found.tolist() == expected
