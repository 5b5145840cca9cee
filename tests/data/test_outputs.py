"""The files in OUT change together, wherever a kill falls."""

import contextlib
import errno
import fcntl
import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from partgraph.data.store.outputs import RUN, Changes, Outputs

FILES = ("detections.json", "model.zarr/tree", RUN)


class Killed(BaseException):
    pass


def publish(out, day):
    with Outputs(out).staging(Changes(notes={"published": {"day": day}})) as folder:
        (folder / "model.zarr").mkdir()
        for name in FILES:
            (folder / name).write_text(day)


def days(out):
    return [(out / name).read_text() for name in FILES if (out / name).exists()]


@contextlib.contextmanager
def killed_after(steps):
    """From then on nothing on the disk moves or is removed, as if the process had gone."""
    count = itertools.count()

    def mortal(function):
        def call(*arguments, **keywords):
            if next(count) >= steps:
                raise Killed
            return function(*arguments, **keywords)

        return call

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        for module, name in (os, "rename"), (os, "replace"), (shutil, "rmtree"):
            patch.setattr(module, name, mortal(getattr(module, name)))
        yield


def test_a_kill_at_any_step_mixes_nothing_and_the_next_reader_finds_a_whole_set(tmp_path):
    seen = []
    for steps in range(14):
        out = tmp_path / str(steps)
        publish(out, "old")
        with killed_after(steps):
            publish(out, "new")
        assert len(set(days(out))) <= 1 and (len(days(out)) == 3 or not (out / RUN).exists())
        with Outputs(out).reading():
            seen.append(Outputs(out).recall("published")["day"])
            assert days(out) == [seen[-1]] * 3
        publish(out, "next")
        assert days(out) == ["next"] * 3 and not list(out.glob("*.edited-*"))
    assert seen[0] == "old" and seen[-1] == "new" and seen == sorted(seen, reverse=True)


def test_a_file_saved_after_the_kill_is_kept(tmp_path):
    publish(tmp_path, "old")
    with killed_after(6):
        publish(tmp_path, "new")
    assert not days(tmp_path)
    (tmp_path / "detections.json").write_text("corrected")
    with Outputs(tmp_path).reading():
        assert days(tmp_path) == ["new"] * 3
    assert (tmp_path / "detections.edited-1.json").read_text() == "corrected"


def test_a_reader_holds_up_new_files_but_does_not_wait_for_a_run(tmp_path):
    publish(tmp_path, "old")
    running, reading = threading.Event(), threading.Event()

    def run():
        with Outputs(tmp_path).lock():
            running.set()
            assert reading.wait(60)
            publish(tmp_path, "new")

    with ThreadPoolExecutor() as pool:
        other = pool.submit(run)
        assert running.wait(60)
        with Outputs(tmp_path).reading():
            reading.set()
            with pytest.raises(TimeoutError):
                other.result(0.2)
            assert days(tmp_path) == ["old"] * 3
        other.result(60)
    assert days(tmp_path) == ["new"] * 3


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_used_without_them(tmp_path, monkeypatch, number):
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(number, os.strerror(number))))
    with Outputs(tmp_path).lock() as held:
        publish(tmp_path, "new")
    assert not held and days(tmp_path) == ["new"] * 3


def test_a_summary_is_that_of_the_committed_file_even_if_a_later_run_stops(tmp_path):
    outputs = Outputs(tmp_path)

    def publish(content, stop=False):
        with outputs.staging() as folder:
            (folder / "a.json").write_bytes(content)
            outputs.keep_summary(folder / "a.json", content.upper())
            if stop:
                raise KeyboardInterrupt

    assert outputs.summary("a.json") == b""
    for content in b"one", b"two":
        publish(content)
    with pytest.raises(KeyboardInterrupt):
        publish(b"three", stop=True)
    assert outputs.summary("a.json") == b"TWO"
    assert len(list(tmp_path.glob(".partgraph/summaries/*/*"))) == 2
