import cards

from partgraph.core.detection.crops import crop
from partgraph.core.detection.viewpoints import other_viewpoints
from partgraph.core.tiles import TileSums

MARKED, TURNED, RARE, STRANGER = ("lemon", 215), ("lemon", 240), ("lemon", 190), ("plum", 215)


def crops_of(*looks):
    tables = [cards.table(seed, [name], red) for seed, (name, red) in enumerate(looks)]
    return [crop(TileSums(one.scene.graph), one.cards[0].box, 49) for one in tables]


def test_a_common_look_that_no_mark_has_starts_a_pattern_but_a_rare_one_does_not():
    looks = [MARKED] * 5 + [TURNED] * 6 + [RARE]
    assert [looks[k] for k in other_viewpoints(crops_of(*looks), 1)] == [TURNED]
    assert other_viewpoints(crops_of(TURNED, *looks), 2) == []


def test_a_stranger_starts_no_pattern_however_common():
    assert other_viewpoints(crops_of(*[MARKED] * 5, *[STRANGER] * 6), 1) == []
