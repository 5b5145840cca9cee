"""The Python API, and the settings, Luigi tasks and command line around it.

Each name is imported when it is first used, so that `partgraph --help` stays quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from partgraph.core.errors import InputError, PartgraphError
    from partgraph.core.shape.views import View
    from partgraph.data.recognitions import Recognition, Recognitions
    from partgraph.pipeline.batch import run
    from partgraph.pipeline.demonstration import demo
    from partgraph.pipeline.detecting import detect
    from partgraph.pipeline.exporting import export
    from partgraph.pipeline.marks import Mark
    from partgraph.pipeline.mining import mine
    from partgraph.pipeline.mining_evaluation import evaluate_mining
    from partgraph.pipeline.recognition import Index, index, load_index, recognize
    from partgraph.pipeline.recognition_evaluation import evaluate_recognition
    from partgraph.pipeline.results import Detector, ImageResult, Result, load_model
    from partgraph.pipeline.upkeep import clean, status

_HOMES = {
    "core.errors": ("InputError", "PartgraphError"),
    "core.shape.views": ("View",),
    "data.recognitions": ("Recognition", "Recognitions"),
    "pipeline.batch": ("run",),
    "pipeline.demonstration": ("demo",),
    "pipeline.detecting": ("detect",),
    "pipeline.exporting": ("export",),
    "pipeline.marks": ("Mark",),
    "pipeline.mining": ("mine",),
    "pipeline.mining_evaluation": ("evaluate_mining",),
    "pipeline.recognition": ("Index", "index", "load_index", "recognize"),
    "pipeline.recognition_evaluation": ("evaluate_recognition",),
    "pipeline.results": ("Detector", "ImageResult", "Result", "load_model"),
    "pipeline.upkeep": ("clean", "status"),
}

__all__ = [
    "Detector",
    "ImageResult",
    "Index",
    "InputError",
    "Mark",
    "PartgraphError",
    "Recognition",
    "Recognitions",
    "Result",
    "View",
    "clean",
    "demo",
    "detect",
    "evaluate_mining",
    "evaluate_recognition",
    "export",
    "index",
    "load_index",
    "load_model",
    "mine",
    "recognize",
    "run",
    "status",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"partgraph.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
