"""What the benchmarks of mining quality share: an evaluation, a table, and a command line."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from partgraph.pipeline import evaluate_mining

Options = argparse.Namespace


def evaluate(options: Options, names: Sequence[str], **settings: Any) -> Any:
    """`evaluate_mining` on these folders of DATA."""
    folders = [options.data / name for name in names]
    shared = {"cache": options.cache, "workers": options.workers, "sweep": False}
    return evaluate_mining(folders, **shared, **settings)


def table(header: list[str], rows: list[list[Any]]) -> None:
    cells = [[f"{one:.3f}" if isinstance(one, float) else one for one in row] for row in rows]
    for row in header, ["---"] * len(header), *cells:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def command_line(description: str, sets: Sequence[str] = ()) -> argparse.ArgumentParser:
    """The shared options, to which a benchmark may add its own."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--cache", type=Path, help="keep graphs and trials here between runs")
    parser.add_argument("--workers", type=int, help="threads; by default, one a core")
    if sets:
        parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    return parser


def main(parser: argparse.ArgumentParser, *functions: Callable[[Options], None]) -> None:
    parts = {part.__name__: part for part in functions}
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.cache = options.cache or Path(folder)
        for name in options.only:
            parts[name](options)
