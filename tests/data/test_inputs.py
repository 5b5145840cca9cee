"""Listing inputs, and reading their items."""

import os

import numpy as np
import pytest
from samples import chart, distance, film, saved

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.inputs import images, video
from partgraph.data.inputs.listing import scan
from partgraph.data.inputs.sources import Source, pictures, sources


def write(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(chart(20 + number, 10)))
    return folder


def test_links_are_followed_but_not_in_circles_and_strays_are_left_out(tmp_path):
    root = write(tmp_path / "in [1]", "a.PNG", "b/a.png", ".hidden/c.png", "._a.png", "skip/d.png")
    (root / "b" / "up").symlink_to(root)
    (root / "more").symlink_to(write(tmp_path / "elsewhere", "e.png"))
    os.mkfifo(root / "pipe.png")
    inputs = scan(root, exclude=[str(root / "skip")])
    assert inputs.names == ["a.PNG", "b/a.png", "more/e.png"] and len(inputs.distinct) == 2
    assert inputs.named("b\\a.png").name == "b/a.png"


def test_a_file_over_the_limit_is_skipped_unread(tmp_path):
    with open(write(tmp_path, "a.png") / "huge.png", "wb") as file:
        file.truncate(images.MAX_FILE_BYTES + 1)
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
