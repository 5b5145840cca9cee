"""The check of a found box for its class's parts."""

import cards
import numpy as np
import pytest

from partgraph.core.detection import crops, verification
from partgraph.core.model import ClassModel, Prototype
from partgraph.core.pattern import Pattern
from partgraph.core.tiles import TileSums
from partgraph.core.tuning import CandidateSettings

LEMON, OTHER, PLUM = (
    cards.Card(name, (x, 100, 100, 100))
    for name, x in (("lemon", 20), ("lemon", 170), ("plum", 320))
)
TILES = TileSums(cards.Table(0, (LEMON, OTHER, PLUM)).scene.graph)


def verified(score, card):
    graph = crops.crop(TILES, LEMON.box, 64).graph
    nodes = np.flatnonzero(graph.geometry[3])
    pattern = Pattern.of(graph, nodes, 1.0, 1.0)
    prototype = Prototype(pattern, LEMON.mark(0), nodes, graph.points[nodes], 1.0, LEMON.box)
    cropped = crops.crop(TILES, card.box, 64)
    return verification.verified(score, ClassModel((prototype,)), cropped, CandidateSettings())


@pytest.mark.parametrize("score", [0.3, 0.9])
def test_a_box_with_the_parts_keeps_its_score_and_one_without_loses_its_label(score):
    assert verified(score, OTHER) == pytest.approx(score)
    assert 0 < verified(score, PLUM) < 0.25
