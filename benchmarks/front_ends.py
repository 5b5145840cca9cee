"""The mining paper's own front ends: quality, the nine rivals, learned weights, and speed.

    python benchmarks/front_ends.py DATA [--only quality rivals weights speed] [--cache DIR]

On two cores, quality takes about 5 minutes, rivals 4, weights 1 and speed half a minute.
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import processes
from tables import Options, command_line, evaluate, main, table

QUALITY = {
    "sift": ("logos", "davis", "willow"),
    "edges": ("osd", "logos", "cmu"),
    "edges3d": ("osd",),
}
RIVALS = {"edges": ("osd", "cmu"), "edges3d": ("osd",)}
WEIGHTS = {"sift": "davis", "edges": "osd", "edges3d": "osd"}
TIMED_IMAGES = 40


def quality(options: Options) -> None:
    rows = []
    for features, names in QUALITY.items():
        run = partial(evaluate, options, names, features=features)
        drawn, mined = run(iterations=0).by_dataset(), run().by_dataset()
        for name in names:
            scores = (
                each[name].get(key, "") for key in ("corloc", "pck") for each in (drawn, mined)
            )
            rows.append([f"`{features}`", name, *scores])
    table(["features", "set", "CorLoc, template", "mined", "PCK, template", "mined"], rows)


def rivals(options: Options) -> None:
    runs = {f: evaluate(options, names, features=f, rivals=True) for f, names in RIVALS.items()}
    columns = [(features, name) for features, names in RIVALS.items() for name in names]
    rows = [
        [method, *(runs[f].by_dataset(method)[name]["matching_rate"] for f, name in columns)]
        for method in runs["edges"].methods
    ]
    table(["method", *(f"{name}, `{features}`" for features, name in columns)], rows)


def weights(options: Options) -> None:
    rows = []
    for features, name in WEIGHTS.items():
        run = partial(evaluate, options, (name,), features=features, split=True, templates=1)
        both = [
            run(uniform=True, mining={"learn_weights": learn}).by_dataset()[name]
            for learn in (False, True)
        ]
        scores = (each[key] for key in ("energy_ratio", "corloc") for each in both)
        rows.append([f"`{features}`", name, *scores])
    table(
        ["features", "set", "energy ratio, uniform", "learned", "CorLoc, uniform", "learned"], rows
    )


def speed(options: Options) -> None:
    """The whole command with an empty cache, after a first run has compiled the kernels."""
    data = options.data
    ducks, boxes = data / "willow" / "duck", data / "osd" / "boxes"
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for kind in "images", "depth":  # No RGB-D class has 40 images, so take from both.
            (root / kind).mkdir()
            for path in sorted(data.glob(f"osd/*/{kind}/*"))[:TIMED_IMAGES]:
                shutil.copy(path, root / kind)
        photographs = [ducks / "images", *processes.example_options(ducks)]
        scenes = [root / "images", *processes.example_options(boxes), "--depth", root / "depth"]
        scenes += ["--camera", boxes / "camera.json"]
        rows = []
        for features, given in {
            "sift": photographs,
            "edges": photographs,
            "edges3d": scenes,
        }.items():
            for attempt in "compile", "timed":
                out = root / f"{features}-{attempt}"
                usage = processes.timed("mine", *given, "--features", features, "-o", out)
            rows.append([f"`{features}`", f"{usage.seconds:.1f} s", f"{usage.cpu:.1f} s"])
    table(["features", f"{TIMED_IMAGES} images", "CPU time"], rows)


if __name__ == "__main__":
    main(command_line(__doc__), quality, rivals, weights, speed)
