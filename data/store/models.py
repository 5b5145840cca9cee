"""`model.zarr`, the mined pattern with all that detection needs."""

import os

from partgraph.core.mining import Model
from partgraph.data.store.archive import load_portable, save_portable

KIND = "model"
FORMAT = 1
"""Raise it when an older partgraph could not read a new model rightly."""


def save_model(path: str | os.PathLike[str], model: Model) -> None:
    """Write `model` as a new folder."""
    save_portable(path, model, KIND, FORMAT)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model; a damaged one, or one of a newer format, is refused by name."""
    return load_portable(path, Model, KIND, FORMAT)
