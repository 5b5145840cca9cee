"""Help, and one sentence with status 2 for each mistake."""

import shutil
import sys

import planted
import pytest
import typer.main
from PIL import Image

from partgraph.pipeline.cli.app import app


def commands(group=None, path=()):
    group = group or typer.main.get_command(app)
    yield path
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*path, name))


@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_each_command_has_help_with_an_example(cli, path):
    status, said = cli(*path, "--help")
    assert status == 0 and f"Example: partgraph {' '.join(path)}" in " ".join(said.split())


def test_version(cli):
    status, said = cli("--version")
    assert status == 0 and said.startswith("partgraph 0.")


def imported_by(*arguments):
    program = [sys.executable, "-X", "importtime", "-m", "partgraph.pipeline"]
    process = planted.start(*arguments, program=program)
    lines = process.communicate()[0].splitlines()
    assert process.returncode == 0
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_a_rerun_import_nothing_heavy(scenes, out, cli):
    heavy = {"numba", "cv2", "dask", "onnxruntime", "matplotlib", "scipy", "zarr", "jinja2"}
    assert not imported_by("mine", "--help") & (heavy | {"numpy", "luigi"})
    arguments = "mine", scenes, "-o", out, *planted.options()
    cli(*arguments)
    assert planted.computed(out).keys() <= {"report"}
    assert imported_by(*arguments) & heavy == set()
    assert planted.computed(out) == {}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"template": "9.png"}, "'9.png' is not in"),
        ({"template": None}, "--template"),
        ({"box": (500, 10, 20, 20)}, "outside 0.png, which is 200 x 150"),
        ({"box": (100, 70, 190, 140)}, "x,y,width,height"),
        ({"box": (10, 10, 0, 5)}, "no area"),
        ({"box": (1, 2, 3)}, "four numbers"),
        ({"box": ("a", 2, 3, 4)}, "give numbers"),
        ({"box": ("nan", 2, 3, 4)}, "finite"),
        ({"points": (1, 2, 3)}, "pairs"),
        ({"points": (900, 2)}, "point 900,2 is outside"),
        ({"point_names": ("a", "b")}, "2 point names for 1 points"),
        ({"features": "surf"}, "no features called 'surf'"),
        ({"preset": "quick"}, "no preset 'quick'"),
        ({"iterations": -1}, "iterations must be"),
        ({"tau": 0}, "tau must be"),
        ({"min_score": 2}, "min_score"),
        ({"workers": 0}, "workers"),
        ({"mining": {"max_part": 3}}, "no mining setting 'max_part'"),
        ({"mining": {"max_parts": "many"}}, "max_parts cannot be 'many'"),
        ({"negatives": "nowhere"}, "no folder or file"),
        ({"annotation": "nothing.json"}, "nothing.json"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_written(
    reference, tmp_path, cli, changes, words
):
    arguments = planted.options(**changes)
    status, said = cli("mine", reference / "scenes", "-o", tmp_path / "out", *arguments)
    assert status == 2 and words in said and len(said.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_unusable_folders(reference, tmp_path, cli):
    folder = tmp_path / "in"

    def refusal(**changes):
        status, said = cli("mine", folder, "-o", tmp_path / "out", *planted.options(**changes))
        assert status == 2
        return said.splitlines()[-1]

    assert f"no folder or file at {folder}" in refusal()
    folder.mkdir()
    assert f"no images in {folder}" in refusal()
    (folder / "clip.mp4").write_bytes(b"no film")
    assert "give the file itself" in refusal()
    shutil.copy(reference / "scenes" / "0.png", folder)
    assert "two images or more" in refusal()
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:900])
    assert "only 1 different readable image" in refusal()
    shutil.copy(reference / "scenes" / "1.png", folder)
    assert "cut.png" in refusal(template="cut.png")
    Image.new("RGB", planted.SIZE, "grey").save(folder / "blank.png")
    assert "holds no features" in refusal(template="blank.png")
    folder = folder / "clip.mp4"
    assert "clip.mp4" in refusal()


def test_missing_weights_say_what_to_do(reference, tmp_path, cli):
    arguments = planted.options(features="patches", weights=tmp_path)
    status, said = cli("mine", reference / "scenes", "-o", tmp_path / "out", *arguments)
    assert status == 2 and "--weights" in said and "--features sift" in said
