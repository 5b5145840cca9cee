"""Accuracy and speed of recognition on COIL-20 and ETH-80."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from recognition_peer import ClassToken
from recognition_queries import QUERIES, Original, load
from tables import Options, command_line, main, table

from partgraph.core.arrays import Array
from partgraph.core.evaluation.recognition import PROTOCOLS, GalleryTruth, Score
from partgraph.core.picture import Picture
from partgraph.core.shape import perturb
from partgraph.core.shape.dag import BETA, GAMMA, DagRecognizer
from partgraph.core.shape.search import CONSTRAINED, Hierarchies, search
from partgraph.pipeline import Index, evaluate_recognition, index
from partgraph.stages.methods import Method
from partgraph.stages.shapes import MaskedPicture, Query

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import plain_dag

SAMPLE = 300


def seconds(function: Callable[[], object]) -> float:
    """Of one call."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def sample(gallery: Index, count: int = SAMPLE) -> list[int]:
    """The same random views in every run."""
    return np.random.default_rng(0).permutation(len(gallery))[:count].tolist()


def indexed(options: Options, name: str) -> Index:
    """One of the sets."""
    return index(options.data / name, cache=options.cache, workers=options.workers)


def cell(score: Score) -> str:
    """Recognition, with pose in brackets."""
    return f"{score.recognition:.3f}" + ("" if score.pose is None else f" ({score.pose:.3f})")


def wanted(options: Options, names: Iterable[str]) -> list[str]:
    """Those that --rows asks for."""
    return [name for name in names if not options.rows or name in options.rows]


def time_pairs(gallery: Index) -> None:
    """`dag` against the plain version, from prepared graphs to the full match, with no pruning."""
    graphs = [gallery.shapes[view].graph for view in sample(gallery)]
    queries, models = graphs[:10], graphs[10:110]
    plain_models, plain, alone, batched = [plain_dag.prepare(one) for one in models], 0.0, 0.0, 0.0
    singles, together = [DagRecognizer([model]) for model in models], DagRecognizer(models)
    structures, structure = [Hierarchies.of([model]) for model in models], Hierarchies.of(models)
    together.rank(queries[0], 1, np.ones(len(models), bool))

    def match(
        recognizer: DagRecognizer, query: Hierarchies, views: Hierarchies, weigh: Callable
    ) -> None:
        count = len(views.counts)
        weights = recognizer.tabulate(weigh, int(query.counts[0]))
        search(weights, query, views, np.ones(count, bool), count, CONSTRAINED, BETA, GAMMA)

    for query in queries:
        prepared, ours = plain_dag.prepare(query), Hierarchies.of([query])
        for model, single, theirs in zip(plain_models, singles, structures, strict=True):
            plain += seconds(partial(plain_dag.match, prepared, model))
            alone += seconds(partial(match, single, ours, theirs, single.weigher(query)))
        batched += seconds(partial(match, together, ours, structure, together.weigher(query)))
    micro = 1e6 / len(queries) / len(models)
    print(
        f"dag, one pair: plain {plain * micro:.0f} us; ours in a gallery {batched * micro:.0f} us "
        f"({plain / batched:.1f}x), pair by pair {alone * micro:.0f} us ({plain / alone:.1f}x)"
    )


def speed(options: Options) -> None:
    """One query, one pair, and a whole set from the command line."""
    data, eth = options.data, indexed(options, "eth-80")
    images = [load(data / "eth-80", eth.views[view].file) for view in sample(eth, options.sample)]
    print(f"first query against ETH-80: {seconds(partial(eth.recognize, *images[0])):.2f} s")
    for title, masked in (("with its mask", True), ("with no mask", False)):
        calls = [
            partial(eth.recognize, pixels, mask if masked else None) for pixels, mask in images
        ]
        median, slow = np.percentile([1000 * seconds(call) for call in calls], [50, 95])
        print(f"one query against ETH-80, {title}: {median:.1f} ms (95th percentile {slow:.1f})")
    time_pairs(eth)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "partgraph.pipeline", "evaluate", "recognition"]
        command += [str(data / "coil-20"), "-o", out, "--protocol", "view-out"]
        for title in ("empty cache", "again"):
            taken = seconds(partial(subprocess.run, command, check=True, capture_output=True))
            print(f"all of COIL-20, leave one out, {title}: {taken:.1f} s")


def accuracy(options: Options) -> None:
    """Each method under each protocol."""
    shared = {"cache": options.cache, "workers": options.workers, "sample": options.sample}
    for name in options.sets:
        truth = GalleryTruth(indexed(options, name).views)
        names = [one for one in wanted(options, PROTOCOLS) if len(truth.queries(PROTOCOLS[one]))]
        scores = evaluate_recognition(
            options.data / name, methods=options.methods, protocols=names, **shared
        )
        rows = [[one, *(cell(scores[m, one].score) for m in options.methods)] for one in names]
        table([name, *options.methods], rows)


def robustness(options: Options) -> None:
    """Leave one view out, with queries that have no mask and differ from the gallery."""
    for name in options.sets:
        gallery, protocol = indexed(options, name), PROTOCOLS["view-out"]
        truth, views = GalleryTruth(gallery.views), sample(gallery, options.sample)
        for title in wanted(options, QUERIES[name]):
            first, final, taken = [], [], 0.0
            for view in views:
                original = Original.read(options.data, name, gallery.views[view].file, view)
                query = Query(MaskedPicture.of_both(QUERIES[name][title](original), None))
                asked, start = (Method(), 1, truth.allowed(protocol, view)), time.process_time()
                cut = query.describe(gallery.band_weights)
                shape, matches = gallery.search(cut, lambda query=query: query, *asked)
                taken += time.process_time() - start
                final.append(matches[0].view if matches else -1)
                first.append(final[-1] if shape is cut else gallery.rank(cut, *asked)[0].view)
            alone, both = (
                cell(truth.score(protocol, np.array(views), np.array(one)))
                for one in (first, final)
            )
            cost = f"{taken / len(views):.2f} s"
            print(f"{name}, {title}: {both} in {cost}; first cut alone {alone}", flush=True)


def changed(
    options: Options, name: str, gallery: Index, view: int, change: str | None
) -> tuple[Array, Array | None]:
    """A view's pixels and mask, as they are, or turned or hidden."""
    pixels, mask = load(options.data / name, gallery.views[view].file)
    if change is None:
        return pixels, mask
    picture, mask = perturb.change(change, Picture.of(pixels), mask, np.random.default_rng(view))
    return picture.pixels, mask


def unknown(options: Options) -> None:
    """Index a random half of the objects, less the queries, and ask about turned views of all."""
    for name in options.sets:
        whole = indexed(options, name)
        objects = np.random.default_rng(options.seed).permutation(list(whole.objects))
        known, views = set(objects[: len(objects) // 2]), sample(whole, options.sample)
        kept = [v for n, v in enumerate(whole.views) if v.object in known and n not in views]
        shapes = {view.file: shape for view, shape in zip(whole.views, whole.shapes, strict=True)}
        gallery, named, refused = Index.of(kept, shapes, whole.band_weights), [], []
        for view in views:
            answer = gallery.recognize(*changed(options, name, whole, view, "turned"), top=1).object
            if whole.views[view].object in known:
                named.append(answer == whole.views[view].object)
            else:
                refused.append(answer is None)
        print(
            f"{name}, threshold {gallery.threshold:.3f}: refused {np.mean(refused):.3f} of "
            f"{len(refused)} unknown, and named {np.mean(named):.3f} of {len(named)} known",
            flush=True,
        )


def dinov2(options: Options) -> None:
    """Nearest neighbour on DINOv2, under the protocols that need no graph."""
    network = ClassToken()
    for name in options.sets:
        gallery = indexed(options, name)
        truth, read = GalleryTruth(gallery.views), partial(changed, options, name, gallery)
        tokens = np.array([network.embed(*read(view, None)) for view in range(len(gallery))])
        for title in wanted(options, PROTOCOLS):
            protocol = PROTOCOLS[title]
            views = np.random.default_rng(0).permutation(truth.queries(protocol))[: options.sample]
            if protocol.deleted or not len(views):
                continue
            answers = []
            for view in views:
                change = protocol.change
                token = network.embed(*read(view, change)) if change else tokens[view]
                answers.append(np.where(truth.allowed(protocol, view), tokens @ token, -1).argmax())
            score = truth.score(protocol, views, np.array(answers))
            print(f"{name}, {title}: {cell(score)}", flush=True)


if __name__ == "__main__":
    parser = command_line(__doc__, list(QUERIES))
    parser.add_argument("--sample", type=int, default=SAMPLE, help="queries for each figure")
    parser.add_argument("--methods", nargs="+", default=["aligned", "dag", "hog"])
    parser.add_argument("--rows", nargs="+", help="only these protocols or kinds of query")
    parser.add_argument("--seed", type=int, default=0, help="of the objects that are left out")
    main(parser, accuracy, robustness, unknown, dinov2, speed)
