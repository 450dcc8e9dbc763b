import os
from functools import cache
from pathlib import Path
from unittest import mock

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


@pytest.hookimpl(wrapper=True)
def pytest_report_to_serializable():
    """Tests print file names that are not Unicode, and a worker dies if its report holds one."""

    def escaped(value):
        if isinstance(value, dict):
            return {key: escaped(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(escaped, value))
        return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value

    return escaped((yield))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the repository does not hold."""
    folder = os.environ.get("FLOWTACTIC_DATA")
    if not folder:
        pytest.skip("FLOWTACTIC_DATA is unset, so there is no real data to test on")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def _remember_arima_fits(request, monkeypatch):
    """The tests analyse the same ordinary days hundreds of times, and fitting is half of that."""
    if request.path.parent.name != "arima":
        monkeypatch.setattr(
            "flowtactic.arima.baseline.select", lambda series: _fit(series.astype(float).tobytes())
        )


@cache
def _fit(series):
    from flowtactic.arima import select

    return select(memoryview(series).cast("d"))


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
    """The shipped model, rebuilt without one of its inputs, from a third of the simulated days."""
    from flowtactic.training import shipped

    @cache
    def build(name):
        with mock.patch.multiple(shipped, _ROUNDS=4, _VALIDATING=1):
            return shipped.build(data, without=[name])

    return build
