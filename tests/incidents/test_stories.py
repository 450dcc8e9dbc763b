from dataclasses import replace

from made_incidents import incident, office_day

from flowtactic import attack
from flowtactic.behaviours.finding import Finding
from flowtactic.behaviours.weights import ALERT, Evidence
from flowtactic.incidents.grouping import Group, group
from flowtactic.incidents.stories import stories


def finding(behaviour, tactic, weight, source, target=None):
    named = {"behaviour": behaviour, "title": behaviour, "tactics": (tactic,), "techniques": ()}
    signs = (Evidence(weight, ""),)
    return Finding(**named, source=source, target=target, start=0, end=0, evidence=signs)


def grouped(*findings):
    return [lead for lead, _ in group([Group(each, ()) for each in findings], broad=6)]


def weights(*findings):
    return {each.behaviour: each.weight for each in grouped(*findings)}


def test_a_chain_of_tactics_on_one_host_raises_severity():
    lead = finding("beacon", attack.COMMAND_AND_CONTROL, 3.5, "10.0.0.5", "203.0.113.9")
    scan = finding("scan", attack.DISCOVERY, ALERT, "10.0.0.5")
    lateral = finding("lateral_movement", attack.LATERAL_MOVEMENT, ALERT, "10.0.0.5")
    assert weights(lead, replace(scan, source="10.0.0.6"))["beacon"] < ALERT
    assert ALERT <= weights(lead, scan)["beacon"] < weights(lead, scan, lateral)["beacon"]
    chain = "chain: Discovery, Lateral Movement and Command and Control"
    assert any(each.evidence[-1].text.endswith(chain) for each in grouped(lead, scan, lateral))


def test_the_intrusion_is_told_from_the_foothold_and_from_its_victim():
    login = next(each for each in office_day() if each.behaviour == "break_in")
    foothold, victim = stories(office_day())[:2]
    assert ((foothold.host,), (victim.host,)) == (login.sources, login.targets)
    assert foothold.chain[:2] == (attack.COMMAND_AND_CONTROL, attack.DISCOVERY)
    assert victim.chain[-1] == attack.EXFILTRATION
    assert not victim.acted_in(login)


def test_bystanders_of_sweeps_get_no_story():
    sweeps = [incident(sources=(f"10.0.0.{n}",), targets=("10.0.1.1", "10.0.1.2")) for n in (1, 2)]
    assert stories(sweeps) == []
    aimed = [replace(each, targets=("10.0.1.1",), target_count=1) for each in sweeps]
    assert [story.host for story in stories(aimed)] == ["10.0.1.1"]
