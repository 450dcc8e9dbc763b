import logging
from contextlib import closing

import pytest
from watch.sensor import Receiver, Sensor

from flowtactic.watch import analyser, delivery, watcher
from flowtactic.watch.state import State


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(watcher, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "LAST_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(analyser, "SETTLE_SECONDS", 0.05)
    monkeypatch.delenv("FLOWTACTIC_WEBHOOK", raising=False)
    # An earlier run of the program may have taken the messages for itself.
    monkeypatch.setattr(logging.getLogger("flowtactic"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("flowtactic"), "propagate", True)


@pytest.fixture
def sensor(tmp_path):
    return Sensor(tmp_path)


@pytest.fixture
def state(sensor):
    with closing(State(sensor.state)) as state:
        yield state


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver
