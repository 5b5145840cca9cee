"""The manual's paths, and its pages on settings, Python and job files, agree with the product."""

import dataclasses
import re
from pathlib import Path

import planted

from partgraph.core.mining import Mining
from partgraph.pipeline.jobs.batch import read_jobs
from partgraph.pipeline.jobs.detecting import DetectJob
from partgraph.pipeline.jobs.mining import MineJob

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_every_path_that_the_manual_names_exists():
    path = r"(?<![\w/.-])(?:core|data|stages|pipeline|benchmarks|tests)/(?:[\w/.-]*[\w/])?"
    named = {
        (page.name, found)
        for page in (ROOT / "README.md", *DOCS.glob("*.md"))
        for found in re.findall(path, page.read_text("utf-8"))
    }
    assert named
    assert {(page, found) for page, found in named if not (ROOT / found).exists()} == set()


def test_every_setting_is_described():
    page = (DOCS / "settings.md").read_text("utf-8")
    described = {n for cell in re.findall(r"(?m)^\| (`.*?) \|", page) for n in cell.split("`")}
    mining = [field.name for field in dataclasses.fields(Mining)]
    assert {*MineJob.model_fields, *DetectJob.model_fields, *mining} - described == set()


def test_the_python_examples_run(tmp_path, monkeypatch):
    planted.write_scenes(tmp_path / "demo-out" / "images")
    monkeypatch.chdir(tmp_path)
    quick = f'mine("demo-out/images", "out", features="sift", mining={planted.QUICK}'
    names = {}
    for block in blocks("python.md", "python"):
        exec(block.replace('mine("demo-out/images", "out"', quick), names)
    assert names["found"].best is not None and (tmp_path / "check-these.png").exists()
    assert {1, 2, 3} <= set(names["matched"][5].best.nodes)


def test_the_job_file_is_valid(tmp_path):
    (tmp_path / "job.toml").write_text(blocks("scale.md", "toml")[0])
    jobs = read_jobs(tmp_path / "job.toml")
    assert [job.kind for job in jobs.values()] == ["mine", "detect", "index", "recognize"]
    assert jobs["duck-new"].model == f"{jobs['duck'].output}/model.zarr"


def test_a_password_in_a_url_is_not_recorded():
    job = DetectJob.of(model="m", input="sftp://ann:s3cret@files/in", cache="ftp://a:s3cret@b/c")
    assert "s3cret" not in str(job.settings()) and job.settings()["input"] == "sftp://***@files/in"
