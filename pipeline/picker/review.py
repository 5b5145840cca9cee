"""What a finished run gives to `pick`, so that a user can correct it."""

from dataclasses import replace
from pathlib import Path

from partgraph.core.errors import InputError
from partgraph.data.annotations.labels import Labels, flagged, labelled_object, least_certain
from partgraph.data.files import locations
from partgraph.data.store.models import load_model
from partgraph.pipeline.jobs.exporting import load_labels, load_record


def after_run(results: str, names: list[str]) -> tuple[list[str], Labels]:
    """`names` with the least certain first, and the run's first example as marks."""
    labels, record, present = load_labels(results), load_record(results), set(names)
    images = [image for image in labels.images if image.name in present]
    if not images:
        raise InputError(f"The results in {results} are not of these images.")
    doubtful = [images[n].name for n in least_certain(images, record.get("threshold", 0))]
    marked = []
    for image in images:
        if image.name == record.get("example", {}).get("file"):
            model = load_model(Path(locations.absolute(results), "model.zarr"))
            example = model.classes[0].examples[0]
            rows = None if example.points is None else flagged(example.points)
            x, y, width, height = map(float, example.box or (0, 0, 0, 0))
            mark = labelled_object((x, y, width, height), rows, labels.categories[0].name)
            marked.append(replace(image, detections=(mark,)))
    return list(dict.fromkeys([*doubtful, *names])), Labels(marked, labels.categories[:1])
