"""Many thumbnails that all differ, and of which a known share shows one object."""

from pathlib import Path

import numpy as np
import processes
from PIL import Image

SIZE = 64, 28
SHARE = 0.4
"""Of the images, those that show the object."""

FILES_A_FOLDER = 1000
EXAMPLE = ["--template", "000/000000.jpg", "--box", f"0,0,{SIZE[1]},{SIZE[1]}"]
"""The mark on the first image."""


def write(data: Path, folder: Path, numbers: range) -> Path:
    """Crops of the WILLOW photographs, some with a face pasted in. Each depends on its number."""
    faces = data / "willow" / "face"
    name, (x, y, width, height) = processes.first_example(faces)
    face = _load(faces / "images" / name).crop((x, y, x + width, y + height))
    paths = sorted(set(data.glob("willow/*/images/*.jpg")) - set(faces.glob("images/*")))
    photographs = [_load(path) for path in paths]
    for number in numbers:
        rng, photograph = np.random.default_rng(number), photographs[number % len(photographs)]
        shown, side = rng.random() < SHARE, int(rng.integers(SIZE[1] - 3, SIZE[1] + 1))
        extent = rng.uniform(0.1, 0.5) * min(photograph.size) * np.divide(SIZE, SIZE[0])
        corner = rng.uniform(0, photograph.size - extent)
        image = photograph.resize(SIZE, box=(*corner, *(corner + extent)))
        if not number:
            image.paste(face.resize((SIZE[1], SIZE[1])))
        elif shown:
            place = rng.integers(0, np.subtract(SIZE, side) + 1).tolist()
            image.paste(face.resize((side, side)), place)
        file = folder / f"{number // FILES_A_FOLDER:03d}" / f"{number:06d}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        image.save(file, quality=90, comment=str(number))
    return folder


def _load(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")
