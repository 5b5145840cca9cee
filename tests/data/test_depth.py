import io
import json

import numpy as np
import pytest
from samples import chart, saved

from partgraph.core.errors import UnreadableFile
from partgraph.core.picture import Camera, Picture
from partgraph.data.inputs.depth import read_camera, with_depth

CAMERA = Camera(500, 510, 1, 2)
PICTURE = Picture.of(chart(3, 2))
MILLIMETRES = np.array([[0, 500, 1250], [65535, 40, 9000]], np.uint16)
METRES = np.array([[np.nan, 0.5, 1.25], [np.nan, 0.04, 9]], np.float32)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "content, unit",
    [
        (saved(MILLIMETRES), None),
        (saved(MILLIMETRES, "TIFF"), "mm"),
        (saved(np.nan_to_num(METRES * 5000).round().astype(np.uint16)), 0.0002),
        (saved(METRES, "TIFF"), None),
        (npy(np.nan_to_num(METRES * 100, nan=np.inf)[..., None]), "cm"),
    ],
    ids=range(5),
)
def test_depth_becomes_metres_with_holes(content, unit):
    picture = with_depth(PICTURE, content, "d", CAMERA, unit)
    np.testing.assert_allclose(picture.depth, METRES, rtol=1e-6)
    assert picture.camera == CAMERA and picture.depth.dtype == np.float32


@pytest.mark.parametrize(
    "content, message",
    [
        (saved(MILLIMETRES.T), "is 2 x 3, but its image is 3 x 2"),
        (saved(chart(3, 2)), "one channel of 16-bit"),
        (saved(chart(3, 2)[..., 0]), "not uint8"),
        (npy(METRES * 1000), "state depth_unit"),
        (npy(METRES)[:-4], "not a whole array"),
        (npy(np.array([[{}]])), "not a whole array"),
    ],
    ids=range(6),
)
def test_wrong_depth_is_named(content, message):
    with pytest.raises(UnreadableFile, match=f"^d: .*{message}"):
        with_depth(PICTURE, content, "d", CAMERA)


@pytest.mark.parametrize(
    "document",
    [
        {"fx": 500, "FY": "510", "cx": 1, "cy": 2, "width": 3},
        {"fx": 500, "fy": 510, "ppx": 1, "ppy": 2},
        {"K": [[500, 0, 1], [0, 510, 2], [0, 0, 1]]},
        {"intrinsic_matrix": [500, 0, 0, 0, 510, 0, 1, 2, 1]},
        {"camera_matrix": {"rows": 3, "data": [500, 0, 1, 0, 510, 2, 0, 0, 1]}},
    ],
)
def test_camera_files(document):
    assert read_camera(json.dumps(document).encode("utf-8-sig"), "c") == (CAMERA, None)
    assert read_camera(json.dumps(document | {"depth_unit": "cm"}).encode(), "c")[1] == 0.01


@pytest.mark.parametrize(
    "change, message",
    [({"fx": 0}, "above 0"), ({"cy": None}, "cy: None"), ({"depth_unit": 1000}, "depth unit")],
)
def test_faulty_camera_files(change, message):
    with pytest.raises(UnreadableFile, match=f"^c: .*{message}"):
        read_camera(json.dumps(vars(CAMERA) | change).encode(), "c")
    with pytest.raises(UnreadableFile, match="no 'fx'"):
        read_camera(b"{}", "c")
