import polars as pl
import pytest
from protocol_logs import browsing, handshakes, lookups, moving_beacon
from traffic import HOUR, NOON, STRANGER, WORKSTATION, detect, rng

from flowtactic.simulation import attacks

NEVER = "Nobody looked this address up"


def calls_to(found, target=STRANGER):
    return [each for each in found if target in each.targets and not each.rolled_up]


def says(incident, words):
    return any(words in sentence for sentence in incident.evidence)


def beacon(start=NOON, **options):
    return attacks.callback(rng(), WORKSTATION, STRANGER, start, **{"seconds": 3 * HOUR, **options})


def test_a_name_is_shown_and_changes_no_verdict(day):
    (before,) = calls_to(detect(browsing(), beacon()))
    found = day(beacon(), dns=[lookups(beacon(), "Up.Example.COM.")])
    (after,) = calls_to(found)
    assert after.domains == ("up.example.com",)
    assert says(after, "up.example.com")
    assert (after.id, after.score) == (before.id, before.score)
    assert found.alerts == [after]


def test_the_handshake_tells_which_of_a_servers_domains_was_meant(day):
    dns = [lookups(beacon(), "meant.com"), lookups(beacon(), "beside.com")]
    (found,) = calls_to(day(beacon(), dns=dns, ssl=[handshakes(beacon(), "meant.com")]))
    assert found.domains == ("meant.com",)


def test_a_destination_that_nobody_looked_up_weighs_more(day):
    (before,), (after,) = calls_to(detect(browsing(), beacon())), calls_to(day(beacon()))
    assert says(after, NEVER)
    assert after.weight == before.weight + 0.5


@pytest.mark.parametrize(
    "kept",
    [
        pytest.param(pl.col("id.orig_h") == "10.1.0.9", id="the host resolves over HTTPS"),
        pytest.param(pl.col("ts") > NOON - 600, id="the log begins with the answer in a cache"),
        pytest.param((pl.col("ts") - NOON).abs() > HOUR + 1, id="the log has a gap"),
    ],
)
def test_a_log_that_could_have_missed_the_lookup_is_no_evidence(day, kept):
    (found,) = calls_to(day(beacon(), background=lookups(browsing()).filter(kept)))
    assert not says(found, NEVER)


def test_a_lookup_by_another_host_counts(day):
    other = lookups(beacon().head(1).with_columns(orig_h=pl.lit("10.1.0.9")), "cached.com")
    (found,) = calls_to(day(beacon(), dns=[other]))
    assert not says(found, NEVER)
    assert found.domains == ("cached.com",)


def test_a_claimed_name_that_the_dns_contradicts_cannot_suppress(day):
    (found,) = calls_to(day(beacon(), ssl=[handshakes(beacon(), "update.vendor.com")]))
    assert says(found, "update.vendor.com, but no lookup")
    assert found.domains == ()


@pytest.mark.parametrize(("addresses", "in_turn"), [(120, False), (3, True)])
def test_a_beacon_is_followed_across_addresses(day, addresses, in_turn):
    flows = moving_beacon(addresses, in_turn=in_turn)
    found = day(flows, dns=[lookups(flows, "api.moves.net")])
    (incident,) = found.alerts
    assert incident.title.startswith(f"{WORKSTATION} calls moves.net port 443 about every")
    assert (incident.flow_count, incident.target_count) == (flows.height, addresses)
    assert (incident.domains, incident.targets_named) == (("api.moves.net",), True)
    assert found.flows().filter(incident_id=incident.id).height == flows.height


def test_handshakes_alone_are_enough_to_follow_a_beacon(day):
    flows = moving_beacon(120)
    assert not detect(browsing(), flows).alerts
    found = day(flows, ssl=[handshakes(flows, "moves.net")], background=lookups(browsing()).clear())
    assert [each.domains for each in found.alerts] == [("moves.net",)]


def test_a_service_that_most_hosts_poll_is_no_beacon(day):
    flows = pl.concat(moving_beacon(120, source=f"10.1.0.{10 + n}", jitter=0) for n in range(7))
    found = day(flows, dns=[lookups(flows, "poll.vendor.com")])
    assert not calls_to(found, "203.0.113.1")


def test_a_pool_of_servers_at_home_is_no_callback(day):
    flows = moving_beacon(120)
    dns = lookups(flows, "pool.corp.com")
    flows = flows.with_columns(pl.col("resp_h").str.replace("203.0.113", "10.0.9"))
    found = day(flows, dns=[dns.with_columns(pl.col("answers").str.replace("203.0.113", "10.0.9"))])
    assert not calls_to(found, "10.0.9.1")


def test_a_rare_address_of_a_popular_domain_weighs_less(day):
    visits = browsing().head(500)
    dns = [lookups(beacon(), "eu.vendor.com"), lookups(visits, "www.vendor.com")]
    (before,), (after,) = calls_to(detect(browsing(), beacon())), calls_to(day(beacon(), dns=dns))
    assert after.weight == before.weight - 1
