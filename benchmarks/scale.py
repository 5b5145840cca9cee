"""Time, memory and cache size as the input grows; reruns; a second worker; the pipeline's overhead.

    python benchmarks/scale.py DATA --verb detect --sizes 1000 10000
    python benchmarks/scale.py DATA --thumbnails --verb mine detect --sizes 100000
    python benchmarks/scale.py DATA --compare 2000

The images are the WILLOW photographs, repeated with different bytes, or those of `small_images`.
The model for `detect` is mined once from a few of them. Memory is the peak resident size of the
whole process, so it includes the workers' threads.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import plain_loop
import processes
import small_images

ITERATE = """
import sys
from partgraph.pipeline import detect
sum(len(image.detections) for image in detect(*sys.argv[1:]))
"""


@dataclass(frozen=True)
class Workload:
    """`write` puts the images of some numbers in a folder. `model` was mined with `marks`."""

    write: Callable[[Path, range], Path]
    marks: list[str]
    model: Path

    def command(self, verb: str, images: Path, out: Path) -> list[object]:
        """Of `mine` or `detect`."""
        given = [images, *self.marks] if verb == "mine" else [self.model, images]
        return [verb, *given, "-o", out]


def prepare(options: argparse.Namespace, root: Path) -> Workload:
    """Mine the model, which also compiles the kernels."""
    write: Callable[[Path, range], Path]
    if options.thumbnails:
        write, marks = partial(small_images.write, options.data), small_images.EXAMPLE
        few = write(root / "few", range(200))
    else:
        ducks = options.data / "willow" / "duck"
        few, marks = ducks / "images", processes.example_options(ducks)
        others = sorted(set(options.data.glob("willow/*/images/*.jpg")) - set(few.iterdir()))
        write = partial(processes.write_copies, [*sorted(few.glob("*.jpg")), *others])
    marks = [*marks, "--features", options.features, "--preset", options.preset]
    processes.timed("mine", few, "-o", root / "model", *marks)
    return Workload(write, marks, root / "model" / "model.zarr")


def show(label: str, usage: processes.Usage, more: str = "") -> None:
    """One line for one command."""
    figures = f"{usage.seconds:.1f} s, {usage.cpu:.1f} s of CPU, {usage.megabytes:,.0f} MB"
    print(f"{label}: {figures}{more}", flush=True)


def growth(work: Workload, verb: str, sizes: list[int], root: Path, workers: list[object]) -> None:
    """A first run at each size, and reruns at the last."""
    out, seconds = root / "out", []
    for size in sizes:
        images = root / f"images-{size}"
        if not images.exists():
            work.write(images, range(size))
        shutil.rmtree(out, ignore_errors=True)
        command = [*work.command(verb, images, out), *workers]
        usage = processes.timed(*command)
        cache = sum(file.stat().st_size for file in out.glob("cache/**/*") if file.is_file())
        times = ", ".join(f"{k} {v['seconds']:.1f} s" for k, v in processes.stages(out).items())
        more = f"; {times}; {cache / size / 1e3:.0f} kB of cache an image"
        show(f"{verb}, {size:,} images", usage, more)
        seconds.append(usage.seconds)
    if len(sizes) > 1:
        print(f"  {size / sizes[0]:g}x the images take {seconds[-1] / seconds[0]:.1f}x the time")
    show("  again with no change", processes.timed(*command))
    added = work.write(images / "added", range(size, size + 1))
    usage, record = processes.timed(*command), json.loads((out / "run.json").read_text())
    computed = {name: one["computed"] for name, one in record["stages"].items() if one["computed"]}
    show("  again with one image added", usage, f"; computed {computed}; {record['changes']}")
    if verb == "detect":
        usage = processes.timed(work.model, images, out, program=[sys.executable, "-c", ITERATE])
        show("  again in Python, reading every image's result", usage)
    shutil.rmtree(added)


def compare_workers(work: Workload, count: int, root: Path) -> None:
    """`detect` on one worker and on two, and the plain loop. Each is a whole process."""
    images = work.write(root / "compared", range(count))
    loop = [sys.executable, plain_loop.__file__]
    plain = processes.timed(work.model, images, env=plain_loop.ONE_THREAD, program=loop)
    show(f"plain loop, {count:,} images", plain)
    one, two = (
        processes.timed(*work.command("detect", images, root / f"on-{n}"), "--workers", n)
        for n in (1, 2)
    )
    wall, cpu = one.seconds / plain.seconds - 1, one.cpu / plain.cpu - 1
    show("  one worker", one, f"; overhead {wall:.1%}, or {cpu:.1%} in CPU time")
    busy = f"{two.cpu / two.seconds:.2f} cores busy"
    show("  two workers", two, f"; {one.seconds / two.seconds:.2f}x one worker, {busy}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", default="sift")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--thumbnails", action="store_true", help="in place of photographs")
    parser.add_argument("--verb", choices=["mine", "detect"], nargs="+", default=["mine"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[])
    parser.add_argument("--workers", type=int, help="for --sizes; by default, one a core")
    parser.add_argument("--compare", type=int, help="images for two workers and the plain loop")
    options = parser.parse_args()
    if not (options.sizes or options.compare):
        parser.error("give --sizes, --compare or both")
    workers: list[object] = ["--workers", options.workers] if options.workers else []
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        work = prepare(options, root)
        for verb in options.verb if options.sizes else ():
            growth(work, verb, options.sizes, root, workers)
        if options.compare:
            compare_workers(work, options.compare, root)


if __name__ == "__main__":
    main()
