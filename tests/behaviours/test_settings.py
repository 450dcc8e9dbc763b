"""What behaviours declare, and how a configuration changes it."""

from dataclasses import fields

import pytest
from traffic import NOON, STRANGER, WORKSTATION, detect, intrusion, office, rng

import flowtactic
from flowtactic.behaviours import catalogue
from flowtactic.config.loading import parse_config
from flowtactic.logs import CONN, log_types
from flowtactic.signals import columns
from flowtactic.simulation import attacks


def test_the_columns_that_behaviours_read_are_the_documented_ones():
    assert set(detect(office()).traffic.channels.columns) == set(columns.CHANNEL)


def test_incidents_name_only_what_their_behaviours_declare():
    for incident in detect(intrusion()):
        declared = catalogue()[incident.behaviour]
        assert set(declared.logs) <= {CONN, *log_types()}
        assert declared.learned or set(incident.tactics) <= set(declared.tactics)
        assert set(incident.techniques) <= set(declared.techniques)


@pytest.mark.parametrize("name", catalogue())
def test_the_listed_settings_are_a_configuration_that_changes_nothing(cli, name):
    assert f"{name}: {catalogue()[name].label}" in cli("behaviours")[1]
    code, output, _ = cli("behaviours", name)
    settings = output.partition("\n\n")[2]
    assert (code, settings.count("\n# ")) == (0, len(fields(catalogue()[name])))
    assert parse_config(settings, "listed").behaviour == (catalogue()[name],)


def test_an_unknown_behaviour_gets_a_suggestion(cli):
    code, _, message = cli("behaviours", "beacons")
    assert (code, "did you mean 'beacon'?" in message) == (2, True)


@pytest.mark.parametrize(
    ("text", "severities"),
    [("", ["medium"]), ("bulk_bytes = 5_000_000_000", ["low"]), ("enabled = false", [])],
)
def test_a_setting_changes_the_verdict(text, severities):
    config = parse_config(f"[behaviour.upload]\n{text}", "site.toml")
    found = detect(office(), attacks.upload(rng(), WORKSTATION, STRANGER, NOON), config=config)
    assert [each.severity for each in found if each.behaviour == "upload"] == severities


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[behaviour.scans]", "site.toml:2: there is no behaviour 'scans'; did you mean 'scan'"),
        ("[behaviour.scan]\nround = 2", "site.toml:3: unknown key 'round'; did you mean 'rounds'"),
        ("[behaviour.scan]\nrounds = 'two'", "site.toml:3: rounds: "),
        ("[behaviour.scan]\nrounds = 0", "site.toml:3: rounds: write a number above 0"),
        ("[behaviour.scan]\nprobed_share = nan", "probed_share: write a number above 0, up to 1"),
        ("[behaviour.upload]\nleast_bytes = 9", "least_bytes: write a number from 500,000"),
        ("[behaviour.scan]\nenabled = 'no'", "site.toml:3: enabled: write true or false"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(text, message):
    with pytest.raises(flowtactic.InputError, match=message):
        parse_config(f"version = 1\n{text}", "site.toml")
