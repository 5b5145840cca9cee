"""The default path of `mine`, with stand-ins for both networks."""

import json
from dataclasses import replace

import cards
import numpy as np
import planted
import pytest
from cards import Card, Table, pairs, table
from samples import film

from partgraph.core import boxes
from partgraph.core.detected import VISIBLE
from partgraph.core.errors import InputError
from partgraph.data import weights
from partgraph.data.store import archive
from partgraph.pipeline import detect, load_model, mine
from partgraph.pipeline.jobs import publishing

TABLES = [table(seed) for seed in range(5)]
LEMON, PLUM, _ = TABLES[0].cards
BOTH = [LEMON.example(0, points=[LEMON.spot]), PLUM.example(0)]
QUICK = {"iterations": 2, "workers": 1, "mining": {"template_parts": 10, "max_parts": 12}}
BLANK = np.full((90, 120, 3), 128, np.uint8)


@pytest.fixture(scope="module", autouse=True)
def networks():
    with cards.stand_in_networks():
        yield


def run(examples, tables=TABLES, *others, **settings):
    return mine([*(one.pixels for one in tables), *others], examples=examples, **QUICK | settings)


def errors(result, categories=("lemon", "plum"), tables=TABLES):
    """The cards that are missed, and the labels that are wrong."""
    each = [one.errors(pairs(result[k].detections), categories) for k, one in enumerate(tables)]
    return tuple(np.sum(each, axis=0).tolist())


def write(folder, tables=TABLES):
    return cards.write(folder, tables)


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    return run(BOTH, output=tmp_path_factory.mktemp("cards"))


def test_every_object_of_each_class_is_labelled_from_one_mark_a_class(mined):
    assert errors(mined) == (0, 0)
    assert [one.source for one in mined[0].detections] == ["user", "user", "model"]
    assert [one.box for one in mined[0].detections[:2]] == [LEMON.box, PLUM.box]
    assert all(one.settings.candidate_tiles and one.history for one in mined.model.classes)


def test_points_reach_their_places_and_parts_stay_on_their_object(mined):
    for number, one in enumerate(TABLES):
        for found in mined[number].detections:
            card = max(one.cards, key=lambda card: boxes.overlap(card.box, found.box))
            parts = found.parts[found.parts[:, 2] > 0, :2]
            assert len(parts) >= 5 and boxes.contains(boxes.padded(card.box, 14), parts).all()
            assert len(found.points) == (card.category == "lemon")
            for *place, flag in found.points:
                assert flag == VISIBLE and np.linalg.norm(place - card.spot) < 14


def test_the_patterns_lie_on_the_marks_in_the_image_s_coordinates(mined):
    for model, card in zip(mined.model.classes, (LEMON, PLUM), strict=True):
        assert model.examples[0].box == card.box
        assert boxes.contains(boxes.padded(card.box, 7), model.layout).all()
        assert boxes.overlap(boxes.extent(model.layout), card.box) > 0.3


def test_a_saved_model_detects_as_the_one_that_was_mined(mined):
    loaded, unseen = load_model(mined.output / "model.zarr"), table(9, ("plum", "lemon") * 3)
    found = loaded.detect(unseen.pixels, min_score=0).detections
    for one, other in zip(found, mined.model.detect(unseen.pixels, 0).detections, strict=True):
        assert (one.box, one.score, one.category) == (other.box, other.score, other.category)
        assert np.array_equal(one.parts, other.parts)
        np.testing.assert_allclose(one.points, other.points, atol=0.5)
    [image] = detect(mined.output / "model.zarr", [unseen.pixels], workers=1)
    labels = [one.box for one in found if one.score >= 0.5]
    np.testing.assert_allclose([one.box for one in image.detections], labels, atol=0.01)
    assert unseen.errors(pairs(image.detections), ("lemon", "plum")) == (0, 0)


def test_saving_changes_no_bit_of_a_model(mined):
    loaded = load_model(mined.output / "model.zarr")
    assert archive.digest(loaded.model) == archive.digest(mined.model.model)


def test_an_image_without_the_objects_has_only_a_best_guess_and_a_blank_one_has_none(mined):
    for cardless in table(9, ()), table(9, ("chalk", "brick")):
        assert mined.model.detect(cardless.pixels).detections == ()
        assert mined.model.detect(cardless.pixels, min_score=0).detections
    assert mined.model.detect(BLANK, min_score=0).detections == ()


@pytest.mark.parametrize("shape", [(2, 2), (3, 500), (500, 3)])
def test_a_tiny_or_thin_image_gets_a_guess_within_it(mined, shape):
    pixels = np.random.default_rng(0).integers(0, 100, (*shape, 3), np.uint8)
    best = mined.model.detect(pixels, min_score=0).best
    assert boxes.clipped(best.box, shape[::-1]) == pytest.approx(best.box) and 0 <= best.score <= 1


def test_a_new_mark_reuses_the_graphs_and_the_proposals(mined):
    again = run([*BOTH, TABLES[1].cards[1].example(1)], cache=mined.output / "cache")
    computed = [again.stages[name]["computed"] for name in ("extract", "propose", "classify")]
    assert computed == [0, 0, 1] and errors(again) == (0, 0)


def test_the_number_of_workers_changes_no_byte(mined, tmp_path):
    run(BOTH, output=tmp_path, workers=2)
    assert planted.results(tmp_path) == planted.results(mined.output)


def test_points_alone_start_a_class():
    points = LEMON.box[:2] + np.array([[0.2, 0.2], [0.8, 0.3], [0.5, 0.8]]) * LEMON.box[2:]
    result = run([LEMON.example(0, box=None, points=points)])
    assert result.model.model.classifier is None and all(image.best for image in result)
    assert result[0].best.points[:, :2] == pytest.approx(points)
    boxed = run([LEMON.example(0, box=None, points=points), TABLES[1].cards[0].example(1)])
    assert boxed.model.model.classifier and errors(boxed, ("lemon",)) == (0, 0)


def test_with_no_example_it_chooses_a_whole_object_of_the_common_class():
    cut_off = Table(9, (Card("lemon", (0, 0, 200, 120)),))
    kinds = ("lemon", "plum"), ("lemon",), ("chalk", "lemon"), ("lemon",)
    tables = [cut_off, *(table(seed, each) for seed, each in enumerate(kinds))]
    result = run(None, tables, category="lemon")
    [example], number = result.model.classes[0].examples, int(result.example)
    assert number and tables[number].errors([(example.box, "lemon")], ("lemon",)) == (0, 0)
    assert errors(result, ("lemon",), tables)[1] == 0 and all(image.best for image in result)
    assert {one.source for image in result for one in image.detections} == {"model"}


def fragment(card):
    """Its lower right corner, on which the stand-in puts no box."""
    x, y, width, height = card.box
    return x + 0.4 * width, y + 0.4 * height, 0.6 * width, 0.6 * height


def test_a_fragment_falls_back_to_the_search_of_whole_images():
    tables = [Table(k, (Card("lemon", (30 + 50 * k, 20 + 30 * k, 190, 170)),)) for k in range(4)]
    result = run([{"template": 0, "box": fragment(tables[0].cards[0])}], tables)
    assert result.model.model.classifier is None
    for image, one in zip(result, tables, strict=True):
        assert boxes.overlap(image.best.box, fragment(one.cards[0])) > 0.5


def test_a_class_that_no_candidate_fits_searches_whole_images_beside_the_others(tmp_path):
    plums = [Card("plum", (150 + 20 * k, 20 + 30 * k, 190, 170)) for k in range(4)]
    lemons = [Card("lemon", (20, 200 - 50 * k, 90, 90)) for k in range(4)]
    tables = [Table(k, both) for k, both in enumerate(zip(plums, lemons, strict=True))]
    marks = [plums[0].example(0, box=fragment(plums[0])), lemons[0].example(0)]
    run(marks, tables, output=tmp_path)
    model = load_model(tmp_path / "model.zarr")
    assert [bool(one.settings.candidate_tiles) for one in model.classes] == [False, True]
    found = model.detect(tables[3].pixels).detections
    [plum], [lemon] = ([one for one in found if one.category == n] for n in ("plum", "lemon"))
    assert boxes.overlap(plum.box, fragment(plums[3])) > 0.5
    assert boxes.overlap(lemon.box, lemons[3].box) > 0.8


@pytest.mark.parametrize("iterations", [0, 2])
def test_two_images_are_enough(iterations):
    assert errors(run(BOTH, TABLES[:2], iterations=iterations), tables=TABLES[:2]) == (0, 0)


def test_blank_images_get_no_labels_and_cannot_be_the_example():
    result = run(BOTH, TABLES[:2], BLANK)
    assert result[2].detections == () and errors(result, tables=TABLES[:2]) == (0, 0)
    with pytest.raises(InputError, match="holds no features"):
        run([{"template": 2, "box": (9, 9, 50, 50)}], TABLES[:2], BLANK)
    with pytest.raises(InputError, match="no common object"):
        run(None, [], BLANK, BLANK + 9)


def test_a_class_that_is_marked_in_complete_images_only_is_still_mined():
    marks = [card.example(k) for k in range(2) for card in TABLES[k].cards]
    result = run(marks, TABLES[:2], complete=True)
    assert {one.source for image in result for one in image.detections} == {"user"}
    found = result.model.detect(TABLES[4].pixels).detections
    assert TABLES[4].errors(pairs(found), ("lemon", "plum")) == (0, 0)


def test_a_mark_that_overhangs_its_image_comes_out_as_drawn():
    tables = [Table(9, (Card("lemon", (0, 0, 90, 90)),)), *TABLES[1:3]]
    result = run([{"template": 0, "box": (-12, -8, 102, 98), "category": "lemon"}], tables)
    assert result[0].best.box == (-12, -8, 102, 98)
    assert errors(result, ("lemon",), tables) == (0, 0)


def test_small_marks_make_the_networks_look_in_windows(tmp_path):
    def dotted(seed):
        places = np.random.default_rng(seed).permutation(np.mgrid[1:14:2, 1:10:2].reshape(2, -1).T)
        return Table(seed, tuple(Card("lemon", (*(28 * p).tolist(), 10, 10)) for p in places[:9]))

    tables = [dotted(seed) for seed in range(3)]
    run([tables[0].cards[0].example(0)], tables[:2], output=tmp_path)
    model = load_model(tmp_path / "model.zarr")
    assert model.model.object_size < 20
    best = model.detect(tables[2].pixels, min_score=0).detections[:9]
    assert tables[2].errors(pairs(best), ("lemon",)) == (0, 0)


def test_rejected_boxes_and_empty_images_in_a_file_are_final(tmp_path):
    refused = TABLES[1].cards[0]
    document = {
        "categories": [{"id": 1, "name": "lemon"}],
        "images": [{"id": k, "file_name": f"{k}.png", "complete": k == 2} for k in range(4)],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": LEMON.box}],
        "rejected": [{"image_id": 1, "bbox": refused.box}],
    }
    (tmp_path / "marks.json").write_text(json.dumps(document))
    folder = write(tmp_path / "images", TABLES[:4])
    result = mine(folder, annotation=tmp_path / "marks.json", min_score=0, **QUICK)
    assert result["2.png"].detections == () and result["3.png"].detections
    assert all(boxes.overlap(one.box, refused.box) <= 0.5 for one in result["1.png"].detections)


def test_negatives_teach_what_is_not_the_object():
    orange = [Table(k, (Card("lemon", (40 * k, 90, 90, 90), red=175),)) for k in range(1, 5)]
    alone = run([LEMON.example(0)], TABLES[:3], iterations=0).model
    taught = run([LEMON.example(0)], TABLES[:3], negatives=[one.pixels for one in orange[:3]])
    before, after = (one.detect(orange[3].pixels).best_score for one in (alone, taught.model))
    assert after < min(before, 0.5) and errors(taught, ("lemon",), TABLES[:3]) == (0, 0)


def test_a_blank_negative_changes_nothing():
    plain, other = (run(BOTH, TABLES[:2], tau=0.5, negatives=n) for n in (None, [BLANK]))
    assert pairs(other[1].detections) == pairs(plain[1].detections)


def test_without_proposals_only_one_network_runs():
    result = run([LEMON.example(0)], TABLES[:2], mining={"proposals": False}, iterations=0)
    assert result.model.model.classifier is None and "propose" not in result.stages


def test_a_folder_of_weights_without_the_proposer_still_mines_offline(tmp_path, monkeypatch, cli):
    def offline(checkpoint, folder):
        raise InputError("There is no network.")

    monkeypatch.setattr(weights, "_download", offline)
    folder, box = write(tmp_path / "images", TABLES[:3]), ",".join(map(str, LEMON.box))
    options = "--template", "0.png", "--box", box, "--iterations", 0, "--weights", tmp_path
    status, printed = cli("mine", folder, "-o", tmp_path / "out", *options)
    assert status == 0 and "Mined without OWL-ViT" in printed
    assert load_model(tmp_path / "out" / "model.zarr").model.classifier is None


def test_a_second_run_says_what_changed_what_to_expect_and_what_to_check(tmp_path):
    tables = [table(seed) for seed in range(8)]
    images, out = write(tmp_path / "images", tables), tmp_path / "out"

    def record(examples, **settings):
        mine(images, out, examples=examples, **QUICK | settings)
        return json.loads((out / "run.json").read_text())

    first = record([LEMON.example("0.png")])
    assert first["changes"] is None
    assert first["estimates"] == {"lemon": {"precision": None, "recall": None, "marks": 0}}
    whole = [card.example(f"{k}.png") for k in range(6) for card in tables[k].cards]
    second = record(whole, complete=True)
    assert second["changes"] == {"added": 8, "removed": 0, "reclassified": 0, "kept": 16}
    assert second["estimates"] == {
        "lemon": {"precision": 1, "recall": 1, "marks": 12},
        "plum": {"precision": None, "recall": None, "marks": 6},
    }
    assert sorted(one["file"] for one in second["least_certain"]) == ["6.png", "7.png"]
    assert "8 added" in (out / "report.html").read_text("utf-8")


def test_classes_that_differ_only_in_their_print_are_told_apart_by_every_verb(tmp_path):
    plain = [table(seed, ["lemon"] * 4, red=240) for seed in range(4)]
    tables = [
        replace(one, cards=tuple(replace(c, blots=k % 2) for k, c in enumerate(one.cards)))
        for one in plain
    ]
    marks = [card.example(0, category=str(card.blots)) for card in tables[0].cards[:2]]
    result, new = run(marks, tables[:3], iterations=1), tables[3]
    result.model.save(tmp_path / "model.zarr")
    loaded = load_model(tmp_path / "model.zarr")
    found = result[1], result[2], loaded.detect(new.pixels), detect(loaded, [new.pixels])[0]
    for one, image in zip([*tables[1:], new], found, strict=True):
        for card in one.cards:
            on_it = [d for d in image.detections if boxes.overlap(d.box, card.box) > 0.7]
            assert [d.category for d in on_it] == [str(card.blots)]


def test_the_accurate_preset_places_points_with_the_larger_network(tmp_path, monkeypatch):
    def wider(pixels):
        tokens, attention = cards.colour_network(pixels)
        return np.tile(tokens, 2), attention

    monkeypatch.setattr(weights, "load_large_network", lambda *_, **__: wider)
    run(BOTH[:1], TABLES[:2], preset="accurate", iterations=0).model.save(tmp_path / "model.zarr")
    loaded = load_model(tmp_path / "model.zarr")
    assert loaded.model.classes[0].point_model.tokens.shape[1] == 768
    best = loaded.detect(TABLES[3].pixels).best
    assert min(np.linalg.norm(best.points[0, :2] - card.spot) for card in TABLES[3].cards) < 8


def test_a_video_s_frames_are_checked_against_their_neighbours_in_order(tmp_path, monkeypatch):
    steps = [replace(LEMON, box=(60 + 6 * k, 80, 96, 96)) for k in range(3)]
    (tmp_path / "clip.mp4").write_bytes(film([Table(0, (one,)).pixels for one in steps]))
    seen = []

    def unflagged(frames):
        seen.extend(own[0].box[0] for own in frames)
        return [[replace(own[0], points=own[0].points * (1, 1, 0))] for own in frames]

    monkeypatch.setattr(publishing, "with_neighbours", unflagged)
    mark = steps[0].example(0, points=[steps[0].spot])
    result = mine(tmp_path / "clip.mp4", examples=[mark], **QUICK | {"iterations": 0})
    assert len(seen) == 3 and seen == sorted(seen) and result[1].best.points[0, 2] == 0


def test_the_fast_preset_s_resolution_reaches_both_networks_in_every_verb(tmp_path, monkeypatch):
    shapes = {"load_network": set(), "load_proposer": set()}

    def recording(name):
        network = getattr(weights, name)()
        return lambda *_, **__: lambda pixels: shapes[name].add(pixels.shape[:2]) or network(pixels)

    for name in shapes:
        monkeypatch.setattr(weights, name, recording(name))
    result = run([LEMON.example(0), PLUM.example(0)], output=tmp_path, preset="fast")
    stored = load_model(tmp_path / "model.zarr")
    again = detect(stored, [TABLES[1].pixels])[0], stored.detect(TABLES[1].pixels)

    assert errors(result) == (0, 0)
    assert all(pairs(one.detections) == pairs(result[1].detections) for one in again)
    assert shapes == {"load_network": {(18 * 14, 24 * 14)}, "load_proposer": {(14 * 32, 18 * 32)}}
