"""Video files, streamed frame by frame and turned as a player shows them."""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.data.files.names import has_suffix
from partgraph.data.inputs.decoders import check_pixels
from partgraph.data.inputs.images import WORKING_SIDE, fit

if TYPE_CHECKING:
    from av import VideoFrame

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts"}
    | {".m2ts", ".wmv", ".flv", ".ogv"}
)
MAX_FRAMES = 10_000_000
"""Over 90 hours at 30 frames a second."""

# Real containers only: a playlist under a video's name would make FFmpeg open other files.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg"
# These stamp every packet with its time on screen, so frames can be listed without decoding.
_INDEXED = ("mov", "matroska")


@dataclass(frozen=True)
class Video:
    """What is known of a video without its pixels.

    Attributes:
        size: Upright width and height.
        times: (n,) seconds from the first frame.
        stamps: (n,) the frames' time stamps in the file. None if it can only be read in order.
        keys: The stamps at which decoding can start.
    """

    name: str
    size: tuple[int, int]
    times: Array
    stamps: Array | None
    keys: Array

    def __len__(self) -> int:
        return len(self.times)


def is_video_name(name: str) -> bool:
    """Whether this path within a folder is a video."""
    return has_suffix(name, SUFFIXES)


def frame_name(number: int) -> str:
    """The file name that stands for a frame, as in CVAT's exports."""
    return f"frame_{number:06d}.jpg"


def frame_number(name: str) -> int | None:
    """The frame that `12` or `frame_000012.jpg` refers to."""
    found = re.fullmatch(r"(?:.*[/\\])?(?:frame_)?(\d+)(?:\.[A-Za-z]+)?", name.strip())
    return int(found[1]) if found else None


def scan_video(file: IO[bytes], name: str) -> Video:
    """List a video's frames. MP4, MOV, MKV and WebM files need no decoding for this."""
    with _opened(file, name) as (container, stream):
        first = next(container.decode(stream), None)
        if first is None:
            raise UnreadableFile(name, "the video has no frames")
        size = _upright_size(first, stream)
    with _opened(file, name) as (container, stream):
        unit = float(stream.time_base)
        if container.format.name.startswith(_INDEXED):
            stamps, keys = _packet_stamps(container, stream, name)
            if stamps and len(set(stamps)) == len(stamps):
                shown = np.sort([stamp for stamp in stamps if stamp >= first.pts])
                return Video(name, size, (shown - shown[0]) * unit, shown, np.sort(keys))
    with _opened(file, name) as (container, stream):
        frames = [(frame.pts, frame.key_frame) for frame in container.decode(stream)]
        stamps, keys = [stamp for stamp, _ in frames], [stamp for stamp, key in frames if key]
        if None in stamps or (np.diff(stamps) <= 0).any():
            times = np.arange(len(stamps)) / float(stream.guessed_rate or 25)
            return Video(name, size, times, None, np.zeros(0, np.int64))
        shown = np.array(stamps)
        return Video(name, size, (shown - shown[0]) * unit, shown, np.array(keys, np.int64))


def _packet_stamps(container: Any, stream: Any, name: str) -> tuple[list[int], list[int]]:
    """The stamps of the frames that a player shows, and of the key frames."""
    stamps: list[int] = []
    keys, end = [], 0.0
    for packet in container.demux():
        if packet.pts is not None:
            end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream.index != stream.index or not packet.size:
            continue
        if packet.pts is None:
            return [], []
        if packet.is_corrupt:
            raise UnreadableFile(name, f"the video is truncated or damaged at {end:.1f} s")
        if len(stamps) == MAX_FRAMES:
            raise UnreadableFile(name, f"the video is over the limit of {MAX_FRAMES:,} frames")
        if packet.is_keyframe:
            keys.append(packet.pts)
        if not packet.is_discard:  # A trimmed clip keeps the frames before its cut.
            stamps.append(packet.pts)
    promised = (container.duration or 0) / 1e6
    if end < 0.95 * promised - 1:
        raise UnreadableFile(name, f"the video is truncated at {end:.1f} s of {promised:.1f} s")
    return stamps, keys


def read_frames(
    file: IO[bytes], video: Video, numbers: Iterable[int], max_side: int | None = WORKING_SIDE
) -> Iterator[tuple[int, Picture]]:
    """The frames with these numbers, in ascending order, one in memory at a time."""
    wanted = sorted(set(numbers))
    for number in wanted[:1] + wanted[-1:]:
        if not 0 <= number < len(video):
            raise InputError(f"{video.name} has frames 0 to {len(video) - 1}, and no {number}.")
    with _opened(file, video.name) as (container, stream):
        frames = container.decode(stream)
        position = -1
        for number in wanted:
            if keys := _keys_ahead(video, position, number):
                frames = _seek(container, stream, keys)
            for frame in frames:
                position = position + 1 if video.stamps is None else _number(video.stamps, frame)
                if position >= number:
                    break
            if position != number:
                raise UnreadableFile(video.name, f"frame {number} is damaged or missing")
            yield number, Picture(_pixels(frame, fit(video.size, max_side)), video.size)


def _keys_ahead(video: Video, position: int, number: int) -> list[int]:
    """The last key frames up to frame `number`, latest first, if a jump from `position` helps."""
    if video.stamps is None:
        return []
    keys = video.keys[: np.searchsorted(video.keys, video.stamps[number], "right")]
    if not len(keys) or keys[-1] <= video.stamps[position + 1]:
        return []
    return [*keys[:-4:-1].tolist(), min(0, int(keys[0]))]


def _seek(container: Any, stream: Any, keys: list[int]) -> Iterator["VideoFrame"]:
    """Frames from the first of `keys` or earlier. A file with no index lands late: aim further."""
    for key in keys:
        container.seek(key, stream=stream)
        frames = container.decode(stream)
        first = next((frame for frame in frames if frame.key_frame), None)
        if first is not None and first.pts is not None and first.pts <= keys[0]:
            return itertools.chain([first], frames)
    return iter(())


def _number(stamps: Array, frame: "VideoFrame") -> int:
    return int(np.searchsorted(stamps, frame.pts or 0, "right")) - 1


def _display(frame: "VideoFrame") -> tuple[bool, int, int]:
    """Whether to swap the stored axes, and then the direction of x and of y."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    sideways = abs(b) > abs(a)
    x, y = (c, b) if sideways else (a, d)
    return sideways, -1 if x < 0 else 1, -1 if y < 0 else 1


def _upright_size(frame: "VideoFrame", stream: Any) -> tuple[int, int]:
    width = round(frame.width * (stream.sample_aspect_ratio or 1))
    return (frame.height, width) if _display(frame)[0] else (width, frame.height)


def _pixels(frame: "VideoFrame", size: tuple[int, int]) -> Array:
    sideways, x, y = _display(frame)
    width, height = size[::-1] if sideways else size
    pixels = frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if sideways else pixels)[::y, ::x])


@contextmanager
def _opened(file: IO[bytes], name: str) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream. Any of FFmpeg's failures inside names the file."""
    import av

    if not file.seek(0, 2):
        raise UnreadableFile(name, "the file is empty")
    file.seek(0)
    try:
        options = {"format_whitelist": _CONTAINERS}
        with av.open(file, "r", container_options=options) as container:
            stream: Any = container.streams.best("video")
            if stream is None:
                raise UnreadableFile(name, "the file holds no video")
            if stream.codec_context is None:
                raise UnreadableFile(name, "the video's codec is not supported")
            check_pixels((stream.codec_context.width, stream.codec_context.height), name)
            yield container, stream
    except av.FFmpegError as error:
        reason = f"the file is truncated, damaged or not a video ({error.strerror})"
        raise UnreadableFile(name, reason) from error


def write_video(file: IO[bytes], frames: Iterable[tuple[float, Array]]) -> None:
    """Encode (seconds, RGB pixels) frames of one size as H.264 in MP4, keeping their times."""
    import av

    tick = Fraction(1, 90_000)
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", options={"crf": "20", "preset": "veryfast"})
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.time_base = "yuv420p", tick
        for index, (time, pixels) in enumerate(frames):
            # Players want even sides.
            padding = [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)]
            frame = av.VideoFrame.from_ndarray(np.pad(pixels, padding, "edge"), format="rgb24")
            if index == 0:
                encoder.width, encoder.height = frame.width, frame.height
            frame.pts, frame.time_base = round(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
