"""From an incident's id to the configuration, and on to detect and train."""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from made_incidents import DAY, incident, probes, write_log
from traffic import NEIGHBOURS, NOON, WORKSTATION, about, detect, intrusion, office, rng

import flowtactic
from flowtactic.attack import COMMAND_AND_CONTROL
from flowtactic.config.editing import add_suppressions, conditions_for
from flowtactic.incidents.saved import read_incidents
from flowtactic.simulation import attacks

SCANNER, INTRUDER = "10.0.0.5", "10.0.0.6"


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "conn.log", probes(SCANNER) + probes(INTRUDER, after=60))


@pytest.fixture
def config(tmp_path):
    return tmp_path / "site.toml"


def id_of(log, source):
    return next(each.id for each in flowtactic.detect(log) if each.sources == (source,))


def reported(log, config):
    return [each.sources[0] for each in flowtactic.detect(log, config=config)]


def test_summary_exit_code_and_flows_respect_a_suppression(cli, tmp_path, log, config):
    config.write_text(f"[[suppress]]\naddress = '{SCANNER}'\nreason = 'ours'")
    options = ["--config", config, "--format", "jsonl", "--fail-on", "medium"]
    code, output, errors = cli("detect", log, *options, "--flows", tmp_path / "flows.parquet")
    assert (code, json.loads(output)["sources"]) == (1, [INTRUDER])
    assert "Suppressed 1 incident (1 alert)." in errors
    flows = pl.read_parquet(tmp_path / "flows.parquet")
    verdicts = flows.select("orig_h", "predicted_tactics", "incident_id", pl.col("score") > 0)
    assert set(verdicts.rows()) == {
        (SCANNER, "", None, False),
        (INTRUDER, "TA0007", json.loads(output)["id"], True),
    }
    config.write_text("[[suppress]]\naddress = '10.0.0.4/30'\nreason = 'ours'")
    assert cli("detect", log, *options)[:2] == (0, "")


def test_home_networks_come_from_the_file_unless_given(log, config):
    config.write_text("home_net = '10.0.0.9'")
    tactics = [
        flowtactic.detect(log, config=config, home_net=given).incidents[0].tactics[0].name
        for given in ((), "10.0.0.0/24")
    ]
    assert tactics == ["Reconnaissance", "Discovery"]


@pytest.mark.parametrize("lookup", ["--input", "--incidents", None])
def test_a_rule_outlasts_the_day_if_the_id_was_looked_up(cli, tmp_path, log, config, lookup):
    saved = tmp_path / "saved.jsonl"
    saved.write_text(flowtactic.export(flowtactic.detect(log), "jsonl"))
    where = {"--input": [lookup, log], "--incidents": [lookup, saved], None: []}[lookup]
    assert cli("suppress", id_of(log, SCANNER), "--config", config, "--reason", "x", *where)[0] == 0
    assert reported(log, config) == [INTRUDER]
    tomorrow = write_log(tmp_path / "next.log", probes(SCANNER, "10.0.0.77", after=DAY))
    assert reported(tomorrow, config) == ([] if lookup else [SCANNER])


def test_saved_incidents_are_those_that_stand(tmp_path):
    events = [("a", "open"), ("b", "open"), ("a", "withdrawn"), ("b", "withdrawn"), ("b", "open")]
    lines = [incident(id=id).to_dict() | {"status": status} for id, status in events]
    (saved := tmp_path / "saved.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert [each.id for each in read_incidents(saved)] == ["b"]


def test_an_incident_that_is_suppressed_already_is_still_found(cli, log, config):
    arguments = ["suppress", id_of(log, SCANNER), "--config", config, "--reason", "x"]
    cli(*arguments, "--input", log)
    assert cli(*arguments, "--input", log) == (0, "", f"{config} has that already.\n")


def test_expiry_is_judged_by_the_incidents_time(cli, tmp_path, log, config):
    options = ["--config", config, "--reason", "x", "--input", log, "--until", "2024-03-03"]
    cli("suppress", id_of(log, SCANNER), *options)
    assert reported(log, config) == [INTRUDER]
    tomorrow = write_log(tmp_path / "next.log", probes(SCANNER, after=DAY))
    assert reported(tomorrow, config) == [SCANNER]


def test_the_rule_for_each_incident_hides_it_and_no_other(tmp_path):
    found = detect(intrusion())
    for each in found:
        path = tmp_path / f"{each.id}.toml"
        add_suppressions(path, conditions_for(each), "x", None)
        hidden = detect(intrusion(), config=path).suppressed
        assert [one.incident.id for one in hidden] == [each.id]


def test_the_rule_for_a_tunnel_names_its_domain():
    tunnel = incident(behaviour="dns_tunnel", domains=("example.com",), targets_named=True)
    assert conditions_for(tunnel)[0]["domain"] == ["example.com"]
    assert conditions_for(incident(behaviour="dns_tunnel")) == [{"id": [tunnel.id]}]


def test_a_roll_up_of_leads_is_suppressed_by_id_alone():
    assert conditions_for(incident(rolled_up=True)) == [{"id": [incident().id]}]


@pytest.mark.parametrize(
    "before",
    [
        b"# Ours\nhome_net  = '10.0.0.0/8' # the office",
        b"# Ours\r\n[[suppress]]\r\nport = 1\r\nreason = 'old'\r\n# The end\r\n",
        b"# Ours\nsuppress = [{port = 1, reason = 'old'}]\n",
    ],
)
def test_editing_keeps_the_users_text_and_adds_a_rule_once(cli, config, before):
    reason = 'say "so"\n[[suppress]]\nport = 22 \x1b[2J\\ é'
    config.write_bytes(before)
    for _ in range(2):
        code, output, _ = cli("suppress", incident().id, "--config", config, "--reason", reason)
        assert (code, "\x1b" in output) == (0, False)
    assert config.read_bytes().startswith(before.removesuffix(b"]\n"))
    rules = tomllib.loads(config.read_text())["suppress"]
    assert [each for each in rules if each["reason"] != "old"] == [
        {"id": incident().id, "reason": reason}
    ]


def test_verdicts_that_are_given_at_once_are_all_kept(config):
    with ThreadPoolExecutor(8) as pool:
        for number in range(8):
            pool.submit(add_suppressions, config, [{"id": [f"{number:016}"]}], "x", None)
    assert len(flowtactic.load_config(config).suppress) == 8


def test_a_refused_verdict_leaves_the_file_alone(cli, log, config):
    config.write_text("# Ours\n")
    for arguments, message in [
        (["nonsense", "--reason", "x", "--input", "absent"], "error: 'nonsense' is not an inc"),
        ([incident().id, "--reason", " ", "--input", "absent"], "error: the reason is blank"),
        ([incident().id, "--reason", "\udcff"], "UTF-8"),
        ([incident().id, "--reason", "x", "--input", log], "no incident there"),
        ([incident().id, "--reason", "x", "--incidents", log], "conn.log:1: not an incident"),
    ]:
        code, _, errors = cli("suppress", "--config", config, *arguments)
        assert (code, config.read_text()) == (2, "# Ours\n")
        assert message in errors


def test_train_learns_suppressed_flows_and_the_files_networks(cli, tmp_path, log, config):
    model = tmp_path / "site.model"
    assert "every flow" in cli("train", "--benign", log, "-o", model)[2]
    config.write_text(f"home_net = '10.0.0.0/24'\n[[suppress]]\nsource = '{SCANNER}'\nreason = 'x'")
    code, _, errors = cli("train", "--benign", log, "--config", config, "-o", model)
    assert code == 0
    assert f"Learned as usual: {SCANNER} scanned" in errors
    assert f"Left out, as an attack: {INTRUDER} scanned" in errors
    manifest = flowtactic.load_model(model).manifest
    assert manifest.home_net == ("10.0.0.0/24",)
    assert manifest.sources[-1].flows == 60
    config.write_text(config.read_text() + "\nuntil = 2999-01-01")
    assert "every flow" in cli("train", "--benign", log, "--config", config, "-o", model)[2]


def test_a_suppressed_alert_casts_no_suspicion_on_its_host(config):
    beacon = attacks.callback(rng(), WORKSTATION, "203.0.113.9", NOON)
    scan = attacks.scan(rng(), WORKSTATION, NEIGHBOURS[:1], NOON, ports=range(1, 200))
    config.write_text("[[suppress]]\nbehaviour = 'scan'\nreason = 'ours'")

    def callback(*tables, **options):
        (found,) = about(detect(office(), *tables, **options), WORKSTATION, COMMAND_AND_CONTROL)
        return found.score

    assert callback(beacon, scan) > callback(beacon, scan, config=config) == callback(beacon)
