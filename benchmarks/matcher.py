"""The default matcher against pylibmgm, pytoulbar2, pygmtools and TRW-S, on real problems.

    python benchmarks/matcher.py DATA [--only mining peers] [--problems N] [--cache DIR]

mining  Against TRW-S at the sizes that `mine` meets: each scene set's mined patterns in the crops
        that they were mined from, and templates of the default size in whole images.
peers   Against all, on problems small enough for them: a template as mining starts from it, and
        another photograph of its class. Each peer runs alone in a child process, on one thread.
        All 32 problems take about three minutes.
"""

import argparse
import ctypes
import gc
import multiprocessing
import resource
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2
import matcher_peers as peers
import numpy as np
from threadpoolctl import threadpool_limits

from partgraph.core.annotation import Annotation
from partgraph.core.detection import start
from partgraph.core.detection.crops import CropSearch
from partgraph.core.features import patches, sift
from partgraph.core.graph import Graph
from partgraph.core.matching import score, solve
from partgraph.core.mining import Mining
from partgraph.core.pattern import Pattern
from partgraph.core.picture import Picture
from partgraph.core.scene import Scene, SceneList
from partgraph.data.annotations.coco import read_coco
from partgraph.data.inputs.images import decode_image
from partgraph.data.weights import load_network
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.jobs.mining import MineJob

SIZES = [(10, 150)] * 22 + [(12, 180)] * 6 + [(15, 220)] * 2 + [(20, 300)] * 2
"""Parts and nodes. Large problems are few because pylibmgm's time grows with (m n)^2."""
CLASSES = ["willow/duck", "logos/starbucks", "willow/face", "davis/camel", "willow/car"]
CLASSES += ["osd/boxes", "willow/motorbike", "logos/bmw", "sysu/bicycle"]
PEER_SECONDS = 60
"""A peer that takes longer on one problem is stopped, and counted at this time."""
TRWS_PROBLEMS = 8
PROBES = 4
SCENE_SETS = ["aquarium", "cells", "cards", "pedestrians", "aerial", "raccoon", "mouse"]
CROPS_A_SET = 12
WHOLE_IMAGE = Mining().template_parts, 768
"""Parts and nodes without proposals, as with `--set proposals=false` or `--features sift`."""


@dataclass(frozen=True)
class Result:
    """One solver on one problem. Times are from graphs to assignment, and of solving alone."""

    energy: float
    seconds: float
    solving: float


def graph_of(picture: Picture, features: str, nodes: int) -> Graph:
    """The strongest SIFT points, or the image scaled to at most `nodes` patches."""
    if features == "sift":
        graph = sift.extract(picture)
        return replace(graph, unary=graph.unary[:nodes], geometry=graph.geometry[:, :nodes].copy())
    rows = round(np.sqrt(nodes * picture.size[1] / picture.size[0]))
    size = nodes // rows * patches.PATCH, rows * patches.PATCH
    pixels = cv2.resize(picture.pixels, size, interpolation=cv2.INTER_AREA)
    return patches.grid_graph(pixels, picture.size, load_network())


@cache
def template(folder: Path, features: str, parts: int, nodes: int) -> tuple[Pattern, list[Graph]]:
    """A class's first template, with the penalties that mining gives it, and other graphs."""
    images = read_coco((folder / "truth.json").read_bytes(), "truth.json").images
    chosen = [images[0], *images[3::4][:PROBES]]
    pictures = [decode_image((folder / "images" / i.name).read_bytes(), i.name) for i in chosen]
    graphs = [graph_of(picture, features, nodes) for picture in pictures]
    scenes = SceneList([Scene(graph) for graph in graphs])
    model = start(
        scenes, [Annotation("0", images[0].detections[0].box)], Mining(template_parts=parts)
    )
    return model.pattern, graphs[1:]


def problems(data: Path, sizes: list[tuple[int, int]]) -> Iterator[tuple[str, Pattern, Graph]]:
    """Problems that take the classes and the two front ends in turn."""
    turns = zip(sizes, cycle(CLASSES), cycle(["sift", "patches"]))
    for number, (size, name, features) in enumerate(turns):
        pattern, graphs = template(data / name, features, *size)
        graph = graphs[number // len(CLASSES) % len(graphs)]
        yield f"{name} {features} {len(pattern)}x{len(graph)}", pattern, graph


def crop_problems(folder: Path, cache: str) -> list[tuple[Pattern, Graph]]:
    """Mined patterns, each with a crop that it wins: the tiles in the box, set upright."""
    job = MineJob.of(input=folder / "images", annotation=folder / "one.json", cache=cache)
    model, run = execute(job).result.model.model, Run(job)
    job.plan(run)
    [classified] = [task.value for task in run.tasks if task.stage == "classify"]
    crops = [
        (mined, crop.graph)
        for mined, own in zip(model.classes, classified.classes, strict=True)
        for crop in (own.crops[len(own.examples) :] if own else ())
    ]
    found = []
    for mined, graph in crops[:: -(-len(crops) // CROPS_A_SET)]:
        placed, inside = CropSearch().locate(mined, graph), graph.geometry[3] > 0
        geometry = np.ascontiguousarray(placed.pose.upright(graph).geometry[:, inside])
        upright = replace(graph, unary=graph.unary[inside], geometry=geometry)
        found.append((mined.prototypes[placed.prototype].pattern, upright))
    return found


def ours(pattern: Pattern, graph: Graph) -> Result:
    """The search that mining uses; the median time of 15 runs."""
    times = []
    for _ in range(15):
        began = perf_counter()
        found = solve(pattern, graph, "anchored")
        times.append(perf_counter() - began)
    seconds = float(np.median(times))
    return Result(score(pattern, graph, found.assignment).energy, seconds, seconds)


def timed(
    solver: Callable[..., peers.Result], pattern: Pattern, graph: Graph, *more: Any
) -> Result:
    """One run of a peer."""
    began = perf_counter()
    assignment, solving = solver(pattern, graph, *more)
    seconds = perf_counter() - began
    return Result(score(pattern, graph, assignment).energy, seconds, solving)


def in_child(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result in a forked process, or None after `PEER_SECONDS`."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(function, arguments).get(PEER_SECONDS)
        except multiprocessing.TimeoutError:
            return None


def compare(pattern: Pattern, graph: Graph) -> dict[str, Result]:
    """Every solver on one problem."""

    def peer(solver: Callable[..., peers.Result], *more: Any) -> Result:
        result = in_child(timed, solver, pattern, graph, *more)
        return result or Result(np.inf, PEER_SECONDS, PEER_SECONDS)

    tuned = [peer(peers.by_rrwm, width) for width in peers.RRWM_WIDTHS]
    return {
        "partgraph": ours(pattern, graph),
        "pylibmgm": peer(peers.by_pylibmgm),
        "pytoulbar2": peer(peers.by_pytoulbar2),
        "pygmtools": min(tuned, key=lambda result: result.energy),
        "TRW-S": timed(peers.by_trws, pattern, graph),
    }


def summarise(rows: list[dict[str, Result]]) -> None:
    """Print each solver's quality against the best peer, and its time against ours."""
    judges = "pylibmgm", "pytoulbar2", "pygmtools"
    best = np.array([min(row[name].energy for name in judges) for row in rows])
    own = np.array([row["partgraph"].seconds for row in rows])
    print(f"\n{len(rows)} problems. Times and ratios are medians.")
    print("| solver | within 0.1% of the best peer | time | over ours | solving alone, over ours |")
    print("|---|---|---|---|---|")
    for name in rows[0]:
        energy, seconds, solving = np.array([list(vars(row[name]).values()) for row in rows]).T
        print(
            f"| {name} | {np.mean(energy <= 1.001 * best):.0%} "
            f"| {1e3 * np.median(seconds):,.2f} ms "
            f"| {np.median(seconds / own):,.0f}x | {np.median(solving / own):,.0f}x |"
        )


def against_trws(data: Path, count: int) -> None:
    """Print the default matcher against TRW-S at 20x300."""
    pairs = [
        (ours(pattern, graph), timed(peers.by_trws, pattern, graph))
        for _, pattern, graph in problems(data, [(20, 300)] * count)
    ]
    own, other = np.mean([[one.energy for one in pair] for pair in pairs], axis=0)
    whole, alone = np.median([np.divide((b.seconds, b.solving), a.seconds) for a, b in pairs], 0)
    print(
        f"\n20x300, {count} problems: mean energy {own:.4f} against TRW-S's {other:.4f}; "
        f"{whole:,.0f}x faster, or {alone:,.0f}x its solving alone."
    )


def large_match(pattern: Pattern, graph: Graph) -> tuple[float, float]:
    """Seconds, and the rise of this process's peak memory in MB."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or freed pages would hide the new ones.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = ours(pattern, graph).seconds
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def large(data: Path) -> None:
    """Print 30 parts into 2,000 nodes: the graphs of several photographs, side by side."""
    for features in "sift", "patches":
        pattern, graphs = template(data / "davis/camel", features, 30, 600)
        shifts = [np.eye(len(graphs[0].geometry), 1) * k * g.size[0] for k, g in enumerate(graphs)]
        geometry = np.hstack([g.geometry + s for g, s in zip(graphs, shifts, strict=True)])
        unary = np.vstack([graph.attributes() for graph in graphs])
        graph = Graph(
            graphs[0].schema, unary[:2000], np.float32(geometry[:, :2000]), graphs[0].size
        )
        seconds, megabytes = in_child(large_match, pattern, graph)
        print(
            f"{features}, {len(pattern)}x{len(graph)}: {1e3 * seconds:.1f} ms, {megabytes:.0f} MB"
        )


def at_mining_sizes(data: Path, cache: str, sets: list[str]) -> None:
    """Print the default matcher against TRW-S on the problems that mining poses."""
    groups = {name: crop_problems(data / "scenes" / name, cache) for name in sets}
    crops = [one for group in groups.values() for one in group]
    groups["whole images"] = [one[1:] for one in problems(data, [WHOLE_IMAGE] * 4)]
    peers.by_trws(*crops[0])  # Compiles.
    print("| problems | median size | ours | TRW-S | over ours | solving alone | mean energies |")
    print("|---|---|---|---|---|---|---|")
    pooled = []
    for name, group in groups.items():
        rows = [(*map(len, one), ours(*one), timed(peers.by_trws, *one)) for one in group]
        print_against_trws(name, rows)
        pooled += rows if name in sets else []
    print_against_trws("all crops", pooled)


def print_against_trws(name: str, rows: list[tuple[int, int, Result, Result]]) -> None:
    """One row of the table. Times and ratios are medians."""
    figures = [
        (m, n, 1e3 * a.seconds, 1e3 * b.seconds, b.seconds / a.seconds, b.solving / a.seconds)
        for m, n, a, b in rows
    ]
    parts, nodes, own, other, whole, alone = np.median(figures, axis=0)
    energies = np.mean([(a.energy, b.energy) for *_, a, b in rows], axis=0)
    print(
        f"| {name}, {len(rows)} | {parts:.0f}x{nodes:.0f} | {own:.2f} ms | {other:,.0f} ms "
        f"| {whole:,.0f}x | {alone:,.0f}x | {energies[0]:.3f} against {energies[1]:.3f} |",
        flush=True,
    )


def main() -> None:
    """Run the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--problems", type=int, default=len(SIZES), help="only the first N")
    parts = ["mining", "peers"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sets", nargs="+", choices=SCENE_SETS, default=SCENE_SETS)
    parser.add_argument("--cache", help="keep the scene sets' graphs and models here between runs")
    options = parser.parse_args()
    threadpool_limits(1)
    cv2.setNumThreads(1)
    if "mining" in options.only:
        with tempfile.TemporaryDirectory() as folder:
            at_mining_sizes(options.data, options.cache or folder, options.sets)
    if "peers" not in options.only:
        return
    rows = []
    for name, pattern, graph in islice(problems(options.data, SIZES), options.problems):
        if not rows:  # These two compile or import on their first call.
            peers.by_trws(pattern, graph)
            peers.by_rrwm(pattern, graph)
        rows.append(compare(pattern, graph))
        cells = (f"{key} {one.energy:.4f} ({one.seconds:.4f} s)" for key, one in rows[-1].items())
        print(f"{name}: {', '.join(cells)}", flush=True)
    summarise(rows)
    against_trws(options.data, min(TRWS_PROBLEMS, options.problems))
    large(options.data)


if __name__ == "__main__":
    main()
