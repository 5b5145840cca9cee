from dataclasses import replace

import cv2
import numpy as np
import pytest
from shapes import creature, creatures, graph_of, moved

from partgraph.core.shape import align, contents, verify
from partgraph.core.shape.aligned import AlignedRecognizer
from partgraph.core.shape.perturb import beyond_line, delete_subgraphs
from partgraph.core.shape.shortlist import Shortlist, transforms

ALL = np.ones(12, bool)


def first(query, **gallery):
    return AlignedRecognizer(creatures(**gallery)).rank(query, 1, ALL)[0]


def test_a_view_matches_itself_with_one():
    graph = creatures()[3]
    matches = AlignedRecognizer(creatures()).rank(graph, 20, ALL)
    assert sorted(match.view for match in matches) == list(range(12))
    assert [match.score for match in matches] == sorted((m.score for m in matches), reverse=True)
    best = matches[0]
    assert (best.view, best.score, best.scale) == pytest.approx((3, 1, 1), abs=1e-3)
    assert best.pairs.tolist() == [[n, n] for n in range(len(graph))]


def test_only_allowed_views_are_returned():
    recognizer = AlignedRecognizer(creatures())
    matches = recognizer.rank(creatures()[3], 5, np.arange(12) > 9)
    assert {match.view for match in matches} == {10, 11}
    assert recognizer.rank(creatures()[3], 5, ~ALL) == []


@pytest.mark.parametrize("seed", range(6))
def test_rotation_scale_and_correspondences_are_recovered(seed):
    degrees, scale = np.random.default_rng(seed).uniform([-175, 0.6], [175, 2])
    pixels, matrix = moved(creature(seed), degrees, scale)
    query = graph_of(pixels)
    match = first(query)
    assert match.view == seed
    assert match.rotation == pytest.approx(degrees, abs=1.5)
    assert match.scale == pytest.approx(scale, rel=0.04)
    carried = (creatures()[seed].ellipses[match.pairs[:, 1], :2] - 0.5) @ matrix[:, :2].T
    misses = carried + matrix[:, 2] + 0.5 - query.ellipses[match.pairs[:, 0], :2]
    assert len(misses) >= 12 and np.median(np.hypot(*misses.T)) < 1.5 * scale


def on_texture(pixels):
    noise = np.random.default_rng(0).normal(size=(16, 16, 3))
    texture = np.clip(cv2.resize(noise, pixels.shape[:2]) * 14 + (20, 50, 25), 0, 255)
    return np.where(pixels.max(axis=2, keepdims=True) > 45, pixels, texture).astype(np.uint8)


CHANGES = {
    "negative": lambda seed: 255 - creature(seed),
    "on white": lambda seed: np.where(
        creature(seed, side=512).any(axis=2)[..., None], creature(seed, side=512), 255
    ),
    "on a texture": lambda seed: on_texture(creature(seed)),
    "dim": lambda seed: creature(seed) // 3,
    "tiny": lambda seed: creature(seed, side=32),
    "small in a large image": lambda seed: np.pad(
        creature(seed), [(900, 300), (200, 1200), (0, 0)]
    ),
    "another viewpoint": lambda seed: creature(seed, azimuth=12),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_queries_find_their_object(change):
    assert [first(graph_of(CHANGES[change](seed))).view for seed in range(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize("dark", [False, True])
def test_silhouettes(dark):
    for seed in range(6):
        pixels = moved(creature(seed, silhouette=True), 50 * seed, 1.4)[0]
        match = first(graph_of(255 - pixels if dark else pixels), silhouette=True)
        assert match.view == seed and match.score > 0.9


def test_a_silhouette_finds_its_object_among_coloured_views():
    for seed in range(4):
        match = first(graph_of(255 - moved(creature(seed, silhouette=True), 80, 1.4)[0]))
        assert match.view == seed and match.score > 0.9


def test_a_partly_hidden_object_is_found_at_its_true_scale():
    for seed in range(6):
        pixels = moved(creature(seed), 100, 1.2)[0]
        pixels[beyond_line(pixels.any(axis=2), 0.3, np.random.default_rng(seed))] = 0
        match = first(graph_of(pixels))
        assert (match.view, match.scale) == (seed, pytest.approx(1.2, rel=0.1))


def test_parts_alone_shortlist_the_right_view():
    shortlist = Shortlist(creatures())
    for seed in range(6):
        query = graph_of(moved(creature(seed), 130, 1)[0])
        rest = delete_subgraphs(query, 0.5, np.random.default_rng(seed))
        views, fits = shortlist.by_parts(rest, ALL, 1)
        assert views.tolist() == [seed] == [first(rest).view]
        assert np.degrees(np.arctan2(fits[0, 1, 0], fits[0, 0, 0])) == pytest.approx(130, abs=10)


def test_alignment_undoes_a_rough_proposal():
    sketch = contents.sketch(creatures()[2].figure.canvas)
    rough = transforms(np.array([1.1 * np.exp(0.15j)]), np.array([2 - 1.5j]))
    [fit] = align.refine(sketch, sketch[None], rough)
    np.testing.assert_allclose(fit, np.eye(2, 3), atol=0.05)


def test_comparison_agrees_with_a_plain_version():
    def maps(graph):
        layers = np.pad(graph.figure.canvas @ graph.mixing.T, [(1, 1), (1, 1), (0, 0)])
        dy, dx = np.gradient(2 * (layers[..., 1] + verify.OUTLINE * layers[..., 0]))
        slope = (dx + 1j * dy) / (np.hypot(dx, dy) + verify.FULL_EDGE)
        double = slope**2 / (abs(slope) + 1e-6)
        planes = np.dstack([layers, slope.real, slope.imag, abs(slope), double.real, double.imag])
        taps = np.array([0.05, 0.165, 0.285, 0.285, 0.165, 0.05])
        pool = np.array([np.roll(np.pad(taps, (0, 62)), 2 * cell)[2:66] for cell in range(32)])
        cells = pool @ planes[1:-1, 1:-1].transpose(2, 0, 1) @ pool.T
        return np.pad(cells * verify.CHANNEL_WEIGHTS[:, None, None], [(0, 0), (0, 0), (0, 2)])

    def clear_border(graph):
        canvas = np.pad(graph.figure.canvas[5:-5, 5:-5], [(5, 5), (5, 5), (0, 0)])
        return replace(graph, figure=replace(graph.figure, canvas=canvas))

    query, view = map(clear_border, creatures()[:2])
    shares, ours, theirs = verify.regions(query), maps(query), maps(view)
    groups = []
    for group, spring in ((slice(0, 4), 0.25), (slice(4, 9), 1)):

        def energy(cells, group=group):
            return shares @ (cells[group] ** 2).sum(axis=0).ravel()

        total = energy(ours) + energy(theirs) + 0.02 * energy(ours).mean()
        costs = [
            energy(ours - np.roll(theirs, (-dy, -dx), (1, 2))) / total
            + spring * verify.SHIFT_COST * (dx * dx + dy * dy)
            for dx, dy in verify.SHIFTS
        ]
        groups.append(np.cbrt(np.min(costs, axis=0)).mean() ** 3)
    expected = groups[1] * groups[0] / (groups[0] + verify.OTHER_COLOUR)
    [cost], _ = verify.compare(query, [view], transforms(np.ones(1), np.zeros(1)))
    assert cost == pytest.approx(expected, rel=1e-3)


def test_line_drawings():
    def drawing(corners, side):
        angles = np.arange(corners) * 2 * np.pi / corners + side
        points = side * (0.5 + 0.4 * np.column_stack([np.cos(angles), np.sin(angles)]))
        paper = np.full((side, side, 3), 255, np.uint8)
        return graph_of(cv2.polylines(paper, [points.astype(np.int32)], True, (0, 0, 0), 2))

    shapes = (3, 4, 5, 60)
    recognizer = AlignedRecognizer([drawing(corners, 200) for corners in shapes])
    found = [recognizer.rank(drawing(corners, 900), 1, ALL[:4])[0].view for corners in shapes]
    assert found == [0, 1, 2, 3]


@pytest.mark.parametrize("shape", [(2, 2), (1, 900), (900, 9), (40, 40)])
def test_noise_of_any_shape_scores_low(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    matches = AlignedRecognizer(creatures()).rank(graph_of(noise), 1, ALL)
    assert len(matches) == (max(shape) < 900)
    assert all(0 <= match.score < 0.7 for match in matches)
