import http.client
import io
import json
from urllib.parse import urlsplit

import numpy as np
import planted
import pytest
from picking import new_class, saved_marks, serving, shape, write_photos, write_run
from PIL import Image
from samples import distance, film, labels_for, saved

NAMES = ["a.png", "b.png"]
EDIT = {"id": "1", "changes": [new_class("duck"), shape("a.png", "1", (1, 2, 30, 40))]}


def ask(url, path, body=None, **headers):
    """The status and the content. A path that starts with / is not under the secret."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port)
    headers = {"Content-Type": "application/json"} | headers
    target = path if path.startswith("/") else address.path + path
    method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
    connection.request(method, target, content, headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def pixels(picker, path):
    return np.array(Image.open(io.BytesIO(ask(picker.url, path)[1])))


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", NAMES)


def test_only_its_own_page_is_obeyed(photos):
    with serving(photos) as picker:
        url = picker.url
        assert url.startswith("http://127.0.0.1:") and ask(url, "pixels/1/50")[0] == 200
        for path in ("/", "/pixels/1/50", "pixels/2/50", "../server.py", "marks.json"):
            assert ask(url, path)[0] == 404
        assert ask(url, "/edit", EDIT)[0] == 404
        for header in ({"Origin": "https://site.example"}, {"Content-Type": "text/plain"}):
            assert ask(url, "edit", EDIT, **header)[0] == ask(url, "update", {}, **header)[0] == 403
        assert ask(url, "marks", Host="site.example")[0] == 403
        assert ask(url, "edit", {"changes": 1})[0] == 422
        assert not picker.session.file.path.exists()
        tunnel = {"Host": "localhost:8765", "Origin": "http://localhost:8765"}
        assert ask(url, "edit", EDIT, **tunnel)[0] == 200


def test_an_edit_that_arrives_again_does_not_undo_a_later_one(photos):
    later = {"id": "2", "changes": [shape("a.png", "1", (5, 5, 9, 9))]}
    with serving(photos) as picker:
        for edit in (EDIT, later, EDIT):
            assert ask(picker.url, "edit", edit)[0] == 200
    assert [one.box for one in saved_marks(photos).objects] == [(5, 5, 9, 9)]


def test_a_region_has_the_upright_images_own_pixels(photos):
    upright = np.zeros((3000, 400, 3), np.uint8)
    upright[2000:2016, 100:118] = 255
    (photos / "b.png").write_bytes(saved(np.rot90(upright), orientation=6))
    (photos / "c.png").write_bytes(b"not an image")
    with serving(photos) as picker:
        region = pixels(picker, "pixels/1/900?region=90&region=1990&region=40&region=30")
        assert distance(region, upright[1990:2020, 90:130]) < 2
        assert pixels(picker, "pixels/1/300").shape == (300, 40, 3)
        status, answer = ask(picker.url, "images/2")
        assert status == 422 and b"c.png" in answer


def test_a_videos_frames_can_be_marked(tmp_path):
    video = tmp_path / "clip.mp4"
    video.write_bytes(film([np.full((64, 96, 3), 40 * n, np.uint8) for n in range(4)]))
    with serving(video) as picker:
        assert pixels(picker, "pixels/3/50").mean() == pytest.approx(120, abs=4)
        changes = [new_class("duck"), shape(picker.session.names[3], "1", (1, 2, 30, 40))]
        assert ask(picker.url, "edit", {"id": "1", "changes": changes})[0] == 200
    (mark,) = saved_marks(video).objects
    assert (mark.image, mark.box) == ("frame_000003.jpg", (1, 2, 30, 40))


def test_the_command_ends_on_finish_and_prints_the_next(photos, tmp_path):
    settings = {"negatives": str(tmp_path / "no ducks"), "mining": {"max_parts": 9}}
    out = write_run(tmp_path / "out", labels_for(NAMES), settings=settings)
    arguments = ["pick", photos, "-o", tmp_path / "marks.json", "--after", out, "--no-browser"]
    with planted.start(*arguments) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert ask(url, "edit", EDIT)[0] == ask(url, "finish", {})[0] == 200
            assert process.wait(60) == 0
            command = process.stdout.read().splitlines()[-1]
        finally:
            process.kill()
    assert command == (
        f"  partgraph mine {photos} -o {out} --annotation {tmp_path}/marks.json "
        f"--set max_parts=9 --negatives '{tmp_path}/no ducks'"
    )
