"""Annotation files as other tools write them, on images of 200 x 100 pixels."""

import json

from partgraph.data.annotations.reading import read_annotation

NAMES = ["a.jpg", "left/b.jpg", "right/b.jpg"]
BOX = (20, 10, 60, 40)


def write_files(root, files):
    """Text is saved as on Windows, and what is neither text nor bytes as JSON."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (root / name).write_bytes(content)
        else:
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            (root / name).write_text(text, "utf-8-sig", newline="\r\n")


def read_files(root, files, path=None, names=NAMES, **options):
    """Write the files, and read `path`, or else the first of them."""
    write_files(root, files)
    path = root / (next(iter(files)) if path is None else path)
    return read_annotation([path], names, lambda name: (200, 100), **options)


def shape(label, kind, *points, group=None):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group}


def labelme(*shapes, path="a.jpg", size=(200, 100)):
    return {"shapes": shapes, "imagePath": path, "imageWidth": size[0], "imageHeight": size[1]}


def coco(*objects, images=("a.jpg",)):
    return {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(images)],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": BOX} | one for one in objects],
        "categories": [{"id": 1, "name": "duck", "keypoints": ["beak"]}, {"id": 2, "name": "cat"}],
    }


def bndbox(*corners):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    return f"<bndbox>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in tags)}</bndbox>"


def voc(file="a.jpg", head="", inside=""):
    duck = f"<object><name>duck</name>{bndbox(21, 11, 80, 50)}{inside}</object>"
    return f"<annotation><filename>{file}</filename>{head}{duck}</annotation>"
