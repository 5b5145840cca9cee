"""The time of every command and API function: the first call, and a later one.

    python benchmarks/commands.py DATA [--only duck again compile commands api] [--large]
        [--sets SET ...]

duck      `mine` on 40 photographs with an empty cache and again, for each preset.
again     `mine` on 30 images of each scene set with an empty cache, and after one more mark.
compile   What an empty Numba cache adds to the first `mine`, `index` and `recognize`.
commands  Each command with an empty cache, and again.
api       Each function in one process: its first call, and another on fresh folders.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import processes
from PIL import Image

from partgraph import pipeline

SCENE_SETS = ["aquarium", "cells", "cards", "pedestrians", "raccoon", "mouse"]
IMAGES_AGAIN = 30


def row(label: str, first: float, later: float, note: str = "") -> None:
    print(f"| {label} | {first:.2f} s | {later:.2f} s | {note}", flush=True)


def duck(data: Path, root: Path) -> None:
    ducks = data / "willow" / "duck"
    few = processes.write_copies(sorted(ducks.glob("images/*")), root / "few", range(3))
    for number, choice in enumerate([[], ["--preset", "fast"], ["--features", "sift"]]):
        out, marks = root / f"duck{number}", [*processes.example_options(ducks), *choice]
        processes.timed("mine", few, "-o", root / f"compiled{number}", *marks)
        first = processes.timed("mine", ducks / "images", "-o", out, *marks)
        seconds = {name: stage["seconds"] for name, stage in processes.stages(out).items()}
        later = processes.timed("mine", ducks / "images", "-o", out, *marks)
        networks = seconds["extract"] + seconds.get("propose", 0)
        rest = sum(seconds.values()) - networks - seconds["report"]
        redone = sum(stage["computed"] for stage in processes.stages(out).values())
        note = f"extract {networks:.1f} s, mining and detection {rest:.1f} s"
        row(" ".join(["mine", *choice]), first.seconds, later.seconds, f"{note}, {redone} redone")


def write_marks(folder: Path, root: Path) -> tuple[list[Path], list[str]]:
    """A scene set's one.json, the same with one more mark of few.json, and the marked images."""
    one, few = (json.loads((folder / name).read_text("utf-8")) for name in ("one.json", "few.json"))
    images = {image["id"]: image for image in (*one["images"], *few["images"])}
    given = [(mark["image_id"], mark["bbox"]) for mark in one["annotations"]]
    others = [mark for mark in few["annotations"] if (mark["image_id"], mark["bbox"]) not in given]
    added = others[-1] | {"id": 1 + max(mark["id"] for mark in one["annotations"])}
    files = [root / "first.json", root / "later.json"]
    for file, marks in zip(files, [one["annotations"], [*one["annotations"], added]], strict=True):
        marked = [images[number] for number in sorted({mark["image_id"] for mark in marks})]
        file.write_text(json.dumps(one | {"images": marked, "annotations": marks}))
    return files, [image["file_name"] for image in marked]


def again(folder: Path, root: Path) -> None:
    """A run on only the marked images and two more first compiles the kernels."""
    root.mkdir()
    files, marked = write_marks(folder, root)
    photographs = [folder / "images" / name for name in marked]
    photographs += sorted(set(folder.glob("images/*")) - set(photographs))
    few = processes.write_copies(photographs, root / "few", range(len(marked) + 2))
    processes.timed("mine", few, "--annotation", files[1], "-o", root / "compiled")
    images = processes.write_copies(photographs, root / "images", range(IMAGES_AGAIN))
    first, later = (
        processes.timed("mine", images, "--annotation", file, "-o", root / "out") for file in files
    )
    stages = processes.stages(root / "out").items()
    spent = ", ".join(f"{name} {one['seconds']:.1f}" for name, one in stages if one["computed"])
    note = f"{later.seconds / first.seconds:.2f} of the first; {later.cpu:.1f} s of CPU; {spent}"
    row(f"mine {folder.name}, and with one more mark", first.seconds, later.seconds, note)


def compilation(images: Path, marks: list[str], gallery: Path, root: Path) -> None:
    few = processes.write_copies(sorted(images.iterdir()), root / "three", range(3))
    index = root / "index-later" / "index.zarr"
    for name, arguments in {
        "mine": ["mine", few, *marks],
        "mine-sift": ["mine", few, *marks, "--features", "sift"],
        "index": ["index", gallery],
        "recognize": ["recognize", index, min(gallery.glob("*/*"))],
    }.items():
        env = {"NUMBA_CACHE_DIR": str(root / f"numba-{name}")}
        first = processes.timed(*arguments, "-o", root / f"{name}-first", env=env).seconds
        later = processes.timed(*arguments, "-o", root / f"{name}-later", env=env).seconds
        row(f"{name}, compiling", first, later, f"compilation {first - later:.1f} s")


def commands(images: Path, marks: list[str], gallery: Path, root: Path) -> None:
    out, job = root / "mined", root / "job.toml"
    job.write_text(f"[[detect]]\nname = 'a'\nmodel = 'mined/model.zarr'\ninput = '{images}'\n")
    protocol = ["--features", "sift", "--templates", 1]
    for label, arguments in {
        "--help": ["--help"],
        "mine --help": ["mine", "--help"],
        "demo": ["demo", "-o", root / "demo"],
        "mine": ["mine", images, *marks, "-o", out],
        "detect": ["detect", out / "model.zarr", images, "-o", root / "found"],
        "run": ["run", job, "--cache", out / "cache"],
        "export": ["export", out, "yolo", "csv"],
        "status": ["status", out],
        "clean": ["clean", out],
        "index": ["index", gallery, "-o", root / "index"],
        "recognize": ["recognize", root / "index" / "index.zarr", gallery, "-o", root / "known"],
        "evaluate mining": ["evaluate", "mining", images.parent, *protocol, "-o", root / "e1"],
        "evaluate recognition": ["evaluate", "recognition", root / "coil", "-o", root / "e2"],
    }.items():
        row(label, *(processes.timed(*arguments).seconds for _ in range(2)))


def api(images: Path, gallery: Path, root: Path) -> None:
    def twice(label: str, call: Callable[[int], Any]) -> Any:
        seconds = []
        for turn in range(2):
            started = time.perf_counter()
            result = call(turn)
            seconds.append(time.perf_counter() - started)
        row(label, *seconds)
        return result

    name, box = processes.first_example(images.parent)
    out, photograph = root / "api1", np.asarray(Image.open(max(images.iterdir())))
    view = np.asarray(Image.open(min(gallery.glob("*/*"))))
    twice("mine()", lambda n: pipeline.mine(images, root / f"api{n}", template=name, box=box))
    model = twice("load_model()", lambda _: pipeline.load_model(out / "model.zarr"))
    found = twice("Detector.detect()", lambda _: model.detect(photograph))
    twice("ImageResult.draw()", lambda _: found.draw())
    twice("detect(), one array", lambda _: pipeline.detect(model, photograph))
    twice("export()", lambda _: pipeline.export(out, "csv"))
    twice("status()", lambda _: pipeline.status(out))
    twice("clean()", lambda _: pipeline.clean(out))
    index = twice("index()", lambda _: pipeline.index(gallery))
    twice("recognize(), one array", lambda _: pipeline.recognize(index, [view]))


def write_gallery(data: Path, root: Path, objects: int) -> Path:
    """Every sixth view of some COIL-20 objects: a folder an object, and as published."""
    (root / "coil").mkdir()
    for number in range(1, objects + 1):
        folder = root / "gallery" / f"object{number}"
        folder.mkdir(parents=True)
        for view in sorted(data.glob(f"coil-20/images/obj{number}__*"))[::6]:
            shutil.copy(view, folder)
            shutil.copy(view, root / "coil")
    return root / "gallery"


def main() -> None:
    parts = ["duck", "again", "compile", "commands", "api"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--large", action="store_true", help="40 photographs and 240 views")
    parser.add_argument("--sets", nargs="+", default=SCENE_SETS, help="the scene sets of `again`")
    options = parser.parse_args()
    data = options.data.resolve()
    folder = min(data.glob("sysu/*/images" if options.large else "pf-willow/*/images")).parent
    images, marks = folder / "images", processes.example_options(folder)
    print("| what | first | later |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        gallery = write_gallery(data, root, 20 if options.large else 3)
        if "duck" in options.only:
            duck(data, root)
        if "again" in options.only:
            for name in options.sets:
                again(data / "scenes" / name, root / name)
        if "compile" in options.only:
            compilation(images, marks, gallery, root)
        if "commands" in options.only:
            commands(images, marks, gallery, root)
        if "api" in options.only:
            api(images, gallery, root)


if __name__ == "__main__":
    main()
