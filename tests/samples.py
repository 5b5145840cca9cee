"""Small images, videos and labels whose content is known."""

import io
from dataclasses import replace

import av
import numpy as np
from PIL import Image

from partgraph.core.detected import Detection
from partgraph.data.annotations.labels import Category, LabelledImage, Labels

DUCK = Category("duck", ("Beak", "tail tip", "œil"), 2)


def chart(width=96, height=64):
    """Smooth colours that differ under every turn and flip."""
    y, x = np.mgrid[:height, :width]
    x, y = x / (width - 1), y / (height - 1)
    return np.rint(255 * np.dstack([x, y, (1 - x) * (1 - y)])).astype(np.uint8)


def saved(image, kind="PNG", orientation=None, **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    if orientation:
        exif = Image.Exif()
        exif[0x0112] = orientation
        options["exif"] = exif.tobytes()
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


def film(frames, container="mp4", codec="libx264", rotation=0, flip=False, first=0, **options):
    """A video at 10 frames a second, with a key frame every 8."""
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=10, options={"g": "8"})
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if codec == "mpeg4":
            encoder.qmax = 2
        if rotation or flip:
            stream.set_display_rotation(rotation, hflip=flip)
        for number, pixels in enumerate(frames, first):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = number
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def detection(box, score=0.9):
    """With three points (seen, hidden, unlabelled) and two parts (matched, not matched)."""
    x, y, width, height = box
    points = np.array([[x + 2.25, y + 3.5, 2], [x + width - 1, y + 1, 1], [0, 0, 0]])
    parts = np.array([[x + width / 2, y + height / 2, 2], [0, 0, 0]])
    return Detection(box, score, points, parts, np.array([7, -1]), energy=1.5, category="duck")


def labels_for(names, size=(96, 64)):
    """Two objects in the first image, none in the last, and one in each of the others."""
    images = []
    for number, name in enumerate(names):
        found = [detection((10.0 + number % 20, 8.0, 30.0, 20.0), 0.9 - 0.3 * number / len(names))]
        found += [detection((50.0, 30.0, 40.0, 25.0), 0.55)] if number == 0 else []
        found = [] if number == len(names) - 1 else found
        images.append(LabelledImage(name, size, tuple(found), best_score=None if found else 0.2))
    return Labels(images, (DUCK,))


def several_classes(names, cat="cat"):
    """`labels_for`, with the user's mark of a cat in the first image, and a class never found."""
    first, *others = labels_for(names).images
    points, parts = np.array([[70.0, 10, 2]]), np.array([[66.0, 8, 2], [75, 12, 2], [80, 20, 2]])
    mark = Detection((60.0, 4.0, 30.0, 20.0), 1, points, parts, np.arange(3), 0, False, cat, "user")
    first = replace(first, detections=(mark, *first.detections))
    return Labels([first, *others], (DUCK, Category(cat, ("ear",), 3), Category("owl")))
