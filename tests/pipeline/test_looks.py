"""Second looks are cached, with stand-ins for both networks."""

import cards
import pytest
from cards import table

from partgraph.data import weights
from partgraph.data.store import archive
from partgraph.pipeline import clean, mine

TABLES = [table(seed) for seed in range(4)]
QUICK = {"iterations": 1, "mining": {"template_parts": 10, "max_parts": 12}}


@pytest.fixture
def passes(monkeypatch):
    """The shape of the pixels in each pass through the network."""
    seen = []

    def network(pixels):
        seen.append(pixels.shape)
        return cards.colour_network(pixels)

    with cards.stand_in_networks(), monkeypatch.context() as patch:
        patch.setattr(weights, "load_network", lambda *_, **__: network)
        yield seen


@pytest.fixture
def images(tmp_path):
    return cards.write(tmp_path / "images", TABLES)


def run(images, out, category="lemon", **settings):
    card = TABLES[0].cards[0]
    mark = card.example("0.png", points=[card.spot], category=category)
    result = mine(images, out, examples=[mark], **QUICK | settings)
    return archive.digest([[(one.box, one.points) for one in each.detections] for each in result])


def looks(out):
    return sorted(out.glob("cache/look/*/*"))


def test_a_look_is_taken_once_and_gives_the_same_points(images, tmp_path, passes):
    uncached = run(images, None, workers=1)
    taken, out = len(passes), tmp_path / "out"
    assert run(images, out, workers=2) == uncached
    assert len(passes) - taken == len(TABLES) + len(looks(out)) < taken
    passes.clear()
    assert run(images, out, category="another name") == uncached
    assert not passes

    looks(out)[0].write_bytes(b"damaged")
    assert run(images, out, category="a third name") == uncached
    assert len(passes) == 1


def test_clean_keeps_looks_until_their_image_is_gone(images, tmp_path, passes):
    run(images, out := tmp_path / "out")
    before = looks(out)
    clean(out)
    assert looks(out) == before
    (images / "3.png").unlink()
    run(images, out)
    clean(out)
    assert len({one.parent for one in looks(out)}) == len({one.parent for one in before}) - 1 == 3
