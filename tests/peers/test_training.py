"""Ultralytics trains on each YOLO export as it is, and other tools read the masks and points."""

import sys
from types import SimpleNamespace

import datumaro
import numpy as np
import pandas
import pytest
import supervision
import yaml
from exporting import iou, pair, planted_run, ring, scenes
from pycocotools.coco import COCO
from ultralytics import YOLO
from ultralytics.data import YOLODataset, utils
from ultralytics.utils import nms

from partgraph.pipeline import export

HEADS = {
    "yolo": ("detect", "Detect", ["nc"]),
    "yolo-pose": ("pose", "Pose", ["nc", "kpt_shape"]),
    "yolo-seg": ("segment", "Segment", ["nc", 8, 16]),
    "yolo-obb": ("obb", "OBB", ["nc", 1]),
}

pytestmark = pytest.mark.usefixtures("offline")


@pytest.fixture
def out(tmp_path):
    out = planted_run(tmp_path, scenes(range(10)))
    export(out, [*HEADS, "coco", "labelme", "deeplabcut"])
    return out


@pytest.mark.parametrize("kind", HEADS)
def test_one_epoch(out, tmp_path, monkeypatch, kind):
    # Validation wants torchvision for one function, which Ultralytics has too.
    stand_in = SimpleNamespace(ops=SimpleNamespace(nms=nms.TorchNMS.nms), __spec__=None)
    monkeypatch.setitem(sys.modules, "torchvision", stand_in)
    task, head, arguments = HEADS[kind]
    layers = [[-1, 1, "Conv", [16, 3, 2]] for _ in range(5)]
    network = {"nc": 2, "backbone": layers, "head": [[[2, 3, 4], 1, head, arguments]]}
    network |= {"kpt_shape": [1, 3]} if task == "pose" else {}
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(network))
    model = YOLO(tmp_path / "tiny.yaml", task=task)
    options = {"imgsz": 96, "batch": 4, "workers": 0, "device": "cpu", "amp": False, "plots": False}
    data, project = out / kind / "data.yaml", tmp_path / "runs"
    metrics = model.train(data=data, epochs=1, pretrained=False, project=project, **options)
    trainer = model.trainer
    sets = trainer.train_loader.dataset, trainer.test_loader.dataset
    assert [sum(len(label["cls"]) for label in one.labels) for one in sets] == [16, 4]
    assert metrics.nt_per_class.tolist() == [2, 2]
    assert trainer.args.fliplr > 0  # It is turned off for poses with no flip_idx.
    losses = pandas.read_csv(trainer.csv).filter(regex="train/(box|cls|pose|seg)_loss").to_numpy()
    assert losses.size == 2 + (task in ("pose", "segment"))
    assert np.isfinite(losses).all() and (losses > 0).all()


def test_ultralytics_draws_holes_and_pieces(out):
    data = utils.check_det_dataset(str(out / "yolo-seg/data.yaml"), autodownload=False)
    outlines = YOLODataset(data["val"], data=data, task="segment").labels[0]["segments"]
    for outline, mask in zip(outlines, (ring(), pair()), strict=True):
        drawn = utils.polygon2mask((640, 960), [(outline * (960, 640)).ravel()])[5::10, 5::10]
        assert iou(drawn > 0, mask) > 0.95


def test_coco_masks(out):
    coco = COCO(str(out / "coco/annotations/instances_val.json"))
    for entry, mask in zip(coco.anns.values(), [ring(), pair()] * 2, strict=True):
        assert (coco.annToMask(entry) == mask).all()
    loaded = datumaro.Dataset.import_from(str(out / "coco"), "coco_instances")
    assert {name: len(one) for name, one in loaded.subsets().items()} == {"train": 8, "val": 2}
    assert all(item.media.data.shape == (64, 96, 3) for item in loaded)


def test_labelme_masks(out):
    _, _, found = supervision.DetectionDataset.from_labelme(*[str(out / "labelme")] * 2)[0]
    assert iou(found.mask.any(axis=0), ring() | pair()) > 0.85  # It adds the pixels on an edge.


def test_pandas_reads_the_table_as_deeplabcut_does(out):
    file = out / "deeplabcut/labeled-data/images/CollectedData_partgraph.csv"
    table = pandas.read_csv(file, index_col=0, header=[0, 1, 2, 3])
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert {*table.dtypes} == {np.dtype(float)} and len(table) == 10
    assert table.loc["labeled-data/images/3.png", ("partgraph", "pair_1", "endR", "y")] == 40
    assert all((out / "deeplabcut" / path).is_file() for path in table.index)
