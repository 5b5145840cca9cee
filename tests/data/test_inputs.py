"""Listing inputs, and reading their items."""

import errno
import os

import numpy as np
import pytest
from samples import chart, distance, film, saved

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.inputs import decoders, video
from partgraph.data.inputs.listing import scan
from partgraph.data.inputs.sources import Source, pictures, sources
from partgraph.data.store.outputs import EXPORT_MARKER, Outputs


def write(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(chart(20 + number, 10)))
    return folder


def test_links_are_followed_but_not_in_circles_and_strays_are_left_out(tmp_path):
    root = write(tmp_path / "in [1]", "a.PNG", "b/a.png", ".hidden/c.png", "._a.png", "skip/d.png")
    (root / "b" / "up").symlink_to(root)
    (root / "more").symlink_to(write(tmp_path / "elsewhere", "e.png"))
    inputs = scan(root, exclude=[str(root / "skip")])
    assert inputs.names == ["a.PNG", "b/a.png", "more/e.png"] and len(inputs.distinct) == 2
    assert inputs.named("b\\a.png").name == "b/a.png"


def test_closed_folders_looping_links_and_pipes_are_skipped_and_named(tmp_path, monkeypatch):
    root, scandir = write(tmp_path, "a.png", "lost+found/b.png", "c/shut/d.png"), os.scandir

    def refuse(path):  # Permissions would not stop root.
        if path.endswith(("lost+found", "shut")):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    os.mkfifo(root / "pipe")
    for name, target in {"loop": "loop", "x.png": "y", "y": "x.png", "fifo.jpg": "pipe"}.items():
        (root / name).symlink_to(target)
    (root / "endless.png").symlink_to("/dev/zero")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        inputs = scan(root)
        with pytest.raises(InputError, match="shut cannot be read"):
            scan(root / "c" / "shut")
    assert inputs.names == ["a.png"] and set(inputs.skipped) == {"fifo.jpg", "endless.png"}
    assert set(inputs.unlisted) == {"lost+found", "c/shut", "loop", "x.png", "y"}
    assert "Permission denied" in inputs.left_out["c/shut"]
    assert set(scan([root / "a.png", root / "fifo.jpg", root / "x.png"]).skipped) == {
        "fifo.jpg",
        "x.png",
    }


def test_exports_and_results_that_were_set_aside_are_not_input(tmp_path):
    write(tmp_path, "a.png", "moved/images/b.png", "mine.edited-1/c.png")
    (tmp_path / "moved" / EXPORT_MARKER).touch()
    for _ in range(2):
        with Outputs(tmp_path / "out").staging() as folder:
            write(folder, "sheet.png", "yolo/d.png")
        write(tmp_path / "out", "yolo/added.png", "sheet.png")
    assert {"yolo.edited-1", "sheet.edited-1.png"} < set(os.listdir(tmp_path / "out"))
    assert scan(tmp_path).names == ["a.png", "mine.edited-1/c.png"]
    assert scan(tmp_path / "moved").names == ["images/b.png"]


def test_a_file_over_the_limit_is_skipped_unread(tmp_path):
    with open(write(tmp_path, "a.png") / "huge.png", "wb") as file:
        file.truncate(decoders.MAX_FILE_BYTES + 1)
    inputs = scan(tmp_path)
    assert inputs.names == ["a.png"] and "over the limit" in inputs.skipped["huge.png"]


def test_a_file_that_changes_after_the_scan_is_not_used(tmp_path):
    [item] = scan(write(tmp_path, "a.png")).items
    (tmp_path / "a.png").write_bytes(saved(chart()))
    with pytest.raises(PartgraphError, match="changed during the run"):
        Source(item).picture()


def test_companions_pair_by_stem_and_join_the_digest(tmp_path):
    inputs = scan(write(tmp_path, "a.jpg", "b.jpg", "masks/a.png"))
    first, second = inputs.paired("mask", tmp_path / "masks", optional=True).items
    assert first.digest != inputs.items[0].digest and second == inputs.items[1]
    assert Source(first).companion("mask")[0] == (tmp_path / "masks" / "a.png").read_bytes()
    with pytest.raises(InputError, match=r"b\.jpg has no mask"):
        inputs.paired("mask", tmp_path / "masks")


def test_a_batch_of_frames_takes_one_pass(tmp_path, monkeypatch):
    frames = [np.full((32, 48, 3), 12 * number, np.uint8) for number in range(20)]
    (tmp_path / "clip.mp4").write_bytes(film(frames))
    items = scan(tmp_path / "clip.mp4", kinds=("video",)).items[::3]
    passes, read = [], video.read_frames
    monkeypatch.setattr(video, "read_frames", lambda *given: passes.append(1) or read(*given))
    for source in sources(items):
        if source.item.frame != 6:
            assert distance(source.picture().pixels, frames[source.item.frame]) < 3
    assert len(passes) == 1
    assert [name for name, _ in pictures(items[::-1], 16)] == [item.name for item in items]
