"""The four folders import one another in one direction only, and no modules form a circle."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "data", "stages", "pipeline"]
FOREIGN = {
    "core": {"luigi", "dask", "distributed", "zarr", "fsspec", "typer", "rich", "pathlib"},
    "data": {"luigi", "dask", "distributed", "typer"},
    "stages": {"luigi", "typer"},
    "pipeline": set(),
}


def imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    above = tuple(f"partgraph.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    files = list((ROOT / layer).rglob("*.py"))
    wrong = [
        (str(file.relative_to(ROOT)), name)
        for file in files
        for name in imported(file)
        if name.startswith(above) or name.partition(".")[0] in FOREIGN[layer] | set(LAYERS)
    ]
    assert files and wrong == []


def test_no_modules_import_one_another_in_a_circle():
    """Imports inside functions and for type checking count too."""
    files = {
        ".".join(["partgraph", *file.relative_to(ROOT).with_suffix("").parts]): file
        for layer in LAYERS
        for file in (ROOT / layer).rglob("*.py")
    }
    files = {name.removesuffix(".__init__"): file for name, file in files.items()}
    needs = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported(file)}
        for module, file in files.items()
    }
    assert "partgraph.core.graph" in needs["partgraph.core.pattern"]
    graphlib.TopologicalSorter(needs).prepare()
