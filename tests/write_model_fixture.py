"""Writes fixtures/model-N.zarr. Run it once for each new format, and keep the older ones."""

import shutil
from pathlib import Path
from unittest import mock

import cards
import numpy as np
import planted
import synthetic

from partgraph.core.annotation import Annotation
from partgraph.core.detection import feature_space
from partgraph.core.mining import Mining, Model
from partgraph.data.store.models import FORMAT, save_model
from partgraph.pipeline import mine

if __name__ == "__main__":
    path = Path(__file__).parent / "fixtures" / f"model-{FORMAT.version}.zarr"
    result = mine([planted.scene(number) for number in range(5)], **planted.settings(template=0))
    shutil.rmtree(path, ignore_errors=True)
    result.model.save(path)

    # One whose nodes tile the image, for the fields that only such a model fills.
    path, box = path.with_name(f"model-{FORMAT.version}-tiles.zarr"), (100, 100, 80, 64)
    scenes = [synthetic.flag_scene(seed, [box]) for seed in range(3)]
    example = Annotation("0", box, np.array([[120.0, 130.0]]))
    mined = synthetic.mine(scenes, [example], Mining(iterations=1, template_parts=12))
    mined = synthetic.with_point_model(mined, scenes, [example])
    shutil.rmtree(path, ignore_errors=True)
    save_model(path, Model((mined,)))

    # One with a classifier, which few components and a short pattern keep small.
    path = path.with_name(f"model-{FORMAT.version}-classifier.zarr")
    tables = [cards.table(seed) for seed in range(4)]
    marks = [card.example(0) for card in tables[0].cards[:2]]
    settings = {"iterations": 1, "mining": {"template_parts": 8, "max_parts": 8}}
    with cards.stand_in_networks(), mock.patch.object(feature_space, "COMPONENTS", 16):
        result = mine([one.pixels for one in tables], examples=marks, **settings)
    shutil.rmtree(path, ignore_errors=True)
    result.model.save(path)
