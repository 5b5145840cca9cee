"""Marks come out of `mine` as they went in, also with features that have no proposals."""

import json

import planted

from partgraph.pipeline import mine


def test_marks_complete_images_and_rejected_boxes_are_final(scenes, tmp_path):
    x, y, width, height = planted.box(1)
    drawn = {0: list(planted.box(0)), 1: [x - 2.25, y + 1.5, width + 3.75, height]}
    document = {
        "categories": [{"id": 1, "name": "card"}],
        "images": [{"id": k, "file_name": f"{k}.png", "complete": k == 2} for k in range(5)],
        "annotations": [{"image_id": k, "category_id": 1, "bbox": box} for k, box in drawn.items()],
        "rejected": [{"image_id": 3, "bbox": planted.box(3)}],
    }
    (tmp_path / "marks.json").write_text(json.dumps(document))
    settings = planted.settings(template=None, box=None, points=None, workers=1)
    mine(scenes, tmp_path / "out", annotation=tmp_path / "marks.json", **settings)

    written = json.loads((tmp_path / "out" / "detections.json").read_text())
    names = {image["id"]: image["file_name"] for image in written["images"]}
    labels = [(names[one["image_id"]], one["source"]) for one in written["annotations"]]
    assert labels == [("0.png", "user"), ("1.png", "user"), ("4.png", "model")]
    *marks, found = written["annotations"]
    assert [(one["bbox"], one["score"]) for one in marks] == [(box, 1) for box in drawn.values()]
    assert planted.is_card(found["bbox"], 4)
