import cards
import numpy as np
import pytest
from synthetic import colour_network

from partgraph.core import boxes, transforms
from partgraph.core.candidates import describe
from partgraph.core.detection import crops
from partgraph.core.features import patches
from partgraph.core.picture import Picture
from partgraph.core.tiles import TileSums
from partgraph.core.tuning import CandidateSettings

TABLE = cards.table(0)
TILES = TileSums(TABLE.scene.graph)


def test_a_crop_s_tiles_show_what_lies_at_their_places_in_the_image():
    down, right = np.mgrid[:336, :448]
    pixels = np.dstack([0 * down, right // 2, down // 2]).astype(np.uint8)
    tiles = TileSums(patches.extract(Picture(pixels, (896, 672)), colour_network))
    box = 300, 200, 400, 160
    crop = crops.crop(tiles, box, 100)
    places = transforms.apply(crop.frame, crop.graph.points)
    assert 80 <= len(crop.graph) <= 120
    colours = np.column_stack([np.zeros(len(places)), places / 4])
    [tokens], _ = colour_network(colours[None].repeat(14, axis=0).repeat(14, axis=1))
    likeness = crop.graph.attributes() @ (tokens / np.linalg.norm(tokens, axis=1)[:, None]).T
    assert likeness.argmax(axis=1).tolist() == list(range(len(places)))
    inside = crop.graph.geometry[3] > 0
    assert inside[boxes.contains(box, places)].all() and not inside.all()


@pytest.mark.parametrize(
    "box", [(-20, -20, 90, 90), (0, 0, 448, 336), (5, 100, 430, 2), (200, 200, 1, 1)]
)
def test_a_crop_of_any_box_lies_in_the_image_and_has_room_for_parts(box):
    crop = crops.crop(TILES, box, crops.TILES[0])
    places = transforms.apply(crop.frame, crop.graph.points)
    assert boxes.contains((0, 0, *cards.SIZE), places).all() and crop.graph.geometry[3].any()
    assert np.linalg.norm(crop.graph.attributes(), axis=1) == pytest.approx(1, abs=1e-4)
    assert np.isfinite(crop.graph.geometry).all()


def test_a_mark_goes_into_its_crop_and_comes_back():
    card = TABLE.cards[0]
    mark = card.mark(0, points=np.array([card.spot, [np.nan, np.nan]]))
    crop = crops.crop(TILES, card.box, crops.tile_count(TILES, mark))
    inner = crops.moved_mark(mark, transforms.invert(crop.frame))
    assert (inner.points[0] - inner.box[:2]) / inner.box[2:] == pytest.approx(cards.SPOT)
    assert boxes.clipped(inner.box, crop.graph.size) == pytest.approx(inner.box)
    back = crops.moved_mark(inner, crop.frame)
    assert back.box == pytest.approx(card.box)
    np.testing.assert_allclose(back.points, mark.points)


def test_the_likeliest_candidates_lie_on_the_objects():
    found = describe(TABLE.scene.proposals, TILES, CandidateSettings())
    assert len(found) == len(TABLE.scene.proposals.boxes) and (np.diff(found.objectness) <= 0).all()
    planted = np.array([card.box for card in TABLE.cards])
    assert boxes.overlaps(found.boxes[:10], planted).max(axis=1).min() > 0.8
