"""Writes fixtures/model-N.zarr. Run it once for each new format, and keep the older ones."""

import shutil
from pathlib import Path

import planted

from partgraph.data.models import FORMAT
from partgraph.pipeline import mine

if __name__ == "__main__":
    path = Path(__file__).parent / "fixtures" / f"model-{FORMAT}.zarr"
    result = mine([planted.scene(number) for number in range(5)], **planted.settings(template=0))
    shutil.rmtree(path, ignore_errors=True)
    result.model.save(path)
