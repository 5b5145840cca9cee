import cards

from partgraph.core.detection.crops import crop
from partgraph.core.detection.viewpoints import other_viewpoints
from partgraph.core.tiles import TileSums


def crops_of(*looks):
    tables = [cards.table(seed, [look], red=240) for seed, look in enumerate(looks)]
    return [crop(TileSums(one.scene.graph), one.cards[0].box, 49) for one in tables]


def test_a_common_look_that_no_mark_has_starts_a_pattern_but_a_rare_one_does_not():
    looks = ["lemon"] * 5 + ["plum"] * 6 + ["brick"]
    assert [looks[k] for k in other_viewpoints(crops_of(*looks), 1)] == ["plum"]
    assert other_viewpoints(crops_of("plum", *looks), 2) == []
