"""Real Dask, S3 and Luigi servers, on the loopback interface only."""

import contextlib
import json
import socket
import subprocess
import sys

import planted

HOST = "127.0.0.1"
_DASK = [sys.executable, "-m", "dask"]
_PRIVATE = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]


@contextlib.contextmanager
def running(*arguments, program, **keywords):
    process = planted.start(*arguments, program=program, stdout=subprocess.DEVNULL, **keywords)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def scheduler(folder):
    """Gives its address and its process."""
    file = folder / "scheduler.json"
    arguments = ["scheduler", *_PRIVATE, "--port", 0, "--scheduler-file", file]
    with running(*arguments, program=_DASK) as process:
        planted.wait_until(lambda: file.exists() and file.read_text().endswith("}"), process)
        yield json.loads(file.read_text())["address"], process


def worker(address, folder, env=None):
    """One single-threaded worker, in a folder of its own."""
    folder.mkdir()
    arguments = [*_PRIVATE, "--no-nanny", "--nthreads", 1, "--local-directory", folder]
    return running("worker", address, *arguments, program=_DASK, cwd=folder, env=env)


@contextlib.contextmanager
def deaf_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]


@contextlib.contextmanager
def s3():
    """Gives the environment in which a process reaches moto's server, and nothing else."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(HOST, 0, verbose=False)
    server.start()
    try:
        url = f"http://{HOST}:{server.get_host_and_port()[1]}"
        yield {
            "AWS_ENDPOINT_URL": url,
            "FSSPEC_S3_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": HOST,
        }
    finally:
        server.stop()


@contextlib.contextmanager
def luigid(folder):
    """Gives its URL."""
    with deaf_port() as port:
        pass
    program = [sys.executable, "-c", "from luigi.cmdline import luigid; luigid()"]
    arguments = ["--address", HOST, "--port", port, "--state-path", folder / "state"]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with running(*arguments, program=program, cwd=folder) as process:
        planted.wait_until(listening, process)
        yield f"http://{HOST}:{port}"
