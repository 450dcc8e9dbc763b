"""The cases that lie beside the real data: what must be found, and how short the list is."""

import runpy

import pytest
from traffic import records

import flowtactic
from flowtactic.training import shipped


@pytest.fixture(scope="module")
def checker(data):
    folder = data.parent / "acceptance"
    if not folder.is_dir():
        pytest.skip("there are no acceptance cases beside the data")
    script = runpy.run_path(str(folder / "check_cases.py"))
    faults, cases = script["faults"], script["load"](folder / "cases.toml")
    cases += [each for each in script["load"](folder / "situations.toml") if each["kind"] == "more"]

    def check(chosen, model=None):
        return {
            case["name"]: faults(
                case,
                records(
                    flowtactic.detect(
                        data / case["input"], home_net=case.get("home_net", ()), model=model
                    )
                ),
            )
            for case in cases
            if chosen(case["input"])
        }

    return check


def test_every_case_holds(checker):
    faults = checker(lambda _: True)
    assert faults
    assert faults == {name: [] for name in faults}


@pytest.mark.parametrize("name", [shipped.BENIGN[0], shipped.BENIGN[2], *shipped.ATTACKS])
@pytest.mark.slow
def test_a_case_holds_with_a_model_that_never_saw_it(checker, model_without, name):
    assert list(checker(name.__eq__, model_without(name)).values()) == [[]]
