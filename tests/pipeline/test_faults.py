"""Kills, signals, rivals, a full disk and a damaged cache, with real processes where it matters."""

import errno
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import planted
import pytest

from partgraph.pipeline import PartgraphError, clean, mine, status
from partgraph.pipeline.engine import running
from partgraph.pipeline.engine.progress import Progress


def archives(out, stage):
    return sorted((out / "cache" / stage).rglob("*.zarr.zip"))


def committed(out, stage):
    """A pack counts only once its keys are written, which follow its archive."""
    folder = out / "cache" / stage
    return [*folder.glob("*.zarr.zip"), *folder.glob("*/*.keys")]


@pytest.mark.parametrize(
    ("number", "stage"),
    [(signal.SIGKILL, "template"), (signal.SIGINT, "extract"), (signal.SIGTERM, "mine")],
)
def test_a_stopped_run_resumes_to_the_same_results(reference, tmp_path, number, stage):
    out = tmp_path / "out"
    with planted.start("mine", reference / "scenes", "-o", out, *planted.options()) as process:
        planted.wait_until(lambda: committed(out, stage), process)
        process.send_signal(number)
        said = process.communicate()[0]
    assert process.returncode == (-9 if number == signal.SIGKILL else 128 + number)
    assert "Traceback" not in said and "\x1b" not in said
    assert not status(out).jobs[0].up_to_date
    clean(out)
    stages = mine(reference / "scenes", out, **planted.settings()).stages
    assert stages[stage]["reused"] >= 1
    assert planted.results(out) == planted.results(reference / "out")


def test_runs_at_once_on_one_output_and_one_cache(reference, tmp_path):
    arguments = ["mine", reference / "scenes", "--cache", tmp_path / "cache", *planted.options()]
    processes = [planted.start(*arguments, "-o", tmp_path / name) for name in "aab"]
    for process in processes:
        said = process.communicate()[0]
        assert process.returncode == 0, said
    for name in "ab":
        assert planted.results(tmp_path / name) == planted.results(reference / "out")


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 4
    file.write_bytes(content)


def truncate(file):
    file.write_bytes(file.read_bytes()[:-40])


@pytest.mark.parametrize("harm", [flip, truncate, Path.unlink])
def test_each_harmed_cache_file_is_computed_again(reference, scenes, out, harm):
    for stage in ("extract", "template", "mine", "parameters", "detect"):
        harm(archives(out, stage)[0])
    harm(max((out / "cache" / "extract").rglob("*.keys")))
    assert not status(out).jobs[0].up_to_date
    mine(scenes, out, **planted.settings())
    expected = {"extract": 2, "template": 1, "mine": 1, "parameters": 1, "detect": 1}
    assert planted.computed(out) == expected
    assert planted.results(out) == planted.results(reference / "out")


def test_damage_in_a_large_cache_is_found_as_it_is_read(reference, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "CHECKED_AT_ONCE", 0)
    out = tmp_path / "out"
    shutil.copytree(reference / "out" / "cache", out / "cache")
    for file in archives(out, ""):
        flip(file)
    mine(reference / "scenes", out, **planted.settings())
    assert planted.results(out) == planted.results(reference / "out")


@pytest.mark.parametrize("place", ["cache/extract", "cache/mine", "staging/new/detections"])
def test_a_full_disk_gives_a_clear_error_and_a_cache_that_works(
    reference, tmp_path, monkeypatch, place
):
    opened, out = Path.open, tmp_path / "out"

    def fill(path, mode="r", *given, **named):
        if place not in str(path) or mode != "wb":
            return opened(path, mode, *given, **named)
        with opened(path, mode) as file:
            file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(PartgraphError, match="No space left"):
        patch.setattr(Path, "open", fill)
        mine(reference / "scenes", out, **planted.settings())
    assert not list(out.rglob("*.partial")) and not (out / "model.zarr").exists()
    assert "No space left" in status(out).jobs[0].error
    mine(reference / "scenes", out, **planted.settings())
    assert planted.results(out) == planted.results(reference / "out")


def test_an_interrupt_in_python_passes_through_and_frees_the_output(reference, tmp_path):
    class Impatient(Progress):
        def update(self, label, done, total):
            if (label, done) == ("mine", 1):
                raise KeyboardInterrupt

    scenes, out = reference / "scenes", tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        mine(scenes, out, progress=Impatient(), **planted.settings())
    with ThreadPoolExecutor() as another_thread:
        resumed = another_thread.submit(mine, scenes, out, **planted.settings()).result(120)
    assert resumed.stages["extract"]["computed"] == 0
    assert planted.results(out) == planted.results(reference / "out")
