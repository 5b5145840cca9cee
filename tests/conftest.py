import os
import shutil

import pytest

# As the command does, so that runs in this process and in others round alike.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[name] = "1"


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """A folder with `scenes`, and `out`, an unbroken run on them. Tests do not change it."""
    import planted

    from partgraph.pipeline import mine

    root = tmp_path_factory.mktemp("reference")
    mine(planted.write_scenes(root / "scenes"), root / "out", **planted.settings())
    return root


@pytest.fixture
def scenes(reference, tmp_path):
    """A copy of the reference's images."""
    return shutil.copytree(reference / "scenes", tmp_path / "scenes")


@pytest.fixture
def out(reference, scenes, tmp_path):
    """A finished run on `scenes`."""
    import planted

    from partgraph.pipeline import mine

    unclaimed = shutil.ignore_patterns("results")
    shutil.copytree(reference / "out" / "cache", tmp_path / "out" / "cache", ignore=unclaimed)
    mine(scenes, tmp_path / "out", **planted.settings())
    return tmp_path / "out"


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its exit status and all that it printed."""
    from partgraph.pipeline.cli.app import command_status

    def run(*arguments):
        status = command_status([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
