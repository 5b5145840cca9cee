"""Running partgraph as a user does, and the inputs that the pipeline's benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "partgraph.pipeline"]


@dataclass(frozen=True)
class Usage:
    """Wall and CPU seconds, and peak memory."""

    seconds: float
    cpu: float
    megabytes: float


def start(*arguments: object) -> "subprocess.Popen[bytes]":
    """Start a command, silently."""
    quiet = subprocess.DEVNULL
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=quiet, stderr=quiet)


def timed(
    *arguments: object, env: dict[str, str] | None = None, program: Sequence[str] = COMMAND
) -> Usage:
    """Run a command, which must succeed."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        words = [*program, *map(str, arguments)]
        process = subprocess.Popen(words, stdout=log, stderr=log, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(words)} failed:\n{log.read()}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)


def stages(out: Path) -> dict[str, dict[str, float]]:
    """That part of run.json."""
    return dict(json.loads((out / "run.json").read_text())["stages"])


def first_example(folder: Path) -> tuple[str, list[float]]:
    """The first image of a class, and its first box."""
    truth = json.loads((folder / "truth.json").read_text())
    image = truth["images"][0]
    boxes = (one["bbox"] for one in truth["annotations"] if one["image_id"] == image["id"])
    return image["file_name"], next(boxes)


def example_options(folder: Path) -> list[str]:
    """`first_example`, for the command line."""
    name, box = first_example(folder)
    return ["--template", name, "--box", ",".join(map(str, box))]


def write_copies(photographs: Sequence[Path], folder: Path, numbers: range) -> Path:
    """JPEG files that differ in a comment, so that each is new to the cache and costs in full.

    The first round of copies keeps the photographs' names.
    """
    for number in numbers:
        turn, photograph = number // len(photographs), photographs[number % len(photographs)]
        content, comment = photograph.read_bytes(), b"%08d" % number
        file = folder / (f"{turn:04d}" if turn else "") / photograph.name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content[:2] + b"\xff\xfe\x00\x0a" + comment + content[2:])
    return folder
