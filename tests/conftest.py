import os
from functools import cache
from pathlib import Path

import pytest

# As the program does: idle OpenMP threads would otherwise spin on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Each parallel worker has one core, so more threads would only cost time.
if "PYTEST_XDIST_WORKER" in os.environ:
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(name, "1")

# Tests that share a costly fixture across files, by the start of their paths. They are slow, so
# they start first.
_GROUPS = {
    "spark": ("engines/test_spark",),
    "rebuilt-models": ("test_acceptance.py", "test_accuracy.py"),
    "forecasters": ("forecast/",),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each group, and each other file, on one worker, so that no fixture is built twice."""

    def group_of(item):
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        return next((name for name, starts in _GROUPS.items() if path.startswith(starts)), path)

    if "PYTEST_XDIST_WORKER" in os.environ:
        items.sort(key=lambda item: group_of(item) not in _GROUPS)
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group_of(item)))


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
