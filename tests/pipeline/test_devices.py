"""The `device` setting reaches both networks, and no key."""

from unittest.mock import Mock

import cards
import planted
import pytest

from partgraph.core.errors import InputError
from partgraph.core.networks import devices
from partgraph.data import weights
from partgraph.pipeline import load_model, mine
from partgraph.pipeline.jobs.batch import read_jobs

TABLES = [cards.table(seed) for seed in range(3)]
QUICK = {"examples": [TABLES[0].cards[0].example("0.png")], "iterations": 0, "workers": 1}


@pytest.fixture
def photos(tmp_path):
    return cards.write(tmp_path / "photos", TABLES)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(devices, "cuda_problem", lambda: "There is no GPU.")


@pytest.fixture
def built_on(monkeypatch):
    """On a machine with a GPU, gives the devices of the networks loaded since its last call."""
    monkeypatch.setattr(devices, "cuda_problem", lambda: None)
    builders = Mock(return_value=cards.colour_network), Mock(return_value=cards.colour_proposer)
    monkeypatch.setattr(weights, "_build_network", builders[0])
    monkeypatch.setattr(weights, "_build_proposer", builders[1])

    def built_on():
        found = [{call.args[-1] for call in one.call_args_list} for one in builders]
        for one in builders:
            one.reset_mock()
        return found

    return built_on


@pytest.mark.parametrize(("device", "used"), [(None, "cuda"), ("cuda", "cuda"), ("cpu", "cpu")])
def test_both_networks_run_on_the_device(photos, tmp_path, built_on, device, used):
    mine(photos, tmp_path / "out", device=device, **QUICK)
    assert built_on() == [{used}, {used}]
    model = load_model(tmp_path / "out" / "model.zarr", device=device or "auto")
    model.detect(TABLES[1].pixels)
    assert built_on() == [{used}, {used}]


def test_another_device_reuses_everything(photos, tmp_path, built_on):
    mine(photos, tmp_path / "out", device="cuda", **QUICK)
    assert {"extract", "propose", "detect"} <= planted.computed(tmp_path / "out").keys()
    mine(photos, tmp_path / "out", device="cpu", **QUICK)
    assert planted.computed(tmp_path / "out") == {}


@pytest.mark.parametrize(("device", "words"), [("cuda", "There is no GPU"), ("gpu", "'auto'")])
def test_a_device_that_cannot_be_used_is_status_2(photos, tmp_path, cli, no_gpu, device, words):
    status, said = cli("mine", photos, "-o", tmp_path / "out", "--device", device)
    assert status == 2 and words in " ".join(said.split())
    assert not (tmp_path / "out" / "detections.json").exists()


def test_load_model_refuses_cuda_without_a_gpu(reference, no_gpu):
    with pytest.raises(InputError, match="There is no GPU"):
        load_model(reference / "out" / "model.zarr", device="cuda")


def test_a_job_file_sets_the_device_for_all_jobs_or_for_one(tmp_path):
    jobs = '[[mine]]\nname = "a"\ninput = "a"\n[[mine]]\nname = "b"\ninput = "b"\ndevice = "cpu"'
    (tmp_path / "job.toml").write_text(f'device = "cuda"\n{jobs}')
    assert [job.device for job in read_jobs(tmp_path / "job.toml").values()] == ["cuda", "cpu"]
