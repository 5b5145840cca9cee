"""The Python API as a guest in someone else's process."""

import builtins
import io
import shutil
import sys
from pathlib import Path

import numpy as np
import planted
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from PIL import Image

from partgraph import pipeline
from partgraph.pipeline import InputError, detect, load_model, mine

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_every_exported_name_is_there():
    assert all(callable(getattr(pipeline, name)) for name in pipeline.__all__)


def test_arrays_give_what_files_give_and_leave_nothing_behind(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, images = set(MemoryFileSystem.store), [planted.scene(number) for number in range(5)]
    result = mine(images, **planted.settings(template=0, points=np.array([planted.point(0)])))
    assert not list(tmp_path.iterdir()) and set(MemoryFileSystem.store) == before
    assert all(planted.is_card(result[number].best.box, number) for number in range(5))
    assert (result.example, result.output, result.stages["extract"]["computed"]) == ("0", None, 5)
    assert planted.is_card(detect(result, planted.scene(12))[0].best.box, 12)
    for drawn in (result[1].draw(), result.draw_pattern()):
        assert drawn.width >= planted.SIZE[0]
    assert Image.open(io.BytesIO(result._repr_png_())).size == result.draw().size
    order = [image.name for image in result.least_certain()]
    assert order == list(result.reasons) and len(order) == 5 and order[-1] == "0"


def test_a_list_of_paths_and_a_dictionary_keep_their_names(reference):
    model, scenes = reference / "out" / "model.zarr", reference / "scenes"
    assert list(detect(model, [scenes / "2.png", scenes / "1.png"]).images) == ["2.png", "1.png"]
    grey = Image.fromarray(planted.scene(3)).convert("L")
    assert planted.is_card(detect(model, {"grey": grey})["grey"].best.box, 3)
    with pytest.raises(InputError, match="Image 0: An image must be"):
        detect(model, [np.zeros((3, 20, 20))])


def test_a_loaded_model_detects_in_one_array_with_no_file(reference, tmp_path, monkeypatch):
    shutil.copytree(reference / "out" / "model.zarr", tmp_path / "model.zarr")
    model = load_model(tmp_path / "model.zarr")
    shutil.rmtree(tmp_path / "model.zarr")
    model.detect(planted.scene(10))
    with monkeypatch.context() as patch:
        for module in (builtins, io):
            patch.setattr(module, "open", lambda *_, **__: pytest.fail("a file was opened"))
        found = model.detect(planted.scene(11))
        blank = model.detect(np.zeros((50, 50)), min_score=0)
    assert planted.is_card(found.best.box, 11) and blank.best is None
    model.save(tmp_path / "copy.zarr")
    assert load_model(tmp_path / "copy.zarr").detect(planted.scene(11)).best.box == found.best.box


def test_a_model_of_format_1_still_detects():
    found = load_model(FIXTURES / "model-1.zarr").detect(planted.scene(11), min_score=0)
    assert planted.is_card(found.best.box, 11)


SCRIPT = """
import asyncio, logging, signal, sys, threading
import cv2, planted
from partgraph.pipeline import InputError, mine

def state():
    loggers = [logging.getLogger(name) for name in ("", "luigi", "luigi-interface", "dask")]
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return [(one.level, one.handlers[:]) for one in loggers], handlers, cv2.getNumThreads()

def work():
    results.append(len(mine(sys.argv[1], **planted.settings(iterations=0))))

async def as_in_a_notebook():
    work()

results, before = [], state()
thread = threading.Thread(target=work)
thread.start()
asyncio.run(as_in_a_notebook())
thread.join()
try:
    mine([planted.scene(0) * 0, planted.scene(1)], **planted.settings(template=0))
except InputError:
    results.append("refused")
print(results, state() == before)
"""


def test_a_script_with_no_guard_a_thread_and_an_event_loop(reference, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    env = {"PYTHONPATH": str(Path(planted.__file__).parent)}
    arguments = tmp_path / "script.py", reference / "scenes"
    process = planted.start(*arguments, program=[sys.executable], env=env)
    assert process.communicate()[0] == "[5, 5, 'refused'] True\n"
