"""Mining on users' graphs, against the template as drawn and networkx's exact matcher.

    python benchmarks/own_graphs.py [--only planted sparse] [--seeds N]

Each row changes the `Design` of planted_graphs.py as it says. It needs no data set.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx
import numpy as np
import processes
from networkx.algorithms import isomorphism
from planted_graphs import Design, plant
from tables import Options, main, table

from partgraph.core.arrays import Array
from partgraph.data.inputs.graphs import from_networkx
from partgraph.pipeline import mine

CATEGORICAL = {"on_nodes": "category", "on_edges": "category"}
ROWS: dict[str, dict[str, Any]] = {
    "as above": {},
    "10 graphs": {"graphs": 10},
    "50 nodes": {"nodes": 50},
    "600 nodes": {"nodes": 600},
    "a pattern of 20": {"size": 20},
    "degree 20": {"degree": 20},
    "directed": {"directed": True},
    "one number on nodes": {"on_nodes": "number"},
    "categories on nodes": {"on_nodes": "category"},
    "categories on both": CATEGORICAL,
    "nothing on nodes": {"on_nodes": "none"},
    "nothing on edges": {"on_edges": "none"},
    "categories, and nothing on edges": {"on_nodes": "category", "on_edges": "none"},
    "15% noise": {"noise": 0.15},
    "30% noise": {"noise": 0.3},
    "15% of nodes missing": {"missing": 0.15},
    "half lack the pattern": {"absent": 0.5},
}
STARTS = "whole", "fragment", "false nodes"

TOLERANCE = 4
"""networkx is told the noise, and takes two numbers as equal within this many deviations."""

MAX_COMPARISONS = 50_000
"""Of two nodes, after which networkx gives up on a graph."""


class _GaveUp(Exception):
    pass


def exact_match(template: Any, graph: Any, noise: float) -> Array:
    """The nodes of the first induced subgraph that VF2 finds equal to the template, if any."""
    budget = iter(range(MAX_COMPARISONS))

    def equal(one: dict[str, Any], other: dict[str, Any]) -> bool:
        if next(budget, None) is None:
            raise _GaveUp
        if not one or isinstance(one["value"], str):
            return one == other
        return bool(np.abs(one["value"] - other["value"]).max() <= TOLERANCE * np.sqrt(2) * noise)

    matcher = isomorphism.DiGraphMatcher if graph.is_directed() else isomorphism.GraphMatcher
    try:
        found = next(matcher(graph, template, equal, equal).subgraph_isomorphisms_iter(), {})
    except _GaveUp:
        found = {}
    return np.array(list(found), int)


def labelled_nodes(graphs: Sequence[Any], start: Array, **settings: Any) -> list[Array]:
    """The nodes of each graph's best label, at the default threshold."""
    result = mine(graphs, template=0, nodes=start.tolist(), workers=1, **settings)
    return [one.best.nodes[one.best.nodes >= 0] if one.best else start[:0] for one in result]


def scores(found: Sequence[Array], truth: Array) -> tuple[float, float]:
    """F1 over the nodes of all graphs but the first, and the share of its copies found whole.

    A whole copy has all its nodes, and at most one other.
    """
    planted = [row[row >= 0] for row in truth[1:]]
    right = np.array([np.isin(*pair).sum() for pair in zip(found[1:], planted, strict=True)])
    given, wanted = (np.array([len(one) for one in each]) for each in (found[1:], planted))
    whole = (right == wanted) & (given <= right + 1)
    return float(2 * right.sum() / (given + wanted).sum()), float(whole[wanted > 0].mean())


def trial(design: Design, seed: int) -> list[float]:
    """F1 of networkx, the template and the mined pattern; and the last one's whole copies."""
    graphs, truth, start = plant(design, seed)
    template = graphs[0].subgraph(start.tolist()).copy()
    exact = [exact_match(template, graph, design.noise) for graph in graphs]
    built = [from_networkx(graph) for graph in graphs]
    drawn, mined = labelled_nodes(built, start, iterations=0), labelled_nodes(built, start)
    return [scores(exact, truth)[0], scores(drawn, truth)[0], *scores(mined, truth)]


def planted(options: Options) -> None:
    rows = []
    for name, changes in ROWS.items():
        row = [name]
        for start in STARTS:
            design = replace(Design(**changes), start=start)
            *f1, whole = np.mean([trial(design, seed) for seed in range(options.seeds)], axis=0)
            row.append(" / ".join(f"{one:.2f}" for one in f1) + f" ({whole:.0%})")
        rows.append(row)
    table(["collection", *STARTS], rows)


def sparse(options: Options) -> None:
    """The whole command with an empty cache, after a first run has compiled the kernels."""
    graphs, truth, start = plant(Design(nodes=2000), 0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "graphs")
        folder.mkdir()
        for number, graph in enumerate(graphs):
            document = networkx.node_link_data(graph, edges="edges")
            text = json.dumps(document, default=np.ndarray.tolist)
            (folder / f"{number:02}.json").write_text(text)
        marks = "--template", "00.json", "--nodes", ",".join(map(str, start))
        for out in Path(name, "compile"), Path(name, "timed"):
            usage = processes.timed("mine", folder, *marks, "--workers", 1, "-o", out)
        labels = json.loads((out / "detections.json").read_text())["annotations"]
    best = {one["image_id"]: np.setdiff1d(one["nodes"], -1) for one in labels[::-1]}
    _, whole = scores([best.get(k + 1, start[:0]) for k in range(len(graphs))], truth)
    row = [f"{usage.seconds:.1f} s", f"{usage.megabytes:.0f} MB", f"{whole:.0%}"]
    table(["30 graphs of 2,000 nodes", "peak memory", "found whole"], [row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=3, help="collections in each cell")
    parser.set_defaults(cache=None)
    main(parser, planted, sparse)
