"""Kill runs at random moments, resume them, and compare with an unbroken run.

    python benchmarks/kills.py DATA [--kills 50] [--images 8] [--features sift]

Each round starts from an empty folder, and is killed again and again until a run gets through.
A kill comes a random while after the run has committed something, so that they fall in all stages.
"""

import argparse
import collections
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import processes


def committed(out: Path) -> dict[Path, int]:
    """Each whole artifact in the cache, and when it was written."""
    packs = [keys.with_suffix(".zarr.zip") for keys in out.glob("cache/*/*/*.keys")]
    return {file: file.stat().st_mtime_ns for file in [*out.glob("cache/*/*.zarr.zip"), *packs]}


def results(out: Path) -> dict[str, bytes]:
    """The files that must not depend on how a run went."""
    files = [out / "detections.json", *(out / "model.zarr").rglob("*")]
    return {str(file.relative_to(out)): file.read_bytes() for file in files if file.is_file()}


def stage_reached(out: Path, whole: Path) -> str:
    """The first stage of which `out` lacks something."""
    there = {file.relative_to(out) for file in committed(out)}
    names = [file.relative_to(whole) for file in committed(whole)]
    for stage in processes.stages(whole):
        ours = sum(name.parts[1] == stage for name in there)
        if ours < sum(name.parts[1] == stage for name in names):
            return stage
    return "report"


def wait_for_commits(process: "subprocess.Popen[bytes]", out: Path, count: int) -> None:
    """Return when the cache holds `count` artifacts, or the run has ended."""
    while process.poll() is None and len(committed(out)) < count:
        time.sleep(0.005)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--images", type=int, default=8)
    parser.add_argument("--features", default="sift")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, ducks = random.Random(options.seed), options.data / "willow" / "duck"
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        photographs = sorted((ducks / "images").iterdir())
        images = processes.write_copies(photographs, root / "images", range(options.images))
        command = ["mine", images, *processes.example_options(ducks), "--iterations", 3]
        command += ["--features", options.features, "-o"]
        processes.timed(*command, root / "whole")
        expected, total = results(root / "whole"), len(committed(root / "whole"))
        kills: collections.Counter[str] = collections.Counter()
        rounds = identical = redone = 0
        while kills.total() < options.kills:
            out, kept = root / f"round{rounds}", {}
            while kills.total() < options.kills:
                process = processes.start(*command, out)
                wait_for_commits(process, out, min(total, len(kept) + rng.randint(1, 6)))
                started_late = len(kept) == total
                time.sleep(rng.uniform(0, 2.5 if started_late else 0.1))
                process.kill()
                if process.wait() == 0:
                    break
                if process.returncode != -signal.SIGKILL:
                    raise SystemExit(f"A resumed run failed with status {process.returncode}.")
                kills[stage_reached(out, root / "whole")] += 1
                kept = committed(out) | kept
                if started_late:
                    break
            processes.timed(*command, out)
            now = committed(out)
            redone += sum(now.get(file) != written for file, written in kept.items())
            rounds, identical = rounds + 1, identical + (results(out) == expected)
        print(f"{kills.total()} kills in {rounds} rounds, by stage: {dict(kills)}")
        print(f"rounds with results identical to the unbroken run's: {identical} of {rounds}")
        print(f"committed batches or iterations that were computed again: {redone}")
        for number in (signal.SIGINT, signal.SIGTERM):
            delays = []
            for count in (1, total // 2, total - 2):
                out = root / f"{number.name}{count}"
                process = processes.start(*command, out)
                wait_for_commits(process, out, count)
                sent = time.perf_counter()
                process.send_signal(number)
                process.wait()
                delays.append(time.perf_counter() - sent)
            print(f"{number.name}: stopped within {max(delays):.2f} s")
        raise SystemExit(identical < rounds or redone > 0)


if __name__ == "__main__":
    main()
