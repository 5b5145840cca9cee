import io

import numpy as np
import pytest
from samples import chart, distance, film

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.data.inputs.video import (
    frame_name,
    frame_number,
    read_frames,
    scan_video,
    write_video,
)

STEP = 8
FRAMES = [np.full((48, 64, 3), STEP * number, np.uint8) for number in range(30)]


def shown(content, numbers):
    """The video, and which of `FRAMES` each of these numbers gives."""
    file = io.BytesIO(content)
    video = scan_video(file, "v")
    frames = read_frames(file, video, numbers)
    return video, {number: round(picture.pixels.mean() / STEP) for number, picture in frames}


@pytest.mark.parametrize(
    "container, codec",
    [
        ("mp4", "libx264"),
        ("mov", "mjpeg"),
        ("matroska", "libx264"),
        ("webm", "libvpx"),
        ("avi", "libx264"),
        ("avi", "mpeg4"),
        ("mpegts", "libx264"),
        ("vob", "mpeg2video"),
        ("asf", "wmv2"),
        ("flv", "libx264"),
    ],
)
def test_any_frames_can_be_fetched(container, codec):
    content = film(FRAMES, container, codec)
    for numbers in (range(30), range(0, 30, 7), [29], [17, 7, 8, 16]):
        video, found = shown(content, numbers)
        assert found == {number: number for number in numbers}
    assert video.size == (64, 48)
    assert video.times == pytest.approx(np.arange(30) / 10)


def test_a_trimmed_clip_starts_at_its_cut():
    video, found = shown(film(FRAMES, first=-3), [0, 1, 20])
    assert len(video) == 27 and found == {0: 3, 1: 4, 20: 23}


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_video_comes_out_upright(turns, flip):
    stored = np.rot90(chart()[:, ::-1] if flip else chart(), -turns)
    file = io.BytesIO(film([stored] * 2, rotation=90 * turns, flip=flip))
    video = scan_video(file, "v")
    ((_, picture),) = read_frames(file, video, [1], max_side=48)
    assert picture.size == video.size == (96, 64)
    assert distance(picture.pixels, chart(48, 32)) < 6


def test_unreadable_videos_are_named():
    whole, streamable = film(FRAMES), b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n"
    for content in (b"", b"not a video" * 99, whole[: len(whole) // 2], streamable):
        with pytest.raises(UnreadableFile, match=r"^v: the file is "):
            shown(content, [0])
    with pytest.raises(InputError, match="frames 0 to 29, and no 30"):
        shown(whole, [30])


def test_a_cut_file_that_still_opens_is_refused():
    noise = list(np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8))
    for container in ("matroska", "webm"):
        content = film(noise, container, "libx264" if container == "matroska" else "libvpx")
        with pytest.raises(UnreadableFile, match="truncated at"):
            shown(content[: len(content) // 3], [0])


def test_written_video_keeps_uneven_times():
    file, times = io.BytesIO(), [0, 0.01, 0.02, 0.5, 2]
    write_video(file, [(time, FRAMES[3 * n][:47, :63]) for n, time in enumerate(times)])
    video, found = shown(file.getvalue(), range(5))
    assert video.times == pytest.approx(times) and list(found.values()) == [0, 3, 6, 9, 12]


def test_frame_names():
    assert [frame_number(name) for name in ("12", frame_name(12), "a12.jpg")] == [12, 12, None]
