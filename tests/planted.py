"""Small scenes with one textured card at a known place, and ways to run partgraph on them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from partgraph.core.boxes import overlap

SIZE = 200, 150
CARD = 80, 64
MARK = 30.0, 20.0
"""A point on the card, from its corner."""

QUICK = {"max_parts": 14, "template_parts": 10, "additions": 2, "rotate": False, "mirror": False}
COMMAND = [sys.executable, "-m", "partgraph.pipeline"]


def blotches(rng, size, count):
    image = np.full((size[1], size[0], 3), 128, np.uint8)
    for _ in range(count):
        centre, axes = rng.integers(0, size).tolist(), rng.integers(2, 9, 2).tolist()
        colour = [int(rng.integers(0, 256))] * 3
        cv2.ellipse(image, centre, axes, float(rng.uniform(0, 180)), 0, 360, colour, -1)
    return image


def box(number):
    """Where the card is in a scene."""
    x, y = np.random.default_rng([1, number]).integers(8, np.subtract(SIZE, CARD) - 8).tolist()
    return x, y, *CARD


def point(number):
    return box(number)[0] + MARK[0], box(number)[1] + MARK[1]


def scene(number, card=True):
    image = blotches(np.random.default_rng([2, number]), SIZE, 25)
    if card:
        x, y, width, height = box(number)
        image[y : y + height, x : x + width] = blotches(np.random.default_rng(0), CARD, 70)
    return cv2.GaussianBlur(image, (0, 0), 0.7)


def write_scenes(folder, numbers=range(5), card=True, suffix=".png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Image.fromarray(scene(number, card)).save(folder / f"{number}{suffix}")
    return folder


def settings(**changes):
    """Of a quick `mine` from scene 0."""
    usual = {"template": "0.png", "box": box(0), "points": [point(0)], "features": "sift"}
    return usual | {"iterations": 2, "mining": QUICK} | changes


def options(**changes):
    """The same, for the command line."""
    given = settings(**changes)
    words = [f"--set={name}={value}" for name, value in given.pop("mining").items()]
    for name, value in given.items():
        if value is not None:
            text = ",".join(map(str, np.ravel(value)))
            words.append(f"--{name.replace('_', '-')}={text}")
    return words


def is_card(found, number):
    return overlap(tuple(found), box(number)) > 0.6


def record(out):
    return json.loads(Path(out, "run.json").read_text())


def computed(out):
    """The stages that did any work in the last run, and how much."""
    stages = record(out)["stages"]
    return {name: stage["computed"] for name, stage in stages.items() if stage["computed"]}


def results(out):
    """The bytes that must not depend on how a run went."""
    files = [Path(out, "detections.json"), *sorted(Path(out, "model.zarr").rglob("*"))]
    return {str(file.relative_to(out)): file.read_bytes() for file in files if file.is_file()}


def start(*arguments, program=COMMAND, env=None, **keywords):
    """A real process, with its output in one pipe."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | keywords
    return subprocess.Popen([*program, *map(str, arguments)], env=os.environ | (env or {}), **pipes)


def wait_until(condition, process=None, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.005)
