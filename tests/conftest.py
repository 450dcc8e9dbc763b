import os
from functools import cache
from pathlib import Path

import pytest

# As the program does: idle OpenMP threads would otherwise spin on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the repository does not hold."""
    folder = os.environ.get("FLOWTACTIC_DATA")
    if not folder:
        pytest.skip("FLOWTACTIC_DATA is unset, so there is no real data to test on")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the program in this process, and return its exit code, output and messages."""
    from flowtactic.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["flowtactic", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def model_without(data):
    """The shipped model, rebuilt without one of its inputs."""
    from flowtactic.training import shipped

    return cache(lambda name: shipped.build(data, without=[name]))
