import contextlib
import json
import os
import shlex
import shutil
import threading

import cards
import numpy as np
import planted
import pytest
from masking import stand_in_sam
from picking import edit, new_class, saved_marks, session, shape, write_photos, write_run
from PIL import Image
from samples import labels_for, several_classes

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.annotations.coco import write_coco
from partgraph.pipeline import detect, export, mine
from partgraph.pipeline.engine.progress import Progress
from partgraph.pipeline.engine.settings import IN_MEMORY
from partgraph.pipeline.jobs.exporting import load_labels
from partgraph.pipeline.picker import edits
from partgraph.pipeline.picker.places import Places
from partgraph.pipeline.picker.session import Session
from partgraph.pipeline.picker.settings import command_line
from partgraph.pipeline.picker.worker import Worker

NAMES = ["a.png", "b.png", "c.png"]
BOX = 10.0, 8.0, 30.0, 20.0


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", NAMES)


def boxes(marks):
    return [(one.image, one.box) for one in marks.objects]


def test_the_file_holds_all_that_was_said_and_opens_again(photos):
    first = session(photos)
    edit(
        first,
        new_class("duck"),
        {"kind": "point", "category": "duck", "key": "k", "value": "beak"},
        shape("a.png", "1", BOX, points={"k": (12, 9)}),
        shape("a.png", "2", (50, 5, 9, 9), None, rejected=True),
        shape("b.png", "3", BOX, rejected=True),
        {"kind": "complete", "image": "c.png", "value": True},
        {"kind": "class", "key": "duck", "value": " mallard  duck"},
    )
    marks = saved_marks(photos)
    (one,) = marks.objects
    assert (one.category, one.box, one.point_names) == ("mallard duck", BOX, ("beak",))
    assert one.points.tolist() == [[12, 9]] and marks.complete == ("c.png",)
    assert [one.category for one in marks.rejected] == ["", "mallard duck"]
    assert session(photos).file.current()[0] == first.file.current()[0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (shape("b.png", "2", (5, 5, 0, 9)), "on b.png has no area"),
        (shape("b.png", "2", (80, 5, 30, 9)), "reaches outside b.png"),
        (shape("b.png", "2", points={"k": (3, 3)}), "on b.png needs a box, or 3 points"),
        (shape("b.png", "2", BOX, points={"k": (300, 3)}), "is outside b.png"),
        (shape("b.png", "2", BOX, points={"tail": (3, 3)}), "not one of its class's"),
        (shape("b.png", "2", BOX, "swan"), "no longer there"),
        (shape("z.png", "2", BOX), "is not in"),
        (shape("b.png", "2", BOX), "at most 2 marks"),
        ({"kind": "class", "key": "duck", "value": None}, "still has marks"),
        ({"kind": "class", "key": "other", "value": "duck"}, "is taken"),
    ],
)
def test_an_edit_that_mine_would_refuse_changes_nothing(photos, monkeypatch, change, reason):
    monkeypatch.setattr(edits, "MAX_EXAMPLES", 2)
    opened, point = session(photos), {"kind": "point", "category": "duck", "key": "k", "value": "k"}
    edit(opened, new_class("duck"), point, shape("a.png", "1", BOX))
    with pytest.raises(InputError, match=reason):
        edit(opened, shape("c.png", "1", BOX), change)
    assert boxes(saved_marks(photos)) == [("a.png", BOX)]
    assert list(opened.file.current()[0].images) == ["a.png"]


def test_two_servers_share_a_file_and_spare_what_is_not_theirs(photos):
    one, other, file = session(photos), session(photos), photos.parent / "marks.json"
    edit(one, new_class("duck"), shape("a.png", "1", BOX))
    edit(other, shape("b.png", "2", BOX))
    (photos / "b.png").rename(photos.parent / "b.png")
    edit(session(photos), shape("c.png", "3", BOX))
    (photos.parent / "b.png").rename(photos / "b.png")
    assert [name for name, _ in boxes(saved_marks(photos))] == NAMES
    file.write_text("{}")
    with pytest.raises(PartgraphError, match="Something else has replaced"):
        edit(one, shape("a.png", "4", BOX))
    assert file.read_text() == "{}"


def test_there_is_no_file_while_nothing_is_marked(photos):
    opened = session(photos)
    edit(opened, new_class("duck"), shape("a.png", "1", BOX))
    edit(opened, {"kind": "shape", "image": "a.png", "key": "1", "value": None})
    assert not opened.file.path.exists() and opened.job().annotation == ()


def test_another_tools_file_is_opened_and_left_as_it_is(photos):
    theirs, content = photos.parent / "theirs.csv", "file,x,y,width,height\na.png,10,8,30,20\n"
    theirs.write_text(content)
    opened = session(photos, "theirs.csv")
    (key,) = opened.file.current()[0].images["a.png"].shapes
    edit(opened, shape("a.png", key, (40, 8, 30, 20), "object"))
    session(photos, "theirs.csv")  # The box that was moved does not come back.
    assert boxes(saved_marks(photos, "theirs.picked.json")) == [("a.png", (40, 8, 30, 20))]
    assert theirs.read_text() == content


@pytest.mark.parametrize("theirs", ["detections.json", "labelme", "voc", "yolo", "yolo/data.yaml"])
def test_the_page_starts_with_what_mine_reads(photos, theirs):
    run = write_run(photos.parent / "run", several_classes(NAMES), input=str(photos))
    export(run, ["labelme", "voc", "yolo"])
    before = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    opened = session(photos, f"run/{theirs}")
    read, saved = saved_marks(photos, f"run/{theirs}"), saved_marks(photos, opened.file.path)
    assert len(saved.objects) == 4 and boxes(saved) == boxes(read)
    assert [one.category for one in saved.objects] == [one.category for one in read.objects]
    assert all(file.read_bytes() == content for file, content in before.items())


def test_points_with_no_box_from_another_tool_are_kept(photos):
    rows = ["scorer,s,s,s,s", "bodyparts,nose,nose,tail,tail", "coords,x,y,x,y", "a.png,5,6,,"]
    (photos.parent / "theirs.csv").write_text("\n".join([*rows, "b.png,7,8,30,40"]))
    session(photos, annotation=[photos.parent / "theirs.csv"])
    first, second = saved_marks(photos).objects
    assert (first.box, first.point_names) == (None, ("nose", "tail"))
    np.testing.assert_equal(
        [first.points, second.points], [[[5, 6], [np.nan] * 2], [[7, 8], [30, 40]]]
    )


def test_marks_that_are_passed_over_are_named_on_the_page(photos):
    theirs = photos.parent / "theirs.csv"
    theirs.write_text("file,x,y,width,height\na.png,10,8,30,20\nlost.png,1,1,5,5\n")
    (note,) = session(photos, annotation=[theirs]).notes
    assert "1 passed over, namely lost.png" in note


@pytest.mark.parametrize(
    ("box", "taken"),
    [
        ((-9, 0, 30, 9), True),
        ((-10, 0, 30, 9), False),
        ((90, 0, 12, 9), True),
        ((90, 0, 13, 9), False),
    ],
)
def test_the_page_and_mine_agree_on_how_far_a_box_may_overhang(photos, box, taken):
    def takes(attempt):
        with contextlib.suppress(InputError):
            return bool(attempt())
        return False

    (photos.parent / "box.csv").write_text("file,x,y,width,height\na.png,{},{},{},{}".format(*box))
    assert takes(lambda: saved_marks(photos, "box.csv")) == taken
    assert (
        takes(lambda: edit(session(photos), new_class("duck"), shape("a.png", "1", box))) == taken
    )


def test_a_file_of_the_first_release_is_taken_up(photos):
    content = write_coco(labels_for(NAMES), "Marked with partgraph pick")
    (photos.parent / "marks.json").write_bytes(content)
    before = saved_marks(photos)
    edit(session(photos), {"kind": "complete", "image": "c.png", "value": True})
    after = saved_marks(photos)
    assert boxes(after) == boxes(before) and len(after.objects) == 3
    np.testing.assert_equal(after.objects[0].points[:2], before.objects[0].points[:2])


def test_a_run_whose_annotation_file_is_gone_gives_the_marks_in_its_results(photos):
    settings = {"annotation": [str(photos.parent / "gone.json")]}
    out = write_run(photos.parent / "run", several_classes(NAMES), settings=settings)
    assert "gone.json" in session(photos, after=out).notes[0]
    (cat,) = saved_marks(photos).objects
    assert (cat.category, cat.box, cat.points.tolist()) == ("cat", (60, 4, 30, 20), [[70, 10]])


def test_copies_of_an_image_are_listed_once(photos):
    shutil.copy(photos / "a.png", photos / "d.png")
    assert session(photos).names == NAMES


def test_update_takes_no_folder_that_holds_other_results(photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    write_run(photos.parent / "out", labels_for(NAMES))
    places = Places.choose("photos", None, None, None)
    assert (places.file.name, places.out.name, places.results) == ("annotation.json", "out-2", None)
    write_run(places.out, labels_for(NAMES), settings={"annotation": [str(places.file)]})
    assert Places.choose("photos", None, None, None).results == places.out


def test_another_folder_with_the_same_names_gets_its_own_marks_and_results(photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    edit(session(photos, "annotation.json"), new_class("duck"), shape("a.png", "1", BOX))
    settings = {"annotation": [str(photos.parent / "annotation.json")]}
    write_run(photos.parent / "out", labels_for(NAMES), settings=settings, input=str(photos))
    others = write_photos(photos.parent / "others", NAMES, (200, 100))

    def chosen(input):
        places = Places.choose(input, None, None, None)
        return places.file.name, places.out.name

    assert chosen("photos") == ("annotation.json", "out")
    assert chosen("others") == ("annotation-2.json", "out-2")
    assert f"were drawn on {photos}." in session(others, "annotation.json").notes[0]
    photos.rename("moved")
    assert chosen("moved") == ("annotation.json", "out")


def test_a_foreign_file_with_the_usual_name_is_not_opened_unasked(photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    (photos.parent / "annotation.json").write_text("[]")
    places = Places.choose("photos", None, None, None)
    assert (places.file.name, places.foreign) == ("annotation-2.json", None)


def test_labels_are_not_shown_on_an_image_that_has_changed(photos):
    out = write_run(photos.parent / "run", labels_for(NAMES), digests={"a.png": "0" * 32})
    assert session(photos, after=out).review.counts().keys() == {"b.png", "c.png"}


def test_an_update_into_another_folder_shares_the_runs_cache(photos, tmp_path):
    out = write_run(tmp_path / "run", labels_for(NAMES), settings={"negatives": IN_MEMORY})
    places = Places.choose(str(photos), str(tmp_path / "m.json"), str(out), str(tmp_path / "new"))
    opened = Session(str(photos), places)
    assert (opened.job().cache, opened.job().negatives) == (f"{out}/cache", None)
    assert "negatives" in opened.notes[0]


def test_a_second_round_keeps_the_first_rounds_marks_and_settings(out, scenes, tmp_path, cli):
    (tmp_path / "more.csv").write_text(
        "file,x,y,width,height\n1.png,{},{},{},{}\n".format(*planted.box(1))
    )
    others = planted.write_scenes(tmp_path / "no cards", [8, 9], card=False)
    given = {"annotation": tmp_path / "more.csv", "negatives": others, "complete": True}
    mine(scenes, out, **planted.settings(point_names=["pip"], **given))
    opened = session(scenes, after=out)
    assert not opened.stale
    edit(opened, shape("2.png", "new", planted.box(2), "object"))
    assert opened.stale
    opened.update(Progress())
    assert not opened.stale and planted.record(out)["settings"]["negatives"] == str(others)
    labels = load_labels(out)
    marks = [one for image in labels.images for one in image.detections if one.source == "user"]
    assert [one.box for one in marks] == [planted.box(number) for number in range(3)]
    assert labels.categories[0].point_names == ("pip",)
    assert tuple(marks[0].points[0, :2]) == planted.point(0)
    again = session(scenes, after=out)
    assert saved_marks(scenes).complete == ("0.png", "1.png") and not again.stale
    assert len(saved_marks(scenes).objects) == 3
    assert cli(*shlex.split(command_line(again.job()))[1:])[0] == 0
    assert planted.computed(out).keys() <= {"report"}


def test_weak_labels_come_from_the_cache_and_leave_the_results_alone(out, scenes):
    mine(scenes, out, **planted.settings(min_score=1))
    before = planted.results(out), json.dumps(planted.record(out))
    review = session(scenes, after=out).review
    assert review.suggestions("3.png") == []
    assert planted.is_card(review.suggestions("3.png", weak=True)[0].box, 3)
    assert before == (planted.results(out), json.dumps(planted.record(out)))
    shutil.rmtree(out / "cache")
    assert session(scenes, after=out).review.min_score == 1


def test_the_results_of_detect_are_not_replaced(out, scenes, tmp_path):
    detect(out / "model.zarr", scenes, tmp_path / "found", cache=out / "cache")
    job = session(scenes, after=tmp_path / "found").job()
    assert (os.path.basename(job.output), job.features) == ("found-mined", "sift")


def test_work_can_be_stopped_and_a_failure_is_explained():
    worker, reached = Worker(), threading.Event()

    def endless(progress):
        while True:
            progress.update("detect", 1, 5)
            reached.set()

    def failing(_):
        raise InputError("No such luck.")

    worker.start("Update", endless)
    assert reached.wait(30) and worker.status["done"] == 1
    with pytest.raises(PartgraphError, match="Wait for the update"):
        worker.start("Export", failing)
    worker.stop()
    planted.wait_until(lambda: worker.status["state"] == "stopped")
    worker.start("Export", failing)
    planted.wait_until(lambda: not worker.running)
    assert (worker.status["state"], worker.status["lines"]) == ("failed", ["No such luck."])
    worker.retire()


def test_update_shows_the_boxes_before_any_pattern_is_mined_and_they_stand(tmp_path):
    tables, photos = [cards.table(seed) for seed in range(4)], tmp_path / "photos"
    photos.mkdir()
    for number, table in enumerate(tables):
        Image.fromarray(table.pixels).save(photos / f"{number}.png", compress_level=1)
    opened, shown = session(photos, iterations=1), []
    marks = [shape("0.png", one.category, one.box, one.category) for one in tables[0].cards[:2]]
    edit(opened, new_class("lemon"), new_class("plum"), *marks)

    def on_page():
        return [{one.key for one in opened.review.suggestions(name)} for name in opened.names]

    class Watcher(Progress):
        def update(self, label, done, total):
            if label == "mine" and not shown:
                shown.extend([on_page(), opened.stale, len(opened.review.ranking())])

    with cards.stand_in_networks():
        opened.update(Watcher())
    assert shown == [on_page(), True, 4] and not opened.stale
    assert [len(found) for found in on_page()] == [1, 3, 3, 3]


def test_an_export_of_masks_makes_them_first(scenes, tmp_path):
    opened = session(scenes, features="sift", iterations=0, mining=planted.QUICK)
    edit(opened, new_class("duck"), shape("0.png", "1", planted.box(0)))
    opened.update(Progress())
    with stand_in_sam():
        lines = opened.export(Progress(), ["yolo-seg"], 0)
    labels = [path.read_text().split() for path in tmp_path.glob("out/yolo-seg/labels/*/*.txt")]
    assert len(labels) == 5 and min(map(len, labels)) > 12
    assert any("to validate" in line for line in lines)
    assert "--segment" in command_line(opened.job())
