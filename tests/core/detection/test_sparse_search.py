import numpy as np
import planted
import pytest
from synthetic import detect, mine

from partgraph.core.annotation import Annotation
from partgraph.core.features import sift
from partgraph.core.mining import Mining
from partgraph.core.picture import Picture
from partgraph.core.scene import Scene

SETTINGS = Mining(iterations=1, max_parts=14, template_parts=10)
MARKS = [Annotation("0", planted.box(0))]


def scene_of(pixels):
    return Scene(sift.extract(Picture.of(np.ascontiguousarray(pixels, np.uint8))))


@pytest.mark.parametrize("moving", [False, True])
def test_frames_teach_only_if_the_match_moves_against_the_background(moving):
    x, y, width, height = planted.box(0)
    card, frames = planted.scene(0)[y : y + height, x : x + width], []
    for number in 0, 3, 5, 8:
        pixels = planted.scene(0, card=False)
        left, top, *_ = planted.box(number * moving)
        pixels[top : top + height, left : left + width] = card
        frames.append(scene_of(pixels))
    [step] = mine(frames, MARKS, SETTINGS).history
    assert step.images == (4 if moving else 1)


def test_a_further_instance_under_the_threshold_is_a_candidate():
    model = mine([scene_of(planted.scene(k)) for k in range(5)], MARKS, SETTINGS)
    x, y, width, height = planted.box(6)
    covered = planted.scene(6)
    covered[y : y + height, x + width // 2 : x + width] = 128
    first, second, *_ = detect(model, scene_of(np.hstack([covered, planted.scene(7)])))
    assert first.score > 0.5 > second.score
    assert planted.is_card(second.box, 6)
