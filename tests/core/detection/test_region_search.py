"""Mining where nodes tile the image, with a stand-in network whose right answers are known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from synthetic import colour_network, detect, flag_box, flag_scene, mine

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE
from partgraph.core.detection import zoom
from partgraph.core.errors import InputError
from partgraph.core.features import patches
from partgraph.core.mining import Mining
from partgraph.core.picture import Picture
from partgraph.core.scene import Scene
from partgraph.core.transforms import Pose
from partgraph.data.store.models import load_model

MARKS = np.array([[0.15, 0.2], [0.85, 0.3], [0.5, 0.8], [np.nan, np.nan]])
SETTINGS = Mining(iterations=3)
SCENES = [flag_scene(seed, [flag_box(seed)] if seed % 2 == 0 else []) for seed in range(16)]


def points_in(box):
    return box[:2] + MARKS * box[2:]


def example(seed):
    return Annotation(str(seed), flag_box(seed), points_in(flag_box(seed)))


def kept(model, scene):
    return [found for found in detect(model, scene) if found.score >= 0.5]


@pytest.fixture(scope="module")
def model():
    return mine(SCENES, [example(0)], SETTINGS)


@pytest.mark.parametrize("seed", range(20, 24))
def test_boxes_and_points_finer_than_a_tile_carry_to_new_images(model, seed):
    [found] = kept(model, flag_scene(seed, [flag_box(seed)]))
    assert boxes.overlap(found.box, flag_box(seed)) > 0.8
    assert np.abs(found.points[:3, :2] - points_in(flag_box(seed))[:3]).mean() < 14 / 3
    assert found.points[:, 2].tolist() == [VISIBLE] * 3 + [UNLABELLED]


def test_half_the_folder_may_lack_the_object(model):
    assert [len(kept(model, scene)) for scene in SCENES] == [1, 0] * 8
    assert all(detect(model, scene) for scene in SCENES)


def test_a_blank_image_has_no_detection(model):
    blank = Picture.of(np.full((90, 120, 3), 200, np.uint8))
    assert detect(model, Scene(patches.extract(blank, colour_network))) == []


def test_several_instances_and_a_small_one_are_found(model):
    flags = [(10, 10, 170, 136), (250, 180, 170, 136), (340, 40, 50, 40)]
    found = kept(model, flag_scene(30, flags))
    assert len(found) == 3
    assert all(max(boxes.overlap(each.box, flag) for each in found) > 0.7 for flag in flags)


def test_a_mirrored_object_keeps_its_points(model):
    box = flag_box(31)
    [found] = kept(model, flag_scene(31, [box], mirrored=True))
    assert found.mirrored
    assert found.points[0, :2] == pytest.approx(box[:2] + np.array([0.85, 0.2]) * box[2:], abs=10)


def test_a_turned_object_keeps_its_points(model):
    picture = Picture.of(np.rot90(flag_scene(32, [flag_box(32)]).picture().pixels).copy())
    scene = Scene(patches.extract(picture, colour_network), lambda: picture, colour_network)
    x, y = points_in(flag_box(32))[:3].T
    assert kept(model, scene)[0].points[:3, :2] == pytest.approx(np.c_[y, 448 - x], abs=12)


def test_a_point_cut_off_by_the_frame_is_hidden(model):
    picture = Picture.of(flag_scene(33, [(200, 80, 200, 160)]).picture().pixels[:, :336])
    found = detect(model, Scene(patches.extract(picture, colour_network)))[0]
    assert found.points[:3, 2].tolist() == [VISIBLE, HIDDEN, VISIBLE]


def test_a_fragment_grows_over_the_object_and_not_beyond():
    box = flag_box(0)
    grown = mine(SCENES, [Annotation("0", boxes.scaled(box, 0.5))], Mining())
    assert boxes.contains(box, grown.layout).all()
    assert boxes.area(boxes.extent(grown.layout)) > 1.5 * boxes.area(boxes.scaled(box, 0.5))


def test_with_no_example_it_chooses_the_common_object():
    [chosen] = mine(SCENES, [], replace(SETTINGS, iterations=0)).examples
    assert int(chosen.image) % 2 == 0
    assert boxes.overlap(chosen.box, flag_box(int(chosen.image))) > 0.6


def test_examples_past_the_first_few_teach_without_adding_patterns():
    model = mine(SCENES, [example(seed) for seed in range(0, 16, 2)], Mining(iterations=1))
    assert (len(model.prototypes), len(model.examples)) == (6, 8)
    [found] = kept(model, flag_scene(40, [flag_box(40)]))
    assert len(found.parts) == model.part_count
    assert boxes.overlap(found.box, flag_box(40)) > 0.8


def test_negatives_raise_the_bar_above_what_resembles_the_object(model):
    halves = [flag_scene(seed, [flag_box(seed)], mirrored=True) for seed in range(50, 54)]
    plain = replace(SETTINGS, mirror=False, rotate=False)
    wary = mine(SCENES, [example(0)], plain, negatives=halves)
    assert wary.calibration[0] > mine(SCENES, [example(0)], plain).calibration[0]
    assert not kept(wary, flag_scene(55, [flag_box(55)], mirrored=True))
    assert kept(wary, SCENES[2])


@pytest.mark.parametrize(
    ("marks", "cause"),
    [({"box": (500, 10, 20, 20)}, "outside"), ({"points": np.ones((1, 2))}, "three or more")],
)
def test_unusable_marks_are_refused(marks, cause):
    with pytest.raises(InputError, match=cause):
        mine(SCENES, [Annotation("0", **marks)], SETTINGS)


def test_a_second_look_samples_where_its_frame_says():
    scene = flag_scene(0, [(0, 0, 448, 336)])
    graph, frame = zoom.look(scene, (200, -60, 80, 80), Pose(degrees=40).transform, 256)
    x, y = frame @ [*graph.points[100], 1]
    token = colour_network(np.tile(scene.picture().pixels[int(y), int(x)], (14, 14, 1)))[0].ravel()
    assert (graph.attributes() @ token).argmax() == 100


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(2, 640), (640, 3), (1, 2), (9, 9)])
def test_slivers_and_specks_give_finite_results(model, shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), dtype=np.uint8)
    pixels[..., 0] = 230
    picture = Picture.of(pixels)
    scene = Scene(patches.extract(picture, colour_network), lambda: picture, colour_network)
    found = detect(model, scene)
    assert found
    assert all(np.isfinite([*one.box, one.score, *one.points.ravel()]).all() for one in found)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("box", [(0, 0, 448, 336), (200, 150, 3, 3), (0, 100, 448, 4)])
def test_any_box_in_the_image_can_be_mined_even_beside_a_blank(box):
    blank = Picture.of(np.zeros((50, 50, 3), np.uint8))
    scenes = [*SCENES[:3], Scene(patches.extract(blank, colour_network))]
    found = detect(mine(scenes, [Annotation("0", box)], Mining(iterations=2)), scenes[0])
    assert found
    assert all(np.isfinite([*one.box, one.score]).all() for one in found)


def test_a_stored_model_of_format_1_still_detects():
    [stored] = load_model(Path(__file__).parents[2] / "fixtures" / "model-1-tiles.zarr").classes
    [found] = kept(stored, flag_scene(60, [(250, 40, 160, 128)]))
    assert boxes.overlap(found.box, (250, 40, 160, 128)) > 0.7
    assert found.points[0, :2] == pytest.approx([290, 100], abs=10)
