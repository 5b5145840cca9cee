from dataclasses import replace

import cv2
import numpy as np
import pytest
from shapes import clutter, creature, creatures, graph_of, laid

from partgraph.core.picture import Picture
from partgraph.core.shape import colours, regions
from partgraph.core.shape.aligned import AlignedRecognizer
from partgraph.core.shape.calibration import Calibration, calibrate
from partgraph.core.shape.flow import residual
from partgraph.core.shape.graph import EVEN_BANDS
from partgraph.core.shape.locate import locate

ALL = np.ones(12, bool)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("on_mat", [True, False])
def test_the_object_is_found_where_it_was_laid(seed, on_mat):
    gallery = AlignedRecognizer(creatures())
    background = np.full((200, 200, 3), (150, 90, 40), np.uint8) if on_mat else clutter(200, 200)
    scene, matrix = laid(creature(seed), background, 70, 0.8, (85, 110), on_mat)
    found = locate(gallery, Picture.of(scene), EVEN_BANDS, ALL)
    [match] = gallery.rank(found, 1, ALL)
    assert (match.view, match.rotation) == (seed, pytest.approx(70, abs=5))
    assert match.score > gallery.rank(graph_of(scene), 1, ALL)[0].score or not on_mat
    centre = matrix @ [*creatures()[seed].figure.frame[:2], 1]
    assert found.figure.frame[:2] == pytest.approx(centre, abs=1 if on_mat else 5)


def test_no_region_replaces_a_better_figure_or_comes_from_a_plain_image():
    gallery = AlignedRecognizer(creatures())
    rival = creatures()[0].figure, 1.0
    assert locate(gallery, Picture.of(creature(0)), EVEN_BANDS, ALL, rival) is None
    assert locate(gallery, Picture.of(np.zeros((9, 30, 3), np.uint8)), EVEN_BANDS, ALL) is None


@pytest.mark.parametrize("rule", regions.RULES)
def test_grouping_agrees_with_a_plain_version(rule):
    pixels = clutter(40, 50)
    pieces = regions.Superpixels.of(pixels)
    histograms = np.random.default_rng(0).dirichlet(np.ones(5), len(pieces.areas))
    histograms = (histograms * pieces.areas[:, None]).astype(np.float32)

    def likeness(a, b):
        if not (length := pieces.lengths[a][:, b].sum()):
            return -np.inf
        areas = [pieces.areas[one].sum() for one in (a, b)]
        shared = np.minimum(histograms[a].sum(0) / areas[0], histograms[b].sum(0) / areas[1]).sum()
        size = np.sqrt(sum(areas) / pieces.labels.size)
        wrapped = length / pieces.outlines(np.array([a, b]))[0].min()
        return np.dot(rule, [-pieces.strengths[a][:, b].sum() / length, shared, -size, wrapped])

    groups = list(np.eye(len(histograms), dtype=bool))
    assert len(groups) > 8
    for region in regions.grouped(pieces, histograms, rule):
        pairs = [(a, b) for n, a in enumerate(groups) for b in groups[:n]]
        np.testing.assert_array_equal(
            region, np.logical_or(*max(pairs, key=lambda p: likeness(*p)))
        )
        groups = [one for one in groups if not (one & region).any()] + [region]


def test_colour_distances_are_hellinger_s():
    canvases = [graph.figure.canvas for graph in creatures()]
    shares = np.array([one / one.sum() for one in map(colours.histogram, canvases)])
    expected = ((shares[1:] ** 0.5 - shares[0] ** 0.5) ** 2).sum(axis=1) / 2
    found = colours.Palettes(canvases[1:]).distances_from(canvases[0])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_flow_explains_a_bend_but_not_a_missing_detail():
    view = creatures()[0]
    y, x = np.mgrid[:64, :64].astype(np.float32)
    bent = cv2.remap(view.figure.canvas, x + 2 * np.sin(y / 12), y, cv2.INTER_LINEAR)
    marked = view.figure.canvas.copy()
    marked[26:36, 26:36, :3] //= 4
    plain = [np.abs(one.astype(int) - view.figure.canvas).sum() for one in (bent, marked)]
    left = [
        residual(replace(view, figure=replace(view.figure, canvas=one)), view, np.eye(2, 3))
        for one in (bent, marked)
    ]
    assert plain[0] > 2 * plain[1] and left[0] < left[1]


def test_the_threshold_lies_between_own_and_other_objects():
    graphs = [*creatures()[:3], *(graph_of(creature(seed, 8)) for seed in range(3))]
    recognizer = AlignedRecognizer(graphs)
    scores = calibrate(recognizer, graphs, list("abcabc"))
    assert scores.impostor < scores.threshold < scores.genuine
    best = [recognizer.rank(graph_of(creature(n, 4)), 1, ALL[:6])[0].score for n in range(6)]
    assert [score >= scores.threshold for score in best] == [True] * 3 + [False] * 3
    assert calibrate(recognizer, graphs, list("abcdef")).genuine is None
    assert calibrate(recognizer, graphs, list("aaaaaa")).impostor is None


def test_thresholds_of_small_galleries():
    pairs = (None, 0.7), (0.9, None), (None, None)
    assert [Calibration(*pair).threshold for pair in pairs] == pytest.approx([0.7, 0.8, 0])
