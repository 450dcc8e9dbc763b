import random
from pathlib import Path

import pytest
from made_incidents import incident

from flowtactic import InputError, load_config
from flowtactic.config.loading import parse_config
from flowtactic.config.suppression import suppress

VERSION_1 = Path(__file__).with_name("version-1.toml")
RULE = '[[suppress]]\nreason = "x"\nport = 1\n\n[[suppress]]\nreason = "x"\n'


def test_a_version_1_file_keeps_its_meaning():
    config = load_config(VERSION_1)
    assert list(map(str, config.networks())) == ["10.0.0.0/8", "2001:db8::/32"]
    assert config.sensitivity == "high"
    cases = {
        "The vulnerability scanner": incident(behaviour="scan"),
        "Updates": incident(domains=("dl.example.com",), ports=(8100,)),
        "The test lab": incident(sources=("10.0.7.20",)),
        "Backups": incident(targets=("198.51.100.7",)),
        "An exercise": incident(id="00000000000000ff"),
    }
    kept, hidden = suppress([incident(), *cases.values()], config.suppress)
    assert kept == [incident()]
    assert {each.reason: each.incident for each in hidden} == cases


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("\nhome_nets = []", 2, "did you mean 'home_net'?"),
        ('home_net = "10.0.0.0/33"', 1, "10.0.0.0/8"),
        ('\n\nsensitivity = "max"', 3, "'low', 'normal', 'high'"),
        ("# next\nversion = 2\nnew_key = 1", 2, "reads version 1"),
        ("version = true", 1, "reads version 1"),
        ("version = 1\nport = = 3", 2, "not valid TOML"),
        ('[suppress]\nreason = "x"', 1, "[[suppress]]"),
        ("port = 3", 1, "under a line [[suppress]]"),
        (RULE, 5, "hide everything"),
        (RULE + "behavior = 'scan'", 7, "did you mean 'behaviour'?"),
        (RULE + "behaviour = 'beacons'", 7, "did you mean 'beacon'?"),
        (RULE + "tactic = 'Discovry'", 7, "did you mean 'discovery'?"),
        (RULE + "port = 65536", 7, "0 to 65535"),
        (RULE + "port = true", 7, "0 to 65535"),
        (RULE + "port = '9-1'", 7, "0 to 65535"),
        (RULE + "source = []", 7, "the list is empty"),
        (RULE + "source = '10.0.0.5/8'", 7, "write 10.0.0.5 or 10.0.0.0/8"),
        (RULE + "source = '10.0.0.1-::1'", 7, "is not an address"),
        (RULE + "domain = '*.example.com'", 7, "covers the names under it"),
        (RULE + "id = 'abc'", 7, "16 hexadecimal"),
        (RULE + "until = 'soon'", 7, "such as 2030-12-31"),
        (RULE + "sensitivity = 'low'", 7, "above the first [[suppress]]"),
        ("\n[[suppress]]\nport = 1", 2, "needs a reason"),
        ("[[suppress]]\nport = 1\nreason = ' '", 1, "reason is blank"),
        ("[[ 'suppress' ]] # ours\nreason = 'x'\n\"port\" = 'ssh'", 3, "0 to 65535"),
        ("home_net = [\n  '10.0.0.0/8',\n]\n[supress.scan]", 4, "did you mean 'suppress'?"),
        ("\nsuppress = [{reason = 'x', port = 1}, {port = 2}]", "2, entry 2", "needs a reason"),
    ],
)
def test_an_error_names_the_line_and_what_to_write(text, line, advice):
    with pytest.raises(InputError) as error:
        parse_config(text, "site.toml")
    assert str(error.value).startswith(f"site.toml:{line}: ")
    assert advice in str(error.value)


def test_damaged_files_are_read_or_refused_in_words():
    chance, lines = random.Random(0), VERSION_1.read_text().splitlines()
    values = ["1", "-1", "1.5", "true", "[]", "[[1]]", "{}", '""', "2024-01-01T00:00:00Z", "nan"]
    refused = 0
    for _ in range(500):
        damaged, place = list(lines), chance.randrange(len(lines))
        key = damaged[place].partition("=")[0]
        damaged[place] = chance.choice([f"{key}= {chance.choice(values)}", chance.choice(lines)])
        try:
            parse_config("\n".join(damaged), "site.toml")
        except InputError as error:
            refused += str(error).startswith("site.toml")
    assert refused > 300


@pytest.mark.parametrize("content", [None, b"\xff\xfe\x00", b"a = " + b"[" * 5000])
def test_an_unusable_file_stops_detect_before_any_log_is_read(cli, tmp_path, content):
    path = tmp_path / "site.toml"
    if content:
        path.write_bytes(content)
    code, _, errors = cli("detect", "absent.log", "--config", path)
    assert code == 2
    assert str(path) in errors
