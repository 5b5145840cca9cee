"""Job files, and our tasks in a user's own Luigi workflow."""

import json
import sys

import planted
import pytest
import servers

from partgraph.pipeline import InputError, run
from partgraph.pipeline.tasks import Mine


def table(kind, **settings):
    def text(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {text(one)}" for key, one in value.items()) + "}"
        return json.dumps(value)

    return f"[[{kind}]]\n" + "".join(f"{key} = {text(one)}\n" for key, one in settings.items())


def test_one_failing_job_does_not_stop_the_others(reference, scenes, out, tmp_path, cli):
    jobs = [
        'output = "results"\ncache = "out/cache"\n',
        table("detect", name="again", model="results/card/model.zarr", input="scenes"),
        table("mine", name="lost", input="nowhere"),
        table("mine", name="card", input="scenes", **planted.settings()),
        table("index", name="gallery", gallery="views"),
    ]
    planted.write_scenes(tmp_path / "views" / "cards", [0, 1])
    as_windows_saves = "\ufeff" + "\n".join(jobs).replace("\n", "\r\n")
    (tmp_path / "job.toml").write_bytes(as_windows_saves.encode())
    status, said = cli("run", tmp_path / "job.toml")
    assert status == 1 and "3 of 4 jobs done. Failed: lost." in said
    results = tmp_path / "results"
    assert planted.results(results / "card") == planted.results(reference / "out")
    assert (results / "gallery" / "index.zarr").is_dir()
    assert planted.computed(results / "again") == {"detect": 5, "report": 1}
    for place in (results, tmp_path / "job.toml"):
        said = cli("status", place)[1]
        assert "lost (mine): failed" in said and said.count("up to date") == 3
    (tmp_path / "nowhere").mkdir()
    assert [entry.name for entry in run(tmp_path / "job.toml") if entry.error] == ["lost"]


GOOD = table("mine", name="a", input="scenes")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("worker = 2\n" + GOOD, "unknown key 'worker'; did you mean 'workers'"),
        (
            GOOD + table("mine", name="b", input="x", tempalte="y"),
            "job b: .*did you mean 'template'",
        ),
        (
            GOOD + table("mine", name="b", input="x", mining={"zom": True}),
            "no mining setting 'zom'",
        ),
        (GOOD + table("detect", name="b", input="x"), "'model' is missing"),
        (GOOD + table("mine", input="x"), "job 2: give it a name"),
        (GOOD + GOOD, "same name or output"),
        ("mine = 3", "as a table"),
        ("", "no jobs"),
        ("[[mine]\n", "not valid TOML"),
    ],
)
def test_a_mistake_refuses_the_whole_file_before_any_job_runs(tmp_path, text, words):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        run(tmp_path / "job.toml")
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]


WORKFLOW = """
import json, sys, luigi
from partgraph.pipeline.tasks import Mine

class Count(luigi.Task):
    def requires(self):
        return Mine(json.loads(sys.argv[1]))

    def output(self):
        return luigi.LocalTarget("count.txt")

    def run(self):
        with self.input()["detections"].open() as found, self.output().open("w") as file:
            file.write(str(len(json.load(found)["images"])))

result = luigi.build([Count()], scheduler_url=sys.argv[2], detailed_summary=True)
sys.exit(result.status != luigi.LuigiStatusCode.SUCCESS)
"""


def test_a_users_workflow_requires_ours_under_luigid(reference, scenes, out, tmp_path):
    settings = planted.settings(input="scenes", output="flow", cache="out/cache")
    program = [sys.executable, "-c", WORKFLOW]
    with servers.luigid(tmp_path) as url:
        process = planted.start(json.dumps(settings), url, program=program, cwd=tmp_path)
        said = process.communicate()[0]
    assert process.returncode == 0, said
    assert (tmp_path / "count.txt").read_text() == "5"
    assert planted.results(tmp_path / "flow") == planted.results(reference / "out")


def test_a_task_is_incomplete_once_its_input_or_settings_change(scenes, out):
    settings = planted.settings(input=scenes, output=out)
    assert Mine(settings).complete() and not Mine(settings | {"tau": 2}).complete()
    planted.write_scenes(scenes, [9])
    assert not Mine(settings).complete()
