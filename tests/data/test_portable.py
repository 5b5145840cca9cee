"""Models and indexes: damage never passes, schemas are checked, and old formats open whole."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import cards
import numpy as np
import pytest

from partgraph.core.arrays import Array
from partgraph.core.detection import detect
from partgraph.core.errors import InputError
from partgraph.core.tuning import RegionSettings
from partgraph.data.store import archive, indexes, models
from partgraph.data.store.portable import Format, Record, array
from partgraph.data.store.trees import flatten

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = sorted(path.name for path in FIXTURES.glob("model-*.zarr"))

TILES = "points", "presence", "attributes"


class Counts(Record):
    values: Annotated[Array, array(np.int64, None)]


FIRST = Format("model", Counts, [])
SECOND = Format("model", Counts, [lambda old: {"values": old["values"] * 2}])


def stored(path):
    files = {f.relative_to(path).as_posix(): f.read_bytes() for f in path.rglob("*") if f.is_file()}
    return archive.plain_of(archive.from_zarr(files))


def rewrite(source, target, change):
    """A well-sealed copy of a folder, with `change` made to its document."""
    document = stored(source)
    change(document)
    arrays = archive.arrays_of(document)
    said = json.loads((source / "zarr.json").read_text())["attributes"]
    for name, content in archive.to_zarr(
        arrays, said | {"digest": archive.digest_of(arrays)}
    ).items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
    return target


def test_a_folder_with_any_file_lost_cut_or_changed_is_refused_by_name(tmp_path):
    FIRST.save(tmp_path / "whole", Counts(values=np.arange(1, 99)))
    (tmp_path / "whole" / ".DS_Store").write_text("stray")
    assert FIRST.load(tmp_path / "whole").values[-1] == 98
    names = [file.relative_to(tmp_path / "whole") for file in (tmp_path / "whole").rglob("[z0]*")]
    assert len(names) == 5
    for name in names:
        content = (tmp_path / "whole" / name).read_bytes()
        for harmed in (None, content[:-3], bytes([content[0] ^ 1]) + content[1:]):
            copy = shutil.copytree(tmp_path / "whole", tmp_path / "bad.zarr", dirs_exist_ok=True)
            (copy / name).unlink() if harmed is None else (copy / name).write_bytes(harmed)
            with pytest.raises(InputError, match=r"bad\.zarr"):
                FIRST.load(copy)


def test_metadata_that_promises_gigabytes_or_nests_deeply_is_refused_unread(tmp_path, monkeypatch):
    FIRST.save(tmp_path / "bad.zarr", Counts(values=np.arange(1, 99)))
    monkeypatch.setattr(archive, "from_zarr", lambda files: pytest.fail("it was read"))
    array_file, group_file = (tmp_path / "bad.zarr" / at / "zarr.json" for at in ("int64", ""))
    array_file.write_text(array_file.read_text().replace("98", str(10**9)))
    with pytest.raises(InputError, match=r"bad\.zarr is damaged"):
        FIRST.load(tmp_path / "bad.zarr")
    group_file.write_text("[" * 100_000)
    with pytest.raises(InputError, match=r"bad\.zarr is damaged"):
        FIRST.load(tmp_path / "bad.zarr")


def test_a_newer_format_another_kind_and_a_wrong_path_are_refused(tmp_path):
    SECOND.save(tmp_path / "new.zarr", Counts(values=np.arange(3)))
    with pytest.raises(InputError, match=r"new\.zarr has format 2, newer"):
        FIRST.load(tmp_path / "new.zarr")
    with pytest.raises(InputError, match="is a partgraph model"):
        replace(SECOND, kind="index").load(tmp_path / "new.zarr")
    with pytest.raises(InputError, match=r"no model at .*typo"):
        FIRST.load(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_only_an_older_folder_is_migrated(tmp_path):
    for kind, expected in (FIRST, [0, 2]), (SECOND, [0, 1]):
        kind.save(tmp_path / str(kind.version), Counts(values=np.arange(2)))
        assert SECOND.load(tmp_path / str(kind.version)).values.tolist() == expected


def test_each_format_of_model_has_a_fixture():
    assert {f"model-{n + 1}.zarr" for n in range(models.FORMAT.version)} <= set(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_every_stored_array_and_saves_as_it_loaded(name, tmp_path):
    model = models.load_model(FIXTURES / name)
    models.save_model(tmp_path / "again", model)
    assert archive.digest(models.load_model(tmp_path / "again")) == archive.digest(model)
    before, after = (flatten(stored(path))[1] for path in (FIXTURES / name, tmp_path / "again"))
    for dtype, values in before.items():
        kept = np.concatenate(
            [one for one in after.values() if one.dtype.kind == values.dtype.kind]
        )
        assert np.isin(values[np.isfinite(values)].astype("f4"), kept.astype("f4")).all(), dtype


def test_a_model_says_what_made_its_graphs_and_keeps_its_own_tuning(tmp_path):
    model = models.load_model(FIXTURES / "model-1-tiles.zarr")
    settings = replace(model.classes[0].settings, regions=RegionSettings(core_level=0.123))
    model = replace(model, classes=(replace(model.classes[0], settings=settings),))
    models.save_model(tmp_path / "m", model)
    assert models.load_model(tmp_path / "m").classes[0].settings == settings
    front_end = stored(tmp_path / "m")["front_end"]
    assert (front_end["name"], front_end["version"]) == ("patches", 2)
    assert front_end["network"]["repository"] == "facebook/dinov2-with-registers-small"


def prototype(document):
    return document["classes"][0]["prototypes"][0]


def narrow(one):
    """Its fields still agree with one another."""
    one["pairwise"] = one["pairwise"][..., :1]
    one["pairwise_attributes"][0]["width"] = 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: prototype(d).update(layout=np.zeros((1, 2))), "each part needs a node"),
        (lambda d: prototype(d)["unary"].fill(np.nan), r"prototypes\.0\.unary: it holds NaN"),
        (lambda d: prototype(d).pop("tau"), r"prototypes\.0\.tau"),
        (lambda d: d["classes"][0].update(objectness=np.ones(3)), "a weight for each column"),
        (lambda d: d.update(classes=d["classes"] * 2), "two classes have one name"),
        (lambda d: narrow(prototype(d)), "attributes of .* are not those of the 'patches'"),
        (lambda d: prototype(d).update(swap=tuple(range(384))), "attributes of"),
        (lambda d: d["front_end"].update(name="sift", network=None), "those of the 'sift'"),
        (lambda d: prototype(d).update(box=(1, 1, 0, 9)), "a box of no size"),
        (lambda d: [cut(prototype(d)["surface"], n, np.s_[:0]) for n in TILES], "no tiles"),
        (lambda d: d["front_end"].update(version=99), "version 99 of the 'patches' features"),
        (lambda d: d["front_end"].update(name="os.path"), "does not have"),
        (lambda d: d["front_end"]["network"].update(digest="0"), "or with a network"),
    ],
)
def test_a_model_that_breaks_its_schema_is_refused_with_the_cause(tmp_path, change, message):
    models.save_model(tmp_path / "good", models.load_model(FIXTURES / "model-1-tiles.zarr"))
    with pytest.raises(InputError, match=rf"bad\.zarr.*{message}"):
        models.load_model(rewrite(tmp_path / "good", tmp_path / "bad.zarr", change))


def test_a_stored_classifier_finds_its_classes_and_keeps_its_own_tuning(tmp_path):
    model, unseen = models.load_model(FIXTURES / "model-2-classifier.zarr"), cards.table(9)
    found = [one for one in detect(model, unseen.scene) if one.score >= model.threshold]
    assert unseen.errors(cards.pairs(found), ("lemon", "plum")) == (0, 0)
    space = model.classifier.space
    space = replace(space, settings=replace(space.settings, max_objects=1))
    model = replace(model, classifier=replace(model.classifier, space=space), object_size=90.0)
    models.save_model(tmp_path / "m", model)
    loaded = models.load_model(tmp_path / "m")
    assert loaded.object_size == 90 and {one.box for one in detect(loaded, unseen.scene)} == {
        found[0].box
    }


def cut(record, name, rows):
    record[name] = record[name][rows]


def space(document):
    return document["classifier"]["space"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(classifier=None), "go together"),
        (lambda d: d.update(proposer=None), "go together"),
        (lambda d: [c["search"].update(candidate_tiles=0) for c in d["classes"]], "go together"),
        (lambda d: d.update(object_size=0), "object_size"),
        (lambda d: cut(d, "classes", np.s_[:1]), "a column for each class"),
        (lambda d: cut(d["classifier"], "support", np.s_[:, 1:]), "support has other columns"),
        (lambda d: cut(d["classifier"], "coefficients", np.s_[1:]), "another shape"),
        (lambda d: cut(d["classifier"], "box_offsets", np.s_[1:]), "needs box offsets"),
        (lambda d: d["classifier"]["thresholds"].fill(0), "must be above 0"),
        (lambda d: d["classifier"]["coefficients"].fill(np.nan), "coefficients: it holds NaN"),
        (lambda d: cut(space(d), "centre", np.s_[1:]), "a row for each feature"),
        (lambda d: space(d)["settings"].update(max_objects=0), r"settings\.max_objects"),
        (lambda d: d["classes"][0].update(objectness=None), "has no objectness"),
        (lambda d: d["proposer"].update(version=99), "does not have"),
        (lambda d: d["proposer"]["network"].update(digest="0"), "or with a network"),
        (lambda d: d["classes"][0]["search"].update(candidate_tiles=1), "candidate_tiles"),
    ],
)
def test_a_classifier_that_breaks_its_schema_is_refused_with_the_cause(tmp_path, change, message):
    bad = rewrite(FIXTURES / "model-2-classifier.zarr", tmp_path / "bad.zarr", change)
    with pytest.raises(InputError, match=rf"bad\.zarr.*{message}"):
        models.load_model(bad)


def test_indexes_of_formats_1_and_2_open_whole_and_save_as_they_loaded(tmp_path):
    old, contents = stored(FIXTURES / "index-1.zarr"), indexes.read_index(FIXTURES / "index-1.zarr")
    views, shapes, weights, calibration = contents
    assert calibration is None
    assert archive.digest(indexes.read_index(FIXTURES / "index-2.zarr")) == archive.digest(contents)
    for shape in old["shapes"]:
        assert not shape["graph"].pop("deleted").size
    assert archive.digest(views, weights) == archive.digest(old["views"], old["band_weights"])
    assert archive.digest([asdict(shape) for shape in shapes]) == archive.digest(old["shapes"])
    indexes.write_index(tmp_path / "again", *contents)
    assert archive.digest(indexes.read_index(tmp_path / "again")) == archive.digest(contents)
    shorten = lambda d: d["views"][0].update(nodes=d["views"][0]["nodes"][1:])  # noqa: E731
    with pytest.raises(InputError, match="each node needs one content"):
        indexes.read_index(rewrite(tmp_path / "again", tmp_path / "bad", shorten))
