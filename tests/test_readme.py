"""The README's commands and code run, and the manual's links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import planted
import pytest
from masking import stand_in_sam

from partgraph.core.errors import InputError
from partgraph.data.weights import load_network

ROOT = Path(__file__).parents[1]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)


def commands():
    return [shlex.split(line, comments=True) for b in blocks("sh") for line in b.splitlines()]


def test_the_commands_and_the_code_run(tmp_path, monkeypatch, cli, capsys):
    try:
        load_network()
    except InputError as error:
        pytest.skip(str(error))
    monkeypatch.chdir(tmp_path)
    for folder in "photos", "gallery":
        planted.write_scenes(tmp_path / folder, range(3))
    for folder in "more-photos", "queries":
        planted.write_scenes(tmp_path / folder, [1])
    for program, *arguments in commands():
        if program == "partgraph":
            quick = ["--preset", "fast"] * (arguments[0] == "mine")
            with stand_in_sam():
                status, printed = cli(*arguments, *quick)
            assert status == 0, printed
    assert json.loads(Path("out2/detections.json").read_text())["annotations"]
    assert (
        json.loads(Path("found/recognition.json").read_text())[0]["matches"][0]["file"] == "1.png"
    )
    assert Path("out2/yolo-seg/data.yaml").exists()
    exec(blocks("python")[0].replace('mine("photos"', 'mine("photos", preset="fast"'))
    assert capsys.readouterr().out.count(".png (") == 3


def test_the_make_targets_exist():
    targets = re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text())
    assert (
        {words[1] for words in commands() if words[0] == "make"} == {"demo", "test"} <= {*targets}
    )


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
