import random
from ipaddress import ip_address, ip_network
from itertools import product

import pytest
from made_incidents import START, incident
from traffic import NOON, STRANGER, WORKSTATION, detect, intrusion, office, rng

from flowtactic import Config, attack
from flowtactic.behaviours import catalogue
from flowtactic.config.loading import parse_config
from flowtactic.config.suppression import suppress
from flowtactic.simulation import attacks

BOTH = (attack.COMMAND_AND_CONTROL, attack.EXFILTRATION)
TWO = ("203.0.113.9", "203.0.113.10")


def hides(subject, *rules):
    text = "".join(f"[[suppress]]\nreason = 'x'\n{rule}\n" for rule in rules)
    kept, hidden = suppress([subject], parse_config(text, "test").suppress)
    assert len(kept) + len(hidden) == 1
    return bool(hidden)


@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        ("address = '10.0.0.5'", {"targets": TWO, "target_count": 900}),
        ("address = '203.0.113.9'", {}),
        ("behaviour = 'DNS tunnel'", {"behaviour": "dns_tunnel"}),
        ("target = '203.0.113.9'", {"sources": ("10.0.0.1", "10.0.0.2")}),
        ("source = '2001:DB8::/64'", {"sources": ("2001:db8::1",)}),
        ("domain = 'Example.com.'", {"domains": ("a.EXAMPLE.com", "example.com")}),
        ("domain = 'a.com'", {"domains": ("a.com",), "targets": TWO, "targets_named": True}),
        ("behaviour = ['beacon', 'upload']", {"tactics": BOTH}),
        ("tactic = 'Defense Evasion'", {"tactics": (attack.STEALTH,)}),
        ("port = 443\nuntil = 2024-03-03", {}),
    ],
)
def test_a_rule_hides_what_it_accounts_for(rule, changes):
    assert hides(incident(**changes), rule)


@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        ("address = '10.0.0.5'", {"sources": ("10.0.0.5", "10.0.0.6")}),
        ("address = '203.0.113.9'", {"targets": TWO}),
        ("address = '203.0.113.9'", {"sources": ("10.0.0.1", "10.0.0.2")}),
        ("source = '203.0.113.9'", {}),
        ("source = '10.0.0.0/8'", {"source_count": 501}),
        ("port = 443", {"ports": (443, 22)}),
        ("port = 443", {"port_count": 101}),
        ("port = 443", {"protocols": ("icmp", "tcp")}),
        ("port = 8", {"ports": (), "protocols": ("icmp",)}),
        ("domain = 'example.com'", {}),
        ("domain = 'example.com'", {"domains": ("badexample.com",)}),
        ("domain = 'example.com'", {"domains": ("example.com", "other.org")}),
        ("domain = 'example.com'", {"domains": ("example.com",), "targets": TWO}),
        ("tactic = 'TA0011'", {"tactics": BOTH}),
        ("tactic = 'TA0011'", {"tactics": ()}),
        ("behaviour = 'beacon'\nport = 80", {}),
        ("port = 443\nuntil = 2024-03-02", {}),
        ("port = 443\nuntil = 2024-03-03", {"end": START.replace(day=4)}),
    ],
)
def test_a_rule_leaves_what_also_concerns_something_else(rule, changes):
    assert not hides(incident(**changes), rule)


def test_rules_together_agree_with_a_check_of_every_pair():
    chance, outcomes = random.Random(0), []
    hosts = [f"10.0.0.{number}" for number in range(8)]

    def covers(rule, source, target, lone):
        ends = {"source": [source], "target": [target], "address": [source, *[target] * lone]}
        return all(any(ip_address(end) in rule[key] for end in ends[key]) for key in rule)

    for _ in range(400):
        sources, targets = (tuple(chance.sample(hosts, chance.randint(1, 3))) for _ in "st")
        rules = [
            {
                key: ip_network(f"{chance.choice(hosts)}/{chance.randint(30, 32)}", strict=False)
                for key in chance.sample(["source", "target", "address"], chance.randint(1, 2))
            }
            for _ in range(chance.randint(1, 5))
        ]
        expected = all(
            any(covers(rule, *pair, len(sources) == 1) for rule in rules)
            for pair in product(sources, targets)
        )
        texts = ("\n".join(f"{key} = '{value}'" for key, value in each.items()) for each in rules)
        assert hides(incident(sources=sources, targets=targets), *texts) == expected
        outcomes.append(expected)
    assert 50 < sum(outcomes) < 350


@pytest.mark.parametrize(
    ("sensitivity", "size", "target", "weight", "severity"),
    [
        ("high", 3e7, STRANGER, 3.5, "low"),
        ("high", 1.5e8, STRANGER, 4.5, "medium"),
        ("high", 1.5e8, "10.1.0.13", 3.75, "low"),
        ("low", 1.5e8, STRANGER, 3.0, "low"),
        ("low", 6e6, STRANGER, 1.5, "info"),
    ],
)
def test_sensitivity_moves_the_line_between_leads_and_alerts(
    sensitivity, size, target, weight, severity
):
    upload = attacks.upload(rng(), WORKSTATION, target, NOON, size=size)
    found = detect(office(), upload, config=Config(sensitivity=sensitivity))
    assert [(e.weight, e.severity) for e in found if e.behaviour == "upload"] == [
        (weight, severity)
    ]


def test_sensitivity_keeps_ids_and_leaves_the_background_a_lead():
    low, found, high = (
        detect(intrusion(), config=Config(sensitivity=each)) for each in ("low", "normal", "high")
    )
    assert {each.id for each in low} == {each.id for each in found} == {each.id for each in high}
    assert sum(each.score for each in low) < sum(each.score for each in high)
    assert {each.severity for each in [*low, *high] if each.rolled_up} == {"low"}


@pytest.mark.parametrize("name", catalogue())
def test_every_behaviour_can_be_named_in_a_rule(name):
    assert hides(incident(behaviour=name), f"behaviour = '{name}'")
