"""What `mine` and `detect` find, for each kind of input and example."""

import json
import os
import shutil

import networkx
import numpy as np
import planted
import pytest
from PIL import Image
from samples import film

from partgraph.core.mining.penalties import tau_sweep
from partgraph.pipeline import InputError, detect, load_model, mine
from partgraph.pipeline.jobs.learning import SWEPT


def annotations(out):
    coco = json.loads((out / "detections.json").read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    best_last = sorted(coco["annotations"], key=lambda one: one["score"])
    return coco, {names[one["image_id"]]: one for one in best_last}


def test_the_box_and_the_point_are_carried_into_every_image(reference):
    _, found = annotations(reference / "out")
    for number in range(5):
        assert planted.is_card(found[f"{number}.png"]["bbox"], number)
        assert found[f"{number}.png"]["keypoints"][:2] == pytest.approx(
            planted.point(number), abs=4
        )
    stages = planted.record(reference / "out")["stages"]
    assert list(stages) == ["extract", "template", "mine", "parameters", "detect", "report"]
    assert (stages["extract"]["computed"], stages["mine"]["computed"]) == (5, 2)


def test_detect_applies_a_copied_model_to_other_images(reference, tmp_path, cli):
    model = shutil.copytree(reference / "out" / "model.zarr", tmp_path / "card.zarr")
    others = planted.write_scenes(tmp_path / "others", [10, 11])
    Image.new("RGB", (90, 60), "white").save(others / "blank.png")
    status, said = cli("detect", model, others, "-o", tmp_path / "out", "--min-score", 0)
    coco, found = annotations(tmp_path / "out")
    assert (status, len(coco["images"]), sorted(found)) == (0, 3, ["10.png", "11.png"])
    assert planted.is_card(found["10.png"]["bbox"], 10)
    assert "in 2 of 3 images" in said and str(tmp_path / "out") in said


def test_names_order_duplicates_and_workers_change_nothing(reference, tmp_path):
    names = ["z/é ñ.PNG", "b/猫.png", "a/猫.png", os.fsdecode(b"\xff.png"), "0 first.png"]
    for number, name in enumerate(names):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(reference / "scenes" / f"{number}.png", tmp_path / "in" / name)
    shutil.copy(reference / "scenes" / "2.png", tmp_path / "in" / "copy.png")
    for stray in (".DS_Store", "._x.jpg", "notes.txt"):
        (tmp_path / "in" / stray).write_text("stray")
    mine(tmp_path / "in", tmp_path / "out", **planted.settings(template=names[0], workers=3))
    (_, found), (_, expected) = annotations(tmp_path / "out"), annotations(reference / "out")
    for name, number in zip([*names, "copy.png"], [0, 1, 2, 3, 4, 2], strict=True):
        for key in ("bbox", "score", "keypoints"):
            assert found[name][key] == expected[f"{number}.png"][key]
    assert planted.record(tmp_path / "out")["skipped"] == []


def test_a_box_on_an_exif_rotated_template_is_in_upright_pixels(reference, scenes, out):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.open(scenes / "0.png").transpose(Image.Transpose.ROTATE_90)
    stored.save(scenes / "0.png", exif=exif)
    result = mine(scenes, out, **planted.settings())
    assert result["0.png"].size == planted.SIZE
    assert all(planted.is_card(result[f"{n}.png"].best.box, n) for n in range(5))


def test_unreadable_files_are_skipped_and_named(reference, scenes, out, cli):
    (scenes / "cut.png").write_bytes((scenes / "1.png").read_bytes()[:900])
    (scenes / "empty.jpg").touch()
    (scenes / "link.jpg").symlink_to(scenes / "gone.jpg")
    for _ in range(2):
        status, said = cli("mine", scenes, "-o", out, *planted.options())
        assert status == 3 and "cut.png" in said and "empty.jpg" in said
        skipped = [entry["file"] for entry in planted.record(out)["skipped"]]
        assert skipped == ["cut.png", "empty.jpg", "link.jpg"]
    assert planted.results(out) == planted.results(reference / "out")
    assert planted.computed(out) == {}


def test_with_no_template_it_says_which_example_it_chose(scenes, out, cli):
    unmarked = planted.options(template=None, box=None, points=None)
    status, said = cli("mine", scenes, "-o", out, *unmarked)
    example = planted.record(out)["example"]
    assert status == 0 and example["chosen"] and f"Chose {example['file']}" in said
    assert "extract" not in planted.computed(out)


def test_several_examples_and_point_names_from_an_annotation(scenes, out, tmp_path):
    for number in (0, 3):
        x, y, width, height = planted.box(number)
        shapes = [
            {
                "label": "card",
                "shape_type": "rectangle",
                "points": [[x, y], [x + width, y + height]],
            },
            {"label": "pip", "shape_type": "point", "points": [planted.point(number)]},
        ]
        document = {"imagePath": f"{number}.png", "shapes": shapes}
        (scenes / f"{number}.json").write_text(json.dumps(document))
    unmarked = planted.settings(template=None, box=None, points=None)
    result = mine(scenes, out, annotation=[scenes / "0.json", scenes / "3.json"], **unmarked)
    assert [one.box for one in result.model.model.classes[0].examples] == [
        planted.box(0),
        planted.box(3),
    ]
    [category] = annotations(out)[0]["categories"]
    assert (category["name"], category["keypoints"][0]) == ("card", "pip")
    again = detect(out / "model.zarr", scenes / "1.png")
    assert [(one.name, one.point_names) for one in again.labels.categories] == [("card", ("pip",))]


def test_negatives_choose_tau_by_the_lowest_energy_ratio(scenes, out):
    negatives = planted.write_scenes(scenes / "without", [20, 21, 22], card=False)
    result = mine(scenes, out, negatives=negatives, **planted.settings())
    sweep = planted.record(out)["tau_sweep"]
    assert len(sweep) == 1 + SWEPT == 1 + len(tau_sweep(result.model.model.classes[0]))
    assert len({trial["tau"] for trial in sweep}) == len(sweep)
    best = min(sweep, key=lambda trial: trial["energy_ratio"])
    assert best["energy_ratio"] < 1 and result.model.model.classes[0].tau == pytest.approx(
        best["tau"]
    )
    assert len(result) == 5
    assert planted.computed(out)["extract"] == 3 and "mine" not in planted.computed(out)


def test_video_frames_carry_numbers_and_times_and_the_template_beats_the_stride(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(film([planted.scene(number) for number in range(10)]))
    marks = {"template": 4, "box": planted.box(4), "points": None, "stride": 3, "min_score": 0}
    result = mine(tmp_path / "clip.mp4", tmp_path / "out", **planted.settings(**marks))
    images = annotations(tmp_path / "out")[0]["images"]
    assert [(one["frame"], one["time"]) for one in images] == [(n, n / 10) for n in (0, 3, 4, 6, 9)]
    assert all(planted.is_card(image.best.box, image.frame) for image in result)
    with pytest.raises(InputError, match="frames are 0 to 9"):
        mine(tmp_path / "clip.mp4", **planted.settings(template=10))


@pytest.fixture
def rgbd(scenes, tmp_path):
    (scenes / "depth").mkdir()
    slope = np.add.outer(np.arange(150), np.arange(200)).astype(np.uint16) + 900
    for number in range(5):
        Image.fromarray(slope).save(scenes / "depth" / f"{number}.png")
    (tmp_path / "camera.json").write_text('{"fx": 200, "fy": 200, "cx": 100, "cy": 75}')
    depth = {"depth": scenes / "depth", "camera": tmp_path / "camera.json"}
    return planted.settings(features="edges3d", iterations=0, **depth)


def test_depth_is_part_of_an_image_and_its_faults_name_the_file(scenes, rgbd, tmp_path):
    assert len(mine(scenes, tmp_path / "out", **rgbd)) == 5
    Image.fromarray(np.full((150, 200), 800, np.uint16)).save(scenes / "depth" / "2.png")
    assert mine(scenes, tmp_path / "out", **rgbd).stages["extract"]["computed"] == 1
    Image.fromarray(np.full((10, 20), 800, np.uint16)).save(scenes / "depth" / "2.png")
    with pytest.raises(InputError, match=r"depth/2\.png.*20 x 10"):
        mine(scenes, tmp_path / "out", **rgbd)
    (scenes / "depth" / "2.png").unlink()
    with pytest.raises(InputError, match=r"2\.png has no depth"):
        mine(scenes, **rgbd)
    with pytest.raises(InputError, match="--camera"):
        mine(scenes, **rgbd | {"camera": None})
    with pytest.raises(InputError, match="--depth"):
        mine(scenes / "depth", **rgbd | {"depth": None})


def molecule(seed):
    """Five planted nodes, `p0` to `p4`, shuffled among others."""
    rng, graph = np.random.default_rng(seed), networkx.Graph()
    for name in rng.permutation([f"p{n}" for n in range(5)] + [f"c{n}" for n in range(7)]):
        mass = 10.0 * int(name[1]) + rng.normal(0, 0.1) if name[0] == "p" else rng.uniform(-50, 99)
        graph.add_node(str(name), mass=float(mass))
    for a, b in networkx.complete_graph(list(graph)).edges:
        both = a[0] == b[0] == "p"
        graph.add_edge(a, b, length=abs(int(a[1]) - int(b[1])) if both else rng.uniform(0, 20))
    return graph


def test_graphs_from_files_and_from_python_find_the_planted_nodes(tmp_path):
    graphs = [molecule(seed) for seed in range(8)]
    for number, graph in enumerate(graphs):
        networkx.write_graphml(graph, tmp_path / f"{number}.graphml")
    marks = {"nodes": ["p0", "p1", "p2"], "iterations": 1, "min_score": 0}
    from_files = mine(tmp_path, tmp_path / "out", template="0.graphml", **marks)
    for result in (from_files, mine(graphs, template=0, **marks)):
        for graph, image in zip(graphs, result, strict=True):
            assert {"p0", "p1", "p2"} <= {list(graph)[node] for node in image.best.nodes}
    odd = molecule(9)
    networkx.set_node_attributes(odd, 1.0, "charge")
    networkx.write_graphml(odd, tmp_path / "odd.graphml")
    with pytest.raises(InputError, match=r"odd\.graphml has .*charge"):
        mine(tmp_path, template="0.graphml", **marks)
    with pytest.raises(InputError, match="charge"):
        load_model(tmp_path / "out" / "model.zarr").detect(odd)
    with pytest.raises(InputError, match="no node 'q'"):
        mine(graphs, template=0, nodes="p0,q")
