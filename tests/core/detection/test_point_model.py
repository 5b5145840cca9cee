"""Points on a second look, with a stand-in network whose right answers are known."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import synthetic
from synthetic import colour_network, detect, flag_box, flag_scene

from partgraph.core import transforms
from partgraph.core.annotation import Annotation
from partgraph.core.detected import HIDDEN, UNLABELLED, VISIBLE
from partgraph.core.detection import point_looks, point_training
from partgraph.core.detection.point_fitting import with_points
from partgraph.core.evaluation.scene_sets import point_hits
from partgraph.core.features import patches
from partgraph.core.mining import Mining
from partgraph.core.model import Model
from partgraph.core.picture import Picture
from partgraph.core.scene import Scene
from partgraph.core.transforms import Pose
from partgraph.core.tuning import PointSettings
from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, labelled_object
from partgraph.data.store.models import load_model, save_model

SPOTS = np.array([[0.15, 0.2], [0.85, 0.3], [0.5, 0.8], [np.nan, np.nan]])
SCENES = [flag_scene(seed, [flag_box(seed)]) for seed in range(6)]
BOX = (130, 100, 180, 144)
TRUE = (BOX[:2] + SPOTS * BOX[2:])[:3]


def mark(seed, spots=SPOTS):
    box = flag_box(seed)
    return Annotation(str(seed), box, box[:2] + spots * box[2:])


def learned(marks, scenes=SCENES, **settings):
    mined = synthetic.mine(scenes, marks, Mining(iterations=1, template_parts=12, **settings))
    return synthetic.with_point_model(mined, scenes, marks)


def flag_pixels():
    return flag_scene(20, [BOX]).picture().pixels.copy()


def scene_of(pixels):
    picture = Picture.of(pixels)
    return Scene(patches.extract(picture, colour_network), lambda: picture, colour_network)


@pytest.fixture(scope="module")
def model():
    return learned([mark(0)])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 37, 110, 180, 251])
def test_points_follow_any_pose_to_within_half_a_tile(model, mirrored, degrees):
    turn, middle = Pose(mirrored, degrees).transform, np.array([224.0, 168.0])
    turn[:, 2] = middle - transforms.apply(turn, middle)
    found = detect(model, scene_of(cv2.warpAffine(flag_pixels(), turn, (448, 336))))[0]
    assert found.mirrored == mirrored
    assert found.points[:3, :2] == pytest.approx(transforms.apply(turn, TRUE), abs=7)
    assert found.points[:3, 2].tolist() == [VISIBLE] * 3


def test_a_point_that_no_mark_has_is_not_placed(model):
    found = detect(model, SCENES[3])[0]
    assert not found.points[3].any()
    assert found.keypoint_scores[3] == 0
    assert len(found.keypoint_scores) == 4 + model.part_count


def test_a_covered_point_is_hidden_and_scores_low(model):
    pixels = flag_pixels()
    pixels[105:185, 245:320] = 20, 20, 20
    scene = scene_of(pixels)
    found = with_points(model, scene, replace(detect(model, scene)[0], box=BOX))
    assert found.points[:3, 2].tolist() == [VISIBLE, HIDDEN, VISIBLE]
    assert found.keypoint_scores[1] < 0.5 < found.keypoint_scores[[0, 2]].min()


def test_a_point_outside_the_image_is_not_one_to_train_on(model):
    scene = scene_of(flag_pixels()[:, :252])
    found = with_points(model, scene, replace(detect(model, scene)[0], box=BOX))
    assert found.points[:2, 2].tolist() == [VISIBLE, UNLABELLED]
    assert found.keypoint_scores[1] == 0


def test_a_box_on_clutter_has_no_visible_points(model):
    found = with_points(model, flag_scene(21), replace(detect(model, SCENES[1])[0], box=BOX))
    assert not found.points[:, 2].any()


def test_a_mirrored_mark_teaches_the_point_that_only_it_has():
    scenes = [SCENES[0], flag_scene(1, [flag_box(1)], mirrored=True), *SCENES[2:4]]
    spots = np.vstack([SPOTS[:3], [0.3, 0.55]])
    both = learned([mark(0), mark(1, spots * [-1, 1] + [1, 0])], scenes)
    found = detect(both, scene_of(flag_pixels()))[0]
    assert found.points[:, :2] == pytest.approx(BOX[:2] + spots * BOX[2:], abs=7)


def test_without_second_looks_the_patterns_place_points_and_score_them():
    plain = learned([mark(0)], SCENES[:3], zoom=False)
    found = detect(plain, SCENES[3])[0]
    assert plain.point_model is None
    assert found.keypoint_scores[:3].min() > 0.5


def test_a_stored_model_places_the_same_points(model, tmp_path):
    save_model(tmp_path / "model.zarr", Model((model,)))
    [loaded] = load_model(tmp_path / "model.zarr").classes
    assert loaded.point_model
    assert detect(loaded, SCENES[2])[0].points == pytest.approx(detect(model, SCENES[2])[0].points)


def test_a_doubtful_point_keeps_its_position_in_the_file_and_in_pck():
    truth = labelled_object(BOX, np.array([[150.0, 120, VISIBLE], [200, 200, VISIBLE]]))
    points = np.array([[151.0, 121, UNLABELLED], [0, 0, UNLABELLED]])
    found = replace(truth, points=points, source="model", keypoint_scores=np.array([0.4, 0]))
    labels = Labels([LabelledImage("a", (448, 336), (found,))], (Category(point_names=("a", "b")),))
    [entry] = json.loads(write_coco(labels))["annotations"]
    assert entry["keypoints"] == [151, 121, 0, 0, 0, 0]
    assert (entry["keypoint_scores"], entry["num_keypoints"]) == ([0.4, 0], 0)
    assert point_hits([found], [truth]) == [True, False]


@pytest.mark.parametrize("box", [(0, 0, 0, 0), (5, 5, 300, 1), (440, 330, 8, 6)])
def test_a_degenerate_box_has_a_finite_frame(model, box):
    frame = point_looks.frame_of(model.point_model, box, Pose(True, 45))
    assert np.isfinite(frame).all()
    assert np.linalg.det(frame[:, :2]) < 0


def test_a_class_that_looks_the_same_either_way_must_gain_more_to_be_mirrored(model):
    upright = point_looks.Look(np.empty((0, 0)), np.empty((0, 2)), np.eye(2, 3))
    first = replace(model.point_model, settings=PointSettings())
    symmetric, sided = (
        point_training._with_mirror_costs(first, [replace(upright, asymmetry=one)] * 3).settings
        for one in (0.01, 0.3)
    )
    assert min(symmetric.mirror_costs) > 3 * min(sided.mirror_costs)
    assert symmetric.upright_mirror_cost > sided.upright_mirror_cost


def test_a_box_that_moves_by_a_pixel_mostly_gets_the_same_pixels():
    model, seen = learned([mark(0)]).point_model, set()

    def remember(pixels, large, extract):
        seen.add(pixels.tobytes())
        return extract()

    scene = replace(scene_of(flag_pixels()), looks=remember)
    for change in np.random.default_rng(0).uniform(-1, 1, (20, 4)):
        point_looks.upright_look(model, scene, tuple(BOX + change), Pose())
    assert 1 <= len(seen) <= 4
