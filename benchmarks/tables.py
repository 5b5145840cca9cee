"""What the benchmarks of mining quality share: an evaluation, a table, and a command line."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from partgraph.core.evaluation.trials import MiningEvaluation
from partgraph.pipeline import evaluate_mining


def evaluate(data: Path, cache: Path, names: tuple[str, ...], **settings: Any) -> MiningEvaluation:
    return evaluate_mining([data / name for name in names], cache=cache, sweep=False, **settings)


def table(header: list[str], rows: list[list[Any]]) -> None:
    cells = [[f"{one:.3f}" if isinstance(one, float) else one for one in row] for row in rows]
    for row in header, ["---"] * len(header), *cells:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def main(description: str, *functions: Callable[[Path, Path], None]) -> None:
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cache", type=Path, help="keep graphs and trials here between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](options.data, options.cache or Path(folder))
