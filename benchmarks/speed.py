"""Seconds an image from file to labels, beside OWL-ViT and SAM in transformers, in one run.

    python benchmarks/speed.py DATA --peer-python .venv-peers/bin/python [--only PART ...]
        [--sets SET ...] [--peer-images N]

boxes  `mine` from one box a class and `detect`, with the default and the `fast` preset, against
       OWL-ViT in float32 and in bfloat16.
masks  `mine --segment` against SAM's grid of prompts, on the first set.

Ours start from an empty cache and label the whole set. Their time is that of all stages but the
report, so it includes loading the networks and learning. The peers' leaves out loading and the
marks. They take the same time for any image, so they are timed on the first few.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import processes
from scenes import ONE, SETS, folder_of, threads
from tables import Options, command_line, main, table

from partgraph.data.annotations.truth import read_truth

HERE = Path(__file__).parent


def photographs(folder: Path) -> list[Path]:
    return sorted((folder / "images").iterdir())


def ours(options: Options, folder: Path, out: Path, *command: object) -> float:
    processes.timed(*command, "--workers", threads(options), "-o", out)
    stages = processes.stages(out)
    del stages["report"]
    return sum(stage["seconds"] for stage in stages.values()) / len(photographs(folder))


def mining(folder: Path) -> list[object]:
    return ["mine", folder / "images", "--annotation", folder / ONE]


def peer(options: Options, script: str, out: Path, *arguments: object) -> float:
    program = [options.peer_python, str(HERE / script)]
    processes.timed(*arguments, out, "--threads", threads(options), program=program)
    return float(json.loads(out.read_text("utf-8"))["seconds_per_image"])


def compile_kernels(folder: Path, root: Path, *more: str) -> None:
    """A first run on a few images, which is not timed."""
    marked = [folder / "images" / image.name for image in read_truth(str(folder / ONE)).images]
    some = sorted({*marked, *photographs(folder)[:2]})
    few = processes.write_copies(some, root / "few", range(len(some)))
    processes.timed("mine", few, "--annotation", folder / ONE, *more, "-o", root / "compiled")


def time_boxes(options: Options, folder: Path, root: Path) -> dict[str, float]:
    times = {}
    for precision, count in ("float32", options.peer_images), ("bfloat16", 1):
        given = "--dtype", precision, "--first", count, folder / "images", folder / ONE
        times[f"OWL-ViT, {precision}"] = peer(options, "owlvit_peer.py", root / "peer.json", *given)
    for preset in "default", "fast":
        mined, detected = root / preset, root / f"{preset}-detected"
        times[f"`mine`, {preset}"] = ours(
            options, folder, mined, *mining(folder), "--preset", preset
        )
        detection = "detect", mined / "model.zarr", folder / "images"
        times[f"`detect`, {preset}"] = ours(options, folder, detected, *detection)
    return times


def boxes(options: Options) -> None:
    folders = [folder_of(options, name) for name in options.sets]
    with tempfile.TemporaryDirectory() as temporary:
        root, results = Path(temporary, "runs"), []
        compile_kernels(folders[0], root)
        for folder in folders:
            shutil.rmtree(root)
            root.mkdir()
            results.append(time_boxes(options, folder, root))
    counts = [len(photographs(folder)) for folder in folders]
    means = {key: np.average([one[key] for one in results], weights=counts) for key in results[0]}
    peers = [mean for key, mean in means.items() if key.startswith("OWL-ViT")]
    rows = [
        [key, *(f"{one[key]:.2f}" for one in results), f"{mean:.2f}"]
        + [f"{other / mean:.2f}x" for other in peers]
        for key, mean in means.items()
    ]
    ratios = ["speed over float32", "over bfloat16"]
    table([f"seconds an image, {threads(options)} threads", *options.sets, "all", *ratios], rows)


def masks(options: Options) -> None:
    folder = folder_of(options, options.sets[0])
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        compile_kernels(folder, root, "--segment")
        own = ours(options, folder, root / "out", *mining(folder), "--segment")
        other = peer(options, "sam_peer.py", root / "peer.json", photographs(folder)[0])
    header = [f"{folder.name}, seconds an image", "`mine --segment`", "SAM's grid", "speed over it"]
    table(header, [["", f"{own:.2f}", f"{other:.1f}", f"{other / own:.0f}x"]])


if __name__ == "__main__":
    parser = command_line(__doc__, SETS)
    parser.add_argument("--peer-python", required=True, help="a Python that has transformers")
    parser.add_argument("--peer-images", type=int, default=12, metavar="N")
    main(parser, boxes, masks)
