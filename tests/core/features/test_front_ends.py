"""The contract and the geometry of the sift, edges and edges3d front ends."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skimage import data

from partgraph.core.errors import InputError
from partgraph.core.features import edges, edges3d, pairwise, segments, sift
from partgraph.core.matching import match, squared_distances
from partgraph.core.pattern import Pattern
from partgraph.core.picture import Camera, Picture

CAMERA = Camera(600, 600, 319.5, 239.5)
CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) * (
    0.15,
    0.1,
    0.07,
)
FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
every_front_end = pytest.mark.parametrize("module", [sift, edges, edges3d])


def on_a_wall(pixels):
    height, width = pixels.shape[:2]
    return Picture(pixels, (width, height), np.ones((height, width), np.float32), CAMERA)


def render_box(angles, position):
    """A cuboid before a wall at 3 m, and its corners in the camera's frame."""
    corners = Rotation.from_euler("yxz", angles, degrees=True).apply(CORNERS) + position
    pixels, depth = np.full((480, 640, 3), 20, np.uint8), np.full((480, 640), 3, np.float32)
    rows, columns = np.indices(depth.shape)
    rays = np.dstack([(columns - 319.5) / 600, (rows - 239.5) / 600, np.ones(depth.shape)])
    for shade, face in enumerate(corners[np.array(FACES)]):
        normal = face.mean(0) - position
        if normal @ face[0] < 0:
            outline = np.rint(16 * (face[:, :2] / face[:, 2:] * 600 + (319.5, 239.5)))
            inside = (
                cv2.fillConvexPoly(np.zeros((480, 640), np.uint8), np.int32(outline), 1, 8, 4) > 0
            )
            pixels[inside] = 90 + 30 * shade
            depth[inside] = normal @ face[0] / (rays[inside] @ normal)
    return Picture(pixels, (640, 480), depth, CAMERA), corners


@every_front_end
@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (200, 300)])
def test_blank_and_tiny_pictures_have_no_nodes(module, shape):
    graph = module.extract(on_a_wall(np.full((*shape, 3), 128, np.uint8)))
    assert len(graph) == 0
    assert graph.unary.shape == (0, len(module.SCHEMA.unary_weights))


@every_front_end
def test_the_pairwise_penalty_is_finite_and_symmetric(module):
    graph = module.extract(on_a_wall(data.astronaut()))
    assert 100 < len(graph) <= module.MAX_NODES
    one, other = pairwise(graph, np.arange(40)), pairwise(graph, np.arange(40, 80))
    for schema in graph.schema, graph.schema.with_weights(module.PUBLISHED.weights):
        penalty = np.square(one - other) @ schema.pairwise_weights
        assert np.isfinite(penalty).all()
        assert penalty == pytest.approx(penalty.T, abs=1e-3)


@pytest.mark.parametrize("module", [sift, edges])
def test_a_shifted_and_shrunk_copy_is_found_in_original_pixels(module):
    photo = data.astronaut()
    canvas = cv2.resize(data.coffee(), (560, 512))
    canvas[60:444, 150:534] = cv2.resize(photo, (384, 384), interpolation=cv2.INTER_AREA)
    source, target = (
        module.extract(Picture.of(photo)),
        module.extract(Picture(canvas, (1120, 1024))),
    )
    nodes = np.flatnonzero((np.abs(source.points - 256) < 180).all(1))[:20]
    found = match(Pattern.of(source, nodes, 1e3, 1e3), target)
    errors = target.points[found.assignment] - 2 * (0.75 * source.points[nodes] + (150, 60))
    assert np.median(np.linalg.norm(errors, axis=1)) < 6


def test_the_vectorised_logarithm():
    values = np.geomspace(1e-4, 1e9, 500, dtype=np.float32)
    assert [sift._log(value) for value in values] == pytest.approx(np.log(values), abs=1e-5)


def test_reading_a_segment_backwards_only_swaps_its_terminals():
    grey = data.camera()
    ends = segments.find_segments(grey, 50)
    forward, backward = (segments.terminal_histograms(grey, e) for e in (ends, ends[:, ::-1]))
    assert np.abs(forward - backward).max() > 0.1
    assert backward[:, segments.HOG_SWAP] == pytest.approx(forward, abs=1e-3)
    rest = ((0, 0), (0, len(edges.SCHEMA.swap) - segments.HOG_WIDTH))
    distances = squared_distances(edges.SCHEMA, np.pad(forward, rest), np.pad(backward, rest))
    assert distances.diagonal() == pytest.approx(0, abs=1e-3)


def test_3d_attributes_do_not_change_with_the_viewpoint():
    # The nine edges of the three faces that all these views show.
    shown = [(0, 2), (2, 6), (6, 4), (4, 0), (4, 5), (5, 7), (7, 6), (0, 1), (1, 5)]
    views = [
        ((35, 30, 0), (0, 0, 0.9)),
        ((55, 35, 70), (0.1, 0, 1.1)),
        ((45, 35, -130), (0, 0, 0.8)),
    ]
    seen = []
    for angles, position in views:
        picture, corners = render_box(angles, position)
        graph = edges3d.extract(picture)
        middles = corners[np.array(shown)].mean(1)
        offsets = np.linalg.norm(middles[:, None] - graph.geometry[2:5].T, axis=2)
        assert offsets.min(1).max() < 0.015  # on the box, never on the wall behind it
        nodes = offsets.argmin(1)
        true_lengths = np.linalg.norm(np.subtract(*corners[np.array(shown).T]), axis=1)
        lengths = np.exp(graph.attributes(nodes)[:, segments.HOG_WIDTH])
        assert lengths == pytest.approx(true_lengths, abs=0.015)
        seen.append(pairwise(graph, nodes))
    for other in seen[1:]:
        assert other[..., 2] == pytest.approx(seen[0][..., 2], abs=0.012)
        assert other[..., :6] == pytest.approx(seen[0][..., :6], abs=0.09)


def test_holes_are_bridged_and_segments_without_depth_are_dropped():
    depth = np.full((100, 200), 2, np.float32)
    depth[50:] = 1
    depth[:, 40:60] = depth[:, 150:] = np.nan
    ends = np.array([[(10, 49), (110, 49)], [(160, 20), (190, 20)]], float)
    lifted = edges3d.lift(ends, depth, Camera(100, 100, 9.5, 48.5), reach=3)
    assert lifted[0] == pytest.approx(np.array([(0, 0, 1), (1, 0, 1)]))
    assert np.isnan(lifted[1]).all()


def test_edges3d_asks_for_depth():
    with pytest.raises(InputError, match="--depth"):
        edges3d.extract(Picture.of(data.astronaut()))


def test_sift_matches_dark_on_light_to_light_on_dark():
    source, target = (sift.extract(Picture.of(p)) for p in (data.astronaut(), ~data.astronaut()))
    found = match(Pattern.of(source, np.arange(15), 1e3, 1e3), target)
    assert target.points[found.assignment] == pytest.approx(source.points[:15], abs=1)
