"""URLs, and paths as Windows writes them."""

import functools
import http.server
import ntpath
import os
import threading
from types import SimpleNamespace

import fsspec
import numpy as np
import pytest
from samples import chart, film, saved

from partgraph.data.files import locations
from partgraph.data.inputs import listing
from partgraph.data.inputs.listing import scan
from partgraph.data.inputs.sources import Source
from partgraph.data.store.outputs import EXPORT_MARKER


def test_keys_may_hold_double_colons_and_chains_still_work(tmp_path):
    root = f"memory://{tmp_path.name}/a::b"
    for name in ("c::d.png", "what?.png", "export/e.png", f"export/{EXPORT_MARKER}"):
        fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/a::b/{name}", saved(chart()))
    inputs = scan(root)
    assert inputs.names == ["c::d.png", "what?.png"]
    assert np.array_equal(Source(inputs.items[0]).picture().pixels, chart())
    fsspec.filesystem("memory").pipe_file(f"{tmp_path.name}/f", b"bytes")
    assert locations.read_bytes(f"simplecache::memory://{tmp_path.name}/f") == b"bytes"


@pytest.mark.parametrize("name", ["a b", "é#?", "100%20", "caf\udce9"])
def test_a_file_url_is_decoded_and_a_path_is_not(tmp_path, name):
    url = (tmp_path / name).as_uri()
    for given in (url, url.replace("file://", "file://localhost"), tmp_path / name):
        assert locations.absolute(given) == str(tmp_path / name)


@pytest.fixture
def site(tmp_path):
    pytest.importorskip("aiohttp")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_query_string_hides_no_file(tmp_path, site):
    (tmp_path / "a b.png").write_bytes(saved(chart()))
    (tmp_path / "c.png").write_bytes(saved(chart(20, 10)))
    (tmp_path / "clip.mp4").write_bytes(film([chart()] * 3))
    signed = f"{site}/a%20b.png?expires=1&signature=x/y.z/"
    [item] = scan(signed).items
    assert (item.name, item.file.location) == ("a b.png", signed)
    assert np.array_equal(Source(item).picture().pixels, chart())
    assert scan([signed, f"{site}/c.png#top"]).names == ["a b.png", "c.png"]
    assert scan([f"{site}/c.png?v={n}" for n in (1, 2)]).names == ["c.png?v=1", "c.png?v=2"]
    assert len(scan(f"{site}/clip.mp4?t=1", kinds=("video",)).items) == 3


def test_windows_paths_are_split_into_folders_and_names(monkeypatch):
    monkeypatch.setattr(locations, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    given = [r"C:\data\in\a.jpg", r"C:\data\in\sub\b.jpg", "file:///C:/data/in/c%20d.jpg"]
    paths = [locations.absolute(path) for path in given]
    assert listing._relative_names(paths) == ("C:/data/in", ["a.jpg", "sub/b.jpg", "c d.jpg"])
    assert locations.file_name(locations.absolute(r"..\clip.mp4", r"D:\x\y")) == "clip.mp4"
    assert locations.absolute(r"\\server\share\in") == "//server/share/in"
    assert not locations.is_url(locations.absolute("C:\\") + "/a.jpg")
