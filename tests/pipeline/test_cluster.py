"""A real scheduler and real worker processes, with and without a shared disk."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import dask
import distributed
import planted
import pytest
import servers

from partgraph.data.store.cache import Store
from partgraph.data.store.outputs import Outputs
from partgraph.pipeline import PartgraphError, detect, mine
from partgraph.pipeline.engine import cluster


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with servers.scheduler(tmp_path_factory.mktemp("dask")) as (address, _):
        yield address


@pytest.fixture
def client(scheduler):
    """Of the scheduler, when the last test's workers have left it."""
    with distributed.Client(scheduler, set_as_default=False) as client:
        planted.wait_until(lambda: not client.nthreads())
        yield client


def test_s3_and_a_killed_worker_give_the_local_results(reference, scheduler, client, tmp_path):
    boto3 = pytest.importorskip("boto3")
    pytest.importorskip("s3fs")
    pytest.importorskip("moto")
    with (
        servers.s3() as env,
        servers.worker(scheduler, tmp_path / "first", env) as first,
        servers.worker(scheduler, tmp_path / "second", env),
    ):
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        s3 = boto3.client("s3", "us-east-1", endpoint_url=env["AWS_ENDPOINT_URL"], **keys)
        s3.create_bucket(Bucket="data")
        for file in (reference / "scenes").iterdir():
            s3.put_object(Bucket="data", Key=f"in/{file.name}", Body=file.read_bytes())
        client.wait_for_workers(2, timeout=120)
        out = tmp_path / "out"
        remote = ["--cache", "s3://data/in/cache", "--scheduler", scheduler, *planted.options()]
        with planted.start("mine", "s3://data/in", "-o", out, *remote, env=env) as process:
            planted.wait_until(lambda: "extract: 0" in process.stdout.readline(), process)
            planted.wait_until(lambda: all(client.processing().values()), process)
            first.kill()
            said = process.communicate()[0]
        assert process.returncode == 0, said
        stored = [entry["Key"] for entry in s3.list_objects_v2(Bucket="data")["Contents"]]
    assert planted.results(out) == planted.results(reference / "out")
    assert any(key.startswith("in/cache/extract/") for key in stored)
    [by_etag] = Outputs(out).recall("digests").values()
    assert len(by_etag) == 5
    assert not (out / "cache").exists() and not list(tmp_path.rglob("*.zarr.zip"))


def test_a_shared_disk_a_private_cache_and_the_loss_of_all_workers(
    reference, scheduler, client, tmp_path
):
    settings = planted.settings(scheduler=scheduler)
    with servers.worker(scheduler, tmp_path / "worker") as worker, ThreadPoolExecutor() as pool:
        client.wait_for_workers(1, timeout=120)
        mine(reference / "scenes", tmp_path / "out", **settings)
        assert planted.results(tmp_path / "out") == planted.results(reference / "out")
        arrays, model = [planted.scene(11)], tmp_path / "out" / "model.zarr"
        found = detect(model, arrays, tmp_path / "found", scheduler=scheduler)
        assert found[0].best.box == detect(model, arrays)[0].best.box
        with pytest.raises(PartgraphError, match="cannot see the cache"):
            mine(reference / "scenes", cache=f"memory://{tmp_path.name}", **settings)
        doomed = pool.submit(mine, reference / "scenes", tmp_path / "doomed", wait=2, **settings)
        planted.wait_until(lambda: doomed.done() or list(tmp_path.glob("doomed/cache/extract")))
        worker.kill()
        with pytest.raises(PartgraphError, match="no workers for 2 s"):
            doomed.result(timeout=120)


def test_a_worker_with_another_decoder_is_refused(reference, scheduler, client, tmp_path):
    older = tmp_path / "site" / "av-14.0.0.dist-info"
    older.mkdir(parents=True)
    (older / "METADATA").write_text("Metadata-Version: 2.1\nName: av\nVersion: 14.0.0\n")
    with servers.worker(scheduler, tmp_path / "worker", {"PYTHONPATH": str(older.parent)}):
        client.wait_for_workers(1, timeout=120)
        with pytest.raises(PartgraphError, match=r"has av 14\.0\.0, and this machine has"):
            mine(reference / "scenes", tmp_path / "out", **planted.settings(scheduler=scheduler))


def pause_once(flag):
    """The first worker to get this job pauses, as Dask makes one that is short of memory."""
    worker = distributed.get_worker()
    with contextlib.suppress(FileExistsError):
        flag.touch(exist_ok=False)
        worker.loop.add_callback(setattr, worker, "status", distributed.Status.paused)
        planted.wait_until(lambda: worker.status == distributed.Status.paused)
    return flag


def test_paused_workers_lose_their_jobs_or_end_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_prepare", lambda *_: None)
    progress = Mock()
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            scheduler_port=0,
            memory_limit=0,
            host=servers.HOST,
            dashboard_address=f"{servers.HOST}:0",
        ) as local,
        contextlib.closing(
            cluster.Cluster(local.scheduler_address, 0.5, Store(str(tmp_path)), progress)
        ) as workers,
    ):
        jobs = [tmp_path / "first"] * 8
        assert workers.map(pause_once, jobs) == jobs
        assert "short of memory, and has paused" in progress.say.call_args.args[0]
        with pytest.raises(PartgraphError, match="paused for lack of memory"):
            workers.map(pause_once, [tmp_path / "second"] * 2)


def test_no_workers_and_no_scheduler_are_errors(
    reference, scheduler, client, tmp_path, cli, monkeypatch
):
    monkeypatch.setenv("PARTGRAPH_WAIT", "1")
    arguments = ["mine", reference / "scenes", "-o", tmp_path / "out", *planted.options()]
    status, said = cli(*arguments, "--scheduler", scheduler)
    assert status == 1 and "no workers for 1 s" in said
    with servers.deaf_port() as port:
        status, said = cli(*arguments, "--scheduler", f"tcp://{servers.HOST}:{port}")
    assert status == 1 and f"No Dask scheduler answered at tcp://{servers.HOST}:{port}" in said


def test_losing_the_scheduler_ends_the_run_in_one_sentence(reference, tmp_path):
    arguments = ["mine", reference / "scenes", "-o", tmp_path / "out", *planted.options()]
    with (
        servers.scheduler(tmp_path) as (address, process),
        planted.start(*arguments, "--scheduler", address, env={"PARTGRAPH_WAIT": "4"}) as run,
    ):
        planted.wait_until(lambda: (tmp_path / "out" / "cache" / "probe").exists(), run)
        process.kill()
        said = run.communicate()[0]
    assert run.returncode == 1 and "stopped answering" in said and len(said.splitlines()) == 1
