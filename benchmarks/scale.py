"""Time, memory and cache size as the input grows; reruns; a second worker; the pipeline's overhead.

    python benchmarks/scale.py DATA --features sift --sizes 1000 10000
    python benchmarks/scale.py DATA --features patches --sizes 200 2000 --compare 0

The images are the WILLOW photographs, repeated with different bytes. With `--verb detect`, the
model is mined once from the 40 ducks, and the large input is labelled once and not twice.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import processes

from partgraph.core import detection
from partgraph.data.inputs.listing import scan
from partgraph.data.inputs.sources import sources
from partgraph.data.store.models import load_model
from partgraph.pipeline.engine.workers import serial_libraries
from partgraph.stages.extract import Extractor


def plain_loop(model_path: Path, folder: Path) -> float:
    """Seconds to decode, extract and detect with no pipeline at all."""
    model, items = load_model(model_path), scan(folder).items
    extractor = Extractor(model.schema.front_end)
    with serial_libraries():
        for chosen in (items[:3], items):
            started = time.perf_counter()
            for source in sources(chosen):
                detection.detect(model, extractor.scene(source, extractor(source)))
    return time.perf_counter() - started


def compare_workers(model: Path, images: Path, few: Path, root: Path) -> None:
    """`detect` on one worker and on two, against the plain loop.

    A run on `few` images gives the fixed cost of starting, which a large input does not feel.
    """
    fixed = processes.timed("detect", model, few, "-o", root / "fixed", "--workers", 1)
    one, two = (
        processes.timed("detect", model, images, "-o", root / f"on{count}", "--workers", count)
        for count in (1, 2)
    )
    plain = plain_loop(model, images)
    start = fixed.seconds - plain_loop(model, few)
    print(f"  plain loop {plain:.1f} s, one worker {one.seconds:.1f} s, two {two.seconds:.1f} s")
    for label, less in (("in all", 0), (f"without {start:.1f} s of start-up", start)):
        gain, overhead = (one.seconds - less) / (two.seconds - less), (one.seconds - less) / plain
        print(f"  {label}: two workers give {gain:.2f}x; overhead {overhead - 1:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", default="sift")
    parser.add_argument("--verb", choices=["mine", "detect"], default="mine")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--compare", type=int, default=600, help="images for the last two figures")
    options = parser.parse_args()
    ducks = options.data / "willow" / "duck"
    others = sorted(set(options.data.glob("willow/*/images/*.jpg")) - set(ducks.glob("images/*")))
    photographs = [*sorted(ducks.glob("images/*.jpg")), *others]
    marks = [*processes.example_options(ducks), "--features", options.features]
    marks += ["--preset", options.preset]
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        few = processes.write_copies(photographs, root / "few", range(4))
        processes.timed("mine", ducks / "images", "-o", root / "ducks", *marks)
        images, out, seconds = root / "images", root / "out", []
        model = (out if options.verb == "mine" else root / "ducks") / "model.zarr"
        verb = ["mine", images, *marks] if options.verb == "mine" else ["detect", model, images]
        for size in options.sizes:
            shutil.rmtree(images, ignore_errors=True)
            shutil.rmtree(out, ignore_errors=True)
            processes.write_copies(photographs, images, range(size))
            usage = processes.timed(*verb, "-o", out)
            cache = sum(file.stat().st_size for file in out.glob("cache/**/*") if file.is_file())
            times = ", ".join(f"{k} {v['seconds']:.1f}" for k, v in processes.stages(out).items())
            seconds.append(usage.seconds)
            print(
                f"{size:,} images: {usage.seconds:.1f} s ({times}), {usage.cpu:.0f} s of CPU, "
                f"{usage.megabytes:,.0f} MB, {cache / size / 1e3:.0f} kB of cache an image",
                flush=True,
            )
        growth = options.sizes[-1] / options.sizes[0]
        print(f"{growth:g}x the images take {seconds[-1] / seconds[0]:.1f}x the time")
        rerun = processes.timed(*verb, "-o", out)
        print(f"  rerun with no change: {rerun.seconds:.2f} s")
        again = [
            "detect",
            model,
            images,
            "-o",
            root / "found",
            "--cache",
            out / "cache",
        ]
        processes.timed(*again)
        processes.write_copies(photographs, images, range(size, size + 1))
        usage = processes.timed(*again)
        extracted = processes.stages(root / "found")["extract"]["computed"]
        print(
            f"  detect with one image added: {usage.seconds:.2f} s, {extracted} extracted",
            flush=True,
        )
        if options.compare:
            some = processes.write_copies(photographs, root / "some", range(options.compare))
            compare_workers(model, some, few, root)


if __name__ == "__main__":
    main()
