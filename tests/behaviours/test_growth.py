"""More of an attack, or more logs around it, never lowers its severity."""

from functools import cache
from itertools import combinations

import pytest
from growth import ATTACKS, GROWTH, Run, background, growths, level, tables, written
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import flowtactic
from flowtactic.behaviours import catalogue

SEEDED = {"derandomize": True, "deadline": None, "database": None, "phases": [Phase.generate]}


@pytest.fixture(scope="module")
def detect(tmp_path_factory):
    def detect(*parts):
        flows, dns = tables([background(0), *parts])
        folder = dns and written(tmp_path_factory.mktemp("logs"), [background(0), *parts])
        return flowtactic.detect(folder or flows).incidents

    return detect


@cache
def alone(detect, name, run):
    behaviour, _, make = ATTACKS[name]
    found = detect(make(run))
    assert behaviour in [each.behaviour for each in found]
    assert level(found, name, run) >= (1 if catalogue()[behaviour].background else 2)
    return level(found, name, run)


def test_every_behaviour_has_an_attack():
    ruled = {name for name, behaviour in catalogue().items() if not behaviour.learned}
    assert {behaviour for behaviour, _, _ in ATTACKS.values()} == ruled


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("growth", GROWTH)
def test_each_growth_of_each_attack(detect, name, growth):
    run, make = Run(0), ATTACKS[name][2]
    count = 1 + (len(name) + len(growth)) % 4
    grown = detect(make(run), *GROWTH[growth](make, run, count))
    assert level(grown, name, run) >= alone(detect, name, run)


@settings(max_examples=30, **SEEDED)
@given(st.sampled_from(list(combinations(ATTACKS, 2))), growths, st.sampled_from([0, 0.2, 3]))
def test_two_attacks_on_one_target_that_both_grow(detect, names, growth, hours):
    runs = [Run(0), Run(0, start=Run.start + hours * 3600)]
    parts = []
    for name, run in zip(names, runs, strict=True):
        make = ATTACKS[name][2]
        parts += [make(run), *(p for way, count in growth for p in GROWTH[way](make, run, count))]
    found = detect(*parts)
    for name, run in zip(names, runs, strict=True):
        assert level(found, name, run) >= alone(detect, name, run), name
